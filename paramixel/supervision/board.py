"""What the supervisor and the main process tell each other. It is shared memory, so a crash loses none."""

from __future__ import annotations

import mmap
import os
import signal

FORWARDED = signal.SIGRTMIN + 7 if hasattr(signal, "SIGRTMIN") else signal.SIGUSR2
"""Tells the main process to look at `signal` and `signal_count`. Test code often takes SIGUSR1 and 2."""

PREPARING, RUNNING, EXITING, DONE = range(4)

_FILE_AT = 8
_SIZE = 8192


class _Byte:
    def __init__(self, offset: int) -> None:
        self._offset = offset

    def __get__(self, board: Board, owner: type) -> int:
        return board.memory[self._offset]

    def __set__(self, board: Board, value: int) -> None:
        board.memory[self._offset] = min(value, 255)


class Board:
    # Written by the supervisor.
    signal = _Byte(0)
    signal_count = _Byte(1)
    # Written by the main process.
    phase = _Byte(2)
    exit_code = _Byte(3)

    def __init__(self) -> None:
        self.memory = mmap.mmap(-1, _SIZE)

    @property
    def importing(self) -> str:
        """The file whose code the main process is running during discovery, if any."""
        return os.fsdecode(self.memory[_FILE_AT:].partition(b"\0")[0])

    @importing.setter
    def importing(self, file: str) -> None:
        text = os.fsencode(file)[: _SIZE - _FILE_AT - 1] + b"\0"
        self.memory[_FILE_AT : _FILE_AT + len(text)] = text
