"""Runs items in a worker."""

from __future__ import annotations

import traceback
from typing import TYPE_CHECKING

import pytest

from paramixel.adapters.pytest.interrupts import Interrupts
from paramixel.adapters.pytest.private import plugins, set_up
from paramixel.adapters.pytest.private.shortcuts import Locator
from paramixel.adapters.pytest.records import STOP
from paramixel.adapters.pytest.succession import Succession
from paramixel.adapters.pytest.verdict import described, verdict
from paramixel.model.errors import Interrupted
from paramixel.model.status import ABORTED, FAILED, PASSED, Status, worse

if TYPE_CHECKING:
    from paramixel.adapters.pytest.capture import Capture
    from paramixel.adapters.pytest.isolation import IsolatingExecution
    from paramixel.adapters.pytest.recorder import Recorder
    from paramixel.worker.frame import Frame
    from paramixel.worker.state import Worker

LATE_TEARDOWN = "late teardown"
"""A question for the parent: a test's id, and the records of a teardown that came after its result."""


class Execution:
    """`groups` has the ids of the tests to run, by file. `items` has all that was collected."""

    def __init__(
        self,
        session: pytest.Session,
        worker: Worker,
        items: dict[str, pytest.Item],
        groups: list[list[str]],
        recorder: Recorder,
        capture: Capture | None,
    ) -> None:
        self.worker = worker
        self.items = items
        self._session = session
        self._succession = Succession(groups)
        self._locator = Locator()
        self._recorder = recorder
        self._capture = capture
        self.latest = ""
        self._interrupts = Interrupts()
        session.config.pluginmanager.register(self._interrupts)
        recorder.on_failure = self._keep_failure

    def run(self, frame: Frame, id: str) -> Status:
        item, nextitem = self._begin(frame, id)
        self._locator.locate(item)
        return self._run(frame, item, nextitem)

    def finish(self) -> None:
        if self.latest:
            if self._capture is not None:
                self._capture.begin()
            self._tear_down_late(None)

    def _begin(self, frame: Frame, id: str) -> tuple[pytest.Item, pytest.Item | None]:
        item = self.items[id]
        self._interrupts.frame = frame
        if self._capture is not None:
            self._capture.begin()
        if set_up.reaches_beyond(item):
            frame.call(self._tear_down_late, item)
        self.latest = id
        self._recorder.begin(item)
        following = self._succession.after(id, frame.upcoming())
        return item, None if following is None else self.items[following]

    def _run(self, frame: Frame, item: pytest.Item, nextitem: pytest.Item | None) -> Status:
        session, recorder, status = self._session, self._recorder, PASSED
        try:
            frame.call(self._protocol, item, nextitem)
        except Interrupted:
            # It came between two phases, while pytest's own state was being changed.
            self._interrupts.retire()
            set_up.run_teardown_phase(item, nextitem)
            status = FAILED
        except pytest.exit.Exception as error:
            status = self._stop(frame, ABORTED, "exit", error.msg, error.returncode)
        except KeyboardInterrupt:
            status = self._stop(frame, ABORTED, "interrupt", "KeyboardInterrupt")
        except BaseException:
            status = self._stop(frame, FAILED, "error", traceback.format_exc())
        if recorder.notable:
            self._withdraw_failures(frame)
        if session.shouldfail or session.shouldstop:
            how = "shouldfail" if session.shouldfail else "shouldstop"
            recorder.records.append((STOP, how, getattr(session, how), None))
            self.worker.stop_early()
        frame.note(attachment=recorder.records)
        if recorder.notable and frame.interruption is None:
            status = worse(status, verdict(frame, recorder))
        return status

    def _protocol(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        item.config.hook.pytest_runtest_protocol(item=item, nextitem=nextitem)

    def _stop(self, frame: Frame, status: Status, how: str, reason: str, code: int | None = None) -> Status:
        self._recorder.records.append((STOP, how, reason, code))
        frame.note(message=reason.strip().rpartition("\n")[2], traceback=reason if how == "error" else "")
        self.worker.stop_early()
        return status

    def _keep_failure(self, report: pytest.TestReport) -> None:
        if report.when != "teardown":
            self._interrupts.frame.keep_failure(described(report))

    @staticmethod
    def _withdraw_failures(frame: Frame) -> None:
        """The process has lived through the teardown. An interrupted test has no report to show them."""
        if (failures := frame.withdraw_failures()) and frame.interruption is not None:
            frame.note(traceback=failures)

    def _tear_down_late(self, nextitem: pytest.Item | None) -> None:
        """For what the latest test left set up, in case the next one needed it."""
        item = self.items[self.latest]
        self._recorder.begin(item)
        self._tear_down(item, nextitem)
        if self._recorder.records:
            self.worker.ask((LATE_TEARDOWN, self.latest, self._recorder.records))

    def _tear_down(self, item: pytest.Item, nextitem: pytest.Item | None) -> None:
        with plugins.recording_warnings(item):
            call = pytest.CallInfo.from_call(lambda: set_up.tear_down(self._session, nextitem), "teardown")
        if call.excinfo is not None:
            if self._capture is not None:
                self._capture.add_sections("teardown", item)
            item.ihook.pytest_runtest_logreport(report=pytest.TestReport.from_item_and_call(item, call))


current: IsolatingExecution | None = None
"""Set in a worker."""
