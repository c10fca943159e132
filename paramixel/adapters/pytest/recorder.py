"""Stands in a worker for all the plugins that report, since they live in the parent."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from types import SimpleNamespace

import pytest

from paramixel.adapters.pytest.private import junit, plugins
from paramixel.adapters.pytest.records import JUNIT, Record, pack_report, pack_warning

_REPORTING_HOOKS = (
    "pytest_runtest_logstart",
    "pytest_runtest_logreport",
    "pytest_runtest_logfinish",
    "pytest_warning_recorded",
)


class Recorder:
    on_failure: Callable[[pytest.TestReport], None]

    def __init__(self, session: pytest.Session, *, is_sole_listener: bool, junit_family: str | None) -> None:
        self._config = config = session.config
        self.begin(None)
        if is_sole_listener:
            # --maxfail and --stepwise must stop this worker at once, and live logs need to know the phase.
            spare = session, *map(config.pluginmanager.get_plugin, ("stepwiseplugin", "logging-plugin"))
            for name in _REPORTING_HOOKS:
                plugins.silence_hook(config, name, spare)
            if junit_family:
                junit.replace_writer(config, _Junit(self, junit_family))
        config.pluginmanager.register(self)

    def begin(self, item: pytest.Item | None) -> None:
        self.records: list[Record] = []
        self.notable: list[pytest.TestReport] = []
        """The reports that did not simply pass."""
        self.last: pytest.TestReport | None = None
        self._item = item
        self._marks = len(item.own_markers) if item else 0

    @pytest.hookimpl(trylast=True)
    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if self.notable and report.when == "call":
            # This is where pytest fails a test for its subtests, from counts that only this process has.
            self._config.hook.pytest_report_teststatus(report=report, config=self._config)
        if report.outcome != "passed":
            self.notable.append(report)
            if report.failed:
                self.on_failure(report)
        self.last = report
        same_keywords = self._item is not None and len(self._item.own_markers) == self._marks
        self.records.append(pack_report(report, same_keywords=same_keywords))

    def pytest_warning_recorded(self, warning_message: warnings.WarningMessage) -> None:
        if self._item is not None:
            self.records.append(pack_warning(warning_message))


class _Junit:
    """The part of pytest's JUnit writer that fixtures and plugins write to directly."""

    def __init__(self, recorder: Recorder, family: str) -> None:
        self._recorder = recorder
        self.family = family

    def add_global_property(self, name: str, value: object) -> None:
        self._add(None, name, value)

    def node_reporter(self, nodeid: object) -> SimpleNamespace:
        return SimpleNamespace(add_attribute=lambda name, value: self._add(str(nodeid), name, value))

    def _add(self, nodeid: str | None, name: str, value: object) -> None:
        self._recorder.records.append((JUNIT, nodeid, str(name), str(value)))
