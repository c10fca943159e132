"""Every call that only Linux has, each with what happens elsewhere."""

from __future__ import annotations

import os
import signal
import sys
from functools import cache
from typing import Any

ON_LINUX = sys.platform == "linux"

INTERRUPT = signal.SIGRTMAX - 2 if ON_LINUX else signal.SIGXCPU
"""Tells a worker to look for a stop order. It is one that tests are unlikely to use."""
LAST_CALL = signal.SIGRTMAX - 3 if ON_LINUX else signal.SIGVTALRM
"""Asks for a stack just before a kill, from a thread that listens even if the test has blocked signals."""

_SIGKILL = int(signal.SIGKILL)
_PR_SET_PDEATHSIG = 1
_PR_SET_CHILD_SUBREAPER = 36
_PUNCH_HOLE_AND_KEEP_SIZE = 3


@cache
def libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def die_with_parent() -> None:
    """Elsewhere a process learns of it from the end of a pipe."""
    if ON_LINUX:
        libc().prctl(_PR_SET_PDEATHSIG, _SIGKILL, 0, 0, 0)


def adopt_orphans() -> bool:
    """Become the parent of descendants that lose theirs. Elsewhere only process groups find them."""
    return ON_LINUX and libc().prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0


def anonymous_file() -> int:
    if ON_LINUX and hasattr(os, "memfd_create"):
        return os.memfd_create("paramixel")
    import tempfile

    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())


def discard_range(file: int, start: int, length: int) -> None:
    """Free the space of part of a file. Elsewhere it is freed when the test ends."""
    if ON_LINUX:
        from ctypes import c_int64

        libc().fallocate(file, _PUNCH_HOLE_AND_KEEP_SIZE, c_int64(start), c_int64(length))


def new_socket_address() -> str:
    """A local address that stays short whatever TMPDIR is."""
    name = f"paramixel-{os.urandom(12).hex()}"
    return f"\0{name}" if ON_LINUX else f"/tmp/{name}"


def thread_count() -> int:
    """Native threads included."""
    if ON_LINUX:
        return os.stat("/proc/self/task").st_nlink - 2
    import psutil

    return psutil.Process().num_threads()


def mapped_files() -> set[str]:
    """The libraries and devices that this process has mapped. Elsewhere none are found."""
    if not ON_LINUX:
        return set()
    with open("/proc/self/maps", "rb") as maps:
        return {os.fsdecode(line[line.index(b"/") : -1]) for line in maps if b"/" in line}


def usable_cpus() -> int:
    """The CPUs that this process may run on, within its control group's quota."""
    if not ON_LINUX:
        return os.cpu_count() or 1
    return max(1, min([len(os.sched_getaffinity(0)), *_cpu_quotas()]))


def _cpu_quotas(root: str = "/sys/fs/cgroup", membership: str = "/proc/self/cgroup") -> list[int]:
    quotas = []
    for line in _words(membership):
        controllers, _, group = line.partition(":")[2].partition(":")
        if controllers and "cpu" not in controllers.split(","):
            continue
        parts = group.split("/")
        for folder in {"/".join(parts[:end]).rstrip("/") for end in range(1, len(parts) + 1)}:
            if controllers:
                limit = [
                    word
                    for name in ("quota", "period")
                    for word in _words(f"{root}/cpu{folder}/cpu.cfs_{name}_us")
                ]
            else:
                limit = _words(f"{root}{folder}/cpu.max")
            if len(limit) == 2 and limit[0].isdigit():
                quotas.append(-(-int(limit[0]) // int(limit[1])))
    return quotas


def _words(path: str) -> list[str]:
    try:
        with open(path, "rb") as file:
            return os.fsdecode(file.read()).split()
    except OSError:
        return []
