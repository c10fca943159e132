"""Running the units that the parent hands out."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import reduce

from paramixel.actions.direct import Direct
from paramixel.model.action import Action, Path, child_at
from paramixel.model.errors import fail
from paramixel.model.events import Batch, Idle, Lineage, Loading, Payload, Retire
from paramixel.process.commons import HALTED
from paramixel.worker.frame import Frame
from paramixel.worker.resuming import Retiring
from paramixel.worker.scope import Scope
from paramixel.worker.state import Worker

Finder = Callable[[Path], Callable[[int], Action]]
"""Given a node's path, a way to find the child in each of its slots."""


def finder_in(root: Action) -> Finder:
    def children_of(path: Path) -> Callable[[int], Action]:
        if not path:
            return lambda slot: root
        children = reduce(child_at, path[1:], root).children
        return lambda slot: children[slot % len(children)]

    return children_of


def work(worker: Worker, finder: Finder | None, take_permit: Callable[[], bool]) -> None:
    """Until the parent has no more use for this worker."""
    while isinstance(batch := worker.mailbox.next_order(), Batch):
        try:
            _BatchRun(worker, batch, finder, take_permit).run()
        except Retiring:
            pass
        worker.stops.clear()
        worker.journal.ring(Retire() if worker.spent or worker.stores.spoiled else Idle())


class _BatchRun:
    def __init__(
        self, worker: Worker, batch: Batch, finder: Finder | None, take_permit: Callable[[], bool]
    ) -> None:
        self._worker = worker
        self._batch = batch
        self._finder = finder
        self._take_permit = take_permit
        self._position = 0
        """Of the running unit, in the whole batch."""
        self._loaded: dict[int, Action] = {}
        worker.upcoming = self._upcoming

    def run(self) -> None:
        worker, batch = self._worker, self._batch
        lineage, reserved, progress, payloads = batch.lineage, batch.reserved, batch.progress, batch.payloads
        worker.stops += batch.stops
        worker.surroundings.adopt(lineage.environment, lineage.directory)
        scoped, take_permit, flags = lineage.mode == "parallel", self._take_permit, worker.flags
        stores = worker.stores
        for units in batch.units:
            path, restores = units.parent, not units.share_state
            base = self._stand_in(lineage, path)
            find = self._finder(path) if payloads is None and self._finder else None
            rewinds = worker.generators.seeded and restores
            if restores:
                worker.surroundings.remember()
            if units.starts_file:
                worker.generators.rewind()
            for slot in units.slots:
                if worker.spent or stores.spoiled or (self._position >= reserved and not take_permit()):
                    return
                if (worker.stops or flags[HALTED]) and progress is None and base.stopped:
                    return
                unit_path = (*path, slot)
                frame = Frame(worker, base, find(slot) if find else self._load(unit_path), slot, unit_path)
                if not scoped:
                    frame.scope = base.scope
                if progress is not None:
                    frame.progress, progress = progress, None
                    if lineage.mode == "isolated" and not base.scope.outer:
                        base.scope.recovered = True
                if rewinds:
                    worker.generators.rewind()
                frame.go()
                worker.resuming = False
                if restores:
                    worker.surroundings.restore()
                self._position += 1

    def _stand_in(self, lineage: Lineage, path: Path) -> Frame:
        """For the units' parent, which is in another worker or was expanded by the parent process."""
        worker = self._worker
        base = Frame(worker, None, Action(), -1, path)
        base.lineage, base.made_at_run_time = lineage, lineage.made_at_run_time
        expanded = [path[:depth] for depth in range(len(lineage.path) + 1, len(path) + 1)]
        scope: Scope | None = worker.stores.adopt(
            [*lineage.scopes, *expanded], concurrent=lineage.mode != "isolated", outer=lineage.outer_scopes
        )
        if scope is not None:
            base.scope = scope
        return base

    def _load(self, path: Path) -> Action:
        if self._position not in self._loaded:
            self._worker.journal.send(Loading(path))
            self._worker.journal.flush()
        return self._loaded.pop(self._position, None) or self._unpack(self._position)

    def _unpack(self, position: int) -> Action:
        assert self._batch.payloads is not None
        return _unpacked(self._batch.payloads[position])

    def _upcoming(self) -> Action | None:
        position = self._position + 1
        slot = next(self._slots_from(position), None)
        if slot is None:
            return None
        if self._batch.payloads is None and self._finder is not None:
            return self._finder(slot[0])(slot[1])
        if position not in self._loaded:
            self._loaded[position] = self._unpack(position)
        return self._loaded[position]

    def _slots_from(self, position: int) -> Iterator[tuple[Path, int]]:
        for units in self._batch.units:
            if position < len(units.slots):
                yield units.parent, units.slots[position]
            position -= len(units.slots)


def _unpacked(payload: Payload) -> Action:
    from paramixel.process.serialization import loads

    if isinstance(payload, str):
        return Direct("unpicklable", lambda: fail(payload))
    try:
        action: Action = loads(payload)
    except BaseException as error:
        cause = error

        def report() -> None:
            raise RuntimeError("this action could not be unpickled in its worker") from cause

        return Direct("unpicklable", report)
    return action
