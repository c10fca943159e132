"""The one owner of a run's state. Events go in; results, listener calls and orders come out."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

from paramixel.actions.outline import Outlined
from paramixel.engine.aggregator import Aggregator
from paramixel.engine.dispatch import Dispatcher
from paramixel.engine.limits import Limits
from paramixel.engine.progress import snapshot
from paramixel.engine.recovery import Recovery
from paramixel.model import events
from paramixel.model.errors import ConfigurationException
from paramixel.model.events import Reply
from paramixel.model.status import ABORTED, BY_RANK, FAILED, PASSED, Status
from paramixel.model.stop import CANCELLED_BY, FAIL_FAST, Stop

if TYPE_CHECKING:
    from paramixel.engine.audience import Audience
    from paramixel.engine.node import Node
    from paramixel.engine.workers import Sites, WorkerState
    from paramixel.model.action import Action, Path
    from paramixel.model.record import Record
    from paramixel.model.report import Report
    from paramixel.model.result import Result


class Engine:
    def __init__(
        self,
        root: Action,
        report: Report,
        audience: Audience,
        sites: Sites,
        answer: Callable[[Any], Any],
        durations: Mapping[str, float],
    ) -> None:
        settings = report.configuration
        stops: list[Stop] = []
        self._report = report
        self._audience = audience
        self._answer = answer
        self._sites = sites
        self._aggregator = Aggregator(root, audience)
        self._dispatcher = Dispatcher(self._aggregator, sites, settings.processes or 1, durations, stops)
        self._limits = Limits(settings, self._dispatcher, stops)
        self._recovery = Recovery(self._aggregator, self._dispatcher, self._limits, report, self._finish)
        self._spawned_by: dict[int, str] = {}
        self._abandoned = False
        self.wants_to_stop = False
        self._now = 0.0
        self._handlers: dict[type, Callable[[WorkerState, Any], None]] = {
            events.Ready: self._on_ready,
            events.Loading: self._on_loading,
            events.Placed: self._on_placed,
            events.Started: self._on_started,
            events.Finished: self._on_finished,
            events.Stepped: self._on_stepped,
            events.Surrounded: self._on_surrounded,
            events.Timed: self._on_timed,
            events.Retried: self._on_retried,
            events.Skipped: self._on_skipped,
            events.Submit: self._dispatcher.submit,
            events.Acquire: self._dispatcher.acquire,
            events.Lend: lambda worker, _: self._dispatcher.crew.lend(worker),
            events.Blocked: lambda worker, _: self._dispatcher.crew.block(worker),
            events.Resume: self._dispatcher.crew.resume,
            events.Reprieve: self._on_reprieve,
            events.Fetch: self._on_fetch,
            events.Ask: self._on_ask,
            events.Idle: lambda worker, _: self._dispatcher.crew.rest(worker, self._now),
            events.Retire: self._on_retire,
            events.FailedFast: lambda *_: self._fail_fast(),
            events.Debugging: self._on_debugging,
            events.Spawned: self._on_spawned,
            events.Leaving: self._on_leaving,
            events.Exited: self._on_exited,
        }

    @property
    def root(self) -> Result | None:
        """The root's result, once it is complete."""
        result = self._aggregator.top.slots[0]
        return result if result is not None and result.finished else None

    @property
    def done(self) -> bool:
        return not self._dispatcher.jobs and not self._dispatcher.crew.workers

    def running(self) -> list[Result]:
        workers = self._dispatcher.crew.workers.values()
        return [node.result for worker in workers if not worker.waits for node in worker.innermost()]

    def handle(self, number: int, event: Record, now: float) -> None:
        self._now = now
        handler = self._handlers.get(type(event))
        if handler is None:
            self._on_news(event)
        elif not self._abandoned:
            worker = self._dispatcher.crew.workers[number]
            worker.last_contact = now
            handler(worker, event)

    def advance(self, now: float) -> float | None:
        """Act on the events so far. Returns when to be called again, even if nothing happens."""
        if self._abandoned:
            return None
        self._now = now
        self._recovery.advance(now)
        if self.wants_to_stop or (self._recovery.failed_for_good and self._report.configuration.fail_fast):
            self._fail_fast()
        due = [self._dispatcher.advance(now), self._limits.advance(now, self._aggregator.nodes)]
        self._audience.catch_up()
        return min((time for time in due if time is not None), default=None)

    def excuse(self, seconds: float) -> None:
        """The parent was busy for so long, perhaps in a listener, that workers may have waited for it."""
        self._limits.extend(seconds)

    def cancel(self, reason: str, now: float) -> None:
        """Start nothing new, interrupt what runs, and let the pending teardown happen."""
        self._report.cancelled = reason
        self._limits.suspended = False
        self._sites.halt()
        self._limits.impose(Stop((), "cancel", CANCELLED_BY + reason, now), self._aggregator.nodes)

    def abandon(self, reason: str, now: float) -> None:
        """Give every node its result now. The caller kills the workers."""
        self._recovery.advance(now)
        self._abandoned = True
        self._report.cancelled = self._report.cancelled or reason
        top = self._aggregator.top
        for worker in self._dispatcher.crew.workers.values():
            for node in worker.innermost():
                node.result.message = f"killed after {reason}"
        self._dispatcher.crew.workers.clear()
        for node in self._aggregator.nodes.values():
            node.owner = None
        if top.unfinished:
            self._recovery.close(top.unfinished[0], ABORTED, now)
        elif top.slots[0] is None:
            self._aggregator.skip(top, [0], CANCELLED_BY + reason)
        self._dispatcher.jobs.clear()
        self._audience.catch_up()

    def _fail_fast(self) -> None:
        if not self._report.cancelled:
            self._report.cancelled = "fail-fast"
            self._sites.halt()
            self._limits.impose(FAIL_FAST, self._aggregator.nodes)

    def _start(self, worker: WorkerState, path: Path, time: float, origin: events.Origin | None) -> None:
        if worker.unit is None:
            self._dispatcher.begin_unit(worker, path, time)
            worker.loading = None
        node = self._aggregator.nodes.get(path)
        if node is None:
            node = self._aggregator.start(path, time, worker.number, worker.pid)
            node.origin = origin
            if node.is_rebuild():
                self._dispatcher.locks.rebuilding.add(path)
            self._limits.started(node, self._now)
        elif node.result.leaf and not node.placed:
            node.result.started, node.result.worker, node.result.pid = time, worker.number, worker.pid
            self._limits.started(node, self._now)
        node.owner = worker.number
        worker.nodes[path] = worker.latest = node
        worker.unit = worker.unit or node
        self._recovery.stillbirths = 0

    def _finish(self, node: Node, status: Status, time: float, fields: events.Fields | None) -> None:
        self._aggregator.finish(node, status, time, fields)
        self._limits.finished(node)
        locks = self._dispatcher.locks
        if locks.rebuilding:
            locks.rebuilding.discard(node.path)
        if locks.held:
            locks.release_within(node.path)

    def _finish_in(
        self, worker: WorkerState, node: Node, status: Status, time: float, fields: events.Fields | None
    ) -> None:
        if not node.result.leaf:
            for job in [job for job in self._dispatcher.jobs if job.node is node]:
                # Its worker died, and the set-up that its waiting units need could not be rebuilt.
                self._dispatcher.drop_unstarted(job)
                self._dispatcher.remove(job, time)
            for child in list(node.unfinished.values()):
                # What never came to its end cannot have passed, whatever the worker says.
                self._recovery.close(child, FAILED if status is PASSED else status, time)
        else:
            worker.recent.append(node.result.id)
        self._finish(node, status, time, fields)
        del worker.nodes[node.path]
        if node is worker.unit:
            assert worker.current is not None
            worker.unit = None
            self._dispatcher.units_finished(worker.current.holder, 1, time)

    def _on_placed(self, worker: WorkerState, event: events.Placed) -> None:
        made = None if event.outline is None else Outlined(event.outline)
        self._aggregator.node(event.path).place(event.slot, made)

    def _on_started(self, worker: WorkerState, event: events.Started) -> None:
        self._start(worker, event.path, event.time, event.origin)

    def _on_finished(self, worker: WorkerState, event: events.Finished) -> None:
        self._finish_in(
            worker, self._aggregator.node(event.path), BY_RANK[event.rank], event.time, event.fields
        )

    def _on_stepped(self, worker: WorkerState, event: events.Stepped) -> None:
        node, times = worker.latest, event.times
        assert node is not None and node.parent is not None
        are_units = node is worker.unit
        self._finish_in(worker, node, PASSED, times[0], None)
        first, count = node.path[-1] + 1, len(times) // 2 - 1
        if count:
            self._aggregator.pass_all(node.parent, first, times[1:-1], worker.number, worker.pid)
            worker.recent.extend(node.parent.ids[max(first, first + count - 5) : first + count])
            if are_units:
                self._dispatcher.units_finished(worker.consume(count).holder, count, times[-1])
        self._start(worker, (*node.parent.path, first + count), times[-1], None)

    def _on_surrounded(self, worker: WorkerState, event: events.Surrounded) -> None:
        self._aggregator.node(event.path).surroundings = event.changes

    def _on_timed(self, worker: WorkerState, event: events.Timed) -> None:
        self._limits.time_own_work(self._aggregator.node(event.path), event.begins, self._now)

    def _on_retried(self, worker: WorkerState, event: events.Retried) -> None:
        node = self._aggregator.node(event.path)
        self._aggregator.retry(node, event.time, event.fields)
        self._limits.finished(node)
        self._limits.started(node, self._now)

    def _on_skipped(self, worker: WorkerState, event: events.Skipped) -> None:
        self._aggregator.skip(self._aggregator.node(event.path), event.slots, event.reason)

    def _on_ready(self, worker: WorkerState, event: events.Ready) -> None:
        worker.pid, worker.batch_began = event.pid, self._now

    def _on_loading(self, worker: WorkerState, event: events.Loading) -> None:
        worker.loading = event.path

    def _on_reprieve(self, worker: WorkerState, event: events.Reprieve) -> None:
        if self._limits.reprieve(worker, self._now):
            worker.site.send(worker.number, Reply(event.request, None))

    def _on_fetch(self, worker: WorkerState, event: events.Fetch) -> None:
        result = self._aggregator.node(event.path).child(event.slot)
        worker.site.send(worker.number, Reply(event.request, result and snapshot(result)))

    def _on_ask(self, worker: WorkerState, event: events.Ask) -> None:
        worker.site.send(worker.number, Reply(event.request, self._answer(event.question)))

    def _on_retire(self, worker: WorkerState, event: events.Retire) -> None:
        self._recovery.release(worker, {}, self._now)
        self._dispatcher.crew.end_batch(worker, self._now)
        self._dispatcher.crew.dismiss(worker)

    def _on_debugging(self, worker: WorkerState, event: events.Debugging) -> None:
        self._limits.suspended = self._report.debugging = True

    def _on_spawned(self, worker: WorkerState, event: events.Spawned) -> None:
        culprit = "" if event.path is None else self._aggregator.node(event.path).result.id
        for pid in event.pids:
            self._spawned_by.setdefault(pid, culprit)

    def _on_leaving(self, worker: WorkerState, event: events.Leaving) -> None:
        worker.said_goodbye = True

    def _on_exited(self, worker: WorkerState, event: events.Exited) -> None:
        self._recovery.exited(worker, event, self._now)

    def _on_news(self, event: Record) -> None:
        """Something that belongs to no one worker."""
        if isinstance(event, events.Leaked):
            culprit = self._spawned_by.get(event.pid) or "a test"
            self._report.warnings.append(
                f"{culprit} leaked the process {event.pid} ({event.command}), which was ended"
            )
            return
        assert isinstance(event, events.Problem), event
        if event.severity == "fatal":
            raise ConfigurationException(event.message)
        (self._report.errors if event.severity == "error" else self._report.warnings).append(event.message)
