"""The threads behind a ThreadPool."""

from __future__ import annotations

import heapq
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from paramixel.model.action import Path

_current = threading.local()
# A fork of a pool's thread must not go on to run the tasks that are queued in its parent.
os.register_at_fork(after_in_child=lambda: vars(_current).clear())


class Threads:
    """At most `size` tasks run at once, in tree order. One that waits does not count."""

    def __init__(self, size: int) -> None:
        self._free = size
        self._waking = 0
        self._queue: list[tuple[Path, Callable[[], None]]] = []
        self._changed = threading.Condition()

    def submit(self, path: Path, task: Callable[[], None]) -> None:
        with self._changed:
            heapq.heappush(self._queue, (path, task))
            self._fill()

    def give_up_place(self) -> None:
        with self._changed:
            self._free += 1
            self._changed.notify()
            self._fill()

    def regain_place(self) -> None:
        with self._changed:
            self._waking += 1
            self._changed.wait_for(lambda: self._free > 0)
            self._waking -= 1
            self._free -= 1

    def _fill(self) -> None:
        while self._queue and self._free > self._waking:
            self._free -= 1
            task = heapq.heappop(self._queue)[1]
            threading.Thread(target=self._work, args=(task,), name="paramixel-pool", daemon=True).start()

    def _work(self, task: Callable[[], None]) -> None:
        _current.pool = self
        while True:
            task()
            with self._changed:
                if self._waking or not self._queue:
                    self.give_up_place()
                    return
                task = heapq.heappop(self._queue)[1]


@contextmanager
def waiting() -> Iterator[None]:
    """Let another task have this thread's place meanwhile, so that nesting never deadlocks."""
    pool: Threads | None = getattr(_current, "pool", None)
    if pool is None:
        yield
        return
    _current.pool = None
    pool.give_up_place()
    try:
        yield
    finally:
        pool.regain_place()
        _current.pool = pool
