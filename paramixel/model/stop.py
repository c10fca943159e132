"""An order to start nothing more below some node."""

from __future__ import annotations

from typing import Literal

from paramixel.model.action import Path, contains
from paramixel.model.record import Record

CANCELLED_BY = "cancelled by "
"""How the message of each node that a signal has interrupted begins."""
TEARDOWN_AFTER_CANCEL = 10.0
"""The least that an `after` gets once the run is cancelled, when no other limit applies."""
SHUTDOWN_ALLOWANCE = 300.0
"""For a worker's last teardown and its exit handlers, when there is no `timeout`."""


class Teardown(Record):
    """The nearest `after` at or above a node."""

    depth: int
    started: float


class Stop(Record):
    """`timeout` and `cancel` also interrupt what is running; `skip` lets it finish."""

    path: Path
    kind: Literal["timeout", "cancel", "skip"]
    message: str
    time: float

    def covers(self, path: Path, teardown: Teardown | None) -> bool:
        """An `after` is spared, unless a limit runs out while it is running."""
        if not contains(self.path, path):
            return False
        if teardown is None or len(self.path) >= teardown.depth:
            return True
        return self.kind == "timeout" and self.time >= teardown.started


FAIL_FAST = Stop((), "skip", "the run was stopped early", 0.0)


def timed_out(path: Path, seconds: float, time: float) -> Stop:
    return Stop(path, "timeout", f"timed out after {seconds:g}s", time)


def strongest(stops: list[Stop], path: Path, teardown: Teardown | None, since: float = 0.0) -> Stop | None:
    """The earliest stop that interrupts this node, else one that skips its children.

    A limit that ran out before `since` was an earlier try's.
    """
    found = None
    for stop in stops:
        if stop.covers(path, teardown) and not (stop.path == path and stop.time < since):
            if stop.kind != "skip":
                return stop
            found = found or stop
    return found
