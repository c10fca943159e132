"""A process above `pytest --processes` that imports no tests, and so can name a crash on import."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from posix import _exit  # coverage.py patches `os._exit` to save, which would overwrite the real data.
from typing import TYPE_CHECKING

import pytest

from paramixel.adapters.pytest.private import plugins
from paramixel.process import linux, native
from paramixel.supervision.board import DONE, EXITING, FORWARDED, PREPARING, RUNNING, Board
from paramixel.supervision.watch import SIGNALS, Watch

if TYPE_CHECKING:
    from paramixel.runner import Runner


def supervise(config: pytest.Config) -> Supervised | None:
    """Fork, and go on in the child. Not inside another program, whose process is not ours to replace."""
    if not plugins.is_the_pytest_command() or native.fork_hazard():
        return None
    board = Board()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    pid = native.fork()
    if not pid:
        return Supervised(board, config)
    status = Watch(pid, board).wait()
    if board.phase == DONE and status >= 0:
        _exit(status)
    from paramixel.supervision.obituary import explain_death

    if capture := config.pluginmanager.get_plugin("capturemanager"):
        capture.stop_global_capturing()
    code = explain_death(board, status, os.pipe()[0])
    native.flush_streams()
    _exit(code)


class Supervised:
    def __init__(self, board: Board, config: pytest.Config) -> None:
        self._board = board
        self._pid = os.getpid()
        self._runner: Runner | None = None
        linux.die_with_parent()
        config.add_cleanup(self._finish)
        atexit.register(self._finish)
        signal.signal(FORWARDED, self._hear_of_signal)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)

    def note_import(self, file: str | None) -> None:
        self._board.importing = file or ""

    def hand_over_to(self, runner: Runner) -> None:
        self._runner = runner
        self._board.phase = RUNNING

    def _finish(self) -> None:
        if os.getpid() == self._pid:
            self._board.importing = ""
            self._board.phase = DONE

    def _hear_of_signal(self, number: int, frame: object) -> None:
        board = self._board
        if os.getpid() != self._pid:
            return
        if board.phase == RUNNING and self._runner is not None:
            self._runner.interrupt(board.signal, board.signal_count)
        elif board.phase == PREPARING and not isinstance(sys.exception(), KeyboardInterrupt):
            board.phase = EXITING
            raise KeyboardInterrupt
