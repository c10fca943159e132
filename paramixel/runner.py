"""Runs an action tree."""

from __future__ import annotations

import os
import sys
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING

from paramixel.actions.base import ActionLike
from paramixel.actions.direct import as_action
from paramixel.actions.validation import check_tree
from paramixel.driver.signals import Interruptions
from paramixel.engine.audience import Audience
from paramixel.model.action import Action
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ConfigurationException
from paramixel.model.hooks import WorkerHooks
from paramixel.model.listener import Listener
from paramixel.model.report import Report
from paramixel.model.result import Result
from paramixel.process import native
from paramixel.process.clock import clock
from paramixel.support.garbage import rare_garbage_collection
from paramixel.worker import coverage
from paramixel.worker.spec import WorkerSpec

if TYPE_CHECKING:
    from paramixel.driver.inline import Inline
    from paramixel.driver.pool import Pool
    from paramixel.engine.engine import Engine
    from paramixel.model.scheduler import RemoteScheduler


class Runner:
    """Can be used again, and each run is independent. `report` is the latest run's."""

    report: Report

    def __init__(self, configuration: Configuration | None = None, listener: Listener | None = None) -> None:
        if configuration is None:
            configuration = Configuration()
        if not isinstance(configuration, Configuration):
            raise ConfigurationException(f"configuration must be a px.Configuration, not {configuration!r}")
        self.configuration = configuration.replace(processes=native.process_count(configuration))
        self._listener = listener
        self._interruptions = Interruptions()
        self._engine: Engine | None = None
        self._origin = clock()

    def run(
        self,
        action: ActionLike,
        *,
        hooks: WorkerHooks | None = None,
        durations: Mapping[str, float] | None = None,
    ) -> Result:
        """Run the tree, and return its Result. SIGINT or SIGTERM cancels it, and sets `report.signal`.

        `durations` gives seconds by result id, so that slow units can start first.
        """
        if self._engine is not None:
            raise RuntimeError("this Runner is already running")
        settings = self.configuration
        root = as_action(action)
        hooks = hooks or getattr(root, "worker_hooks", None) or WorkerHooks()
        remotes: set[RemoteScheduler] = set()
        place = getattr(root, "discovered_in", ("", ()))
        root, planned = self._arrange(root, remotes)
        report = self.report = Report(settings, planned)
        report.folder, report.targets = place
        audience = Audience(self._listener or _default_listener(), report.warnings.append)
        if not settings.processes:
            audience.expect_other_threads()
        report_paths = []
        if settings.report:
            from paramixel.listeners.reports import check_report_paths

            report_paths = check_report_paths(settings.report)
        if sys.flags.optimize:
            report.warnings.append("asserts are off, because Python is running with -O")
        if not settings.processes and (settings.isolate or settings.max_memory):
            report.warnings.append("with no worker processes, isolate and max-memory have no effect")
        self._origin, report.started_at = clock(), time.time()
        measuring = coverage.current() if settings.processes else None
        spec = WorkerSpec(
            settings, hooks, self._origin, int.from_bytes(os.urandom(4)), measuring and measuring.config
        )
        with self._interruptions.raising() if remotes or settings.dask else nullcontext():
            driver = self._start(spec, root, remotes)
        try:
            # Results are never garbage, so collections in the parent would only scan them over and over.
            with (
                self._interruptions.listening(),
                rare_garbage_collection() if settings.processes else nullcontext(),
            ):
                result = self._drive(driver, root, audience, hooks, durations or {})
                report.duration = self.elapsed()
                report.conclude(result)
                if report_paths:
                    from paramixel.listeners.reports import write_reports

                    write_reports(report, report_paths)
                known = len(report.warnings)
                audience.everyone.call("run_completed", self, result)
        finally:
            self._engine, self._interruptions = None, Interruptions()
        # The console has had its last word, or is not among the listeners.
        for warning in report.warnings[known if audience.shows_warnings else 0 :]:
            print(f"warning: {warning}", file=sys.stderr)
        return result

    def interrupt(self, signal_number: int, count: int = 1) -> None:
        """Act as if the signal had come `count` times: once cancels the run, and twice kills it."""
        self._interruptions.note(signal_number, count)

    def stop_early(self) -> None:
        """Start nothing new, and let what is running finish, as `fail_fast` does. For a listener."""
        if self._engine is not None:
            self._engine.wants_to_stop = True

    def running(self) -> list[Result]:
        return [] if self._engine is None else self._engine.running()

    def elapsed(self) -> float:
        return clock() - self._origin

    def _arrange(self, root: Action, remotes: set[RemoteScheduler]) -> tuple[Action, int]:
        settings = self.configuration
        size = check_tree(root, remotes=remotes)
        if settings.shard is not None:
            from paramixel.discovery.shard import shard_durations, sharded

            root = sharded(root, settings.shard, shard_durations(settings))
            remotes.clear()
            size = check_tree(root, remotes=remotes)
        if settings.shuffle is not None:
            from paramixel.discovery.shuffle import shuffled

            root = shuffled(root, settings.shuffle)
        return root, size.tests

    def _start(self, spec: WorkerSpec, root: Action, remotes: set[RemoteScheduler]) -> Pool | Inline:
        settings, report = self.configuration, self.report
        if not settings.processes:
            from paramixel.driver.inline import Inline

            report.start_method = "none"
            return Inline(spec, root)
        from paramixel.driver import keepers
        from paramixel.driver.pool import Pool
        from paramixel.process.site import allow_descriptors_for

        if settings.dask is not None:
            from paramixel.adapters.dask.scheduler import home_site

            report.start_method = "dask"
            cluster = home_site(settings.dask, spec, root)
            report.configuration = settings.replace(processes=cluster.capacity)
            return Pool(cluster, spec, root, remotes)
        allow_descriptors_for(settings.processes)
        report.start_method = settings.start_method
        if settings.start_method == "auto":
            report.start_reason = native.fork_hazard()
            report.start_method = "spawn" if report.start_reason else "fork"
        if report.start_method == "fork":
            site = keepers.fork_keeper(spec, root, shares_store=bool(remotes))
        else:
            site = keepers.spawn_keeper(spec, shares_store=bool(remotes))
        return Pool(site, spec, root, remotes)

    def _drive(
        self,
        driver: Pool | Inline,
        root: Action,
        audience: Audience,
        hooks: WorkerHooks,
        durations: Mapping[str, float],
    ) -> Result:
        from paramixel.engine.engine import Engine

        def waiting() -> float | None:
            wishes = audience.everyone.call("run_waiting", self)
            return min((wish for wish in wishes if isinstance(wish, int | float)), default=None)

        try:
            engine = self._engine = Engine(root, self.report, audience, driver, hooks.answer, durations)
            audience.everyone.call("run_started", self)
            driver.run(engine, self.report, self._interruptions, self.elapsed, waiting)
        finally:
            driver.end(self._engine, self.elapsed)
            hooks.finish(self.report)
        assert engine.root is not None
        return engine.root


def _default_listener() -> Listener:
    from paramixel.listeners.default import default_listener

    return default_listener()
