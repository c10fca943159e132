"""Class and module fixtures, run by unittest's rules."""

from __future__ import annotations

import sys
import unittest.case
from collections.abc import Callable
from typing import Any
from unittest import TestCase

from paramixel.adapters.unittest.outcome import Problem

module_cleanups: list[Any] = unittest.case._module_cleanups  # type: ignore[attr-defined]

_import_cleanups: dict[str, list[Any]] = {}


def claim_import_cleanups(module: str) -> None:
    """Keep what importing `module` registered for its own teardown, and not for the first one anywhere."""
    if module_cleanups:
        _import_cleanups.setdefault(module, []).extend(module_cleanups)
        module_cleanups.clear()


class Scope:
    """Neither method raises. A set-up that has problems has already run its cleanups."""

    name: str
    set_up_name: str
    tear_down_name: str

    def has_fixtures(self) -> bool:
        raise NotImplementedError

    def set_up(self) -> list[Problem]:
        problems = self._call(self.set_up_name)
        return problems + self.clean_up() if problems else problems

    def tear_down(self) -> list[Problem]:
        return self._call(self.tear_down_name) + self.clean_up()

    def clean_up(self) -> list[Problem]:
        raise NotImplementedError

    def _call(self, fixture: str) -> list[Problem]:
        raise NotImplementedError


class ClassScope(Scope):
    set_up_name = "setUpClass"
    tear_down_name = "tearDownClass"

    def __init__(self, cls: Any) -> None:
        self.cls = cls
        self.name = f"{cls.__module__}.{cls.__qualname__}"

    def has_fixtures(self) -> bool:
        return not self._is_skipped() and (
            self._overrides(self.set_up_name) or self._overrides(self.tear_down_name)
        )

    def clean_up(self) -> list[Problem]:
        problems = self._call("doClassCleanups")
        failures = getattr(self.cls, "tearDown_exceptions", [])
        problems += (Problem(error) for _, error, _ in failures)
        failures.clear()
        return problems

    def _call(self, fixture: str) -> list[Problem]:
        return [] if self._is_skipped() else _attempt(getattr(self.cls, fixture, None))

    def _is_skipped(self) -> bool:
        return bool(getattr(self.cls, "__unittest_skip__", False))

    def _overrides(self, fixture: str) -> bool:
        method = getattr(self.cls, fixture, None)
        inherited = getattr(TestCase, fixture).__func__
        return method is not None and getattr(method, "__func__", None) is not inherited


class ModuleScope(Scope):
    set_up_name = "setUpModule"
    tear_down_name = "tearDownModule"

    def __init__(self, name: str) -> None:
        self.name = name
        self.module = sys.modules.get(name)

    def has_fixtures(self) -> bool:
        return self.was_set_up_on_import() or any(
            getattr(self.module, fixture, None) for fixture in (self.set_up_name, self.tear_down_name)
        )

    def was_set_up_on_import(self) -> bool:
        return self.name in _import_cleanups

    def set_up(self) -> list[Problem]:
        module_cleanups.extend(_import_cleanups.pop(self.name, ()))
        return super().set_up()

    def clean_up(self) -> list[Problem]:
        return _attempt(unittest.case.doModuleCleanups)

    def _call(self, fixture: str) -> list[Problem]:
        return _attempt(getattr(self.module, fixture, None))


def _attempt(function: Callable[[], object] | None) -> list[Problem]:
    try:
        if function is not None:
            function()
    except BaseException as error:
        return [Problem(error)]
    return []
