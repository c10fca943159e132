"""Under `paramixel run`: the tests that a `load_tests` adds, which pytest alone would leave out."""

from __future__ import annotations

import os
import unittest
from collections import Counter
from collections.abc import Generator, Iterator
from typing import Any

import pytest

from paramixel.adapters.pytest.identities import Identities, cases_in
from paramixel.adapters.pytest.inner_targets import InnerTargets
from paramixel.adapters.pytest.missed_files import CasesOnly
from paramixel.adapters.pytest.private import cases, output
from paramixel.discovery.sources import INIT, LOAD_TESTS_PATTERN


class LoadTests:
    def __init__(self, targets: InnerTargets) -> None:
        self._targets = targets
        self._files: list[str] = []
        self._classes: list[pytest.Class] = []
        self._added: list[object] = []
        self._identities = Identities()

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self._targets,)  # A spawned worker collects afresh.

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Package):
            # Its load_tests finds the tests of its modules too, so those must be known first.
            report.result.sort(key=lambda node: node.path.name == INIT)
        elif isinstance(collector, pytest.Module) and type(collector) in (pytest.Module, CasesOnly):
            self._files.append(str(collector.path))
            classes = [node for node in report.result if isinstance(node, pytest.Class)]
            self._classes += classes
            if report.passed and callable(getattr(collector.obj, "load_tests", None)):
                with self._identities.watching_loaders():
                    call = pytest.CallInfo.from_call(lambda: self._items(collector, classes), "collect")
                if call.excinfo is None:
                    report.result += call.result
                else:
                    report.outcome, report.longrepr = "failed", collector.repr_failure(call.excinfo)
        return report

    def _items(self, file: pytest.Module, classes: list[pytest.Class]) -> list[pytest.Item]:
        module, loader, identify = file.obj, unittest.TestLoader(), self._identities.of
        if file.path.name == INIT:
            known = Counter([*map(identify, self._run_by_pytest()), *self._added])
            top = file.path.parents[module.__name__.count(".") + 1]
            loaded: Any = loader.discover(str(file.path.parent), LOAD_TESTS_PATTERN, str(top))
        else:
            usual = _usual_tests(classes)
            known = Counter(map(identify, cases_in(usual)))
            loaded = module.load_tests(loader, usual, LOAD_TESTS_PATTERN) or ()
        items: list[pytest.Item] = []
        for test in cases_in(loaded):
            known[identity := identify(test)] -= 1
            if known[identity] < 0 and not self._stands_for_a_known_file(test):
                name = test.id().removeprefix(f"{module.__name__}.")
                items.append(pytest.Function.from_parent(file, name=name, callobj=_function(test, module)))
                if self._targets.is_asked_for(items[-1]):
                    self._added.append(identity)
        return items

    def _run_by_pytest(self) -> Iterator[Any]:
        """A file may have been collected for the sake of one test in it."""
        for node in self._classes:
            for test in cases_in(_usual_tests([node])):
                if self._targets.is_asked_for(node, test._testMethodName):
                    yield test

    def _stands_for_a_known_file(self, test: Any) -> bool:
        """unittest makes a test of a module that did not import. pytest has said what became of it."""
        if type(test).__module__ != "unittest.loader":
            return False
        steps = test.id().split(".")[3:]
        names = os.sep.join(["", *steps]) + ".py", os.sep.join(["", *steps, INIT])
        return any(file.endswith(names) for file in self._files[:-1])


def _usual_tests(classes: list[pytest.Class]) -> unittest.TestSuite:
    load = unittest.TestLoader().loadTestsFromTestCase
    return unittest.TestSuite(load(each.obj) for each in classes if issubclass(each.obj, unittest.TestCase))


def _function(test: Any, module: Any) -> Any:
    def run() -> None:
        result = cases.run_in_set_up_module(test, module.__name__)
        problems = [f"{case}\n{text}" for case, text in (*result.errors, *result.failures)]
        problems += [f"{case}: unexpected success" for case in result.unexpectedSuccesses]
        if problems:
            pytest.fail("\n".join(problems), pytrace=False)
        if result.skipped and len(result.skipped) >= result.testsRun:
            output.skip_at_item(result.skipped[0][1])

    # pytest shows where the test is from.
    vars(run)["place_as"] = module.load_tests
    return run
