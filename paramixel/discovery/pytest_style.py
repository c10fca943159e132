"""Noticing tests that unittest would leave out, or would run differently from pytest."""

from __future__ import annotations

import os
import re
import sys
from types import FunctionType, ModuleType

from paramixel.discovery.errors import NeedsPytest
from paramixel.discovery.factories import is_factory
from paramixel.discovery.pytest_settings import check_import_settings
from paramixel.discovery.sources import INIT, Source, import_base, read

_TEST_FUNCTION = re.compile(rb"def[ \t]+test")
_UNINDENTED = (b"\ndef test", b"\nasync def test")


class PytestCheck:
    """Each method raises NeedsPytest, or returns."""

    def __init__(self) -> None:
        self._harmless_folders: set[str] = set()

    def before_import(self, source: Source) -> None:
        """Such a file may import only under pytest. Most need no more than a search for a few words."""
        if not source.file.endswith(".py") or _is_passed_over(source):
            return
        text = b"\n" + read(source.file)
        has_functions = not source.member and any(start in text for start in _UNINDENTED)
        if has_functions or b"pytest" in text:
            from paramixel.discovery.pytest_syntax import Syntax

            syntax = Syntax(text[1:])
            if feature := syntax.runner_feature():
                raise NeedsPytest(f"it uses {feature}", source.file)
            is_plain = not any(word in text for word in (b"action_factory", b"load_tests"))
            if has_functions and is_plain and (name := syntax.unused_test_function()):
                raise NeedsPytest(f"{name} is a plain test function", source.file)
        if b"TestCase" in text:
            self.conftests(source)

    def after_failed_import(self, source: Source) -> None:
        check_import_settings()
        text = read(source.file) if source.file.endswith(".py") else b""
        if _TEST_FUNCTION.search(text) and b"action_factory" not in text:
            self.conftests(source)
            from paramixel.discovery.pytest_syntax import Syntax

            if name := Syntax(text).plain_test_class():
                raise NeedsPytest(f"{name} is a plain test class", source.file)

    def after_imports(self, source: Source, module: ModuleType, has_own_tests: bool) -> None:
        """Once all modules are in, since a mixin's TestCase may be in another."""
        found = {name: value for name, value in vars(module).items() if is_plain_test(name, value)}
        if not found or _is_passed_over(source) or not vars(module).get("__test__", True):
            return
        from paramixel.discovery.pytest_syntax import Syntax

        syntax = Syntax(read(source.file) if source.file.endswith(".py") else b"")
        loads_itself = "load_tests" in vars(module)
        for name, value in found.items():
            is_imported = getattr(value, "__module__", None) != module.__name__
            anywhere = loads_itself or is_imported
            is_helper = (has_own_tests or anywhere) and name in syntax.used_names(in_main=anywhere)
            if not is_helper and not (loads_itself and ">>>" in (value.__doc__ or "")):
                kind = "class" if isinstance(value, type) else "function"
                raise NeedsPytest(f"{name} is a plain test {kind}", source.file)

    def conftests(self, source: Source) -> None:
        """From the file's folder up to the current one, or for a file elsewhere to its package's."""
        here = os.getcwd()
        last = here if source.file.startswith(here + os.sep) else import_base(source.file)
        folder = os.path.dirname(source.file)
        while folder not in self._harmless_folders and len(folder) >= len(last):
            file = os.path.join(folder, "conftest.py")
            if os.path.isfile(file):
                from paramixel.discovery.pytest_syntax import Syntax

                if effect := Syntax(read(file)).effect_as_conftest():
                    raise NeedsPytest(f"it {effect}", file)
            self._harmless_folders.add(folder)
            folder = os.path.dirname(folder)


def _is_passed_over(source: Source) -> bool:
    """pytest collects no `__init__.py` unless it is named. Many have a `test()` that runs the suite."""
    return source.is_package and not source.member and not source.target.endswith(INIT)


def is_plain_test(name: str, value: object) -> bool:
    """Whether pytest would collect it, and neither unittest nor a factory accounts for it."""
    if name.startswith("Test") and issubclass(type(value), type):
        assert isinstance(value, type)
        members = [(key, member) for base in value.__mro__ for key, member in vars(base).items()]
        return (
            bool(getattr(value, "__test__", True))
            and value.__init__ is object.__init__  # type: ignore[misc]
            and not _serves_unittest(value)
            and not any(is_factory(member) for _, member in members)
            and any(
                (key.startswith("test") and callable(getattr(value, key))) or is_plain_test(key, member)
                for key, member in members
                if member is not value
            )
        )
    if not name.startswith("test") or name == "test_suite" or is_factory(value):
        return False
    if type(value) is not FunctionType and type(value).__module__ != "functools":
        return False
    is_standard = (value.__module__ or "").partition(".")[0] in sys.stdlib_module_names - {
        "functools",
        "test",
    }
    return bool(getattr(value, "__test__", True)) and not is_standard


def _serves_unittest(cls: type) -> bool:
    """Whether it is a TestCase or a mixin of one."""
    unittest = sys.modules.get("unittest")
    return unittest is not None and (
        issubclass(cls, unittest.TestCase) or any(map(_serves_unittest, type.__subclasses__(cls)))
    )
