"""A remote worker runs no action until word of its start has left the machine, and reached the scheduler.

At home the pipe outlives the worker. Here a start could go down with the machine, and the action would run
again elsewhere, perhaps to bring down the next one.
"""

from __future__ import annotations

import os
from _socket import AF_UNIX, socket
from os import read, write
from typing import TYPE_CHECKING

from paramixel.model.events import Retried, Started
from paramixel.process.commons import out_of_the_way
from paramixel.worker.journal import PipeJournal

if TYPE_CHECKING:
    from paramixel.model.record import Record
    from paramixel.worker.frame import Frame


class JournalWithReceipts(PipeJournal):
    def __init__(self, address: str, pipe: int, bell: int) -> None:
        super().__init__(pipe, bell)
        connection = socket(AF_UNIX)
        connection.connect(address)
        self._receipts = out_of_the_way(connection.detach())
        self._owed = 0
        """More than one if an interrupt has cut a wait short."""

    def transmit(self, events: list[Record]) -> None:
        super().transmit(events)
        if any(type(event) in (Started, Retried) for event in events):
            self._await_receipt()

    def step(self, frame: Frame, passed_at: float) -> None:
        super().step(frame, passed_at)
        self._await_receipt()

    def _await_receipt(self) -> None:
        try:
            self._owed += write(self._receipts, b"?")
            while self._owed and (received := read(self._receipts, self._owed)):
                self._owed -= len(received)
        except OSError:
            self._owed = 1
        if self._owed:
            os._exit(os.EX_IOERR)
