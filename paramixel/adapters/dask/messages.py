"""Every message between the parent and an agent. The agent's first is its version, as plain text."""

from __future__ import annotations

from paramixel.model.record import Record
from paramixel.model.stop import Stop


class Shipment(Record):
    """The local files that the tests need, and how the parent's Python finds them."""

    files: bytes
    """A compressed pickle of (path, mode, content), where a folder's content is None."""
    roots: list[str]
    """The folders that they were taken from."""
    path: list[str]
    directory: str
    installed: dict[str, str]
    """Where the standard library and installed packages are, by their names in `sysconfig`."""


# To an agent.


class Ping(Record):
    """It answers with a Clock."""


class Begin(Record):
    """Unpack the files, and start a keeper."""

    shipment: Shipment
    spec: bytes
    origin: float
    """What this machine's clock read when the run began."""
    argv: list[str]
    processes: int
    capture: bool
    max_memory: int | None
    store_key: bytes


class Launch(Record):
    number: int


class Send(Record):
    number: int
    message: Record


class Grant(Record):
    """The permits for a new batch, in place of any left from the last."""

    number: int
    permits: int


class Reclaim(Record):
    """All of these permits, or none. It answers with Reclaimed."""

    number: int
    permits: int


class Restore(Record):
    """Undo a Reclaim whose answer came too late."""

    number: int
    permits: int


class Interrupt(Record):
    number: int
    stop: Stop


class Kill(Record):
    number: int


class Halt(Record):
    """Start no more tests."""


class Close(Record):
    """Kill what is left, remove the mirror, and exit."""


# From an agent.


class Clock(Record):
    time: float


class Events(Record):
    news: list[tuple[int, Record]]


class Reclaimed(Record):
    number: int
    permits: int


class Opened(Record):
    """A worker wants a connection to the Store's manager."""

    stream: int


# Both ways.


class Data(Record):
    stream: int
    """Negative for a worker's requests for a receipt, which only go as far as the scheduler."""
    data: bytes
    """Empty once that end has closed."""

    @property
    def is_for_receipts(self) -> bool:
        return self.stream < 0
