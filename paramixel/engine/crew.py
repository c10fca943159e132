"""The workers: which exist, which hold a slot, and which wait for one."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from paramixel.engine import stealing
from paramixel.engine.workers import WorkerState
from paramixel.model.events import Reply, Shutdown

if TYPE_CHECKING:
    from paramixel.engine.job import Job, Quota
    from paramixel.engine.plan import Stretch
    from paramixel.engine.workers import Site
    from paramixel.model.events import Resume


class Crew:
    def __init__(self) -> None:
        self.workers: dict[int, WorkerState] = {}
        self._idle: dict[Site, list[WorkerState]] = {}
        self._woken: deque[tuple[WorkerState, Reply]] = deque()
        self._launched = 0

    def employ(self, job: Job, batch: deque[Stretch], now: float) -> WorkerState:
        """Give the batch and a slot to an idle worker, or to a new one."""
        idle = self._idle.get(job.site) if job.lineage.mode != "isolated" else None
        worker = idle.pop() if idle else self._launch(job.site)
        worker.job, worker.batch, worker.batch_began, worker.batch_done = job, batch, now, 0
        job.workers[worker.number] = worker
        worker.last_contact = now
        _take_slot(worker, job.quotas)
        return worker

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

    def dismiss_idle(self, site: Site) -> None:
        for worker in self._idle.pop(site, []):
            self.dismiss(worker)

    # Waiting, without a slot.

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
            self.answer_lender(worker, reply)

    def answer_lender(self, worker: WorkerState, reply: Reply) -> None:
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

    def wake_waiters(self, now: float) -> None:
        for _ in range(len(self._woken)):
            worker, reply = self._woken.popleft()
            if worker.job is None:
                continue
            if worker.waits == 1:
                if not worker.job.has_slot():
                    self._woken.append((worker, reply))
                    continue
                _take_slot(worker, worker.job.quotas)
            worker.waits -= 1
            worker.last_contact = now
            worker.site.send(worker.number, reply)

    def _launch(self, site: Site) -> WorkerState:
        worker = self.workers[self._launched] = WorkerState(self._launched, site)
        self._launched += 1
        site.launch(worker.number)
        return worker

    def _leave_idle(self, worker: WorkerState) -> None:
        if worker in self._idle.get(worker.site, ()):
            self._idle[worker.site].remove(worker)

    def _free_slot(self, worker: WorkerState) -> None:
        for quota in worker.quotas:
            quota.used -= 1
        worker.quotas = []


def _take_slot(worker: WorkerState, quotas: list[Quota]) -> None:
    worker.quotas = quotas
    for quota in quotas:
        quota.used += 1


def _was_admitted(stretch: Stretch) -> bool:
    node = stretch.holder.node
    return stretch.gate is not None or (node is not None and stretch.slots[0] in node.unfinished)
