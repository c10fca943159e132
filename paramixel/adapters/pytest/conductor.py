"""One run of a collected session, as the parent sees it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest import run_fixtures
from paramixel.adapters.pytest.execution import LATE_TEARDOWN
from paramixel.adapters.pytest.feed import Feed
from paramixel.adapters.pytest.hooks import Hooks
from paramixel.adapters.pytest.invocation import Invocation
from paramixel.adapters.pytest.private import junit, output, plugins
from paramixel.adapters.pytest.records import REPORT, unpack_report
from paramixel.adapters.pytest.replay import Replay
from paramixel.adapters.pytest.serving import WORKER_INPUT, Brief
from paramixel.adapters.pytest.tree import adopt_limits_of_pytest_timeout, build_tree, by_id, ids_by_group
from paramixel.adapters.pytest.xdist_names import XdistNames
from paramixel.listeners.combining import CompositeListener
from paramixel.runner import Runner

if TYPE_CHECKING:
    from paramixel.actions.parallel import Parallel
    from paramixel.adapters.pytest.factories import FactoryItem
    from paramixel.adapters.pytest.host import Host
    from paramixel.model.action import Action
    from paramixel.model.configuration import Configuration
    from paramixel.model.listener import Listener
    from paramixel.model.report import Report
    from paramixel.model.result import Result


class Conductor:
    def __init__(
        self,
        session: pytest.Session,
        configuration: Configuration,
        invocation: Invocation,
        names: XdistNames,
        collected: int | None,
    ) -> None:
        self.session = session
        self.items = by_id(session.items)
        self.replay = Replay(session)
        self.late_failures: list[str] = []
        """The errors of the run that pytest has heard of already, as a test's teardown."""
        self.warnings: Callable[[], list[str]] = list
        """For the report, asked when the tests have ended."""
        self._configuration = configuration
        self._invocation = invocation
        self._names = names
        self._collected = collected
        self.factories: dict[str, FactoryItem] = {}
        self._host: Host | None = None

    def tree(self, others: Sequence[Action] = ()) -> Parallel:
        items = self.items
        if factories := sys.modules.get("paramixel.adapters.pytest.factories"):
            self.factories, actions = factories.graft(items, strict=self._invocation.is_silent)
            grafted = set(self.factories.values())
            items = {id: item for id, item in items.items() if item not in grafted}
            others = [*actions, *others]
        root = build_tree(items, self._configuration.split, others)
        settings, has_plugin = self._configuration, self.session.config.pluginmanager.has_plugin
        if has_plugin("timeout") and settings.processes != 0 and not settings.pdb:
            adopt_limits_of_pytest_timeout(root, items, has_own_default=bool(settings.timeout))
            # As the run's default, it also bounds a worker's last teardown.
            default = settings.timeout or plugins.limit_of_pytest_timeout(self.session) or None
            self._configuration = settings.replace(timeout=default)
        return root.replace(taken_shard=self._configuration.shard)

    def runner(self, listener: Listener | None = None) -> Runner:
        settings, options = self._configuration, self.session.config.option
        if settings.start_method == "auto" and self._names.worker_name_was_read:
            settings = settings.replace(start_method="spawn")
        is_stepwise = getattr(options, "stepwise", False) and not options.stepwise_skip
        settings = settings.replace(
            capture=getattr(options, "capture", "no") == "fd" and settings.capture,
            fail_fast=settings.fail_fast or options.maxfail == 1 or is_stepwise,
            pdb=False,
            processes=0 if settings.pdb else settings.processes,
        )
        self._feed = Feed(self.session, self.replay, self.items, self.factories, shows_warnings=not listener)
        # With no workers, pytest's hooks hear of each test as it runs.
        listeners = [each for each in (settings.processes != 0 and self._feed, listener) if each]
        self._runner = Runner(settings, CompositeListener(*listeners))
        return self._runner

    def run(self, root: Action, durations: Mapping[str, float] | None) -> Result:
        config, settings = self.session.config, self._runner.configuration
        output.give_back_stdin(config)
        configure_node = getattr(config.hook, "pytest_configure_node", None)
        brief = Brief(
            self._invocation,
            ids_by_group(root),
            self._collected,
            plugins.base_temp(config),
            junit.family(config),
            self._names.shared_input,
            bool(configure_node and self._node_configurers().get_hookimpls()),
        )
        if run_fixtures.are_in_use and settings.processes:
            from paramixel.adapters.pytest.host import Host

            self._host = Host(brief, self, settings)
        return self._runner.run(root, hooks=Hooks(brief, self), durations=durations)

    def answer(self, topic: str, *details: Any) -> Any:
        if topic == LATE_TEARDOWN:
            self._late_teardown(*details)
            return None
        if topic == WORKER_INPUT:
            [workerinput] = details
            gateway = SimpleNamespace(id=workerinput["workerid"])
            node = SimpleNamespace(workerinput=workerinput, config=self.session.config, gateway=gateway)
            self._node_configurers()(node=node)
            return workerinput
        assert self._host is not None
        return self._host.outcome(*details)

    def finish(self, report: Report) -> None:
        self._feed.flush()
        report.warnings += self.warnings()
        if self._host is not None:
            self._host.close(report)
        if self._names.worker_name_was_read and self._configuration.start_method == "auto":
            report.start_reason = "PYTEST_XDIST_WORKER was read on import"

    def _node_configurers(self) -> Any:
        """xdist's hook for filling a worker's `workerinput`. pytest-cov's is for its own transport."""
        manager = self.session.config.pluginmanager
        return manager.subset_hook_caller("pytest_configure_node", [manager.get_plugin("_cov")])

    def _late_teardown(self, id: str, records: list[Any]) -> None:
        for record in records:
            if record[0] == REPORT and (report := unpack_report(record)).failed:
                self.late_failures.append(f"a teardown after {id} failed\n{report.longreprtext}")
                self._runner.report.errors.append(self.late_failures[-1])
        if self._runner.configuration.processes:
            self._feed.flush()
            self._feed.guarded(partial(self.replay.late_teardown, self.items[id], records))
