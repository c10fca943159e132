"""The supervisor's side."""

from __future__ import annotations

import os
import signal
from contextlib import suppress

from paramixel.model.echoes import Echoes
from paramixel.supervision.board import FORWARDED, RUNNING, Board

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_SECONDS_TO_OBEY = 5

SIGNALS = (*_STOP_SIGNALS, FORWARDED)
"""Blocked across the fork, until each side has its handlers."""


class Watch:
    """Waits for the main process, and passes signals on to it.

    A signal to the process group reaches it twice, directly and through us. The two are counted apart,
    and the higher count holds.
    """

    def __init__(self, pid: int, board: Board) -> None:
        self._pid = pid
        self._board = board
        self._echoes = Echoes()
        for number in _STOP_SIGNALS:
            signal.signal(number, self._forward)
        signal.signal(signal.SIGALRM, self.kill)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, _STOP_SIGNALS)

    def _forward(self, number: int, frame: object) -> None:
        if self._echoes.is_echo(number):
            return
        board = self._board
        board.signal = board.signal or number
        board.signal_count += 1
        self._send(FORWARDED)
        # It may be stuck in native code. Only a run's first signal may take long, for teardown.
        overdue = board.signal_count - (2 if board.phase == RUNNING else 1)
        if overdue == 0:
            signal.alarm(_SECONDS_TO_OBEY)
        elif overdue > 0:
            self.kill()

    def kill(self, *handler_arguments: object) -> None:
        self._send(signal.SIGKILL)

    def _send(self, number: int) -> None:
        if self._pid:
            with suppress(ProcessLookupError):
                os.kill(self._pid, number)

    def wait(self) -> int:
        """Its exit code, or minus the signal. Adopted orphans are reaped on the way."""
        while (ended := os.wait())[0] != self._pid:
            pass
        self._pid = 0
        return os.waitstatus_to_exitcode(ended[1])
