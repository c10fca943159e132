"""What a worker's death means: who is blamed, and what goes on in a new worker."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from paramixel.actions.outline import Outlined
from paramixel.engine.plan import Stretch
from paramixel.model.errors import ConfigurationException
from paramixel.model.result import MACHINE_LOST
from paramixel.model.status import ABORTED, FAILED, Status

if TYPE_CHECKING:
    from paramixel.engine.aggregator import Aggregator
    from paramixel.engine.dispatch import Dispatcher
    from paramixel.engine.job import Job
    from paramixel.engine.limits import Limits
    from paramixel.engine.node import Node
    from paramixel.engine.workers import WorkerState
    from paramixel.model.events import Exited, Fields
    from paramixel.model.report import Report

MAX_STILLBIRTHS = 3
"""Workers in a row that may die before starting a test. Past that, each new one would too."""
MAX_KILLED_AT_BIRTH = 100
"""The same for SIGKILL, which comes from outside and says little about the next worker."""
MAX_CRASHES_OF_ONE_NODE = 20


class _Casualty:
    """A unit whose worker is gone."""

    def __init__(
        self, job: Job, stretch: Stretch, unit: Node, blame: dict[Node, Fields], time: float
    ) -> None:
        self.job = job
        self.stretch = stretch
        self.unit = unit
        self.blame = blame
        self.time = time
        self.jobs: list[Job] = []
        """Those that it had handed out. Their running units must end before it goes on."""


class Recovery:
    def __init__(
        self,
        aggregator: Aggregator,
        dispatcher: Dispatcher,
        limits: Limits,
        report: Report,
        finish: Callable[[Node, Status, float, Fields | None], None],
    ) -> None:
        self._aggregator = aggregator
        self._dispatcher = dispatcher
        self._limits = limits
        self._report = report
        self._finish = finish
        self._casualties: list[_Casualty] = []
        self.stillbirths = 0
        self.failed_for_good = False

    def exited(self, worker: WorkerState, event: Exited, now: float) -> None:
        if worker.nodes:
            blamed = worker.innermost()
            self.release(worker, {node: self._verdict(node, worker, event) for node in blamed}, now)
        elif event.crash != MACHINE_LOST and (not worker.said_goodbye or event.crash.exit_code != 0):
            self._died_outside_a_node(worker, event, now)
        self._dispatcher.crew.forget(worker, now)

    def release(self, worker: WorkerState, blame: dict[Node, Fields], now: float) -> None:
        """Take its unfinished unit from it."""
        job, stretch, unit = worker.job, worker.current, worker.unit
        if job is None or stretch is None or unit is None:
            return
        slot = unit.path[-1]
        casualty = _Casualty(job, Stretch(stretch.holder, range(slot, slot + 1)), unit, blame, now)
        job.recovering += 1
        self._dispatcher.admit_backlog(worker, everything=True)
        for handed_out in self._dispatcher.jobs:
            if handed_out.owner is worker:
                handed_out.owner, handed_out.paused = None, True
                casualty.jobs.append(handed_out)
                for other in handed_out.workers.values():
                    self._dispatcher.crew.recall(other)
        self._dispatcher.locks.dismiss(lambda waiter: waiter.path in worker.nodes, "its worker died")
        for node in worker.nodes.values():
            node.owner = None
            if node.parent is not None and node.origin is not None and node.path[-1] in node.parent.placed:
                node.parent.lost_its_place = True
        worker.nodes, worker.unit = {}, None
        self._casualties.append(casualty)

    def advance(self, now: float) -> None:
        self._fail_stranded_units(now)
        # Innermost first, since settling one can be what an outer one is waiting for.
        for casualty in sorted(self._casualties, key=lambda each: -len(each.unit.path)):
            if not any(job.is_running() for job in casualty.jobs):
                self._casualties.remove(casualty)
                self._settle(casualty, now if casualty.jobs else casualty.time)
                self._fail_stranded_units(now)
            else:
                self._free_locks_in_the_way(casualty)

    def _free_locks_in_the_way(self, casualty: _Casualty) -> None:
        """It waits for its units, so they must not wait for it. On resuming it takes the lock again."""
        locks = self._dispatcher.locks
        wanted = {lock for job in casualty.jobs for lock in locks.wanted_within(job.node.path)}
        for path, lock in list(locks.held.items()):
            node = self._aggregator.nodes.get(path)
            if lock in wanted and node and node.owner is None and casualty.unit.contains(node):
                locks.release_within(path)

    def _fail_stranded_units(self, now: float) -> None:
        """Those that were to go on at a site that has no machine left."""
        for job in [job for job in self._dispatcher.jobs if job.site.capacity == 0]:
            self._dispatcher.drop_unstarted(job)
            while job.admitted:
                stretch = job.admitted.popleft()
                unit = self._aggregator.node((*stretch.holder.path, stretch.slots[0]))
                self.close(unit, FAILED, now, {"message": "no worker was left to go on with it"})
                self._dispatcher.units_finished(stretch.holder, 1, now)

    def _settle(self, casualty: _Casualty, now: float) -> None:
        waiting = set()
        for job in casualty.jobs:
            if job.lineage.mode != "async" and job.has_unstarted():
                waiting.add(job.node)
            else:
                self._dispatcher.drop_unstarted(job)
                self._dispatcher.remove(job, now)
        for node, fields in casualty.blame.items():
            self._blame(node, fields, node in waiting, now)
        unit = casualty.unit
        if not unit.result.finished:
            self._close_what_cannot_resume(unit, now)
        casualty.job.recovering -= 1
        if unit.result.finished:
            self._dispatcher.units_finished(casualty.stretch.holder, 1, now)
        else:
            casualty.job.admitted.appendleft(casualty.stretch)

    def _blame(self, node: Node, fields: Fields, has_waiting_units: bool, now: float) -> None:
        result = node.result
        stop = self._limits.stop_for(node)
        status = ABORTED if stop and stop.kind == "cancel" else FAILED
        is_test = result.leaf and not (result.in_hook or node.placed)
        if (
            is_test
            and node.tries < self._report.configuration.retries
            and (not stop or stop.path == node.path)
        ):
            self._aggregator.retry(node, now, fields)
            self._limits.finished(node)
            return
        self.failed_for_good |= status is FAILED and not result.tentative
        has_teardown = bool(node.slots) and node.action.role_at(len(node.slots) - 1) == "after"
        if (has_waiting_units or has_teardown) and node.crashes < MAX_CRASHES_OF_ONE_NODE:
            node.crashes += 1
            vars(result).update(fields)
        else:
            self.close(node, status, now, fields)

    def _close_what_cannot_resume(self, node: Node, now: float) -> None:
        for child in list(node.unfinished.values()):
            slot, payload = child.path[-1], child.origin and child.origin.payload
            made_at_run_time = slot in node.placed and isinstance(child.action, Outlined)
            only_its_worker_had_it = made_at_run_time and not isinstance(payload, bytes)
            if child.is_rebuild() or only_its_worker_had_it:
                self.close(child, FAILED, now, {"message": "it could not go on after a crash"})
            else:
                self._close_what_cannot_resume(child, now)
        resumes = node.action.resumes_after_crash and not node.lost_its_place
        if not (resumes or node.unfinished or (node.result.leaf and not node.placed)):
            self.close(node, FAILED, now, {"message": "its worker died, and it cannot be entered again"})

    def close(self, node: Node, status: Status, now: float, fields: Fields | None = None) -> None:
        """Give it and everything unfinished in it a result, with no worker's help."""
        for job in [job for job in self._dispatcher.jobs if job.node is node]:
            self._dispatcher.drop_unstarted(job)
            self._dispatcher.jobs.remove(job)
        for child in list(node.unfinished.values()):
            self.close(child, status, now)
        self._finish(node, status, now, fields)

    def _verdict(self, node: Node, worker: WorkerState, event: Exited) -> Fields:
        fields = {**event.remains, "unexpected": True}
        stop = self._limits.stop_for(node)
        if stop is not None:
            fields["timed_out"] = fields["unexpected"] = stop.kind == "timeout"
            ending = "it was killed" if worker.killed_for else f"then {event.crash}"
            fields["message"] = f"{stop.message}; {ending}"
        else:
            fields["message"] = _cause(worker, event)
        if stop is None or not worker.killed_for:
            fields["crash"] = event.crash
        return fields

    def _died_outside_a_node(self, worker: WorkerState, event: Exited, now: float) -> None:
        if worker.killed_for and self._report.cancelled and not worker.dismissed:
            return
        details = "".join(f"\n{text.rstrip()}" for text in event.remains.values())
        if worker.loading:
            self._dispatcher.begin_unit(worker, worker.loading, now)
            if worker.loading not in self._aggregator.nodes:
                self._aggregator.start(worker.loading, now, worker.number, worker.pid)
            worker.unit = node = self._aggregator.node(worker.loading)
            self.release(worker, {node: self._verdict(node, worker, event)}, now)
        elif worker.recent or worker.dismissed:
            when = "while shutting down" if worker.dismissed else "between tests"
            ran = f" after running {', '.join(worker.recent)}" if worker.recent else ""
            cause = _cause(worker, event)
            self._report.errors.append(
                f"worker {worker.number} (pid {worker.pid}) died {when}: {cause},{ran}{details}"
            )
        else:
            self.stillbirths += 1
            if self.stillbirths >= (
                MAX_KILLED_AT_BIRTH if event.crash.signal == "SIGKILL" else MAX_STILLBIRTHS
            ):
                raise ConfigurationException(
                    f"{self.stillbirths} workers in a row died before they could start a test; "
                    f"the last: {_cause(worker, event)}{details}"
                )


def _cause(worker: WorkerState, event: Exited) -> str:
    if worker.killed_for:
        return f"its worker was killed because {worker.killed_for}"
    return event.reason or str(event.crash)
