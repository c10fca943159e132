"""Takes unstarted units back from a busy worker, so that they need not wait while a slot is free."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paramixel.engine.plan import Stretch
    from paramixel.engine.workers import WorkerState

PATIENCE = 0.005
"""A batch younger than this will probably end before a thief could start."""
FILE_PATIENCE = 0.1
WORTH_SPLITTING = 0.4
"""The seconds that a file's tail must be expected to take before its order is broken."""


def loose_units(worker: WorkerState) -> int:
    """How many units at the end of its batch can go without cutting the file that it is in."""
    batch = worker.batch
    if not batch:
        return 0
    block = (worker.current or batch[0]).block
    kept = 0 if worker.current else 1
    if block is not None and not block.split:
        kept = sum(len(stretch.slots) for stretch in batch if stretch.block is block)
    return _count(batch) - kept


def steal(worker: WorkerState, now: float) -> deque[Stretch]:
    """About half of what it can spare, which may be nothing."""
    if now - worker.batch_began < PATIENCE:
        return deque()
    spare = loose_units(worker)
    if not spare and _tail_is_worth_splitting(worker, now):
        assert worker.current is not None and worker.current.block is not None
        worker.current.block.split = True
        spare = loose_units(worker)
    return take_back(worker, (spare + 1) // 2)


def next_chance(worker: WorkerState, now: float) -> float | None:
    """When `steal` might find something that it did not find now."""
    if not worker.batch:
        return None
    if now - worker.batch_began < PATIENCE:
        return worker.batch_began + PATIENCE
    block = worker.current and worker.current.block
    if not block or block.whole or block.split:
        return None
    return now + max(FILE_PATIENCE / 4, (now - worker.block_began) / 8)


def take_back(worker: WorkerState, count: int) -> deque[Stretch]:
    """Remove the last `count` units or so from its batch, in whole files."""
    taken: deque[Stretch] = deque()
    if count <= 0:
        return taken
    cuts = list(_cuts(worker, count))
    got = worker.site.reclaim(worker.number, cuts[-1])
    # It may have moved on since we last heard, and be inside the file that we wanted.
    count = max((cut for cut in cuts if cut <= got), default=0)
    if got > count:
        worker.site.grant(worker.number, got - count)
    while count:
        last = worker.batch.pop()
        if len(last.slots) > count:
            worker.batch.append(last.cut(len(last.slots) - count))
        taken.appendleft(last)
        count -= len(last.slots)
    return taken


def _cuts(worker: WorkerState, wanted: int) -> Iterator[int]:
    """The lengths of tail that may be cut off, up to the first that is long enough."""
    stretches = list(reversed(worker.batch))
    length = 0
    for stretch, earlier in zip(stretches, [*stretches[1:], None], strict=True):
        block = stretch.block
        end = length + len(stretch.slots)
        if block is None or block.split:
            yield from range(length + 1, min(end, wanted) + 1)
        elif earlier is None or earlier.block is not block:
            yield end
        else:
            length = end
            continue
        length = end
        if length >= wanted:
            return


def _tail_is_worth_splitting(worker: WorkerState, now: float) -> bool:
    current = worker.current
    if current is None or current.block is None or current.block.whole:
        return False
    elapsed = now - worker.block_began
    if elapsed < FILE_PATIENCE:
        return False
    assert current.holder.node is not None
    # The median, so that one slow test among quick ones does not make the tail look slow.
    seen = sorted(
        result.duration if result.finished else now - result.started
        for result in current.holder.node.slots[max(current.slots.start - 64, 0) : current.slots.start + 1]
        if result is not None
    )
    typical = seen[len(seen) // 2] if seen else elapsed
    expected = current.seconds - elapsed if current.seconds > elapsed else typical * _count(worker.batch)
    return expected >= WORTH_SPLITTING


def _count(batch: deque[Stretch]) -> int:
    return sum(len(stretch.slots) for stretch in batch)
