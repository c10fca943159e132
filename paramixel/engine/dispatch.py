"""Decides which unit runs next, and in which worker."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Group, Parallel
from paramixel.engine import stealing
from paramixel.engine.job import Job, Quota
from paramixel.engine.locks import Locks, Waiter
from paramixel.engine.plan import Holder, Stretch, plan
from paramixel.engine.progress import aggregate, progress_of, snapshot
from paramixel.engine.workers import WorkerState
from paramixel.model.action import Path, child_at
from paramixel.model.events import Batch, Lineage, Reply, Shutdown, Units
from paramixel.model.scheduler import RemoteScheduler
from paramixel.model.stop import Stop, strongest

if TYPE_CHECKING:
    from paramixel.engine.aggregator import Aggregator
    from paramixel.engine.node import Node
    from paramixel.engine.workers import Site, Sites
    from paramixel.model.events import Acquire, Payload, Resume, Submit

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
        self.workers: dict[int, WorkerState] = {}
        self.jobs: list[Job] = []
        """Deepest first."""
        self.locks = Locks()
        self._aggregator = aggregator
        self._sites = sites
        self._durations = durations
        self._stops = stops
        self._machine = Quota(processes)
        self._quotas: dict[object, Quota] = {}
        self._idle: dict[Site, list[WorkerState]] = {}
        self._woken: deque[tuple[WorkerState, Reply]] = deque()
        self._launched = 0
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
            self.pause(worker)

    def acquire(self, worker: WorkerState, event: Acquire) -> None:
        def wake(refusal: str | None) -> None:
            worker.lock_waits -= 1
            self.wake(worker, Reply(event.request, refusal))

        refusal = None
        if not self.locks.try_acquire(event.path, event.lock, event.slots):
            stop = strongest(self._stops, event.path, self._aggregator.node(event.path).teardown)
            refusal = (
                stop.message if stop else self.locks.wait(Waiter(event.path, event.lock, event.slots, wake))
            )
            if refusal is None:
                self.block(worker)
                return
        worker.site.send(worker.number, Reply(event.request, refusal))

    def lend(self, worker: WorkerState) -> None:
        if worker.futures and not worker.lent:
            worker.lent = True
            self.pause(worker)

    def block(self, worker: WorkerState) -> None:
        worker.lock_waits += 1
        self.pause(worker)

    def resume(self, worker: WorkerState, event: Resume) -> None:
        reply = Reply(event.request, None)
        if event.was_blocked:
            worker.lock_waits -= 1
            self.wake(worker, reply)
        else:
            self._answer_lender(worker, reply)

    def _answer_lender(self, worker: WorkerState, reply: Reply) -> None:
        if worker.lent:
            worker.lent = False
            self.wake(worker, reply)
        else:
            worker.site.send(worker.number, reply)

    def pause(self, worker: WorkerState) -> None:
        """It gives up its slot, and the units that would have had to wait behind it."""
        worker.waits += 1
        self._free_slot(worker)
        self.recall(worker)

    def recall(self, worker: WorkerState) -> None:
        if worker.job is not None:
            worker.job.put_back(stealing.take_back(worker, stealing.loose_units(worker)))

    def wake(self, worker: WorkerState, reply: Reply) -> None:
        self._woken.append((worker, reply))

    # What workers do.

    def begin_unit(self, worker: WorkerState, path: Path, time: float) -> None:
        """Call before the unit's own node is started."""
        assert worker.job is not None
        stretch = self.consume(worker, 1)
        if worker.current is None or worker.current.block is not stretch.block:
            worker.block_began = time
        worker.current = stretch
        assert (*stretch.holder.path, stretch.slots[0]) == path, "a worker started a unit out of turn"
        self._open(worker.job, stretch.holder, time)

    def consume(self, worker: WorkerState, count: int) -> Stretch:
        """Remove the next `count` units, all of one holder, from its batch. Returns the last of them."""
        worker.batch_done += count
        while True:
            head = worker.batch[0]
            taken = worker.batch.popleft() if len(head.slots) <= count else head.cut(count)
            count -= len(taken.slots)
            if not count:
                return taken

    def units_finished(self, holder: Holder, count: int, time: float) -> None:
        holder.remaining -= count
        if not holder.remaining and holder.parent is not None:
            assert holder.node is not None
            self._aggregator.finish(holder.node, aggregate(holder.node), time)
            self.units_finished(holder.parent, 1, time)

    def end_batch(self, worker: WorkerState, now: float) -> None:
        job = worker.job
        if job is None:
            return
        if worker.batch:
            worker.site.reclaim(worker.number, sum(len(stretch.slots) for stretch in worker.batch))
            if worker.current is None and len(worker.batch) == 1 and _was_admitted(worker.batch[0]):
                job.admitted.appendleft(worker.batch.pop())
            job.put_back(worker.batch)
        job.learn(worker.batch_done, now - worker.batch_began)
        del job.workers[worker.number]
        self._free_slot(worker)
        worker.job = worker.current = None
        worker.batch, worker.waits = deque(), 0

    def rest(self, worker: WorkerState, now: float) -> None:
        job = worker.job
        self.end_batch(worker, now)
        if job is not None and job.lineage.mode == "isolated":
            worker.awaited_by = job
            job.recovering += 1
            self.dismiss(worker)
        else:
            self._idle.setdefault(worker.site, []).append(worker)

    def dismiss(self, worker: WorkerState) -> None:
        self._leave_idle(worker)
        if not worker.dismissed:
            worker.dismissed, worker.kill_at = True, None
            worker.site.send(worker.number, Shutdown())

    def forget(self, worker: WorkerState, now: float) -> None:
        """It has exited."""
        self.end_batch(worker, now)
        self._leave_idle(worker)
        del self.workers[worker.number]
        if worker.awaited_by is not None:
            worker.awaited_by.recovering -= 1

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
        for worker in self.workers.values():
            if worker.backlog:
                self.admit_backlog(worker, everything=bool(self._stops))
        for job in list(self.jobs):
            if job.site.capacity is not None:
                job.quotas[0].size = job.site.capacity
            if self._stops or not job.workers or job.site.capacity == 0:
                self._settle(job, now)
        if not self.jobs:
            for worker in self.workers.values():
                self.dismiss(worker)
        self._wake_waiters(now)
        for job in self.jobs:
            while (job.queue or job.admitted) and _has_slot(job.quotas) and (batch := self._from_queue(job)):
                self._assign(job, batch, now)
        retry = []
        for job in {each.job: None for each in self.workers.values() if each.job and each.batch}:
            while _has_slot(job.quotas) and (batch := self._from_busy_workers(job, now)):
                self._assign(job, batch, now)
            if _has_slot(job.quotas) and self._may_start_new(job):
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
                self._answer_lender(job.owner, reply)
        else:
            self.wake(job.owner, Reply(job.request, aggregate(job.node).rank))

    def _wake_waiters(self, now: float) -> None:
        for _ in range(len(self._woken)):
            worker, reply = self._woken.popleft()
            if worker.job is None:
                continue
            if worker.waits == 1:
                if not _has_slot(worker.job.quotas):
                    self._woken.append((worker, reply))
                    continue
                _take_slot(worker, worker.job.quotas)
            worker.waits -= 1
            worker.last_contact = now
            worker.site.send(worker.number, reply)

    def _may_start_new(self, job: Job) -> bool:
        if job.paused or not job.has_room():
            return False
        if self._stops and strongest(self._stops, job.node.path, job.node.teardown):
            return False
        # Each unit that waits for a lock keeps a worker, so only a holder's units may add to a crowd.
        slots = job.quotas[0]
        if len(self.workers) <= slots.used or not slots.used:
            return True
        crowd = sum(worker.lock_waits > 0 for worker in self.workers.values())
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
        idle = self._idle.get(job.site) if job.lineage.mode != "isolated" else None
        worker = idle.pop() if idle else self._launch(job.site)
        worker.job, worker.batch, worker.batch_began, worker.batch_done = job, batch, now, 0
        job.workers[worker.number] = worker
        worker.last_contact = now
        _take_slot(worker, job.quotas)
        count = sum(len(stretch.slots) for stretch in batch)
        permits = job.site.grant(worker.number, count - 1) if count > 1 else 0
        resumed = self._aggregator.nodes.get((*batch[0].holder.path, batch[0].slots[0]))
        message = Batch(
            job.lineage,
            _units(batch),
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

    def _launch(self, site: Site) -> WorkerState:
        worker = self.workers[self._launched] = WorkerState(self._launched, site)
        self._launched += 1
        site.launch(worker.number)
        return worker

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
            for worker in self._idle.pop(job.site, []):
                self.dismiss(worker)
            self._sites.close(job.site)

    def _leave_idle(self, worker: WorkerState) -> None:
        if worker in self._idle.get(worker.site, ()):
            self._idle[worker.site].remove(worker)

    def _free_slot(self, worker: WorkerState) -> None:
        for quota in worker.quotas:
            quota.used -= 1
        worker.quotas = []


class _Parked(Waiter):
    def __init__(
        self, path: Path, lock: str, slots: int, wake: Callable[[str | None], None], job: Job
    ) -> None:
        super().__init__(path, lock, slots, wake)
        self.job = job


def _has_slot(quotas: list[Quota]) -> bool:
    return quotas[0].used < quotas[0].size and quotas[-1].used < quotas[-1].size


def _take_slot(worker: WorkerState, quotas: list[Quota]) -> None:
    worker.quotas = quotas
    for quota in quotas:
        quota.used += 1


def _was_admitted(stretch: Stretch) -> bool:
    node = stretch.holder.node
    return stretch.gate is not None or (node is not None and stretch.slots[0] in node.unfinished)


def _units(batch: deque[Stretch]) -> list[Units]:
    units: list[Units] = []
    block = None
    for stretch in batch:
        holder, slots, starts_file = stretch.holder, stretch.slots, stretch.block is not block
        if (
            units
            and not starts_file
            and units[-1].parent is holder.path
            and units[-1].slots.stop == slots.start
        ):
            earlier = units.pop()
            slots, starts_file = range(earlier.slots.start, slots.stop), earlier.starts_file
        units.append(Units(holder.path, slots, isinstance(holder.action, Group), starts_file))
        block = stretch.block
    return units


def _empty(node: Node, slots: range) -> list[int]:
    if slots.stop <= len(node.slots) and all(node.slots):
        return []
    return [slot for slot in slots if node.child(slot) is None]
