"""Handing children to a scheduler: other workers, threads, or the user's own."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from paramixel.actions.parallel import Parallel
from paramixel.actions.wrappers import Conditional
from paramixel.model.action import Action
from paramixel.model.errors import fail
from paramixel.model.events import Lineage, Payload, Pool, Submit
from paramixel.model.scheduler import AsyncScheduler, ProcessPool, RemoteScheduler, ThreadPool
from paramixel.model.status import BY_RANK, SKIPPED, Status
from paramixel.process import native
from paramixel.worker import aftermath, resuming
from paramixel.worker.threads import Threads, waiting

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame
    from paramixel.worker.scope import Scope

Mode = Literal["parallel", "async", "isolated"]
Effective = Pool | AsyncScheduler | None
"""None is the run's own process pool."""


def fan_out(frame: Frame) -> Status:
    action = frame.action
    assert isinstance(action, Parallel)
    slots = range(len(action.children))
    scheduler = effective_scheduler(frame)
    if isinstance(scheduler, AsyncScheduler):
        _run_in_this_process(frame, action, scheduler)
    elif frame.worker.commons is None or not slots:
        for slot in slots:
            frame.run(slot, scoped=True)
    else:
        return _run_in_other_workers(frame, slots, "parallel", scheduler)
    return BY_RANK[frame.rank]


def run_apart(frame: Frame) -> Status:
    if frame.worker.commons is None:
        return frame.run(0)
    scheduler = effective_scheduler(frame)
    return _run_in_other_workers(
        frame, range(1), "isolated", scheduler if isinstance(scheduler, Pool) else None
    )


def effective_scheduler(frame: Frame, chosen: AsyncScheduler | None = None) -> Effective:
    """The one named here, or else by the nearest Parallel upwards."""
    for each in frame.upwards():
        if each.lineage is not None:
            return each.lineage.pool
        scheduler = chosen or (each.action.scheduler if isinstance(each.action, Parallel) else None)
        if isinstance(scheduler, ProcessPool) and type(scheduler).run_async is ProcessPool.run_async:
            remote = isinstance(scheduler, RemoteScheduler)
            if remote and (chosen or is_made_at_run_time(each)):
                fail(f"a {type(scheduler).__name__} must be on a Parallel of the tree that was run")
            return Pool(each.path, scheduler.processes, scheduler.inherit, remote)
        if scheduler is not None:
            return scheduler
    return None


def is_made_at_run_time(frame: Frame) -> bool:
    return any(each.made_at_run_time for each in frame.upwards())


def threads_of(frame: Frame, scheduler: AsyncScheduler) -> Threads | None:
    if not isinstance(scheduler, ThreadPool) or type(scheduler).run_async is not ThreadPool.run_async:
        return None
    # A fork made while another thread is importing one of these would wait for it for ever.
    for module in ("custom", "futures", "isolation", "life", "store", "tracebacks"):
        import_module(f"paramixel.worker.{module}")
    with frame.worker.lock:
        return frame.worker.thread_pools.setdefault(scheduler, Threads(scheduler.threads))


def submission(
    frame: Frame, slots: range, actions: list[Action], scope: Scope, mode: Mode, pool: Pool | None
) -> tuple[Callable[[int], Submit], int | None]:
    """The message for a request number, and the nursery to reap once it has been answered."""
    worker = frame.worker
    worker.journal.flush()
    inherit = _should_inherit(frame, mode, pool)
    made = is_made_at_run_time(frame) or (frame.calls is not None and slots[0] in frame.calls.made)
    payloads: list[Payload] | None = None
    if made and not inherit:
        from paramixel.process.cloud import pack

        payloads = [pack(action) for action in actions]
    scope.share(by_fork=inherit)
    lineage = Lineage(
        frame.path,
        scope.ids(),
        mode,
        pool,
        *worker.surroundings.changes(),
        frame.teardown(),
        sum(each.outer or (mode == "isolated" and each.id != frame.path) for each in scope.chain()),
        frame.in_hook(),
        frame.may_absorb(),
        made,
    )
    nursery = None
    if inherit:
        from paramixel.worker.life import fork_nursery

        nursery = fork_nursery(worker, dict(zip(slots, actions, strict=True)), scope)
    parallelism = (
        frame.action.parallelism if mode == "parallel" and isinstance(frame.action, Parallel) else None
    )
    return lambda request: Submit(request, lineage, slots, parallelism, payloads, inherit), nursery


def _should_inherit(frame: Frame, mode: Mode, pool: Pool | None) -> bool:
    worker = frame.worker
    if mode == "isolated":
        return worker.may_fork and _may_have_set_up(frame) and not native.fork_hazard()
    if pool is not None and pool.inherit and worker.remote:
        fail("ProcessPool(inherit=True) cannot be used on a remote worker")
    return pool is not None and pool.inherit


def _may_have_set_up(frame: Frame) -> bool:
    """If nothing has run in its unit yet, a worker from the keeper is cleaner than a fork of this one."""
    return (
        frame.worker.inherits
        or any(
            each.made_at_run_time or each.calls or (each.parent and each.parent.parent and each.slot)
            for each in frame.upwards()
        )
        or any(isinstance(each.action, Conditional) for each in frame.upwards())
    )


def _run_in_other_workers(frame: Frame, slots: range, mode: Mode, pool: Pool | None) -> Status:
    worker = frame.worker
    if not all(map(frame.reached, slots)):
        resuming.prepare(frame)
    if frame.stopped:
        return SKIPPED
    aftermath.collect_output(frame)
    with worker.lock:
        message, nursery = submission(frame, slots, list(frame.action.children), frame.scope, mode, pool)
        request = worker.mailbox.new_request()
        worker.waits += 1
        worker.journal.ring(message(request))
    with waiting():
        rank: int = worker.mailbox.reply_to(request)
    reap(nursery)
    return BY_RANK[rank]


def reap(nursery: int | None) -> None:
    try:
        if nursery is not None:
            os.waitpid(nursery, 0)
    except ChildProcessError:
        pass  # The test ignores SIGCHLD, or has waited for any child.


def _run_in_this_process(frame: Frame, action: Parallel, scheduler: AsyncScheduler) -> None:
    slots = range(len(action.children))
    if not all(map(frame.reached, slots)):
        resuming.prepare(frame)
    frame.worker.journal.flush()
    frame.scope  # noqa: B018  # Made now, so that the threads do not each make one.
    limit = action.parallelism or len(slots)
    room = threading.Semaphore(limit)
    threads = threads_of(frame, scheduler)

    def run(slot: int) -> None:
        try:
            frame.run(slot, scoped=True)
        finally:
            room.release()

    with waiting():
        try:
            for slot in slots:
                if threads is not None:
                    room.acquire()
                    threads.submit((*frame.path, slot), lambda slot=slot: run(slot))  # type: ignore[misc]
                else:
                    frame.custom_calls().hand_over(scheduler, slot, room)
        finally:
            for _ in range(limit):
                room.acquire()
