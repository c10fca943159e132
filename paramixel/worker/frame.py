"""One run of one node in a worker: start it, call it, and report what happened."""

from __future__ import annotations

import sys
from _thread import get_ident
from collections.abc import Callable, Iterable
from os import _exit
from typing import TYPE_CHECKING, Any, TypeVar

from paramixel.model.action import Action, Path
from paramixel.model.context import Context
from paramixel.model.errors import Interrupted, LostException, OutcomeException
from paramixel.model.events import Acquire, Changes, Fields, Origin, Retried, Skipped, Timed
from paramixel.model.status import BY_RANK, FAILED, PASSED, SKIPPED, Status, worse
from paramixel.process.clock import clock
from paramixel.process.commons import HALTED
from paramixel.worker import aftermath, kept_failures, resuming, skipping, stops, verdict
from paramixel.worker.position import Position
from paramixel.worker.scope import Scope

if TYPE_CHECKING:
    from concurrent.futures import Future

    from paramixel.model.context import Scope as AnyScope
    from paramixel.model.result import Result
    from paramixel.model.scheduler import AsyncScheduler
    from paramixel.worker.custom import Calls
    from paramixel.worker.state import Worker

T = TypeVar("T")


class Frame(Position):
    """Implements `model.frame.Frame`."""

    parent: Frame | None
    made_at_run_time = False
    interruption: Interrupted | None = None
    resource: Any = None
    set_up: bool | None = None
    """Whether its last `before` lacks its `after`. None until a `before` starts."""
    set_up_died = False
    needs_set_up = False
    found_surroundings: Changes | None = None
    """What to go back to, while those of its dead set-up are in force."""
    word = ""
    """The failures that it has asked to keep."""
    extras = 0
    """How many slots past the declared ones it has used."""

    def __init__(self, worker: Worker, parent: Frame | None, action: Action, slot: int, path: Path) -> None:
        # What every test reads is set here: Python finds it on the instance several times faster.
        self.worker = worker
        self.parent = parent
        self.action = action
        self.slot = slot
        self.path = path
        self.role = "body"
        self.started = 0.0
        self.progress = self._scope = self._own_scopes = None
        self.leaf = action.always_leaf or action.is_leaf()
        self.rank = 0
        """Of the aggregate of its children so far."""
        self.fields: Fields | None = None
        self.calls: Calls | None = None
        """What users' code has started through this node's context."""
        self.has_called = False
        """Whether output may be waiting that belongs to this composite and not to its next child."""
        self.threaded = self.over = False
        self.is_awaited = False
        """Whether others wait for its result, so that the parent should hear of it at once."""
        self._hook_slots: tuple[int, ...] = ()

    def context(self) -> Context:
        return Context(self.scope, self)

    # Users' code.

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        worker = self.worker
        if not self.leaf or self.calls is not None:
            self._before_composite_calls()
        if self.threaded:
            return self._call_in_thread(function, arguments)
        outer = worker.calling
        try:
            worker.calling = self
            if worker.stops:
                worker.interrupt()
            return function(*arguments)
        finally:
            worker.calling = outer
            if worker.stray:
                _leave_stray_process()

    def call_teardown(self, function: Callable[[], T]) -> T:
        if not self.stopped:
            return self.call(function)
        self._before_composite_calls()
        return function()

    def _call_in_thread(self, function: Callable[..., T], arguments: tuple[object, ...]) -> T:
        # Only the main thread can be interrupted.
        in_threads, thread = self.worker.in_threads, get_ident()
        outer, in_threads[thread] = in_threads.get(thread, ()), self.path
        try:
            return function(*arguments)
        finally:
            in_threads[thread] = outer
            if self.worker.stray:
                _leave_stray_process()

    def within_timeout(self, work: Callable[[], T]) -> T:
        if not self.configuration.timeout:
            return work()
        self._before_composite_calls()  # The rebuilding of set-up is not to be timed.
        stops.ready_for_limits(self.worker)
        self.worker.journal.send(Timed(self.path, True))
        try:
            return work()
        finally:
            self.worker.journal.send(Timed(self.path, False))

    def _before_composite_calls(self) -> None:
        if (self.worker.resuming or self.worker.spent) and not self.leaf:
            resuming.prepare(self)
        self.has_called = True
        self.worker.journal.flush()

    def note(self, **fields: object) -> None:
        self.fields = {**self.fields, **fields} if self.fields else fields

    def noted(self, field: str) -> Any:
        return self.fields and self.fields.get(field)

    def note_exception(self, error: BaseException) -> Status:
        if isinstance(error, resuming.Retiring):
            raise error
        if isinstance(error, Interrupted) and self.interruption is not None:
            return FAILED
        if isinstance(error, LostException) and self.teardown() is not None:
            self.note(lost=True, message=f"teardown was lost: {error}")
            return SKIPPED
        with self.worker.uninterrupted():
            verdict.note_exception(self, error)
        return error.status if isinstance(error, OutcomeException) else FAILED

    def keep_failure(self, failure: str) -> None:
        kept_failures.add(self, failure)

    def withdraw_failures(self) -> str:
        return kept_failures.withdraw(self)

    # Its children.

    def run(self, slot: int, *, scoped: bool = False) -> Status:
        children = self.action.children
        return self.run_child(slot, children[slot % len(children)], None if scoped else self.scope)

    def run_child(
        self, slot: int, action: Action, scope: Scope | None, origin: Origin | None = None
    ) -> Status:
        worker = self.worker
        child = Frame(worker, self, action, slot, self.path + (slot,))  # noqa: RUF005
        child._scope = scope
        if origin is not None:
            child.made_at_run_time = self.calls is not None and slot in self.calls.made
        elif slot in self._hook_slots:
            child.role = self.action.role_at(slot)
        if self.progress is not None:
            child.progress = self.progress.unfinished.get(slot)
        if self.progress is not None and slot in self.progress.ranks:
            status = BY_RANK[self.progress.ranks[slot]]
        elif worker.calling is None or get_ident() != worker.main_thread:
            status = self._admit(child, origin)
        else:
            outer, worker.calling = worker.calling, None
            try:
                status = self._admit(child, origin)
            finally:
                worker.calling = outer
        if status is not PASSED and status.rank > self.rank:
            self.rank = status.rank
        return status

    def _admit(self, child: Frame, origin: Origin | None) -> Status:
        worker = self.worker
        if self.has_called:
            self.has_called = False
            aftermath.collect_output(self)
        if child.role == "after":
            is_due = self.set_up or (self.set_up is None and self.action.role_at(0) != "before")
            if not is_due and child.progress is None:
                return PASSED  # Its `before` never started, or has had its `after`.
        elif worker.stops or worker.flags[HALTED] or worker.resuming or worker.spent:
            if child.progress is None or child.leaf:
                resuming.prepare(self)
            stop = self.stop()
            if stop is not None and child.progress is None:
                self.skip([child.slot], stop.message)
                return SKIPPED
        return resuming.run_before(self, child) if child.role == "before" else child.go(origin)

    def skip(self, slots: Iterable[int], reason: str) -> None:
        new = [slot for slot in slots if not self.reached(slot)]
        if new:
            self.worker.journal.send(Skipped(self.path, new, reason))
            skipping.tell_custom_actions(self, new)

    def reached(self, slot: int) -> bool:
        progress = self.progress
        return progress is not None and (slot in progress.ranks or slot in progress.unfinished)

    def fan_out(self) -> Status:
        from paramixel.worker.fan_out import fan_out

        return fan_out(self)

    def run_apart(self) -> Status:
        from paramixel.worker.fan_out import run_apart

        return run_apart(self)

    def acquire(self, lock: str, slots: int) -> None:
        from paramixel.worker.threads import waiting

        self.is_awaited = True
        with waiting():
            refusal = self.worker.request(Acquire, self.path, lock, slots)
        if refusal is not None and not self.stopped:
            from paramixel.model.errors import fail

            fail(refusal)

    def fork(self, function: Callable[[], Status | None]) -> Status | None:
        from paramixel.worker.isolation import fork

        return fork(self, function)

    def custom_calls(self) -> Calls:
        from paramixel.worker.custom import Calls

        with self.worker.lock:
            self.calls = self.calls or Calls(self)
        return self.calls

    def call_custom(self, run: Callable[[Context], object]) -> Status | None:
        return self.custom_calls().call(run)

    def run_action(self, action: object, scope: AnyScope) -> Result:
        return self.custom_calls().run(action, scope)

    def skip_action(self, action: object) -> Result:
        return self.custom_calls().skip(action)

    def run_async(self, action: object, scope: AnyScope, scheduler: AsyncScheduler | None) -> Future[Result]:
        return self.custom_calls().start(action, scope, scheduler)

    # Its own run.

    def go(self, origin: Origin | None = None) -> Status:
        """Run it from start to result. Returns its status as its parent should see it."""
        worker, leaf = self.worker, self.leaf
        journal = worker.journal
        if get_ident() != worker.main_thread:
            self.threaded = True
        self.started = clock() - worker.origin
        if leaf and origin is None and self.progress is None and self.role == "body":
            journal.plain_leaf_started(self)
        else:
            self._announce(origin, leaf)
        tries = 0 if self.progress is None else self.progress.tries
        failure = None
        while True:
            status, ended = self._try(leaf)
            if status is not FAILED or not verdict.may_retry(self, leaf, tries):
                break
            failure = self.fields
            journal.ring(Retried(self.path, ended, failure or {}))
            self.started, self.fields, self.interruption = worker.now(), None, None
            tries += 1
        if tries:
            status = verdict.uphold(self, status, failure)
        self.over = True
        journal.finished(self, 0 if status is PASSED else status.rank, ended, self.fields)
        if status is PASSED:
            return status
        return verdict.as_seen_from_above(self, status)

    def _announce(self, origin: Origin | None, leaf: bool) -> None:
        assert self.parent is not None
        if self.role != "body":
            self.parent.set_up = self.role == "before"
        if not leaf:
            self._hook_slots = 0, len(self.action.children) - 1
        if self.progress is not None:
            resuming.take_up(self, self.progress)
        self.worker.journal.started(self, origin)
        if leaf or self.action.time_limit:
            self.worker.journal.flush()

    def _try(self, leaf: bool) -> tuple[Status, float]:
        worker, action = self.worker, self.action
        settings = worker.configuration
        limit = action.time_limit
        if limit is None and leaf:
            limit = settings.timeout
        began, waits = (worker.now(), worker.waits + worker.journal.floods) if limit else (0.0, 0)
        status: Status | None
        stdout, stderr = sys.stdout, sys.stderr
        try:
            if limit:
                stops.ready_for_limits(worker)
            if self.progress is not None and (outcome := resuming.instead_of_running(self, self.progress)):
                status = outcome
            elif leaf and (settings.isolate or action.wants_isolation) and not self.in_hook():
                status = action.execute_isolated(self)
            else:
                status = action.execute(self)
        except BaseException as error:
            status = self.note_exception(error)
        if self.calls is not None or self._own_scopes or worker.stores.touched:
            status = self.wind_up(status)
        if status is None:
            status = BY_RANK[self.rank]
        ended = clock() - worker.origin
        if leaf:
            aftermath.tidy_after_leaf(self, ended - self.started, stdout, stderr)
        elif self.has_called:
            aftermath.collect_output(self)
        overran = limit and ended - began > limit and waits == worker.waits + worker.journal.floods
        if worker.stops or overran or self.progress is not None:
            status = verdict.overrule(self, status, limit if overran else None, ended)
            resuming.leave_dead_surroundings(self)
        return status, ended

    def wind_up(self, status: Status | None) -> Status | None:
        """Wait for what it started, and save what it stored."""
        try:
            if self.calls is not None and self.calls.futures:
                joined = self.calls.join()
                status = worse(status or BY_RANK[self.rank], joined)
                self.rank = max(self.rank, joined.rank)
            self.end_scopes()
            if self.worker.stores.touched:
                self.worker.journal.flush()
                self.worker.stores.touched.finish(self.path)
        except Exception as error:
            return worse(status or PASSED, self.note_exception(error))
        return status


def _leave_stray_process() -> None:
    error = sys.exception()
    code = error.code if isinstance(error, SystemExit) else error and 1
    _exit(code if isinstance(code, int) else int(code is not None))
