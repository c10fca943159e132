"""The wait for a stack between the order to kill a worker and the kill."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.process import children, linux
from paramixel.process.clock import clock

if TYPE_CHECKING:
    from paramixel.process.capture import CaptureFiles

CHECK_EVERY = 0.01
_PATIENCE = 1.0
_QUIET = 0.1
"""A dump has no last line. It counts as whole once it has not grown for so long."""


class LastCall:
    def __init__(self, pid: int, files: CaptureFiles) -> None:
        self._files = files
        self._began = self._last_growth = clock()
        self._size = 0
        children.interrupt(pid, linux.LAST_CALL)

    def is_over(self) -> bool:
        now, size = clock(), self._files.stack_size()
        if size != self._size:
            self._size, self._last_growth = size, now
        return now - self._began >= _PATIENCE or (size > 0 and now - self._last_growth >= _QUIET)
