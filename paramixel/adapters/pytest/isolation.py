"""Runs items in forks of a worker."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest.execution import Execution
from paramixel.adapters.pytest.private import plugins, set_up
from paramixel.adapters.pytest.rehearsal import Rehearsal
from paramixel.adapters.pytest.verdict import verdict
from paramixel.model.errors import Interrupted
from paramixel.model.status import FAILED, PASSED, Status

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame


class IsolatingExecution(Execution):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._rehearsal = Rehearsal(self._session, (self._recorder, self._interrupts))
        self._located: set[str] = set()

    def run_isolated(self, frame: Frame, id: str) -> Status:
        """What it shares with other tests is set up and torn down here, and the rest in a fork."""
        self._interrupts.frame = frame
        self._rehearsal.before_fork()
        if id not in self._located:
            # In one go: after a fork, each page that it writes to costs a fault.
            self._located = set(self._succession.group_with(id))
            for each in self._located:
                self._locator.locate(self.items[each])
        item, nextitem = self._begin(frame, id)
        try:
            definitions = frame.call(self._set_up_shared, item)
        except Interrupted:
            self._interrupts.retire()
            raise
        worker = os.getpid()

        def in_its_process() -> Status:
            if os.getpid() == worker:
                return self._run(frame, item, nextitem)
            set_up.disown(self._session, definitions)
            return self._run(frame, item, None)

        try:
            status = frame.fork(in_its_process) or PASSED
        finally:
            self._interrupts.shared_error = None
        if nextitem is None or set_up.reaches_beyond(nextitem):
            status = self._tear_down_shared(frame, item, nextitem, status)
        return status

    def _set_up_shared(self, item: pytest.Item) -> list[object]:
        if not set_up.is_shared(item) or set_up.will_not_run(item):
            return []
        try:
            with plugins.recording_warnings(item), plugins.recording_set_up_logs(item):
                return set_up.wider_scopes(item)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            self._interrupts.shared_error = error
            return []

    def _tear_down_shared(
        self, frame: Frame, item: pytest.Item, nextitem: pytest.Item | None, status: Status
    ) -> Status:
        recorder = self._recorder
        recorder.begin(item)
        if status is FAILED:
            frame.keep_failure(frame.noted("traceback") or frame.noted("message"))
        try:
            frame.call(self._tear_down, item, nextitem)
        finally:
            self._withdraw_failures(frame)
        if not recorder.notable:
            return status
        if earlier := frame.noted("attachment"):
            frame.note(attachment=earlier + recorder.records)
        return status if status is FAILED else verdict(frame, recorder)
