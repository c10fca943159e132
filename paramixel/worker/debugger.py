"""`breakpoint()` in a worker: pdb on the run's own terminal, for one worker at a time."""

from __future__ import annotations

import os
import pdb
from types import FrameType

from paramixel.model.events import Debugging
from paramixel.worker import streams
from paramixel.worker.state import Worker

_LOCK = "the debugger"


def break_in(worker: Worker, caller: FrameType) -> None:
    if os.environ.get("PYTHONBREAKPOINT") == "0" or streams.terminal is None:
        return
    worker.debugging = True
    with worker.uninterrupted():
        worker.journal.ring(Debugging())
    if worker.calling is not None:
        worker.calling.acquire(_LOCK, 1)
    keyboard, screen = streams.terminal
    debugger = pdb.Pdb(
        stdin=open(keyboard, closefd=False),  # noqa: SIM115
        stdout=open(screen, "w", 1, errors="backslashreplace", closefd=False),  # noqa: SIM115
        nosigint=True,
    )
    debugger.set_trace(caller)
