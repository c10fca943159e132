"""Children that users' code runs through a context: `run`, `skip` and `run_async`."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING

from paramixel.actions.callback import settle
from paramixel.actions.direct import as_action
from paramixel.actions.outline import outline_of
from paramixel.actions.validation import check_tree
from paramixel.engine.progress import effective_status
from paramixel.model.action import Action
from paramixel.model.context import Context, Scope as AnyScope
from paramixel.model.events import Fetch, Origin, Placed, Pool
from paramixel.model.result import Result
from paramixel.model.scheduler import AsyncScheduler
from paramixel.model.status import BY_RANK, FAILED, Status
from paramixel.worker import fan_out
from paramixel.worker.scope import Scope

if TYPE_CHECKING:
    from concurrent.futures import Future

    from paramixel.worker.frame import Frame
    from paramixel.worker.futures import ActionFuture


class Calls:
    def __init__(self, frame: Frame) -> None:
        self.made: dict[int, Action] = {}
        """The children that are in no tree that the parent has."""
        self.futures: list[Future[Result]] = []
        self._frame = frame
        self._worker = frame.worker
        self._nurseries: deque[tuple[Future[Result], int]] = deque()
        self._unused: dict[int, deque[int]] = {}
        self._declared: dict[int, int] = {}
        if not frame.action.resumes_after_crash:
            for slot, child in enumerate(frame.action.children):
                self._unused.setdefault(id(child), deque()).append(slot)
                self._declared[id(child)] = slot

    def call(self, run: Callable[[Context], object]) -> Status | None:
        status = settle(self._frame, self._frame.call(run, self._frame.context()))
        if status is not None and not isinstance(status, Status):
            raise TypeError(f"run() must return a Status or None, not {status!r}")
        return status

    def run(self, action: object, scope: AnyScope) -> Result:
        assert isinstance(scope, Scope)
        with self._worker.uninterrupted():
            return self.run_at(*self._place(action), scope)

    def skip(self, action: object) -> Result:
        with self._worker.uninterrupted():
            slot, _ = self._place(action)
            self._frame.skip([slot], f"skipped by {self._frame.action.name}")
            return self._result(slot)

    def start(self, action: object, scope: AnyScope, chosen: AsyncScheduler | None) -> Future[Result]:
        assert isinstance(scope, Scope)
        with self._worker.uninterrupted():
            future = self.start_at(
                *self._place(action), scope, fan_out.effective_scheduler(self._frame, chosen)
            )
            self.futures.append(future)
            return future

    def run_at(self, slot: int, action: Action, scope: Scope) -> Result:
        frame = self._frame
        payload = None
        if slot in self.made and not action.is_leaf() and self._worker.commons is not None:
            from paramixel.process.cloud import pack

            payload = pack(action)
        self._worker.stores.touched.save_new()
        frame.has_called = True
        with self._worker.stores.awaiting((*frame.path, slot)):
            frame.run_child(slot, action, scope, Origin(scope.ids(), payload))
        frame.has_called = True
        return self._result(slot)

    def start_at(
        self, slot: int, action: Action, scope: Scope, scheduler: fan_out.Effective
    ) -> Future[Result]:
        from paramixel.worker.futures import ActionFuture

        frame, worker, path = self._frame, self._worker, (*self._frame.path, slot)
        if isinstance(scheduler, AsyncScheduler):
            threads = fan_out.threads_of(frame, scheduler)
            if threads is None:
                return scheduler.run_async(action, _Reserved(scope, frame, slot, action))
            future = ActionFuture(worker, path, in_other_worker=False)
            threads.submit(path, lambda: future.fulfil(lambda: self.run_at(slot, action, scope)))
        elif worker.commons is None or frame.stopped:
            future = ActionFuture(worker, path, in_other_worker=False)
            future.set_result(self.run_at(slot, action, scope))
        else:
            future = ActionFuture(worker, path, in_other_worker=True)
            self._submit(slot, action, scope, scheduler, future)
        return future

    def _submit(
        self, slot: int, action: Action, scope: Scope, pool: Pool | None, future: ActionFuture
    ) -> None:
        worker = self._worker
        # Each has a nursery of its own, forked at the moment of its call.
        while len(self._nurseries) > 2 * (worker.configuration.processes or 1):
            oldest, its_nursery = self._nurseries.popleft()
            oldest.exception()
            fan_out.reap(its_nursery)
        with worker.lock:
            worker.paused = False
            message, nursery = fan_out.submission(
                self._frame, range(slot, slot + 1), [action], scope, "async", pool
            )
            request = worker.mailbox.new_request()
            worker.mailbox.on_reply(request, future.set_result)
            worker.journal.ring(message(request))
        if nursery is not None:
            self._nurseries.append((future, nursery))

    def hand_over(self, scheduler: AsyncScheduler, slot: int, room: threading.Semaphore) -> None:
        """Give one child of a Parallel to the user's own scheduler."""
        frame = self._frame
        if frame.reached(slot):
            frame.run(slot, scoped=True)
            return
        room.acquire()
        try:
            scope = frame.new_scope(frame.scope)
            future = frame.call(self.start_at, slot, frame.action.children[slot], scope, scheduler)
            self.futures.append(future)
            future.add_done_callback(lambda _: room.release())
        except BaseException:
            room.release()
            raise

    def join(self) -> Status:
        """Wait for everything that was started, and aggregate it."""
        from paramixel.worker.futures import lend_slot

        rank = 0
        with lend_slot(self._worker, self.futures):
            for future in self.futures:
                error = future.exception()
                result = None if error else future.result()
                if not isinstance(result, Result):
                    self._frame.note_exception(
                        error or TypeError(f"a scheduler's future gave {result!r}, not a Result")
                    )
                rank = max(rank, (effective_status(result) if isinstance(result, Result) else FAILED).rank)
        self.futures.clear()
        while self._nurseries:
            fan_out.reap(self._nurseries.pop()[1])
        return BY_RANK[rank]

    def _place(self, value: object) -> tuple[int, Action]:
        """A declared child takes its own slot the first time. Anything else follows, in call order."""
        frame = self._frame
        if frame.over:
            raise RuntimeError(f"{frame.action.name!r} has finished, so its context can run nothing more")
        action = as_action(value)
        with self._worker.lock:
            if self._unused.get(id(action)):
                return self._unused[id(action)].popleft(), action
            declared = self._declared.get(id(action))
            if declared is None:
                check_tree(action, levels_above=len(frame.path))
            frame.extras += 1
            slot = frame.extras * max(frame.action.slot_count(), 1) + (declared or 0)
            if declared is None:
                self.made[slot] = action
            self._worker.journal.send(
                Placed(frame.path, slot, outline_of(action) if declared is None else None)
            )
        return slot, action

    def _result(self, slot: int) -> Result:
        result: Result = self._worker.request(Fetch, self._frame.path, slot)
        return result


class _Reserved(Context):
    """Given to a user's scheduler with an action that already has its slot."""

    __slots__ = ("_caller", "_reservation")

    def __init__(self, scope: Scope, frame: Frame, slot: int, action: Action) -> None:
        super().__init__(scope, frame)
        self._caller = frame
        self._reservation: tuple[int, Action, Scope] | None = slot, action, scope

    def _take(self, action: object) -> tuple[int, Action, Scope] | None:
        reservation = self._reservation
        if reservation is None or reservation[1] is not action:
            return None
        self._reservation = None
        return reservation

    def run(self, action: Action | Callable[..., object]) -> Result:
        reservation = self._take(action)
        if reservation is None:
            return super().run(action)
        with self._caller.worker.uninterrupted():
            return self._caller.custom_calls().run_at(*reservation)

    def run_async(
        self, action: Action | Callable[..., object], *, scheduler: AsyncScheduler | None = None
    ) -> Future[Result]:
        reservation = self._take(action) if scheduler else None
        if reservation is None:
            return super().run_async(action, scheduler=scheduler)
        with self._caller.worker.uninterrupted():
            return self._caller.custom_calls().start_at(
                *reservation, fan_out.effective_scheduler(self._caller, scheduler)
            )
