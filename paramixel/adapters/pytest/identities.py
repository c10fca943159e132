"""Whether a case that `load_tests` returns is one that pytest runs already."""

from __future__ import annotations

import re
import unittest
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from enum import Enum
from numbers import Number
from pathlib import PurePath
from types import CellType, FunctionType
from typing import Any

import pytest

_DEPTH_COMPARED = 4


class Identities:
    """A loader makes a case just as pytest does, even if `__init__` gives each a new token or time."""

    def __init__(self) -> None:
        self._as_made: dict[int, tuple[object, object]] = {}
        """By `id`: the case, which keeps that id in use, and its identity when a loader made it."""
        self._first: dict[tuple[type, str], object] = {}

    @contextmanager
    def watching_loaders(self) -> Iterator[None]:
        """All of them, since a `load_tests` may not use the one that it is given."""
        load = unittest.TestLoader.loadTestsFromTestCase

        def watched(*arguments: Any, **named: Any) -> unittest.TestSuite:
            suite = load(*arguments, **named)
            self._as_made.update((id(test), (test, _identity(test))) for test in cases_in(suite))
            return suite

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(unittest.TestLoader, "loadTestsFromTestCase", watched)
            yield

    def of(self, test: Any) -> object:
        identity = _identity(test)
        if self._as_made.get(id(test), (None, None))[1] != identity:
            return identity
        return self._first.setdefault((type(test), test.id()), identity)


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
    # Each Mock has a class of its own.
    kind = type(value).__base__ if type(value).__module__ == "unittest.mock" else type(value)
    with suppress(Exception):  # Its `__getattr__` or its `__repr__` may raise.
        if attributes := object.__getstate__(value):
            return kind, depth and _outline(attributes, depth - 1)
        if not isinstance(value, dict | list | tuple | set | frozenset):
            # Such as a date or a pattern, which keeps its state where only its repr shows it.
            return kind, re.sub(" at 0x[0-9a-fA-F]+", "", repr(value))
    return kind


def _contents(cell: CellType) -> object:
    with suppress(ValueError):
        return cell.cell_contents
    return None


def cases_in(tests: Any) -> Iterator[Any]:
    for test in tests if isinstance(tests, Iterable) else [tests]:
        yield from cases_in(test) if isinstance(test, Iterable) else [test]
