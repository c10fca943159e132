"""`pytest --processes N` and the plugin's other flags."""

from __future__ import annotations

import gc
import warnings
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest.invocation import Invocation, OwnSession
from paramixel.adapters.pytest.plugin import FLAGS, OWN_SESSION, given_flags
from paramixel.adapters.pytest.xdist_names import XdistNames
from paramixel.discovery.history import History
from paramixel.listeners.text import safe_block, safe_line
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ParamixelException
from paramixel.model.setting_sources import Source
from paramixel.model.status import ABORTED
from paramixel.process import native

if TYPE_CHECKING:
    from paramixel.adapters.pytest.conductor import Conductor
    from paramixel.model.report import Report
    from paramixel.model.result import Result

_NEED_NO_WORKERS = {"shard", "shard_durations"}
_ALSO_FROM_FILES = ("define",)


class _Flags(Source):
    def spell(self, name: str) -> str:
        return FLAGS[name][0]


def load_settings(flags: dict[str, object]) -> Configuration:
    """Of `[tool.paramixel]` and `PARAMIXEL_*`, only what pytest has no setting of its own for."""
    try:
        loaded = Configuration.load(_Flags(flags))
    except ParamixelException as error:
        raise pytest.UsageError(str(error)) from None
    shared = {name: getattr(loaded, name) for name in (*FLAGS, *_ALSO_FROM_FILES)}
    return Configuration(**{**shared, "report": loaded.report if "report" in flags else ()})


def take_over(config: pytest.Config, flags: dict[str, object]) -> None:
    """Before any conftest is imported."""
    options = config.known_args_namespace
    settings = load_settings(flags)
    if settings.shard is not None:
        from paramixel.adapters.pytest.shards import Shards

        config.pluginmanager.register(Shards(settings))
    wanted = [FLAGS[name][0] for name in flags if name not in _NEED_NO_WORKERS]
    if (
        not wanted
        or settings.processes == 0
        or any(getattr(options, name, 0) for name in ("usepdb", "trace"))
    ):
        return
    if getattr(options, "numprocesses", None) or getattr(options, "tx", None):
        raise pytest.UsageError(
            f"{wanted[0]} and pytest-xdist's -n both start workers; drop one, or pass -n 0 to undo addopts"
        )
    is_stepwise = any(getattr(options, f"stepwise{suffix}", 0) for suffix in ("", "_skip", "_reset"))
    if is_stepwise or ("processes" not in flags and settings.processes is None):
        settings = settings.replace(processes=1)
    config.pluginmanager.register(_PluginSession(config, settings), OWN_SESSION)


class _PluginSession(OwnSession):
    def __init__(self, config: pytest.Config, settings: Configuration) -> None:
        from paramixel.adapters.pytest.supervision import supervise

        self._process = supervise(config)
        super().__init__(is_silent=False, on_import=self._process.note_import if self._process else None)
        native.prepare_imports(settings)
        self._settings = settings
        self._names = XdistNames(config, native.process_count(settings))
        self._order: dict[str, int] = {}
        self._footnote = ""
        self._interrupted: list[Result] = []

    @pytest.hookimpl(specname="pytest_configure")
    def pytest_read_second_names(self, config: pytest.Config) -> None:
        late = load_settings(given_flags(config.option))
        self._settings = self._settings.replace(timeout=late.timeout, report=late.report)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        self._names.stop_watching()
        options = session.config.option
        if options.collectonly or (session.testsfailed and not options.continue_on_collection_errors):
            return None
        if session.items or self._settings.report:
            try:
                self.run(session)
            except ParamixelException as error:
                raise pytest.UsageError(str(error)) from None
        return True

    def run(self, session: pytest.Session) -> None:
        from paramixel.adapters.pytest.conductor import Conductor

        config, options = session.config, session.config.option
        given = config.invocation_params
        invocation = Invocation(str(given.dir), given.args, tuple(given.plugins or ()))
        collected = None if getattr(options, "lf", False) else self.collected
        conductor = Conductor(session, self._settings, invocation, self._names, collected)
        root, runner, history = conductor.tree(), conductor.runner(), _history(config)
        if self._process is not None:
            self._process.hand_over_to(runner)
        asks_for_order = any(getattr(options, name, False) for name in ("failedfirst", "newfirst"))
        may_reorder = runner.configuration.processes != 1 and not asks_for_order
        result = conductor.run(root, history.durations if history and may_reorder else None)
        if self._process is not None:
            gc.freeze()  # pytest ends by searching for garbage that tests left, and none ran here.
        if history is not None:
            history.record(result, partial=len(session.items) != collected or bool(runner.report.cancelled))
        self._conclude(conductor, runner.report)

    def _conclude(self, conductor: Conductor, report: Report) -> None:
        session, replay = conductor.session, conductor.replay
        reason = f", since {report.start_reason}" if report.start_reason else ""
        self._footnote = (
            f"paramixel: {report.configuration.processes} processes, by {report.start_method}{reason}"
        )
        self._order = {item.nodeid: position for position, item in enumerate(session.items)}
        for error in report.errors:
            if error not in conductor.late_failures:
                replay.run_error(error)
        for text in report.warnings:
            if not text.startswith("asserts are off"):  # pytest has its own word on that.
                message = warnings.WarningMessage(
                    pytest.PytestWarning(text), pytest.PytestWarning, "paramixel", 0
                )
                replay.warning(session.config.hook, message, "")
        if report.signal is not None:
            self._interrupted = [test for test in report.tests if test.status is ABORTED]
            raise session.Interrupted(f"stopped by {report.cancelled}")
        if replay.stop is not None:
            raise replay.stop
        if session.shouldfail:
            raise session.Failed(session.shouldfail)
        if session.shouldstop:
            raise session.Interrupted(session.shouldstop)

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_terminal_summary(self, terminalreporter: Any) -> Generator[None, None, None]:
        """Failures and the like are listed in the order of collection, as in a serial run."""
        for category, reports in terminalreporter.stats.items():
            if category not in ("", "deselected"):
                reports.sort(key=lambda report: self._order.get(report.nodeid, -1))
        for test in self._interrupted:
            terminalreporter.write_sep("_", f"{safe_line(test.id)} was interrupted")
            terminalreporter.write_line(safe_block(test.traceback))
        if self._footnote and terminalreporter.verbosity > 0:
            terminalreporter.write_line(self._footnote)
        return (yield)


def _history(config: pytest.Config) -> History | None:
    with suppress(OSError):
        if cache := getattr(config, "cache", None):
            return History(str(cache.mkdir("paramixel")))
    return None
