"""Our two uses of cloudpickle: values whose classes must keep their identity, and whole units."""

from __future__ import annotations

import io
import sys
from collections.abc import Callable
from types import CodeType
from typing import Any

import cloudpickle

from paramixel.actions.direct import Direct
from paramixel.model.action import Action
from paramixel.model.errors import fail
from paramixel.model.events import Payload
from paramixel.process.serialization import find_by_name, is_importable, loads, own_reduction

_FRAMES_FOR_DEEPEST_TREE = 3000


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    """cloudpickle drops the file name of code that it sends, and with it the source in tracebacks."""

    def reducer_override(self, value: Any) -> Any:
        if (reduction := own_reduction(value)) is not NotImplemented:
            return reduction
        if type(value) is CodeType:
            return _code_from_file, (value.co_filename, *self.dispatch_table[CodeType](value))
        return super().reducer_override(value)


def _code_from_file(filename: str, make: Callable[..., CodeType], arguments: tuple[object, ...]) -> CodeType:
    return make(*arguments).replace(co_filename=filename)


def _dumps(value: object) -> bytes:
    file = io.BytesIO()
    _Pickler(file).dump(value)
    return file.getvalue()


class ValuePickler(_Pickler):
    """Loading a by-value class would make a second class, or overwrite the attributes of the first."""

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, type) and value.__module__ != "builtins" and not is_importable(value):
            try:
                copy = _dumps(value)
            except Exception:
                copy = None
            return _known_class, (value.__module__, value.__qualname__, id(value), value.__base__, copy)
        return super().reducer_override(value)


def _known_class(module: str, name: str, address: int, base: type, copy: bytes | None) -> Any:
    """The class that this process already has under that name, or else a copy of the sender's."""
    named = find_by_name(module, name)
    if isinstance(named, type):
        return named
    siblings: list[type] = type.__subclasses__(base)
    twins = [kind for kind in siblings if (kind.__module__, kind.__qualname__) == (module, name)]
    # A fork has its parent's classes at the same addresses.
    twins = [kind for kind in twins if id(kind) == address] or twins
    if twins:
        return twins[-1]
    if copy is None:
        raise TypeError(f"the class {module}.{name} cannot be pickled, and this process does not have it")
    return loads(copy)


def pack(action: Action) -> Payload:
    """Pickled whole, so that its steps share state. A part that cannot travel fails alone."""
    limit = sys.getrecursionlimit()
    sys.setrecursionlimit(limit + _FRAMES_FOR_DEEPEST_TREE)
    try:
        try:
            return _dumps(action)
        except Exception:
            stand_ins: dict[int, Action] = {}
            _find_culprits(action, stand_ins)
            return _dumps_with(action, stand_ins)
    except Exception as error:
        return _complaint(action, error)
    finally:
        sys.setrecursionlimit(limit)


class _UnitPickler(_Pickler):
    def __init__(self, file: io.BytesIO, stand_ins: dict[int, Action]) -> None:
        super().__init__(file)
        self._stand_ins = stand_ins
        self.latest: object = None

    def reducer_override(self, value: Any) -> Any:
        self.latest = value
        if id(value) in self._stand_ins:
            return loads, (_dumps(self._stand_ins[id(value)]),)
        return super().reducer_override(value)


def _dumps_with(action: Action, stand_ins: dict[int, Action]) -> bytes:
    file = io.BytesIO()
    pickler = _UnitPickler(file, stand_ins)
    try:
        pickler.dump(action)
    except Exception as error:
        error.add_note(object.__repr__(pickler.latest))
        raise
    return file.getvalue()


def _find_culprits(action: Action, stand_ins: dict[int, Action]) -> None:
    for child in action.children:
        _find_culprits(child, stand_ins)
    try:
        _dumps_with(action, stand_ins)
    except Exception as error:
        message = _complaint(action, error)
        stand_ins[id(action)] = Direct(action.name, lambda: fail(message))


def _complaint(action: Action, error: Exception) -> str:
    culprit = "".join(f" (it refers to {note})" for note in getattr(error, "__notes__", ())[-1:])
    return f"{action.name!r} must travel to another process and cannot be pickled: {error}{culprit}"
