"""Exceptions on their way to the parent, which rebuilds one only when asked."""

from __future__ import annotations

from typing import Any

from paramixel.process.serialization import dumps, loads
from paramixel.process.stack_dump import PACKAGE_FOLDER

_MAX_BYTES = 2**20
_MAX_FRAMES = 200
_MAX_CHAIN = 20

_Frame = tuple[str, int, str]


class UnpicklableException(Exception):
    """Stands for an exception that could not be rebuilt. Its class has the original's name."""


class _Packed:
    """Unpickles as the exception itself."""

    def __init__(self, error: BaseException, message: str, seen: set[int]) -> None:
        seen.add(id(error))
        self._parts = (
            _try_dumps(error),
            _try_dumps(type(error)),
            type(error).__name__,
            message,
            _frames(error),
            [_linked(other, seen) for other in (error.__cause__, error.__context__)],
            error.__suppress_context__,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, self._parts


def pack_exception(error: BaseException) -> bytes:
    return dumps(_Packed(error, text_of(error), set()))


def text_of(error: BaseException) -> str:
    try:
        return "".join(str(error))
    except Exception:
        return "<exception str() failed>"


def _linked(error: BaseException | None, seen: set[int]) -> _Packed | None:
    if error is None or id(error) in seen or len(seen) >= _MAX_CHAIN:
        return None
    return _Packed(error, text_of(error), seen)


def _try_dumps(value: object) -> bytes | None:
    try:
        return dumps(value, _MAX_BYTES)
    except BaseException:
        return None


def _frames(error: BaseException) -> list[_Frame]:
    frames = []
    entry = error.__traceback__
    while entry is not None:
        code = entry.tb_frame.f_code
        if not code.co_filename.startswith(PACKAGE_FOLDER):
            frames.append((code.co_filename, entry.tb_lineno or 0, code.co_name))
        entry = entry.tb_next
    return frames[-_MAX_FRAMES:]


def _rebuild(
    whole: bytes | None,
    kind: bytes | None,
    name: str,
    message: str,
    frames: list[_Frame],
    links: list[BaseException | None],
    suppress_context: bool,
) -> BaseException:
    error = _try_loads(whole)
    if not isinstance(error, BaseException):
        error = _stand_in(_try_loads(kind), name, message)
    # Not by assignment, which a frozen dataclass would refuse.
    for attribute, value in zip(
        ("__cause__", "__context__", "__suppress_context__"), [*links, suppress_context], strict=True
    ):
        BaseException.__setattr__(error, attribute, value)
    return BaseException.with_traceback(error, _traceback(frames))


def _try_loads(data: bytes | None) -> Any:
    try:
        return data and loads(data)
    except BaseException:
        return None


def _stand_in(kind: Any, name: str, message: str) -> BaseException:
    """Of the true class where one can be made without its `__init__`, and still reads the same."""
    try:
        error: BaseException = kind.__new__(kind, message)
        if str(error) == message:
            return error
    except Exception:
        pass
    stand_in: BaseException = type(name, (UnpicklableException,), {})(message)
    return stand_in


def _traceback(frames: list[_Frame]) -> Any:
    from tblib import Traceback

    entry = None
    for filename, line, function in reversed(frames):
        code = {"co_filename": filename, "co_name": function}
        frame = {"f_globals": {"__file__": filename}, "f_code": code, "f_lineno": line}
        entry = {"tb_frame": frame, "tb_lineno": line, "tb_next": entry}
    return entry and Traceback.from_dict(entry).as_traceback()
