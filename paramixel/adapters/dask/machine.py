"""The parent's end of one agent."""

from __future__ import annotations

import socket
from collections import deque
from select import POLLOUT
from time import sleep
from typing import TYPE_CHECKING

from paramixel.adapters.dask import messages
from paramixel.adapters.dask.link import Link
from paramixel.adapters.dask.streams import Streams
from paramixel.model.events import Exited
from paramixel.process.clock import clock
from paramixel.process.polling import wait

if TYPE_CHECKING:
    from paramixel.adapters.dask.cluster import Line
    from paramixel.process.site import News

_RECLAIM_PATIENCE = 0.5
"""The whole run waits meanwhile."""
_MANAGER_PATIENCE = 60.0


class Machine:
    version: str | None = None
    """Of Paramixel there."""
    clock_reading: float | None = None
    """Its answer to the Ping."""

    def __init__(self, line: Line, store_address: str) -> None:
        self.address = line.address
        self.threads = line.threads
        self.link = Link(line.end)
        self.workers: set[int] = set()
        self.news: deque[News] = deque()
        self._store_address = store_address
        self._manager_due = clock() + _MANAGER_PATIENCE
        self._streams = Streams()
        self._answer: messages.Reclaimed | None = None
        self._overdue: int | None = None
        """The worker whose Reclaim was given up on, and has not been answered."""
        self._may_restore = False
        self._closing = False

    def descriptors(self) -> dict[int, int]:
        # News that came during a Reclaim must not wait for more.
        mask = self.link.mask() | (POLLOUT if self.news else 0)
        return {**self._streams.descriptors(), self.link.descriptor: mask}

    def exchange(self, ready: set[int]) -> None:
        self.send(*self._streams.collect(ready))
        if self.link.descriptor in ready:
            for message in self.link.receive():
                self._hear(message)
        self.link.flush()

    def send(self, *orders: object) -> None:
        """Nothing follows Close: writing to a closed connection could cost us its last messages."""
        if not self._closing:
            self.link.send(*orders)

    def grant(self, number: int, permits: int) -> None:
        self._may_restore &= number != self._overdue
        self.send(messages.Grant(number, permits))

    def reclaim(self, number: int, permits: int) -> int:
        if self._overdue is not None or number not in self.workers:
            return 0
        self._answer = None
        self.send(messages.Reclaim(number, permits))
        deadline = clock() + _RECLAIM_PATIENCE
        while self._answer is None and not self.link.ended and clock() < deadline:
            self.link.flush()
            self.exchange(wait({self.link.descriptor: self.link.mask()}, deadline - clock()))
        if self._answer is None:
            self._overdue, self._may_restore = number, True
            return 0
        return self._answer.permits

    def ask_to_close(self) -> None:
        self.send(messages.Close())
        self._closing = True

    def close(self) -> None:
        self._streams.close()
        self.link.end.close()

    def _hear(self, message: object) -> None:
        match message:
            case messages.Events():
                self.news += message.news
                self.workers.difference_update(
                    number for number, each in message.news if type(each) is Exited
                )
            case messages.Data():
                self._streams.deliver(message)
            case messages.Opened():
                self._connect_to_store(message.stream)
            case messages.Reclaimed():
                if self._overdue is not None and self._may_restore:
                    self.send(messages.Restore(message.number, message.permits))
                self._answer, self._overdue = message, None
            case messages.Clock():
                self.clock_reading = message.time
            case str():
                self.version = message

    def _connect_to_store(self, stream: int) -> None:
        """The manager may still be starting. Once it has answered, a refusal means that it has died."""
        while True:
            end = socket.socket(socket.AF_UNIX)
            if not end.connect_ex(self._store_address):
                self._manager_due = 0
                self._streams.add(stream, end)
                return
            end.close()
            if clock() > self._manager_due:
                self.send(messages.Data(stream, b""))
                return
            sleep(0.002)
