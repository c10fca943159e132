"""Noticing tests that unittest would leave out, or would run differently from pytest."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Callable, Iterator
from importlib.util import find_spec
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING

from paramixel.discovery.errors import NeedsPytest, shown
from paramixel.discovery.factories import is_factory
from paramixel.discovery.module_names import import_base
from paramixel.discovery.pytest_settings import (
    check_collection_settings,
    check_import_settings,
    settings_files,
)
from paramixel.discovery.sources import CONFTEST, INIT, Source, holds_doctests, read

if TYPE_CHECKING:
    from paramixel.discovery.pytest_syntax import Syntax

_CALLED_BY_UNITTEST = ("load_tests", "setUpModule", "tearDownModule", "suite", "test_suite")
_MAINS = ("test", "test_main")
_UNINDENTED = (b"\ndef test", b"\nasync def test")


class PytestCheck:
    """Each method raises NeedsPytest, or returns."""

    def __init__(self, targets: list[str], on_note: Callable[[str], object]) -> None:
        self._settings_files = settings_files(targets)
        self._on_note = on_note
        self._checked_folders: set[str] = set()

    def settings(self) -> None:
        check_collection_settings(self._settings_files)

    def collectors(self, folders: list[str], conftests: list[str]) -> None:
        """A conftest.py can make tests of any file, also in a folder that holds no others."""
        above = (file for folder in folders for file in _conftests_above(folder))
        for file in [*conftests, *above]:
            if b"pytest_collect_file" in read(file):
                raise NeedsPytest("it defines the hook pytest_collect_file", file)

    def doctests(self, files: list[str]) -> None:
        """For a suite with no `load_tests`, which might run them in its own way."""
        for file in files:
            if holds_doctests(file):
                raise NeedsPytest("it holds doctests", file)

    def before_import(self, source: Source) -> None:
        """Such a file may import only under pytest. Most need no more than a search for a few words."""
        if not source.file.endswith(".py") or _is_passed_over(source):
            return
        text = b"\n" + read(source.file)
        has_functions = not source.member and any(start in text for start in _UNINDENTED)
        if has_functions or b"pytest" in text:
            syntax = _parsed(text[1:])
            if feature := syntax.runner_feature():
                raise NeedsPytest(f"it uses {feature}", source.file)
            is_plain = not any(word in text for word in (b"action_factory", b"load_tests"))
            if has_functions and is_plain and (name := syntax.unused_test_function()):
                raise NeedsPytest(f"{name} is a plain test function", source.file)
        if b"TestCase" in text:
            self.conftests(source)

    def after_failed_import(self, source: Source) -> None:
        check_import_settings(self._settings_files)
        text = _text_of(source)
        if re.search(rb"def[ \t]+test", text) and b"action_factory" not in text:
            self.conftests(source)
            _refuse_plain_class(source, text)

    def never_imported(self, source: Source) -> None:
        """A file that its package's load_tests leaves out."""
        if b"class Test" in (text := _text_of(source)):
            _refuse_plain_class(source, text)

    def after_imports(self, source: Source, module: ModuleType, has_own_tests: bool) -> None:
        """Once all modules are in, since a mixin's TestCase may be in another."""
        members = vars(module)
        found = {name: value for name, value in members.items() if is_plain_test(name, value)}
        if not found or _is_passed_over(source) or not members.get("__test__", True):
            return
        syntax = _parsed(_text_of(source))
        loads_itself = "load_tests" in members
        running = {name for name, value in members.items() if _is_run_by_us(name, value)}
        helpers = syntax.reached_from(running) if has_own_tests or loads_itself else set()
        used = syntax.used_names(in_main=True)
        for name, value in found.items():
            is_imported = getattr(value, "__module__", None) != module.__name__
            is_helper = name in helpers or (
                name in used and (is_imported or (loads_itself and name in _MAINS))
            )
            is_mixin = not all(hasattr(value, each) for each in syntax.borrowed_assertions(name))
            is_doctest = loads_itself and ">>>" in (value.__doc__ or "")
            if not (is_helper or is_mixin or is_doctest):
                kind = "class" if isinstance(value, type) else "function"
                raise NeedsPytest(f"{name} is a plain test {kind}", source.file)

    def conftests(self, source: Source) -> None:
        """From the file's folder up to the current one, or for a file elsewhere to its package's."""
        folder = os.path.dirname(source.file)
        if folder in self._checked_folders:
            return
        here = os.getcwd()
        last = here if source.file.startswith(here + os.sep) else import_base(source.file)
        while folder not in self._checked_folders and len(folder) >= len(last):
            if os.path.isfile(file := os.path.join(folder, CONFTEST)):
                self._conftest(file)
            self._checked_folders.add(folder)
            folder = os.path.dirname(folder)

    def _conftest(self, file: str) -> None:
        syntax = _parsed(read(file))
        if plugin := syntax.hook_or_autouse_fixture():
            raise NeedsPytest(f"it defines the {plugin}", file)
        if set_up := syntax.set_up_on_import():
            if find_spec("pytest"):
                raise NeedsPytest(f"it {set_up}", file)
            self._on_note(f"{shown(file)} {set_up}; as under unittest it is not run, since pytest is missing")


