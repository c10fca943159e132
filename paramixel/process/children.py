"""Waiting for, measuring and ending a process's own descendants."""

from __future__ import annotations

import os
import signal
from collections.abc import Callable, Iterator
from os import P_ALL, WEXITED, WNOHANG, WNOWAIT, waitid
from time import sleep
from typing import TYPE_CHECKING

from paramixel.model.events import Leaked
from paramixel.model.result import Crash
from paramixel.process.clock import clock

if TYPE_CHECKING:
    import psutil

_ENDS_BY_ITSELF = (
    "multiprocessing.resource_tracker",
    "multiprocessing.forkserver",
    "resource_tracker import",
)


def crash_of(wait_status: int) -> Crash:
    return _crash(os.waitstatus_to_exitcode(wait_status))


def peek(pid: int) -> Crash:
    """How a child ended, which stays unreaped."""
    ended = waitid(os.P_PID, pid, WEXITED | WNOWAIT)
    assert ended is not None
    return _crash(ended.si_status if ended.si_code == os.CLD_EXITED else -ended.si_status)


def _crash(code: int) -> Crash:
    if code >= 0:
        return Crash(None, code)
    return Crash(signal.Signals(-code).name if -code in tuple(signal.Signals) else f"signal {-code}", None)


def has_children() -> bool:
    try:
        waitid(P_ALL, 0, WEXITED | WNOHANG | WNOWAIT)
    except ChildProcessError:
        return False
    return True


def descendants(pid: int | None = None) -> list[psutil.Process]:
    import psutil

    try:
        return psutil.Process(pid).children(recursive=True)
    except psutil.Error:
        return []


def memory_of_trees(pids: list[int], limit: int, watched: Callable[[int], bool]) -> Iterator[tuple[int, int]]:
    """The bytes in use by each of these processes with its descendants, where that is past `limit`.

    A descendant that is `watched` by someone else is left out, with all below it.
    """
    import psutil

    children: dict[int, list[psutil.Process]] = {}
    for process in descendants():
        try:
            if not watched(process.pid):
                children.setdefault(process.ppid(), []).append(process)
        except psutil.Error:
            continue
    for pid in pids:
        try:
            tree = [psutil.Process(pid)]
            for member in tree:
                tree += children.get(member.pid, ())
            used = sum(member.memory_info().rss for member in tree)
            if used > limit and len(tree) > 1:
                # Forks share pages, which the quick figure counts once for each of them.
                rest = sum(member.memory_full_info().uss for member in tree[1:])
                used = tree[0].memory_info().rss + rest
        except psutil.Error:
            continue
        if used > limit:
            yield pid, used


def interrupt(pid: int, number: int) -> None:
    """`pid` is an unreaped child of ours, which may have stopped itself."""
    os.kill(pid, number)
    os.kill(pid, signal.SIGCONT)


def kill_group(pid: int) -> None:
    """`pid` is an unreaped child of ours, so neither it nor its group can be anyone else's."""
    for send in (os.killpg, os.kill):
        try:
            send(pid, signal.SIGKILL)
        except (ProcessLookupError, PermissionError):
            pass


def end_descendants(patience: float) -> list[Leaked]:
    """Kill and reap every descendant. Those that are still there after `patience` are leaks."""
    leaks: dict[int, Leaked] = {}
    began = clock()
    while _reap() and clock() - began < patience:
        sleep(0.002)
    while _reap() and clock() - began < patience + 5:
        import psutil

        for process in descendants():
            try:
                command = " ".join(process.cmdline())
                # A process loses its command line as it exits, some time before it is a zombie.
                tidying = not command or any(mark in command for mark in _ENDS_BY_ITSELF)
                if process.status() == psutil.STATUS_ZOMBIE or (tidying and clock() - began < 1):
                    continue
                process.kill()
            except psutil.Error:
                continue
            if not tidying:
                leaks.setdefault(process.pid, Leaked(process.pid, command[:200]))
        sleep(0.002)
    return list(leaks.values())


def _reap() -> bool:
    """Says whether any child is left."""
    try:
        while os.waitpid(-1, WNOHANG)[0]:
            pass
    except ChildProcessError:
        return False
    return True


def kill_each(processes: list[psutil.Process]) -> None:
    """psutil checks that each id still belongs to the same process."""
    import psutil

    for process in processes:
        try:
            process.kill()
        except psutil.Error:
            continue
