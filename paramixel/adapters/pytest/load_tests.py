"""Under `paramixel run`: the tests that a module's `load_tests` adds, which pytest alone would leave out."""

from __future__ import annotations

import unittest
from collections.abc import Generator, Iterable, Iterator
from typing import Any

import pytest

from paramixel.adapters.pytest.private import cases, output


class LoadTests:
    def __init__(self) -> None:
        self.packages: list[str] = []
        """The `__init__.py` files that have a `load_tests`. It is not called, since it finds files too."""

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if type(collector) is pytest.Package:
            file = collector.path / "__init__.py"
            if b"load_tests" in file.read_bytes() and str(file) not in self.packages:
                self.packages.append(str(file))
        elif report.passed and isinstance(collector, pytest.Module) and _has_load_tests(collector):
            call = pytest.CallInfo.from_call(lambda: list(_added(collector, report.result)), "collect")
            if call.excinfo is None:
                report.result += call.result
            else:
                report.outcome, report.longrepr = "failed", collector.repr_failure(call.excinfo)
        return report


def _has_load_tests(module: pytest.Module) -> bool:
    return type(module) is pytest.Module and callable(getattr(module.obj, "load_tests", None))


def _added(module: pytest.Module, collected: list[Any]) -> Iterator[pytest.Item]:
    loader, classes = (
        unittest.TestLoader(),
        [node.obj for node in collected if isinstance(node, pytest.Class)],
    )
    usual = unittest.TestSuite(
        loader.loadTestsFromTestCase(each) for each in classes if issubclass(each, unittest.TestCase)
    )
    known = {(type(test), test.id()) for test in _cases(usual)}
    for test in _cases(module.obj.load_tests(loader, usual, "test*.py") or ()):
        if (type(test), test.id()) in known:
            known.remove((type(test), test.id()))
        else:
            name = test.id().removeprefix(f"{module.obj.__name__}.")
            yield pytest.Function.from_parent(module, name=name, callobj=_function(test, module.obj))


def _cases(tests: Any) -> Iterator[Any]:
    for test in tests if isinstance(tests, Iterable) else [tests]:
        yield from _cases(test) if isinstance(test, Iterable) else [test]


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
