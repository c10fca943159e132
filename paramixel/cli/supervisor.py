"""The process that the user started. It imports no test code, so it is there to say how that died.

It forks before anything else: while it loads click and parses, the main process loads the engine.
"""

from __future__ import annotations

import marshal
import os
import signal
import sys
from contextlib import suppress
from posix import _exit  # coverage.py patches `os._exit` to save, which would overwrite the real data.
from typing import TYPE_CHECKING, NoReturn

from paramixel.cli.leftovers import Leftovers
from paramixel.supervision.board import DONE, Board
from paramixel.supervision.watch import SIGNALS, Watch

if TYPE_CHECKING:
    from paramixel.cli.order import Order


def main() -> NoReturn:
    _fill_closed_streams()
    board, supervisor = Board(), os.getpid()
    leftovers = Leftovers()
    order_out, order_in = os.pipe()
    stack_out, stack_in = os.pipe()
    # Whoever started us may have left it ignored, and then there would be no exit status to read.
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_BLOCK, SIGNALS)
    pid = os.fork()
    if pid == 0:
        os.close(order_in)
        os.close(stack_out)
        from paramixel.cli.main_process import MainProcess

        MainProcess(board, supervisor).serve(order_out, stack_in)
    os.close(order_out)
    os.close(stack_in)
    watch = Watch(pid, board)
    order = _parse(watch)
    leftovers.adopt()
    with suppress(BrokenPipeError), open(order_in, "wb") as pipe:
        marshal.dump(tuple(order), pipe)
    status = watch.wait()
    leftovers.end()
    if board.phase == DONE and status == board.exit_code:
        _exit(status)
    from paramixel.supervision.obituary import explain_death

    _exit(explain_death(board, status, stack_out))


def _fill_closed_streams() -> None:
    """Or the next pipe that is opened would become stdin, stdout or stderr."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            descriptor = os.open(os.devnull, os.O_RDWR)
            os.set_inheritable(descriptor, True)
            setattr(sys, name, open(descriptor, mode, encoding="utf-8", closefd=False))  # noqa: SIM115


def _parse(watch: Watch) -> Order:
    """What to do. After `--help`, a usage error and the like, it exits."""
    try:
        from paramixel.cli.commands import parse

        return parse(sys.argv[1:])
    except BaseException:
        watch.kill()
        watch.wait()
        raise
