"""The units that one node has handed out, and which of them go next."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Group
from paramixel.model.events import Units

if TYPE_CHECKING:
    from paramixel.engine.node import Node
    from paramixel.engine.plan import Holder, Stretch
    from paramixel.engine.workers import Site, WorkerState
    from paramixel.model.events import Lineage, Payload

BATCH_SECONDS = 0.05
"""Long enough to hide a round trip, and short enough to keep the starting order."""
MAX_BATCH = 4096


class Quota:
    def __init__(self, size: int) -> None:
        self.size = size
        self.used = 0


class Job:
    payloads: list[Payload] | None = None
    parallelism: int | None = None
    owner: WorkerState | None = None
    """Who waits for it. None for the root, and between its owner's death and the resumption."""
    request = 0
    paused = False
    owns_site = False

    def __init__(
        self,
        top: Holder,
        slots: range,
        lineage: Lineage,
        stretches: list[Stretch],
        site: Site,
        quotas: list[Quota],
    ) -> None:
        assert top.node is not None
        self.node: Node = top.node
        self.slots = slots
        self.lineage = lineage
        self.site = site
        self.quotas = quotas
        self.queue = deque(stretches)
        self.queued = sum(len(stretch.slots) for stretch in stretches)
        self.admitted: deque[Stretch] = deque()
        """Units that have their lock, or are to be resumed after a crash. They go first."""
        self.parked = 0
        """Units that wait for their lock."""
        self.recovering = 0
        """Units with no worker that are not over: the crashed, and the isolated whose process lives."""
        self.workers: dict[int, WorkerState] = {}
        self.opened: list[Holder] = []
        self._batch_size = 1

    def has_slot(self) -> bool:
        machine, pool = self.quotas[0], self.quotas[-1]
        return machine.used < machine.size and pool.used < pool.size

    def has_room(self) -> bool:
        """Whether one more child may be under way."""
        under_way = len(self.workers) + len(self.admitted) + self.parked + self.recovering
        return self.parallelism is None or under_way < self.parallelism

    def is_running(self) -> bool:
        return bool(self.workers or self.recovering or any(map(_has_started, self.admitted)))

    def has_unstarted(self) -> bool:
        return bool(self.queue or self.parked or self.admitted)

    def take_batch(self, capacity: int) -> deque[Stretch]:
        """Batches grow while units prove quick, and shrink as the queue does. A file is not cut."""
        wanted = max(1, min(self._batch_size, self.queued // (2 * capacity)))
        batch: deque[Stretch] = deque()
        queue, expected = self.queue, 0.0
        while queue:
            head = queue[0]
            in_same_file = batch and head.block is not None and head.block is batch[-1].block
            expected += 0.0 if in_same_file else head.seconds
            if batch and not in_same_file and (wanted <= 0 or head.gate or expected > BATCH_SECONDS):
                break
            whole = head.block is not None or len(head.slots) <= wanted
            batch.append(queue.popleft() if whole else head.cut(wanted))
            wanted -= len(batch[-1].slots)
            self.queued -= len(batch[-1].slots)
        return batch

    def put_back(self, stretches: deque[Stretch]) -> None:
        self.queued += sum(len(stretch.slots) for stretch in stretches)
        self.queue.extendleft(reversed(stretches))

    def learn(self, units: int, seconds: float) -> None:
        if units:
            fitting = int(units * BATCH_SECONDS / max(seconds, 1e-6))
            self._batch_size = max(1, min(fitting, 8 * units, MAX_BATCH))


def as_units(batch: deque[Stretch]) -> list[Units]:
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


def _has_started(stretch: Stretch) -> bool:
    node = stretch.holder.node
    return node is not None and stretch.slots[0] in node.unfinished
