"""The end of the main process: `atexit` handlers run once, and nothing waits for ever."""

from __future__ import annotations

import atexit
import os
import sys
from time import sleep
from typing import TYPE_CHECKING, NoReturn

from paramixel.supervision.board import DONE, EXITING, Board
from paramixel.supervision.output import complain, flush_output

if TYPE_CHECKING:
    from multiprocessing.process import BaseProcess


class Shutdown:
    """Made before any test is imported, so that its `atexit` handler comes after theirs."""

    def __init__(self, board: Board) -> None:
        self._board = board
        self._pid = os.getpid()
        self._descriptors = _open_descriptors()
        self.needs_teardown = bool(atexit._ncallbacks())
        """Whether the interpreter must finalise objects. That is slow, so it is left out where safe."""
        self.grace = 5.0
        atexit.register(self._after_other_handlers)

    def note_open_files(self) -> None:
        """A file that an import left open may have data to flush, or be a temporary one to delete."""
        self.needs_teardown |= _open_descriptors() > self._descriptors

    def exit(self, code: int) -> NoReturn:
        """By SystemExit, so that a caller such as `coverage run` saves its data."""
        self._board.exit_code = code
        self._board.phase = EXITING
        flush_output()
        if _blocking_threads() or _blocking_processes():
            import threading

            threading.Thread(target=self._stop_waiting, daemon=True).start()
        raise SystemExit(code)

    def _stop_waiting(self) -> None:
        sleep(self.grace)
        for process in _blocking_processes():
            process.kill()
        if threads := _blocking_threads():
            complain(
                f"warning: did not wait for the thread {', '.join(map(repr, threads))}, started on import"
            )
            self.needs_teardown = False
            atexit._run_exitfuncs()
            self._after_other_handlers()

    def _after_other_handlers(self) -> None:
        if os.getpid() != self._pid or self._board.phase != EXITING:
            return
        flush_output()
        self._board.phase = DONE
        if not self.needs_teardown:
            os._exit(self._board.exit_code)


def _open_descriptors() -> int:
    try:
        return len(os.listdir("/dev/fd"))
    except OSError:
        return 0


def _blocking_threads() -> list[str]:
    if "threading" not in sys.modules:
        return []
    import threading

    others = [thread for thread in threading.enumerate() if thread is not threading.main_thread()]
    return [thread.name for thread in others if not thread.daemon]


def _blocking_processes() -> list[BaseProcess]:
    """Those that multiprocessing waits for at exit."""
    if "multiprocessing" not in sys.modules:
        return []
    import multiprocessing

    return [process for process in multiprocessing.active_children() if not process.daemon]
