"""The few things that all workers of one machine share. None of them is a lock."""

from __future__ import annotations

import mmap
import os

from paramixel.process import linux

HALTED = 0
"""The index of the flag that forbids starting another test."""
MANAGER = 1
NOT_STARTED, SERVING, GONE = range(3)
_MAX_PID = 2**22


class Commons:
    """Made by the keeper, and inherited by every process below it."""

    def __init__(self) -> None:
        self.flags = mmap.mmap(-1, 2)
        self.manager_address = linux.new_socket_address()
        self.manager_key = os.urandom(32)
        self.manager_wanted, want = os.pipe()
        self.want_manager = out_of_the_way(want)
        """A byte written here has the keeper start the Store's manager."""
        self._nurseries = mmap.mmap(-1, _MAX_PID)

    def mark_nursery(self, is_one: bool) -> None:
        self._nurseries[os.getpid() % _MAX_PID] = is_one

    def is_nursery(self, pid: int) -> bool:
        return bool(self._nurseries[pid % _MAX_PID])


def out_of_the_way(descriptor: int) -> int:
    """Move it above the numbers that tests close and reuse."""
    import fcntl

    try:
        moved = fcntl.fcntl(descriptor, fcntl.F_DUPFD_CLOEXEC, min(os.sysconf("SC_OPEN_MAX") // 2, 512))
    except OSError:
        return descriptor
    os.close(descriptor)
    return moved
