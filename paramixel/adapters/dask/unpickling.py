"""Unpickling that changes the paths in a value, such as the `__file__` that a lambda takes along."""

from __future__ import annotations

import io
import pickle
from collections.abc import Callable
from pathlib import PurePath
from typing import Any, ClassVar

Move = Callable[[str], str]


def load_moved(data: bytes, move: Move) -> Any:
    """Every string and Path in it is put through `move`."""
    unpickler = _MovingUnpickler(io.BytesIO(data))
    unpickler.move = move
    return unpickler.load()


def self_moving(data: bytes, move: Move) -> bytes:
    """A pickle for which a plain `loads` gives what `load_moved` would."""
    return pickle.dumps(_Loading(data, move))


class _Loading:
    def __init__(self, data: bytes, move: Move) -> None:
        self._arguments = data, move

    def __reduce__(self) -> tuple[Any, ...]:
        return load_moved, self._arguments


def _moving(load: Callable[[Any], None]) -> Callable[[Any], None]:
    def load_and_move(unpickler: Any) -> None:
        load(unpickler)
        value = unpickler.stack[-1]
        if type(value) is str:
            unpickler.stack[-1] = unpickler.move(value)
        elif isinstance(value, PurePath) and (moved := unpickler.move(str(value))) != str(value):
            unpickler.stack[-1] = type(value)(moved)

    return load_and_move


class _MovingUnpickler(pickle._Unpickler):
    """The one written in Python, since the other has no hook for strings."""

    move: Move
    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        code: _moving(load) if code in pickle.SHORT_BINUNICODE + pickle.BINUNICODE + pickle.REDUCE else load
        for code, load in pickle._Unpickler.dispatch.items()
    }
