"""Notices a change made in place to a value that came from the manager, without pickling it again."""

from __future__ import annotations

from binascii import crc32
from collections import deque
from collections.abc import MutableMapping, MutableSequence, MutableSet
from functools import cached_property
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

from paramixel.process.serialization import ATOMS

_ATOMS = frozenset(ATOMS)
_ARRAYS = ("ndarray", "array")
_LARGE_ARRAY = 2**20
_SKIPPED = (type, ModuleType, FunctionType)


class Snapshot:
    """A shallow copy of each container and dataclass in a value. Unchanged items compare by identity."""

    def __init__(self, value: object, *, any_object: bool, may_freeze: bool) -> None:
        """With `any_object`, the attributes of other objects are watched too.

        With `may_freeze`, a large array is made read-only, which costs less than checking it.
        """
        self._may_freeze = may_freeze
        self._frozen: list[Any] = []
        self._buffers: list[tuple[Any, int]] = []
        self._copies: list[tuple[Any, Any]] = []
        self._slotted: list[tuple[object, list[object]]] = []
        seen: set[int] = set()
        stack = [value]
        while stack:
            item = stack.pop()
            if type(item) not in _ATOMS and id(item) not in seen:
                seen.add(id(item))
                inside = self._watch(item, any_object)
                if not _ATOMS.issuperset(map(type, inside)):
                    stack += inside

    def thaw(self) -> bool:
        for array in self._frozen:
            array.flags.writeable = True
        return bool(self._frozen)

    def changed(self) -> bool:
        try:
            if any(_checksum(item) != checksum for item, checksum in self._buffers):
                return True
            return any(_contents(item) != copy for item, copy in self._copies) or any(
                _fields(item) != copy for item, copy in self._slotted
            )
        except Exception:  # Only items that are no longer the same object get compared.
            return True

    def _watch(self, item: Any, any_object: bool) -> Any:
        if isinstance(item, tuple | frozenset):
            return item
        if isinstance(item, list | dict | set | bytearray | deque):
            contents = _contents(item)
            self._copies.append((item, contents.copy() if contents is item else contents))
            return () if isinstance(item, bytearray) else item.values() if isinstance(item, dict) else item
        if isinstance(item, _SKIPPED):
            return ()
        if hasattr(item, "tobytes") and any(kind.__name__ in _ARRAYS for kind in type(item).__mro__):
            if self._may_freeze and getattr(item, "nbytes", 0) > _LARGE_ARRAY and item.flags.writeable:
                item.flags.writeable = False
                self._frozen.append(item)
            else:
                self._buffers.append((item, _checksum(item)))
            return [item._mask] if hasattr(item, "_mask") else ()
        if hasattr(item, "__dataclass_fields__"):
            self._slotted.append((item, _fields(item)))
            return self._slotted[-1][1]
        is_container = isinstance(item, SimpleNamespace | MutableMapping | MutableSequence | MutableSet)
        return [vars(item)] if (any_object or is_container) and hasattr(item, "__dict__") else ()


def _contents(item: Any) -> Any:
    """Itself where it compares plainly, and otherwise a plain copy."""
    if type(item) in (list, dict, set, bytearray):
        return item
    return list(item.items()) if isinstance(item, dict) else list(item)


def _checksum(array: Any) -> int:
    try:
        return crc32(array)
    except (TypeError, ValueError, BufferError):  # It is not one plain block of memory.
        return crc32(array.tobytes())


def _fields(item: Any) -> list[object]:
    """With its other attributes, apart from those that merely reading it fills in."""
    declared, kind = item.__dataclass_fields__, type(item)
    return [getattr(item, name, None) for name in declared] + [
        (name, value)
        for name, value in getattr(item, "__dict__", {}).items()
        if name not in declared and not isinstance(getattr(kind, name, None), cached_property)
    ]
