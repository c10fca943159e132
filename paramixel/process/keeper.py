"""The nursery at the top of a run. It outlives the parent just long enough to end everything below."""

from __future__ import annotations

import os
from _socket import socket

from paramixel.model.events import NOBODY, About, Problem
from paramixel.process import children, linux
from paramixel.process.commons import GONE, MANAGER, Commons
from paramixel.process.nursery import Nursery, Work

_PATIENCE = 0.05
"""For a process that has just been told to end."""


class Keeper(Nursery):
    def __init__(self, link: socket, work: Work, commons: Commons, max_memory: int | None) -> None:
        super().__init__(link, work, commons, max_memory)
        self._parent = os.getppid()
        self._manager: int | None = None
        self._readers[commons.manager_wanted] = self._start_manager
        linux.adopt_orphans()

    def _start_manager(self) -> None:
        os.read(self._commons.manager_wanted, 4096)
        if self._manager is None:
            from paramixel.process import table

            self._manager = self._fork(lambda: table.serve(self._commons))

    def _next_to_end(self) -> int | None:
        """Also reaps the manager, and the orphans that we have adopted."""
        while children.has_children() and (
            ended := os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        ):
            if ended.si_pid in self._children:
                return ended.si_pid
            crash = children.crash_of(os.waitpid(ended.si_pid, 0)[1])
            if ended.si_pid == self._manager:
                self._manager = 0
                self._commons.flags[MANAGER] = GONE
                self._tell(About(NOBODY, Problem("error", f"the process that serves the Store was {crash}")))
        return None

    def _check(self) -> float:
        # The link stays open if some other child of the parent has inherited it.
        if os.getppid() != self._parent:
            self._open = False
        return super()._check()

    def _close(self) -> None:
        super()._close()
        if self._manager:
            children.kill_group(self._manager)
            os.waitpid(self._manager, 0)
            if os.path.isabs(self._commons.manager_address):
                os.unlink(self._commons.manager_address)
        leaks = children.end_descendants(_PATIENCE)
        if leaks:
            self._tell(*(About(NOBODY, leak) for leak in leaks))
