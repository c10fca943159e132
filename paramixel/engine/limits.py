"""Time limits, and the one stop sequence: interrupt, wait for the grace period, kill."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.actions.parallel import Parallel
from paramixel.model.stop import SHUTDOWN_ALLOWANCE, TEARDOWN_AFTER_CANCEL, Stop, strongest, timed_out

if TYPE_CHECKING:
    from paramixel.engine.dispatch import Dispatcher
    from paramixel.engine.node import Node
    from paramixel.engine.workers import WorkerState
    from paramixel.model.action import Path
    from paramixel.model.configuration import Configuration

_TIME_TO_REPORT = 1.0


class _Clock:
    is_for_own_work = False

    def __init__(self, node: Node, seconds: float, now: float) -> None:
        self.node = node
        self.seconds = seconds
        self.left = seconds
        self.running_since: float | None = now


class Limits:
    def __init__(self, configuration: Configuration, dispatcher: Dispatcher, stops: list[Stop]) -> None:
        self._timeout = configuration.timeout
        self._grace = configuration.grace
        self._dispatcher = dispatcher
        self._stops = stops
        self._clocks: dict[Path, _Clock] = {}
        self._expired: dict[Stop, float] = {}
        """The seconds of each limit that has run out. Every `after` below it gets as many anew."""
        self.suspended = False

    def started(self, node: Node, time: float) -> None:
        seconds = node.action.time_limit
        if seconds is None and node.result.leaf:
            seconds = self._timeout
        if self._stops and node.result.role == "after":
            seconds = self._teardown_limit(node, seconds)
        if seconds:
            self._clocks[node.path] = _Clock(node, seconds, time)

    def time_own_work(self, node: Node, begins: bool, time: float) -> None:
        clock = self._clocks.get(node.path)
        if begins and clock is None and self._timeout:
            clock = self._clocks[node.path] = _Clock(node, self._timeout, time)
            clock.is_for_own_work = True
        elif not begins and clock is not None and clock.is_for_own_work:
            del self._clocks[node.path]

    def finished(self, node: Node) -> None:
        if self._clocks:
            self._clocks.pop(node.path, None)
        if self._expired:
            for stop in [stop for stop in self._expired if stop.path == node.path]:
                del self._expired[stop]
                self._stops.remove(stop)

    def extend(self, seconds: float) -> None:
        for clock in self._clocks.values():
            if clock.running_since is not None:
                clock.running_since += seconds
        for worker in self._dispatcher.crew.workers.values():
            worker.last_contact += seconds

    def stop_for(self, node: Node) -> Stop | None:
        """The stop that interrupts this node, if there is one."""
        stop = strongest(self._stops, node.path, node.teardown)
        return None if stop is None or stop.kind == "skip" else stop

    def impose(self, stop: Stop, nodes: dict[Path, Node]) -> None:
        self._stops.append(stop)
        self._dispatcher.locks.dismiss(
            lambda waiter: waiter.path in nodes and stop.covers(waiter.path, nodes[waiter.path].teardown),
            stop.message,
        )
        if stop.kind == "skip":
            return
        for worker in self._dispatcher.crew.workers.values():
            if worker.job and (stop.path in worker.nodes or stop.covers(worker.job.node.path, None)):
                worker.site.interrupt(worker.number, stop)
                worker.kill_at = stop.time + self._grace
            elif worker.dismissed and stop.kind == "cancel":
                worker.kill_at = None
        for node in nodes.values():
            if stop.kind == "cancel" and node.result.role == "after" and node.path not in self._clocks:
                self.started(node, stop.time)

    def advance(self, now: float, nodes: dict[Path, Node]) -> float | None:
        """Act on what is due, and return when the next thing will be."""
        if self.suspended:
            return None
        due = []
        for path, clock in list(self._clocks.items()):
            if clock.running_since is not None:
                clock.left -= max(now - clock.running_since, 0.0)
            if clock.left <= 0:
                del self._clocks[path]
                stop = timed_out(path, clock.seconds, now)
                self._expired[stop] = clock.seconds
                self.impose(stop, nodes)
                due.append(now)
                continue
            clock.running_since = now if self._is_running(clock.node) else None
            if clock.running_since is not None:
                due.append(now + clock.left)
        for worker in self._dispatcher.crew.workers.values():
            if worker.dismissed and worker.kill_at is None and not worker.killed_for:
                usual = TEARDOWN_AFTER_CANCEL if self._stops else SHUTDOWN_ALLOWANCE
                worker.kill_at = now + (self._timeout or usual) + 2 * self._grace
            if worker.kill_at is not None and worker.kill_at <= now:
                self._end_grace(worker, now)
            if worker.kill_at is not None:
                due.append(worker.kill_at)
            elif self._timeout and _should_be_starting_something(worker):
                deadline = worker.last_contact + self._timeout + max(self._grace, 1.0)
                if deadline <= now:
                    self.kill(worker, "it was stuck between tests, perhaps behind a thread that one left")
                else:
                    due.append(deadline)
        return min(due, default=None)

    def _end_grace(self, worker: WorkerState, now: float) -> None:
        stuck = [node for node in worker.innermost() if self.stop_for(node) and not self._waits(worker, node)]
        starting_up = worker.job and not worker.nodes and self.stop_for(worker.job.node)
        worker.kill_at = None
        if stuck:
            stop = self.stop_for(stuck[0])
            assert stop is not None
            self.kill(worker, f"{stuck[0].result.id} {stop.message}")
        elif starting_up:
            self.kill(worker, starting_up.message)
        elif worker.dismissed:
            self.kill(worker, "it did not exit in time")
        elif any(map(self.stop_for, worker.nodes.values())):
            worker.kill_at = now + max(self._grace, 0.05)

    def kill(self, worker: WorkerState, reason: str) -> None:
        if not worker.killed_for:
            worker.killed_for = reason
            worker.site.kill(worker.number)

    @staticmethod
    def reprieve(worker: WorkerState, now: float) -> bool:
        """Put off its kill until it has reported the node that has ended, unless it is too late for that."""
        if worker.kill_at is not None:
            worker.kill_at = max(worker.kill_at, now + _TIME_TO_REPORT)
        return not worker.killed_for

    @staticmethod
    def _waits(worker: WorkerState, node: Node) -> bool:
        """Whether it only waits for other workers, which have their own grace periods."""
        return worker.waits > 0 and not node.result.leaf

    def _teardown_limit(self, node: Node, own: float | None) -> float | None:
        limits = [own] if own else []
        limits += [seconds for stop, seconds in self._expired.items() if stop.covers(node.path, None)]
        if not limits and any(stop.kind == "cancel" for stop in self._stops):
            return max(self._grace, TEARDOWN_AFTER_CANCEL)
        return min(limits, default=None)

    def _is_running(self, node: Node) -> bool:
        """False while all of it only waits for a slot, or for a new worker."""
        workers = self._dispatcher.crew.workers
        if node.owner is not None and _is_busy(workers[node.owner]):
            return True
        return bool(self._dispatcher.locks.wanted_within(node.path)) or any(
            worker.job and node.contains(worker.job.node) and _is_busy(worker) for worker in workers.values()
        )


def _should_be_starting_something(worker: WorkerState) -> bool:
    """Whether it has work, and is neither in users' code nor waiting."""
    if worker.job is None or worker.killed_for or worker.waits or not _is_busy(worker):
        return False
    innermost = next(reversed(worker.nodes.values()), None)
    return innermost is None or (isinstance(innermost.action, Parallel) and not innermost.action.scheduler)


def _is_busy(worker: WorkerState) -> bool:
    return worker.pid is not None and not worker.loading and (not worker.waits or worker.lock_waits > 0)
