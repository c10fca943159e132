"""The orderly end of a worker, or of an isolated test's process."""

from __future__ import annotations

import atexit
import sys
import threading
from collections.abc import Callable
from os import _exit
from time import sleep
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.events import Leaked, Problem
from paramixel.process import native
from paramixel.worker import coverage

if TYPE_CHECKING:
    from paramixel.worker.state import Worker


def leave(worker: Worker, last_word: Callable[[], object]) -> NoReturn:
    """As the interpreter would: wait for threads, and then run exit handlers. But no wait is for ever."""
    processes = sys.modules.get("multiprocessing.process")
    if threading.active_count() > 1 or (processes and processes._children):
        _Departure(worker, last_word).go()
    atexit._run_exitfuncs()
    _end(worker, last_word)


def _end(worker: Worker, last_word: Callable[[], object]) -> NoReturn:
    native.flush_streams()
    if worker.covering:
        coverage.finish(worker)
    last_word()
    _exit(0)


class _Departure:
    """Of a process in which a test has left threads, or children that multiprocessing would wait for."""

    def __init__(self, worker: Worker, last_word: Callable[[], object]) -> None:
        self._worker = worker
        self._last_word = last_word
        self._finishing = threading.Lock()

    def go(self) -> NoReturn:
        timer = threading.Timer(self._worker.configuration.grace, self._give_up_on_threads)
        timer.daemon = True
        timer.start()
        threading._shutdown()  # type: ignore[attr-defined]
        timer.cancel()
        self._finish()

    def _give_up_on_threads(self) -> None:
        for thread in threading.enumerate():
            if not thread.daemon and thread is not threading.main_thread():
                message = f"a test leaked the thread {thread.name!r}, so its process was ended"
                self._worker.journal.send(Problem("warning", message))
        self._finish()

    def _finish(self) -> NoReturn:
        with self._finishing:
            threading.Thread(target=self._watch, args=(threading.get_ident(),), daemon=True).start()
            atexit._run_exitfuncs()
            _end(self._worker, self._last_word)

    def _watch(self, thread: int) -> None:
        """The exit handler of multiprocessing joins every child, and every queue that has unread data."""
        from traceback import walk_stack

        while True:
            sleep(max(self._worker.configuration.grace, 0.1))
            util = sys.modules.get("multiprocessing.util")
            stack = walk_stack(sys._current_frames()[thread])
            if util and any(frame.f_code is util._exit_function.__code__ for frame, _ in stack):
                children = sys.modules["multiprocessing.process"].active_children()
                for child in children:
                    self._worker.journal.send(Leaked(child.pid, f"multiprocessing's {child.name}"))
                    child.kill()
                if not children:
                    _end(self._worker, self._last_word)
