"""Decides which unit runs next, and in which worker."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Parallel
from paramixel.engine import stealing
from paramixel.engine.crew import Crew
from paramixel.engine.job import Job, Quota, as_units
from paramixel.engine.locks import Locks, Waiter
from paramixel.engine.plan import Holder, Stretch, plan
from paramixel.engine.progress import aggregate, progress_of, snapshot
from paramixel.engine.workers import WorkerState
from paramixel.model.action import Path, child_at
from paramixel.model.events import Batch, Lineage, Reply
from paramixel.model.scheduler import RemoteScheduler
from paramixel.model.stop import Stop, strongest

if TYPE_CHECKING:
    from paramixel.engine.aggregator import Aggregator
    from paramixel.engine.node import Node
    from paramixel.engine.workers import Site, Sites
    from paramixel.model.events import Acquire, Payload, Submit

ROOT_LINEAGE = Lineage((), [], "parallel", None, {}, None, None, 0, False, False, False)


class Dispatcher:
    def __init__(
        self,
        aggregator: Aggregator,
        sites: Sites,
        processes: int,
        durations: Mapping[str, float],
        stops: list[Stop],
    ) -> None:
        self.crew = Crew()
        self.jobs: list[Job] = []
        """Deepest first."""
        self.locks = Locks()
        self._aggregator = aggregator
        self._sites = sites
        self._durations = durations
        self._stops = stops
        self._machine = Quota(processes)
        self._quotas: dict[object, Quota] = {}
        self._add_job(aggregator.top, range(1), ROOT_LINEAGE, sites.home, expand=True)

    # What workers ask for.

    def submit(self, worker: WorkerState, event: Submit) -> None:
        worker.futures += event.lineage.mode == "async"
        if event.lineage.mode == "async" and not event.inherit:
            worker.backlog.append(event)
        else:
            self._take_on(worker, event)

    def admit_backlog(self, worker: WorkerState, *, everything: bool) -> None:
        """Every turn looks at every job, so thousands of futures must not all be jobs at once."""
        queued = sum(job.owner is worker and job.queued for job in self.jobs)
        room = len(worker.backlog) if everything else sum(q.size for q in self._all_quotas()) + 1 - queued
        for _ in range(min(room, len(worker.backlog))):
            self._take_on(worker, worker.backlog.popleft())

    def _all_quotas(self) -> list[Quota]:
        return [self._machine, *(quota for key, quota in self._quotas.items() if not isinstance(key, tuple))]

    def _take_on(self, worker: WorkerState, event: Submit) -> None:
        lineage = event.lineage
        node = self._aggregator.node(lineage.path)
        site = self._sites.inherited(worker.number) if event.inherit else self._site_for(lineage)
        job = next((job for job in self.jobs if job.paused and job.node is node), None)
        if job is None:
            in_tree = event.payloads is None and not event.inherit
            expand = in_tree and lineage.mode == "parallel" and event.parallelism is None
            job = self._add_job(node, event.slots, lineage, site, expand=expand)
        else:
            self._close_site(job)
            job.paused, job.lineage, job.site = False, lineage, site
        job.owner, job.request, job.owns_site = worker, event.request, event.inherit
        job.payloads, job.parallelism = event.payloads, event.parallelism
        if lineage.mode != "async":
            self.crew.pause(worker)

    def acquire(self, worker: WorkerState, event: Acquire) -> None:
        def wake(refusal: str | None) -> None:
            worker.lock_waits -= 1
            self.crew.wake(worker, Reply(event.request, refusal))

        refusal = None
        if not self.locks.try_acquire(event.path, event.lock, event.slots):
            stop = strongest(self._stops, event.path, self._aggregator.node(event.path).teardown)
            refusal = (
                stop.message if stop else self.locks.wait(Waiter(event.path, event.lock, event.slots, wake))
            )
            if refusal is None:
                self.crew.block(worker)
                return
        worker.site.send(worker.number, Reply(event.request, refusal))

    # What workers do.

    def begin_unit(self, worker: WorkerState, path: Path, time: float) -> None:
        """Call before the unit's own node is started."""
        assert worker.job is not None
        stretch = worker.consume(1)
        if worker.current is None or worker.current.block is not stretch.block:
            worker.block_began = time
        worker.current = stretch
        assert (*stretch.holder.path, stretch.slots[0]) == path, "a worker started a unit out of turn"
        self._open(worker.job, stretch.holder, time)

    def units_finished(self, holder: Holder, count: int, time: float) -> None:
        holder.remaining -= count
        if not holder.remaining and holder.parent is not None:
            assert holder.node is not None
            self._aggregator.finish(holder.node, aggregate(holder.node), time)
            self.units_finished(holder.parent, 1, time)

    def drop_unstarted(self, job: Job) -> None:
        """Its unstarted units will be skipped."""
        self.locks.dismiss(lambda waiter: getattr(waiter, "job", None) is job, "dropped")
        job.queue.clear()
        job.queued = 0
        for stretch in list(job.admitted):
            path = (*stretch.holder.path, stretch.slots[0])
            if path not in self._aggregator.nodes:
                job.admitted.remove(stretch)
                self.locks.release_within(path)

    def remove(self, job: Job, now: float) -> None:
        """Close a job that has nothing running. Units that never started are skipped."""
        stop = strongest(self._stops, job.node.path, job.node.teardown)
        reason = stop.message if stop else "not run"
        for holder in reversed(job.opened):
            if holder.node is not None and not holder.node.result.finished:
                self._aggregator.skip(holder.node, _empty(holder.node, range(len(holder.node.slots))), reason)
                self._aggregator.finish(holder.node, aggregate(holder.node), now)
        self._aggregator.skip(job.node, _empty(job.node, job.slots), reason)
        self.jobs.remove(job)
        self._close_site(job)

    # Deciding.

    def advance(self, now: float) -> float | None:
        """Start whatever can start. Returns when to try again, if time alone could change that."""
        for worker in self.crew.workers.values():
            if worker.backlog:
                self.admit_backlog(worker, everything=bool(self._stops))
        for job in list(self.jobs):
            if job.site.capacity is not None and job.quotas[0] is not self._machine:
                job.quotas[0].size = job.site.capacity
            if self._stops or not job.workers or job.site.capacity == 0:
                self._settle(job, now)
        if not self.jobs:
            for worker in self.crew.workers.values():
                self.crew.dismiss(worker)
        self.crew.wake_waiters(now)
        for job in self.jobs:
            while (job.queue or job.admitted) and job.has_slot() and (batch := self._from_queue(job)):
                self._assign(job, batch, now)
        retry = []
        for job in {each.job: None for each in self.crew.workers.values() if each.job and each.batch}:
            while job.has_slot() and (batch := self._from_busy_workers(job, now)):
                self._assign(job, batch, now)
            if job.has_slot() and self._may_start_new(job):
                retry += [stealing.next_chance(worker, now) for worker in job.workers.values()]
        return min((time for time in retry if time is not None), default=None)

    def _settle(self, job: Job, now: float) -> None:
        stopped = self._stops and strongest(self._stops, job.node.path, job.node.teardown)
        if stopped or job.site.capacity == 0:
            self.drop_unstarted(job)
        if job.paused or job.is_running() or job.has_unstarted():
            return
        self.remove(job, now)
        if job.owner is None:
            return
        if job.lineage.mode == "async":
            result = job.node.child(job.slots[0])
            assert result is not None
            reply = Reply(job.request, snapshot(result))
            job.owner.futures -= 1
            if job.owner.futures:
                job.owner.site.send(job.owner.number, reply)
            else:
                self.crew.answer_lender(job.owner, reply)
        else:
            self.crew.wake(job.owner, Reply(job.request, aggregate(job.node).rank))

    def _may_start_new(self, job: Job) -> bool:
        if job.paused or not job.has_room():
            return False
        if self._stops and strongest(self._stops, job.node.path, job.node.teardown):
            return False
        # Each unit that waits for a lock keeps a worker, so only a holder's units may add to a crowd.
        slots = job.quotas[0]
        if len(self.crew.workers) <= slots.used or not slots.used:
            return True
        crowd = sum(worker.lock_waits > 0 for worker in self.crew.workers.values())
        return crowd < slots.size or bool(self.locks.holders_above(job.node.path))

    def _from_queue(self, job: Job) -> deque[Stretch] | None:
        while not job.admitted and job.queue and self._may_start_new(job):
            if job.queue[0].gate is None:
                return job.take_batch(job.quotas[0].size)
            job.queued -= 1
            self._seek_lock(job, job.queue.popleft())
        for stretch in job.admitted:
            if not job.paused or (*stretch.holder.path, stretch.slots[0]) in self._aggregator.nodes:
                job.admitted.remove(stretch)
                return deque([stretch])
        return None

    def _from_busy_workers(self, job: Job, now: float) -> deque[Stretch] | None:
        if job.queue or not self._may_start_new(job):
            return None
        busy = [worker for worker in job.workers.values() if worker.batch]
        for worker in sorted(busy, key=stealing.loose_units, reverse=True):
            if stolen := stealing.steal(worker, now):
                return stolen
        return None

    def _seek_lock(self, job: Job, stretch: Stretch) -> None:
        gate = stretch.gate
        assert gate is not None

        def wake(refusal: str | None) -> None:
            job.parked -= 1
            job.admitted.append(stretch)

        waiter = _Parked(gate.path, gate.lock, gate.slots, wake, job)
        # A unit that would deadlock starts anyway, and fails when it asks for the lock itself.
        if self.locks.try_acquire(gate.path, gate.lock, gate.slots) or self.locks.wait(waiter):
            job.admitted.append(stretch)
        else:
            job.parked += 1

    def _assign(self, job: Job, batch: deque[Stretch], now: float) -> None:
        worker = self.crew.employ(job, batch, now)
        count = sum(len(stretch.slots) for stretch in batch)
        permits = job.site.grant(worker.number, count - 1) if count > 1 else 0
        resumed = self._aggregator.nodes.get((*batch[0].holder.path, batch[0].slots[0]))
        message = Batch(
            job.lineage,
            as_units(batch),
            count - permits,
            self._payloads(job, batch),
            None if resumed is None else progress_of(resumed),
            list(self._stops),
        )
        job.site.send(worker.number, message)

    def _payloads(self, job: Job, batch: deque[Stretch]) -> list[Payload] | None:
        if job.payloads is not None:
            return [job.payloads[slot - job.slots.start] for stretch in batch for slot in stretch.slots]
        if job.site.has_tree:
            return None
        pack = self._sites.pack
        return [pack(child_at(stretch.holder.action, slot)) for stretch in batch for slot in stretch.slots]

    def _add_job(self, node: Node, slots: range, lineage: Lineage, site: Site, *, expand: bool) -> Job:
        top = Holder(node.path, node.action, None, node)
        quotas = [
            self._machine if site.capacity is None else self._quotas.setdefault(site, Quota(site.capacity))
        ]
        pool = lineage.pool
        if pool is not None and pool.size is not None:
            quotas.append(self._quotas.setdefault(pool.path, Quota(pool.size)))
        job = Job(top, slots, lineage, plan(top, slots, self._durations, expand=expand), site, quotas)
        self.jobs.append(job)
        self.jobs.sort(key=lambda job: -len(job.node.path))
        return job

    def _site_for(self, lineage: Lineage) -> Site:
        if lineage.pool is None or not lineage.pool.remote:
            return self._sites.home
        action = self._aggregator.node(lineage.pool.path).action
        assert isinstance(action, Parallel) and isinstance(action.scheduler, RemoteScheduler)
        return self._sites.remote(action.scheduler)

    def _open(self, job: Job, holder: Holder, time: float) -> None:
        if holder.node is None:
            assert holder.parent is not None
            self._open(job, holder.parent, time)
            holder.node = self._aggregator.start(holder.path, time)
            job.opened.append(holder)

    def _close_site(self, job: Job) -> None:
        if job.owns_site:
            self.crew.dismiss_idle(job.site)
            self._sites.close(job.site)


class _Parked(Waiter):
    def __init__(
        self, path: Path, lock: str, slots: int, wake: Callable[[str | None], None], job: Job
    ) -> None:
        super().__init__(path, lock, slots, wake)
        self.job = job


def _empty(node: Node, slots: range) -> list[int]:
    if slots.stop <= len(node.slots) and all(node.slots):
        return []
    return [slot for slot in slots if node.child(slot) is None]
