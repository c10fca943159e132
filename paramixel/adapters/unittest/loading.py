"""The tests of a module or of a name in it, flat and in unittest's order."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from types import FunctionType, ModuleType
from typing import Any
from unittest import FunctionTestCase, TestCase, TestLoader, TestSuite

from paramixel.adapters.unittest.cases import Case, ReadyCase
from paramixel.adapters.unittest.suites import OwnSuite, is_suite

Item = Case | OwnSuite


def is_case_class(value: object) -> bool:
    return (
        issubclass(type(value), type)
        and issubclass(value, TestCase)  # type: ignore[arg-type]
        and value not in (TestCase, FunctionTestCase)
    )


def is_test(value: object) -> bool:
    return isinstance(value, TestSuite | TestCase)


def load_module(module: ModuleType, pattern: str | None) -> list[Item]:
    """`pattern` is what `load_tests` is given."""
    if getattr(module, "load_tests", None) is None:
        members = vars(module)
        classes = sorted(name for name, value in members.items() if is_case_class(value))
        return [case for name in classes for case in load_class(members[name])]
    if not hasattr(module, "__path__"):
        return _flatten(TestLoader().loadTestsFromModule(module, pattern=pattern))
    if pattern is None:
        # As unittest loads a package by name. Many a load_tests works only under `discover`, which is next.
        with suppress(TypeError, ImportError):
            return _flatten(TestLoader().loadTestsFromModule(module))
    folder = top = module.__path__[0]
    for _ in module.__name__.split("."):
        top = os.path.dirname(top)
    return _flatten(TestLoader().discover(folder, pattern or "test*.py", top))


def load_class(cls: Any, names: list[str] | None = None) -> list[Case]:
    if names is None:
        names = _test_names(cls)
    if not _is_ordinary(cls):
        return [ReadyCase(cls(name)) for name in names]
    prefix = f"{cls.__module__}.{cls.__qualname__}."
    return [Case(cls, name, prefix + name) for name in names]


def load_member(owner: object, name: str) -> list[Item] | None:
    """As unittest loads a dotted name. None if it takes no such thing for a test."""
    value = getattr(owner, name)
    for cls in owner, value:
        if (
            is_case_class(cls)
            and not _is_ordinary(cls)
            and hasattr(sys.modules.get(cls.__module__), "load_tests")
        ):
            return None  # Only load_tests knows what its constructor takes.
    if is_case_class(value):
        return [*load_class(value)]
    if is_case_class(owner) and callable(value) and not _is_static(owner, name):
        return [*load_class(owner, [name])]
    if not is_test(value) and callable(value):
        value = value()
    return _flatten(value) if is_test(value) else None


def _test_names(cls: type) -> list[str]:
    members: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        if base is not TestCase and base is not object:
            members.update(vars(base))
    names = [
        name
        for name, member in members.items()
        if name[:4] == "test" and (type(member) is FunctionType or callable(getattr(cls, name)))
    ]
    names.sort()
    return names or (["runTest"] if hasattr(cls, "runTest") else [])


def _is_ordinary(cls: Any) -> bool:
    """Whether making an instance can wait, because it neither has effects nor decides the id."""
    async_case = sys.modules.get("unittest.async_case")
    plain = (TestCase.__init__, async_case and async_case.IsolatedAsyncioTestCase.__init__)
    return (
        cls.__init__ in plain
        and cls.id is TestCase.id
        and cls.__new__ is object.__new__
        and not isinstance(type(cls).__call__, FunctionType)
    )


def _is_static(cls: Any, name: str) -> bool:
    member = next((vars(base)[name] for base in cls.__mro__ if name in vars(base)), None)
    return isinstance(member, staticmethod | classmethod) and not name.startswith("test")


def _flatten(test: Any) -> list[Item]:
    if not callable(test):
        raise TypeError(f"expected a suite of tests, not {test!r}")
    if not is_suite(test):
        _refuse_failed_import(test)
        return [ReadyCase(test)]
    kind = type(test)
    runs_as_usual = getattr(kind, "run", None) is TestSuite.run and kind.__call__ is TestSuite.__call__
    if runs_as_usual and "run" not in vars(test):
        return [item for member in test for item in _flatten(member)]
    suite = OwnSuite(test)
    for member in suite.declared:
        _refuse_failed_import(member)
    if suite.children:
        return [suite]
    # It may make its tests as it runs, and then it can only be one test itself.
    return [ReadyCase(test)] if test.countTestCases() else []


def _refuse_failed_import(test: Any) -> None:
    """The loader puts a stand-in where a module did not import, or its load_tests raised."""
    if type(test).__module__ == "unittest.loader" and hasattr(test, "_exception"):
        raise test._exception
