"""The orderly end of a worker, or of an isolated test's process."""

from __future__ import annotations

import atexit
import threading
from collections.abc import Callable
from os import _exit
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.events import Problem
from paramixel.process import native
from paramixel.worker import coverage

if TYPE_CHECKING:
    from paramixel.worker.state import Worker


def leave(worker: Worker, last_word: Callable[[], object]) -> NoReturn:
    """As the interpreter would: wait for threads, though not for ever, and then run exit handlers."""
    finishing = threading.Lock()

    def finish() -> NoReturn:
        with finishing:
            atexit._run_exitfuncs()
            native.flush_streams()
            if worker.covering:
                coverage.finish(worker)
            last_word()
            _exit(0)

    def give_up() -> None:
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.main_thread():
                message = f"a test leaked the thread {thread.name!r}, so its process was ended"
                worker.journal.send(Problem("warning", message))
        finish()

    if threading.active_count() > 1:
        timer = threading.Timer(worker.configuration.grace, give_up)
        timer.daemon = True
        timer.start()
        threading._shutdown()  # type: ignore[attr-defined]
        timer.cancel()
    finish()
