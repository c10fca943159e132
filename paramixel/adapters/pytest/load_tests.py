"""Under `paramixel run`: the tests that a `load_tests` adds, which pytest alone would leave out."""

from __future__ import annotations

import os
import re
import unittest
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import suppress
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import CellType, FunctionType
from typing import Any

import pytest

from paramixel.adapters.pytest.missed_files import PackageFile
from paramixel.adapters.pytest.private import cases, output
from paramixel.discovery.sources import INIT, LOAD_TESTS_PATTERN

_DEPTH_COMPARED = 4


class LoadTests:
    def __init__(self) -> None:
        self._files: list[str] = []
        self._classes: list[Any] = []
        self._added: list[Any] = []

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), ()  # A spawned worker collects afresh.

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if isinstance(collector, pytest.Package):
            # Its load_tests finds the tests of its modules too, so those must be known first.
            report.result.sort(key=lambda node: node.path.name == INIT)
        elif isinstance(collector, pytest.Module) and type(collector) in (pytest.Module, PackageFile):
            self._files.append(str(collector.path))
            classes = [node.obj for node in report.result if isinstance(node, pytest.Class)]
            self._classes += classes
            if report.passed and callable(getattr(collector.obj, "load_tests", None)):
                call = pytest.CallInfo.from_call(lambda: self._items(collector, classes), "collect")
                if call.excinfo is None:
                    report.result += call.result
                else:
                    report.outcome, report.longrepr = "failed", collector.repr_failure(call.excinfo)
        return report

    def _items(self, file: pytest.Module, classes: list[Any]) -> list[pytest.Item]:
        module, loader = file.obj, unittest.TestLoader()
        if file.path.name == INIT:
            known = Counter(map(_identity, [*_cases(_usual_tests(self._classes)), *self._added]))
            top = file.path.parents[module.__name__.count(".") + 1]
            loaded: Any = loader.discover(str(file.path.parent), LOAD_TESTS_PATTERN, str(top))
        else:
            usual = _usual_tests(classes)
            known = Counter(map(_identity, _cases(usual)))
            loaded = module.load_tests(loader, usual, LOAD_TESTS_PATTERN) or ()
        items: list[pytest.Item] = []
        for test in _cases(loaded):
            known[_identity(test)] -= 1
            if known[_identity(test)] < 0 and not self._stands_for_a_known_file(test):
                self._added.append(test)
                name = test.id().removeprefix(f"{module.__name__}.")
                items.append(pytest.Function.from_parent(file, name=name, callobj=_function(test, module)))
        return items

    def _stands_for_a_known_file(self, test: Any) -> bool:
        """unittest makes a test of a module that did not import. pytest has said what became of it."""
        if type(test).__module__ != "unittest.loader":
            return False
        steps = test.id().split(".")[3:]
        names = os.sep.join(["", *steps]) + ".py", os.sep.join(["", *steps, INIT])
        return any(file.endswith(names) for file in self._files[:-1])


def _usual_tests(classes: list[Any]) -> unittest.TestSuite:
    load = unittest.TestLoader().loadTestsFromTestCase
    return unittest.TestSuite(load(each) for each in classes if issubclass(each, unittest.TestCase))


def _identity(test: Any) -> object:
    """A case that has been given attributes or values of its own is not the one that pytest makes."""
    own = {name: value for name, value in vars(test).items() if name != "_dt_globs"}  # A doctest's module.
    return test.id(), _outline(own, _DEPTH_COMPARED)


def _outline(value: object, depth: int) -> object:
    """Plain data as it is. Other objects by type and attributes, since `__init__` may make new ones."""
    if isinstance(value, str | bytes | Number | Enum | PurePath | type):
        return type(value), value
    if depth and isinstance(value, dict):
        return frozenset((key, _outline(each, depth - 1)) for key, each in value.items())
    if depth and isinstance(value, list | tuple | set | frozenset):
        return tuple(_outline(each, depth - 1) for each in value)
    if isinstance(value, FunctionType):
        bound = (value.__defaults__, value.__kwdefaults__, *map(_contents, value.__closure__ or ()))
        return value.__code__, _outline(bound, depth)
    with suppress(Exception):  # Its `__getattr__` or its `__repr__` may raise.
        if attributes := object.__getstate__(value):
            return type(value), depth and _outline(attributes, depth - 1)
        if not isinstance(value, dict | list | tuple | set | frozenset):
            # Such as a date or a pattern, which keeps its state where only its repr shows it.
            return type(value), re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))
    return type(value)


def _contents(cell: CellType) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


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
