"""A worker's standard streams: nothing to read, and nothing left in a buffer when it crashes."""

from __future__ import annotations

import io
import os
import sys
from os import dup2
from typing import TextIO

from paramixel.process import linux

_UNBUFFERED, _LINE_BUFFERED = 2, 1

_inherited: list[TextIO] = []
"""Stream objects from before the fork. Logging handlers and the like still write to them."""
_open_streams: list[TextIO] = []
_nothing = -1
terminal: tuple[int, int] | None = None
"""The run's own input and output, for a debugger."""


def prepare_keeper(capture: bool) -> None:
    """Done once, so that every worker has it."""
    global terminal, _nothing
    from ctypes import c_void_p

    from paramixel.process.commons import out_of_the_way

    nothing = os.open(os.devnull, os.O_RDWR)
    while nothing < 3:  # The run was started with a standard descriptor closed.
        os.set_inheritable(nothing, True)
        nothing = os.open(os.devnull, os.O_RDWR)
    terminal = out_of_the_way(os.dup(0)), out_of_the_way(os.dup(1))
    _nothing = out_of_the_way(nothing)
    empty_input()
    for stream in (sys.__stdout__, sys.__stderr__):
        if isinstance(stream, io.TextIOWrapper) and not stream.closed:
            stream.reconfigure(line_buffering=True)
            _inherited.append(stream)
    libc = linux.libc()
    c_stdout = c_void_p.in_dll(libc, "__stdoutp" if sys.platform == "darwin" else "stdout")
    libc.fflush(None)
    libc.setvbuf(c_stdout, None, _UNBUFFERED if capture else _LINE_BUFFERED, 0)


def empty_input() -> None:
    dup2(_nothing, 0)


def reopen(capture: bool) -> None:
    stdin = io.TextIOWrapper(io.BufferedReader(io.FileIO(0, closefd=False)), "utf-8")
    sys.stdin = sys.__stdin__ = stdin  # type: ignore[misc]
    ours = [_open(descriptor, capture) for descriptor in (1, 2)]
    sys.stdout, sys.stderr = sys.__stdout__, sys.__stderr__ = ours  # type: ignore[misc, assignment]
    _inherited[:] = [stream for stream in _inherited if stream.buffer is not None and not stream.closed]
    _open_streams[:] = [*_inherited, *ours, stdin]


def _open(descriptor: int, capture: bool) -> TextIO:
    raw = io.FileIO(descriptor, "w", closefd=False)
    raw.name = ("<stdout>", "<stderr>")[descriptor - 1]
    return io.TextIOWrapper(
        raw, "utf-8", "backslashreplace", line_buffering=not capture, write_through=capture
    )


def flush() -> bool:
    """False when a test has closed one of them."""
    try:
        for stream in _open_streams:
            stream.flush()
    except (OSError, ValueError):
        return False
    return True
