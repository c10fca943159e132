"""Makes a pytest session a worker's: the parent's own after a fork, or a new one after a spawn."""

from __future__ import annotations

import faulthandler
import os
import pdb
import sys
from collections.abc import Callable, Generator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import pytest

from paramixel.adapters.pytest import execution
from paramixel.adapters.pytest.capture import Capture
from paramixel.adapters.pytest.invocation import Invocation, OwnSession
from paramixel.adapters.pytest.isolation import IsolatingExecution
from paramixel.adapters.pytest.private import junit, output, plugins, shortcuts
from paramixel.adapters.pytest.recorder import Recorder
from paramixel.adapters.pytest.tree import by_id
from paramixel.model.errors import ResolverException
from paramixel.worker import streams

if TYPE_CHECKING:
    from paramixel.worker.state import Worker

WORKER_INPUT = "worker input"
"""A question for the parent: what plugins add to this worker's `config.workerinput`."""


class Brief(NamedTuple):
    """What a worker must know of the parent's session."""

    invocation: Invocation
    groups: list[list[str]]
    collected: int | None
    """How many items there were before any selection, if a worker's count must be the same."""
    base_temp: Path | None
    junit_family: str | None
    shared_input: dict[str, Any]
    plugins_add_input: bool


class Service:
    """`work` is called once the session is ready to run items."""

    def __init__(self, brief: Brief, worker: Worker, name: str, work: Callable[[], None]) -> None:
        self._brief = brief
        self._worker = worker
        self._work = work
        self.input = {**brief.shared_input, "workerid": name}
        base = brief.base_temp
        if base and worker.remote:
            base = Path(os.environ["PYTEST_DEBUG_TEMPROOT"], "pytest")
        self.temp = base and base / f"popen-{name}"

    def in_session(self, session: pytest.Session, items: dict[str, pytest.Item]) -> None:
        worker, config = self._worker, session.config
        has_own_process = worker.commons is not None
        shortcuts.remember_hook_proxies(session)
        capture = self._settle_in(config) if has_own_process else None
        recorder = Recorder(session, is_sole_listener=has_own_process, junit_family=self._brief.junit_family)
        execution.current = IsolatingExecution(session, worker, items, self._brief.groups, recorder, capture)
        try:
            self._work()
            execution.current.finish()
        finally:
            execution.current = None

    def in_new_session(self) -> None:
        self._announce()
        if self.temp is not None:
            self.temp.parent.mkdir(0o700, exist_ok=True)
        session = _SpawnedSession(self, self._brief)
        code = self._brief.invocation.run(session)
        self._take_crash_stacks_back()
        if not session.has_served:
            captured = (self._worker.capture and self._worker.capture.take_output()) or {}
            details = "".join(f"\n{text}" for text in (*session.errors, *captured.values()))
            raise ResolverException(f"pytest ended with exit code {int(code)} in a spawned worker{details}")

    def _announce(self) -> None:
        os.environ["PYTEST_XDIST_WORKER"] = self.input["workerid"]
        if self._brief.plugins_add_input:
            self.input = self._worker.ask((WORKER_INPUT, self.input))

    def _settle_in(self, config: pytest.Config) -> Capture | None:
        worker = self._worker
        if not worker.spawned:
            self._announce()
            vars(config).update(workerinput=self.input, workeroutput={})
        if self.temp is not None:
            self.temp.mkdir(0o700, parents=True, exist_ok=True)
            plugins.set_base_temp(config, self.temp)
        shortcuts.drop_idle_hooks(config)
        self._take_crash_stacks_back()
        pdb.set_trace = sys.breakpointhook
        assert streams.terminal is not None
        terminal = streams.terminal[1]
        if not self._brief.invocation.is_silent:
            # For live logs, --setup-show and the like.
            screen = open(terminal, "w", 1, errors="backslashreplace", closefd=False)  # noqa: SIM115
            output.redirect_terminal(config, screen)
        if worker.covering and hasattr(config.option, "cov_context"):
            from paramixel.adapters.pytest.pytest_cov import PytestCov

            PytestCov(config, worker)
        if worker.capture is None or not config.pluginmanager.has_plugin("capturemanager"):
            return None
        return Capture(config, worker.capture, terminal)

    def _take_crash_stacks_back(self) -> None:
        assert self._worker.files is not None
        faulthandler.enable(self._worker.files.stack, all_threads=True)


class _SpawnedSession(OwnSession):
    def __init__(self, service: Service, brief: Brief) -> None:
        super().__init__(is_silent=True)
        self._service = service
        self._brief = brief
        self.has_served = False

    @pytest.hookimpl(wrapper=True, specname="pytest_load_initial_conftests")
    def pytest_become_a_worker(self, early_config: pytest.Config) -> Generator[None, None, None]:
        # The engine measures coverage, and hands it to the parent's pytest-cov.
        early_config.known_args_namespace.cov_source = []
        vars(early_config).update(workerinput=self._service.input, workeroutput={})
        return (yield)

    def adjust_options(self, options: Any) -> None:
        """The parent has made the selection, and owns the files."""
        vars(options).update(
            lf=False,
            failedfirst=False,
            newfirst=False,
            stepwise=False,
            stepwise_skip=False,
            stepwise_reset=False,
            cacheclear=False,
            log_file_mode="a",
            basetemp=self._service.temp and str(self._service.temp),
        )

    def run(self, session: pytest.Session) -> None:
        items, brief = by_id(session.items), self._brief
        missing = [id for group in brief.groups for id in group if id not in items]
        if missing or brief.collected not in (None, self.collected):
            difference = f"it lacks {missing[0]}" if missing else f"{self.collected}, not {brief.collected}"
            raise ResolverException(
                f"a spawned worker found a different set of tests ({difference}); "
                "their ids must not depend on chance, the time or the process"
                + "".join(f"\n{text}" for text in self.errors if missing)
            )
        self.has_served = True
        self._service.in_session(session, items)
        output.redirect_terminal(session.config, self.nowhere)
        junit.replace_writer(session.config, None)