def _conftests_above(folder: str) -> Iterator[str]:
    """As far as the current folder."""
    inside = os.getcwd() + os.sep
    while folder.startswith(inside):
        folder = os.path.dirname(folder)
        if os.path.isfile(file := os.path.join(folder, CONFTEST)):
            yield file


def _parsed(text: bytes) -> Syntax:
    from paramixel.discovery.pytest_syntax import Syntax

    return Syntax(text)


def _text_of(source: Source) -> bytes:
    return read(source.file) if source.file.endswith(".py") else b""


def _refuse_plain_class(source: Source, text: bytes) -> None:
    if name := _parsed(text).plain_test_class():
        raise NeedsPytest(f"{name} is a plain test class", source.file)


def _is_passed_over(source: Source) -> bool:
    """pytest collects no `__init__.py` unless it is named. Many have a `test()` that runs the suite."""
    return source.is_package and not source.member and not source.target.endswith(INIT)


def is_plain_test(name: str, value: object) -> bool:
    """Whether pytest would collect it, and neither unittest nor a factory accounts for it."""
    if issubclass(type(value), type):
        assert isinstance(value, type)
        is_marked = name.startswith("Test") or vars(value).get("__test__") is True
        return is_marked and not _is_run_by_us(name, value) and _has_plain_tests(value)
    if not name.startswith("test") or name == "test_suite" or is_factory(value):
        return False
    if type(value) is not FunctionType and type(value).__module__ != "functools":
        return False
    package = (value.__module__ or "").partition(".")[0]
    is_standard = package in sys.stdlib_module_names and package not in ("functools", "test")
    return bool(getattr(value, "__test__", True)) and not is_standard


def _has_plain_tests(cls: type) -> bool:
    return (
        bool(getattr(cls, "__test__", True))
        and cls.__init__ is object.__init__  # type: ignore[misc]
        and any(
            (name.startswith("test") and callable(getattr(cls, name))) or is_plain_test(name, member)
            for base in cls.__mro__
            for name, member in vars(base).items()
            if member is not cls
        )
    )


def _is_run_by_us(name: str, value: object) -> bool:
    """Whether it is a TestCase or its mixin, a factory or its class, or a function that unittest calls."""
    if not issubclass(type(value), type):
        return name in _CALLED_BY_UNITTEST or is_factory(value)
    assert isinstance(value, type)
    members = (member for base in value.__mro__ for member in vars(base).values())
    return _serves_unittest(value) or any(map(is_factory, members))


def _serves_unittest(cls: type) -> bool:
    unittest = sys.modules.get("unittest")
    return unittest is not None and (
        issubclass(cls, unittest.TestCase) or any(map(_serves_unittest, type.__subclasses__(cls)))
    )
