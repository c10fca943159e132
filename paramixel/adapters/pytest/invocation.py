"""Starting a pytest session that Paramixel drives."""

from __future__ import annotations

import os
from collections.abc import Callable, Generator
from typing import Any, NamedTuple

import pytest

from paramixel.adapters.pytest import plugin
from paramixel.adapters.pytest.private import output, plugins, shortcuts
from paramixel.discovery.errors import shown
from paramixel.support.garbage import rare_garbage_collection

_STAND_IN_MARKS = {
    "timeout": "timeout(seconds): the same as time_limit.",
    "pytest_forked": "forked: the same as isolated.",
}


class OwnSession:
    """The plugin that takes over the loop. A silent one keeps pytest's terminal output from view."""

    __name__ = plugin.OWN_SESSION

    def __init__(self, *, is_silent: bool, on_import: Callable[[str | None], object] | None = None) -> None:
        self.is_silent = is_silent
        self.collected = 0
        self.errors: list[str] = []
        """Of collection, and pytest's own."""
        self.raised: BaseException | None = None
        self._on_import = on_import or (lambda file: None)

    def run(self, session: pytest.Session) -> None:
        raise NotImplementedError

    def adjust_options(self, options: Any) -> None:
        pass

    @pytest.hookimpl(wrapper=True)
    def pytest_cmdline_main(self, config: pytest.Config) -> Generator[None, object, object]:
        self.adjust_options(config.option)
        if hasattr(config.option, "numprocesses"):
            config.option.numprocesses = 0
        return (yield)

    def pytest_configure(self, config: pytest.Config) -> None:
        for owner, line in _STAND_IN_MARKS.items():
            if not config.pluginmanager.has_plugin(owner):
                config.addinivalue_line("markers", line)

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if self.is_silent:
            self.nowhere = open(os.devnull, "w", errors="replace")  # noqa: SIM115
            output.redirect_terminal(session.config, self.nowhere)

    @pytest.hookimpl(wrapper=True)
    def pytest_collection(self) -> Generator[None, object, object]:
        with rare_garbage_collection(), shortcuts.quick_signatures():
            return (yield)

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(self, collector: pytest.Collector) -> Generator[None, object, object]:
        if isinstance(collector, pytest.File):
            self._on_import(str(collector.path))
        report = yield
        self._on_import(None)
        return report

    def pytest_itemcollected(self) -> None:
        self.collected += 1

    def pytest_collectreport(self, report: pytest.CollectReport) -> None:
        if report.failed:
            self.errors.append(
                f"{shown(report.nodeid) or 'pytest'}: collection failed\n{report.longreprtext}"
            )

    def pytest_internalerror(self, excrepr: object) -> None:
        self.errors.append(f"pytest failed with an internal error\n{excrepr}")

    def pytest_keyboard_interrupt(self, excinfo: pytest.ExceptionInfo[BaseException]) -> None:
        if isinstance(excinfo.value, pytest.exit.Exception):
            self.errors.append(f"pytest.exit was called: {excinfo.value.msg}")
        elif excinfo.type is KeyboardInterrupt:
            self.raised = self.raised or excinfo.value

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: pytest.Session) -> bool | None:
        try:
            self.run(session)
        except BaseException as error:
            self.raised = error
        return True


class Invocation(NamedTuple):
    """All that it takes to collect the same tests again."""

    directory: str
    arguments: tuple[str, ...]
    plugins: tuple[object, ...] = ()
    is_silent: bool = False

    def run(self, session: OwnSession) -> int:
        """Returns pytest's exit code, or raises what `session.run` did."""
        os.chdir(self.directory)
        code = pytest.main(list(self.arguments), [*self.plugins, session, _EnsurePlugin()])
        if session.raised is not None:
            raise session.raised
        return code


class _EnsurePlugin:
    """For when pytest has been told not to load plugins by their entry points."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> None:
        plugins.stop_rewriting_our_asserts(early_config)
        if not early_config.pluginmanager.is_registered(plugin):
            early_config.pluginmanager.register(plugin)
