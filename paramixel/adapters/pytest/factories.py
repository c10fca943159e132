"""Action factories as pytest items."""

from __future__ import annotations

from collections.abc import Generator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import pytest

from paramixel.actions.parallel import Parallel
from paramixel.actions.validation import check_tree
from paramixel.adapters.pytest.private import output, set_up
from paramixel.discovery.collection import Child
from paramixel.discovery.factories import Factory, find_factories, is_factory
from paramixel.discovery.labels import relabelled
from paramixel.listeners.details import details
from paramixel.listeners.lines import PLAIN, reason_for, went_wrong
from paramixel.model.errors import ParamixelException, SkipException
from paramixel.model.ids import UNNAMED_ROOT, next_free
from paramixel.model.listener import Listener
from paramixel.model.report import Report
from paramixel.model.status import SKIPPED

if TYPE_CHECKING:
    from paramixel.model.action import Action
    from paramixel.model.configuration import Configuration
    from paramixel.model.result import Result

_SUMMARY = "paramixel-actions"


class FactoryItem(pytest.Item):
    """One item for a whole tree, whose tests may share set-up and depend on each other."""

    def __init__(self, *, factory: Factory, **fields: Any) -> None:
        super().__init__(**fields)
        self.factory = factory
        self.extra_keyword_matches.update(factory.tags)
        self.outcome: Report | None = None

    @cached_property
    def action(self) -> Action:
        action = self.factory.build()
        check_tree(action, levels_above=1)
        return action

    def report(self, result: Result) -> None:
        """Tell pytest of its action's result, when that was part of a larger run."""
        self.outcome = Report(_settings())
        self.outcome.conclude(result)
        self.ihook.pytest_runtest_protocol(item=self, nextitem=None)

    def runtest(self) -> None:
        try:
            report = self.outcome = self.outcome or self._run()
        except SkipException as reason:
            output.skip_at_item(str(reason))
        except ParamixelException as error:
            raise pytest.fail.Exception(str(error), pytrace=False) from None
        if report.signal is not None:
            raise KeyboardInterrupt
        if report.exit_code:
            failures = [test for test in report.tests if went_wrong(test)]
            heading = ", ".join(f"{test.id}: {reason_for(test)}" for test in failures[:1]) or "the run failed"
            sections = [f"--- {test.id} ---\n{details(test)}" for test in failures]
            pytest.fail("\n".join([heading, self.outcomes(), *sections, *report.errors]), pytrace=False)
        if all(test.status is SKIPPED for test in report.tests) and report.tests:
            output.skip_at_item(report.tests[0].message)

    def outcomes(self) -> str:
        tests = self.outcome.tests if self.outcome else []
        return "".join(PLAIN.result(test, f": {reason_for(test)}" if test.message else "") for test in tests)

    def reportinfo(self) -> tuple[Path, int, str]:
        code = getattr(self.factory.function, "__code__", None)
        return self.path, code.co_firstlineno - 1 if code else 0, self.name

    def _run(self) -> Report:
        from paramixel.runner import Runner

        options = self.config.option
        settings = _settings().replace(capture=getattr(options, "capture", "fd") != "no")
        if getattr(options, "usepdb", False) or options.paramixel_processes == "0":
            settings = settings.replace(processes=0)
        runner = Runner(settings, Listener())
        runner.run(Parallel("all tests", [self.action]).replace(pinned_id=UNNAMED_ROOT))
        runner.report.conclude(runner.report.root.children[0])
        return runner.report


class _Summary:
    """Shows each action test's outcome, since pytest counts a factory as one."""

    def __init__(self) -> None:
        self.homes: dict[object, Path] = {}
        """The first file to hold each factory. Others have only imported it."""
        self._lines: list[str] = []

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item: pytest.Item) -> Generator[None, Any, Any]:
        report = yield
        if isinstance(item, FactoryItem) and item.outcome is not None and report.when == "call":
            report.duration = item.outcome.root.duration
            report.paramixel_outcomes = item.outcomes()
            item.outcome = None
        return report

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if text := getattr(report, "paramixel_outcomes", ""):
            self._lines.append(text)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        if self._lines:
            terminalreporter.section("actions")
            terminalreporter.write("".join(self._lines))


def is_test_module(node: pytest.Collector) -> TypeGuard[pytest.Module]:
    """The collectors of doctests are Modules too, even that of a text file."""
    return isinstance(node, pytest.Module) and all(
        kind.__name__ not in ("DoctestModule", "DoctestTextfile") for kind in type(node).__mro__
    )


def add_factories(collector: pytest.Collector, report: pytest.CollectReport) -> None:
    if not report.passed or not isinstance(collector, pytest.Module | pytest.Class):
        return
    # A factory whose name starts with `test` is no test function.
    report.result[:] = [
        node for node in report.result if not (isinstance(node, pytest.Function) and is_factory(node.obj))
    ]
    if not is_test_module(collector):
        return
    manager = collector.config.pluginmanager
    if not manager.has_plugin(_SUMMARY):
        manager.register(_Summary(), _SUMMARY)
    summary: Any = manager.get_plugin(_SUMMARY)
    try:
        factories = find_factories(collector.obj)
    except ParamixelException as error:
        report.outcome, report.longrepr = "failed", str(error)
        return
    for factory in factories:
        if summary.homes.setdefault(factory.function, collector.path) == collector.path:
            report.result.append(FactoryItem.from_parent(collector, name=factory.name, factory=factory))


def graft(items: dict[str, pytest.Item], *, strict: bool) -> tuple[dict[str, FactoryItem], list[Action]]:
    """The factories' items by the ids of their actions, and those actions for the root of the run.

    One that is skipped, or is broken and not `strict`, is left to say so as an ordinary item.
    """
    built = []
    for item in items.values():
        if isinstance(item, FactoryItem) and not set_up.will_not_run(item):
            try:
                built.append((item, item.action))
            except SkipException:
                pass
            except ParamixelException:
                if strict:
                    raise
    taken, uses = {UNNAMED_ROOT, *items}, dict[str, int]()
    factories, actions = {}, []
    for item, action in sorted(built, key=lambda pair: _order(pair[0].factory, pair[1])):
        id = action.pinned_id or next_free(action.name, taken, uses)
        factories[id] = item
        actions.append(relabelled(action, id_segment=id, start_priority=item.factory.priority))
    return factories, actions


def _order(factory: Factory, action: Action) -> tuple[object, ...]:
    return Child(action, factory.module, factory.class_name, factory.priority).order()


def _settings() -> Configuration:
    from paramixel.adapters.pytest.flags import load_settings

    return load_settings({}).replace(shard=None)
