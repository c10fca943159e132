"""What the supervisor says when the main process did not end in the usual way."""

from __future__ import annotations

import os
import signal
import sys
from contextlib import suppress

from paramixel.discovery.errors import shown
from paramixel.model.report import EXIT_FAILED, EXIT_SIGNAL_BASE, EXIT_USAGE
from paramixel.model.result import Crash
from paramixel.supervision.board import PREPARING, RUNNING, Board
from paramixel.supervision.output import complain

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PIPE_SIZE = 65536


def explain_death(board: Board, status: int, stack_pipe: int) -> int:
    """Print the cause, and return the exit code, which is never 0."""
    file = shown(board.importing)
    if board.signal and -status in (board.signal, signal.SIGKILL):
        complain(f"stopped by {_name(board.signal)}" + (f" while importing {file}" if file else ""))
        return EXIT_SIGNAL_BASE + board.signal
    death = Crash(_name(-status), None) if status < 0 else Crash(None, status)
    if file:
        what = f"{file}: {death} on import"
    else:
        when = {PREPARING: "before any test ran", RUNNING: "during the run"}.get(board.phase, "as it exited")
        what = f"the main process {'was ' if death.signal else ''}{death} {when}"
    complain("\n".join([what, *_stack(stack_pipe)]))
    if board.phase == PREPARING:
        return EXIT_USAGE
    return board.exit_code or EXIT_FAILED


def _name(number: int) -> str:
    try:
        return signal.Signals(number).name
    except ValueError:
        return f"signal {number}"


def _stack(pipe: int) -> list[str]:
    """The users' frames in the last dump that faulthandler wrote."""
    os.set_blocking(pipe, False)
    dump = ""
    with suppress(BlockingIOError):
        dump = os.read(pipe, _PIPE_SIZE).decode(errors="replace").rpartition("Fatal Python error")[2]
    ours = (f'  File "{_OUR_FOLDER}', '  File "<frozen ', f'  File "{os.path.abspath(sys.argv[0])}"')
    frames = [line for line in dump.splitlines() if line.startswith('  File "') and not line.startswith(ours)]
    return ["Stack (most recent call last):", *reversed(frames)] if frames else []
