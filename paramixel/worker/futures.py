"""The futures of `run_async`. Waiting on one frees the caller's slot, so that one process is enough."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TYPE_CHECKING, Any

from paramixel.model.events import Lend, Resume
from paramixel.model.result import Result
from paramixel.worker.threads import waiting

if TYPE_CHECKING:
    from paramixel.model.action import Path
    from paramixel.worker.state import Worker


class ActionFuture(Future[Result]):
    def __init__(self, worker: Worker, path: Path, *, in_other_worker: bool) -> None:
        super().__init__()
        self.in_other_worker = in_other_worker
        self._worker = worker
        self._path = path
        # `concurrent.futures.wait` and `as_completed` show themselves only by adding to this list.
        self._waiters = _Waiters(self._is_awaited)
        self.set_running_or_notify_cancel()

    def fulfil(self, work: Callable[[], Result]) -> None:
        try:
            self.set_result(work())
        except BaseException as error:
            self.set_exception(error)

    def result(self, timeout: float | None = None) -> Result:
        with lend_slot(self._worker, [self]), self._awaited(timeout):
            return super().result(timeout)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        with lend_slot(self._worker, [self]), self._awaited(timeout):
            return super().exception(timeout)

    def done(self) -> bool:
        self._is_awaited()
        return super().done()

    def add_done_callback(self, fn: Callable[[Future[Result]], object]) -> None:
        self._is_awaited()
        super().add_done_callback(fn)

    def _awaited(self, timeout: float | None) -> AbstractContextManager[None]:
        is_for_good = timeout is None and not Future.done(self)
        return self._worker.stores.awaiting(self._path) if is_for_good else nullcontext()

    def _is_awaited(self) -> None:
        """The caller polls, or waits where we cannot see it. It gets its slot back with its last result."""
        if self.in_other_worker and not Future.done(self):
            _pause(self._worker)


class _Waiters(list[Any]):
    def __init__(self, on_wait: Callable[[], None]) -> None:
        self._on_wait = on_wait

    def append(self, waiter: Any) -> None:
        self._on_wait()
        super().append(waiter)


@contextmanager
def lend_slot(worker: Worker, futures: list[Future[Result]]) -> Iterator[None]:
    pending = [future for future in futures if not Future.done(future)]
    if any(getattr(future, "in_other_worker", False) for future in pending):
        _pause(worker)
    with worker.lock:
        worker.lenders += 1
    try:
        if pending:
            with waiting():
                yield
        else:
            yield
    finally:
        with worker.lock:
            worker.lenders -= 1
            resume = worker.paused and not worker.lenders
            if resume:
                worker.paused = False
        if resume:
            worker.request(Resume, False)


def _pause(worker: Worker) -> None:
    with worker.uninterrupted(), worker.lock:
        if not worker.paused:
            worker.paused = True
            worker.waits += 1
            worker.journal.ring(Lend())
