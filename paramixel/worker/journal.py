"""A worker's events on their way to the parent."""

from __future__ import annotations

import os
from _thread import RLock
from os import write
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.events import Fields, Finished, Origin, Started
from paramixel.model.record import Record
from paramixel.process import wire

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_RING_EVERY = 2**15
"""Half a pipe: the parent must drain it before we would have to wait."""
_pack_step = wire.STEP.pack


class Journal:
    """Buffers events until users' code is about to run, so that a test costs one write and no wake-up."""

    def __init__(self) -> None:
        self.pending: list[Record] = []
        self.lock = RLock()
        self.floods = 0
        """How often so much was written that a write may have had to wait for the parent."""
        self._latest: Frame | None = None
        """The last node to start, if it is a plain leaf."""
        self._passed_at: float | None = None
        """When that leaf passed in silence, if the parent has not been told."""

    def send(self, event: Record) -> None:
        with self.lock:
            self._spell_out_pass()
            self.pending.append(event)

    def ring(self, *events: Record) -> None:
        """Send these and all that is buffered, and wake the parent."""
        with self.lock:
            self._spell_out_pass()
            self.pending += events
            self.flush()
            self.wake_parent()

    def flush(self) -> None:
        with self.lock:
            self._spell_out_pass()
            if self.pending:
                events, self.pending = self.pending, []
                self.transmit(events)

    def started(self, frame: Frame, origin: Origin | None) -> None:
        with self.lock:
            self.send(Started(frame.path, frame.started, origin))
            self._latest = None

    def plain_leaf_started(self, frame: Frame) -> None:
        with self.lock:
            latest, passed_at = self._latest, self._passed_at
            if (
                passed_at is not None
                and latest is not None
                and latest.parent is frame.parent
                and latest.slot + 1 == frame.slot
                and not self.pending
            ):
                self._passed_at = None
                self.step(frame, passed_at)
            else:
                self.send(Started(frame.path, frame.started, None))
                self.flush()
            self._latest = frame

    def finished(self, frame: Frame, rank: int, time: float, fields: Fields | None) -> None:
        if frame.threaded or frame.is_awaited:
            self.ring(Finished(frame.path, rank, time, fields))
        elif frame is self._latest and not (rank or fields):
            self._passed_at = time
        else:
            self.send(Finished(frame.path, rank, time, fields))

    def forget_latest(self) -> None:
        """Another process has written to the journal in our name."""
        self._latest = None

    def _spell_out_pass(self) -> None:
        if self._passed_at is not None:
            assert self._latest is not None
            self.pending.append(Finished(self._latest.path, 0, self._passed_at, None))
            self._passed_at = None

    def transmit(self, events: list[Record]) -> None:
        raise NotImplementedError

    def step(self, frame: Frame, passed_at: float) -> None:
        raise NotImplementedError

    def wake_parent(self) -> None:
        raise NotImplementedError


class PipeJournal(Journal):
    def __init__(self, pipe: int, bell: int) -> None:
        super().__init__()
        self._pipe = pipe
        self._bell = bell
        self._unannounced = 0

    def transmit(self, events: list[Record]) -> None:
        data = wire.encode(*events)
        self._unannounced += len(data)
        try:
            if self._unannounced > _RING_EVERY:
                # The start of a long message is what makes the parent wait for its rest.
                wire.write_all(self._pipe, data[:64])
                data = data[64:]
                self.floods += 1
                self.wake_parent()
            wire.write_all(self._pipe, data)
        except OSError:
            cut_off()

    def step(self, frame: Frame, passed_at: float) -> None:
        try:
            self._unannounced += write(self._pipe, _pack_step(0, passed_at, frame.started))
        except OSError:
            cut_off()
        if self._unannounced > _RING_EVERY:
            self.floods += 1
            self.wake_parent()

    def wake_parent(self) -> None:
        self._unannounced = 0
        try:
            write(self._bell, b"!")
        except OSError:
            cut_off()


def cut_off() -> NoReturn:
    try:
        write(2, b"the worker's link to the run was closed, perhaps by os.closerange()\n")
    finally:
        os._exit(os.EX_IOERR)
