"""What the parent tells a worker about results so far."""

from __future__ import annotations

from functools import reduce
from typing import TYPE_CHECKING

from paramixel.model.events import Progress
from paramixel.model.result import Result
from paramixel.model.status import FAILED, PASSED, SKIPPED, Status, worse

if TYPE_CHECKING:
    from paramixel.engine.node import Node


def effective_status(result: Result) -> Status:
    """Its status as its parent sees it: lost teardown is no second failure."""
    return PASSED if result.lost else result.status


def aggregate(node: Node) -> Status:
    unusual = [each for each in node.slots if each is None or each.status is not PASSED]
    return reduce(worse, (SKIPPED if each is None else effective_status(each) for each in unusual), PASSED)


def progress_of(node: Node) -> Progress:
    rebuilds = [extra for extra in node.extras.values() if extra.role != "body"]
    return Progress(
        {slot: effective_status(each).rank for slot, each in enumerate(node.slots) if each and each.finished},
        {
            slot: progress_of(child)
            for slot, child in node.unfinished.items()
            if child.origin or slot < len(node.slots)
        },
        node.origin,
        node.tries,
        node.crashes > 0 or any(run.status is FAILED for run in rebuilds),
        node.set_up,
        any(run.role == "before" and run.status is not PASSED for run in rebuilds),
        len(node.extras.keys() | node.placed.keys()),
        node.surroundings,
    )


def snapshot(result: Result, parent: Result | None = None) -> Result:
    """A copy of a finished subtree that does not reach the rest of the run, to send to a worker."""
    copy = Result(result.name, result.id, result.kind, parent)
    for name, value in vars(result).items():
        if name not in ("parent", "exception"):
            setattr(copy, name, value)
    copy.children = [snapshot(child, copy) for child in result.children]
    copy.attempts = [snapshot(attempt, parent) for attempt in result.attempts]
    return copy
