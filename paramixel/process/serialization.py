"""Pickling of users' values, through cloudpickle where plain pickle would not do."""

from __future__ import annotations

import copyreg
import sys
from _pickle import Pickler, dumps as _dumps, loads as loads
from types import FunctionType
from typing import Any

ATOMS = (str, int, float, bool, bytes, type(None), complex)
_KNOWN_TO_CLOUDPICKLE = ("builtins", "_io", "logging", "weakref", "_weakrefset", "typing", "dataclasses")


class TooLarge(Exception):
    pass


class _Sink:
    def __init__(self, limit: float) -> None:
        self.parts: list[bytes] = []
        self._room = limit

    def write(self, data: bytes) -> None:
        self._room -= memoryview(data).nbytes
        if self._room < 0:
            raise TooLarge
        self.parts.append(data if type(data) is bytes else memoryview(data).tobytes("A"))


def dumps(value: object, limit: float = float("inf")) -> bytes:
    """For a value that another process of this run will read. Gives up once past `limit` bytes."""
    if isinstance(value, str | bytes) and len(value) > limit:
        raise TooLarge
    if type(value) in ATOMS:
        return _dumps(value, 5)
    sink = _Sink(limit)
    try:
        _PlainPickler(sink, 5).dump(value)
    except _NeedsCloudpickle:
        from paramixel.process.cloud import ValuePickler

        sink = _Sink(limit)
        ValuePickler(sink, 5).dump(value)
    return b"".join(sink.parts)


class _NeedsCloudpickle(Exception):
    pass


class _PlainPickler(Pickler):
    """Spares plain data the import of cloudpickle, which takes longer than most tests."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type | FunctionType):
            if not is_importable(value):
                raise _NeedsCloudpickle
        elif type(value).__module__ in _KNOWN_TO_CLOUDPICKLE and not isinstance(value, BaseException):
            raise _NeedsCloudpickle
        return own_reduction(value)


def own_reduction(value: object) -> Any:
    """Dask has tblib change how all exceptions are pickled, in a way that a cycle does not survive."""
    if isinstance(value, BaseException):
        reducer = copyreg.dispatch_table.get(type(value))
        if getattr(reducer, "__module__", "") == "tblib.pickling_support":
            return value.__reduce_ex__(5)
    return NotImplemented


def is_importable(value: Any) -> bool:
    """Whether a class or a function can be found by its name, outside `__main__`."""
    module = getattr(value, "__module__", None)
    return module != "__main__" and find_by_name(module, value.__qualname__) is value


def find_by_name(module: str | None, qualified_name: str) -> object:
    found: object = sys.modules.get(module or "")
    for part in qualified_name.split("."):
        found = getattr(found, part, None)
    return found
