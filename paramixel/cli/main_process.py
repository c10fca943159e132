"""The life of the process that imports the tests and holds the Runner."""

from __future__ import annotations

import faulthandler
import gc
import marshal
import os
import signal
import sys
from importlib import import_module
from typing import TYPE_CHECKING, NoReturn

from paramixel.cli.order import Order
from paramixel.cli.shutdown import Shutdown
from paramixel.model.errors import ParamixelException
from paramixel.model.report import EXIT_OK, EXIT_SIGNAL_BASE, EXIT_USAGE
from paramixel.process.linux import die_with_parent
from paramixel.supervision.board import EXITING, FORWARDED, PREPARING, RUNNING, Board
from paramixel.supervision.output import complain
from paramixel.supervision.watch import SIGNALS
from paramixel.support.garbage import spare_all_objects

if TYPE_CHECKING:
    from paramixel.runner import Runner

_COMMANDS = {
    "run": "paramixel.cli.running",
    "list": "paramixel.cli.listing",
    "report": "paramixel.cli.merging",
}


class MainProcess:
    """A command is a module with `perform(order, process) -> exit code`."""

    shutdown: Shutdown

    def __init__(self, board: Board, supervisor: int) -> None:
        self._board = board
        self._supervisor = supervisor
        self._pid = os.getpid()
        self._runner: Runner | None = None

    def serve(self, order_pipe: int, stack_pipe: int) -> NoReturn:
        """Called just after the fork, with signals blocked."""
        die_with_parent()
        if os.getppid() != self._supervisor:
            os._exit(EXIT_USAGE)
        os.set_blocking(stack_pipe, False)
        faulthandler.enable(stack_pipe, all_threads=False)
        if (likely := "".join(sys.argv[1:2])) in ("run", "list"):
            import_module(_COMMANDS[likely])
            import_module("unittest")
        with open(order_pipe, "rb") as pipe:
            order = Order(*marshal.load(pipe))
        spare_all_objects()
        gc.enable()
        self.shutdown = Shutdown(self._board)
        self.shutdown.exit(self._perform(order))

    def _perform(self, order: Order) -> int:
        try:
            signal.signal(FORWARDED, self._hear_of_signal)
            signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)
            code: int = import_module(_COMMANDS[order.command]).perform(order, self)
        except ParamixelException as error:
            complain(str(error))
            code = EXIT_USAGE
        except KeyboardInterrupt:
            self._board.phase = EXITING
            number = self._board.signal or signal.SIGINT
            complain(f"stopped by {signal.Signals(number).name}")
            code = EXIT_SIGNAL_BASE + number
        self._board.exit_code = code
        self._board.phase = EXITING
        return code

    def note_import(self, file: str | None) -> None:
        """Told of each file before its code runs, and of None after."""
        if os.getpid() != self._pid:
            os._exit(EXIT_OK)  # The import forked, and came back in both processes.
        self._board.importing = file or ""
        if self._board.signal:
            raise KeyboardInterrupt  # Again, in case the import swallowed it.

    def hand_over_to(self, runner: Runner) -> None:
        """From now on a signal cancels this Runner's run."""
        self.shutdown.note_open_files()
        self._runner = runner
        self._board.phase = RUNNING

    def _hear_of_signal(self, number: int, frame: object) -> None:
        board = self._board
        if os.getpid() != self._pid or not board.signal:
            return
        if board.phase == RUNNING and self._runner is not None:
            self._runner.interrupt(board.signal, board.signal_count)
        elif board.phase == PREPARING and not isinstance(sys.exception(), KeyboardInterrupt):
            raise KeyboardInterrupt
