"""Tells pytest's reporting hooks, in the parent, what happened in the workers."""

from __future__ import annotations

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest.private import junit, output, plugins
from paramixel.adapters.pytest.records import (
    JUNIT,
    PLAIN,
    REPORT,
    STOP,
    WARNING,
    Record,
    unpack_report,
    unpack_warning,
)
from paramixel.model.status import ABORTED, FAILED

if TYPE_CHECKING:
    from paramixel.model.result import Result

_RUN = "paramixel"
"""The node id of a failure that belongs to no test."""


class Replay:
    def __init__(self, session: pytest.Session) -> None:
        self._session = session
        self._hooks: dict[Path, Any] = {}
        self.stop: BaseException | None = None
        """What ends the session, once the run has wound down."""

    def test(self, item: pytest.Item, result: Result) -> None:
        records: Sequence[Record] = result.attachment or ()
        result.attachment = None
        if result.status is ABORTED:
            self.extras(item, records)  # As in a serial run, an interrupted test has no outcome.
            return
        reports = self._reports(item, records)
        if result.status is FAILED:
            if [report.when for report in reports[-2:]] == ["teardown"] * 2 and reports[-2].passed:
                # An isolated test's own teardown, and then its worker's. To pytest they are one.
                reports[-1].sections[:0] = reports.pop(-2).sections
            reports = self._with_failure(item, result, reports)
        hook, nodeid = self._hook_for(item), item.nodeid
        location = reports[0].location if reports else item.location
        hook.pytest_runtest_logstart(nodeid=nodeid, location=location)
        for record in records:
            if record[0] == JUNIT:
                junit.add_property(item.config, *record[1:])
        for report in reports:
            hook.pytest_runtest_logreport(report=report)
        hook.pytest_runtest_logfinish(nodeid=nodeid, location=location)
        self.extras(item, records)

    def late_teardown(self, item: pytest.Item, records: Sequence[Record]) -> None:
        for record in records:
            if record[0] == JUNIT:
                junit.add_property(item.config, *record[1:])
        for report in self._reports(item, records):
            self._hook_for(item).pytest_runtest_logreport(report=report)
            junit.join_late_entry(item.config)
        self.extras(item, records)

    def extras(self, item: pytest.Item, records: Sequence[Record]) -> None:
        for record in records:
            if record[0] == WARNING:
                self.warning(self._hook_for(item), unpack_warning(record), item.nodeid)
            elif record[0] == STOP:
                self._note_stop(*record[1:])

    @staticmethod
    def warning(hook: Any, message: object, nodeid: str) -> None:
        details = {"warning_message": message, "nodeid": nodeid, "when": "runtest", "location": None}
        hook.pytest_warning_recorded.call_historic(kwargs=details)

    def run_error(self, text: str) -> None:
        config = self._session.config
        self._session.testscollected += 1
        report = pytest.TestReport(_RUN, (_RUN, None, "the run"), {}, "failed", text, "teardown")
        config.hook.pytest_runtest_logreport(report=report)
        plugins.forget_failure(config, _RUN)

    def _hook_for(self, item: pytest.Item) -> Any:
        if item.path not in self._hooks:
            self._hooks[item.path] = item.ihook
        return self._hooks[item.path]

    def _reports(self, item: pytest.Item, records: Sequence[Record]) -> list[pytest.TestReport]:
        keywords = dict.fromkeys(item.keywords, 1)
        # Since pytest 9.2 a report would otherwise parse the text of the id.
        id: Any = item.nodeid if isinstance(getattr(item, "id", ""), str) else item.id
        return [
            pytest.TestReport(id, record[1], keywords, "passed", None, record[2], (), *record[3:])  # type: ignore[arg-type]
            if record[0] == PLAIN
            else unpack_report(record)
            for record in records
            if record[0] <= REPORT
        ]

    def _with_failure(
        self, item: pytest.Item, result: Result, reports: list[pytest.TestReport]
    ) -> list[pytest.TestReport]:
        """A crash has no report of its own, and an xfail mark does not excuse a time limit."""
        if any(report.failed for report in reports) or (result.traceback and not result.unexpected):
            return reports
        now = time.time()
        if not reports:
            reports = self._reports(
                item, [(PLAIN, item.location, when, 0.0, now, now) for when in ("setup", "teardown")]
            )
        [failure] = self._reports(
            item, [(PLAIN, item.location, "call", result.duration, now - result.duration, now)]
        )
        failure.outcome = "failed"
        failure.longrepr = output.failure_text(item, result.message, result.traceback)
        outputs = ("stdout", result.stdout), ("stderr", result.stderr)
        failure.sections = [(f"Captured {name} call", text) for name, text in outputs if text]
        teardown = [report for report in reports if report.when == "teardown"]
        for report in teardown:
            report.sections = report.sections or list(failure.sections)
        return [
            *(report for report in reports if report.when == "setup" and report.passed),
            failure,
            *teardown,
        ]

    def _note_stop(self, how: str, reason: str, code: int | None) -> None:
        if how in ("shouldfail", "shouldstop"):
            setattr(self._session, how, getattr(self._session, how) or reason)
        elif how == "exit":
            self.stop = self.stop or pytest.exit.Exception(reason, code)
        elif how == "interrupt":
            self.stop = self.stop or self._session.Interrupted(reason)
        else:
            self.stop = self.stop or RuntimeError(f"pytest failed in a worker:\n{reason}")
