"""The parent's end of a nursery and of each of its workers."""

from __future__ import annotations

import os
import struct
from _socket import AF_UNIX, CMSG_SPACE, SCM_RIGHTS, SHUT_WR, SOL_SOCKET, socket, socketpair
from collections.abc import Callable, Iterator
from select import POLLIN, POLLOUT
from typing import Protocol

from paramixel.engine import workers
from paramixel.model.errors import ConfigurationException
from paramixel.model.events import About, Exited
from paramixel.model.record import Record
from paramixel.model.result import Crash
from paramixel.model.stop import Stop
from paramixel.process import orders, wire
from paramixel.process.polling import send_some

News = tuple[int, Record]
"""A worker's number, and an event."""

_CHUNK = 2**16


class Site(workers.Site, Protocol):
    """A source of workers, as the event loop sees it."""

    ended: bool

    def descriptors(self, eager: bool) -> dict[int, int]:
        """What to poll for. Unless `eager`, only what cannot wait a few milliseconds."""

    def read(self, ready: set[int], everything: bool) -> Iterator[News]:
        """The news behind the `ready` descriptors, and with `everything` all that has been sent."""

    def halt(self) -> None: ...

    def close(self, kill: bool) -> None:
        """End once the workers have gone, or with `kill` at once. Reading goes on until `ended`."""


def allow_descriptors_for(processes: int) -> None:
    """Each worker takes five, and a nested tree has several workers to a slot."""
    wanted = 32 * processes
    if wanted > os.sysconf("SC_OPEN_MAX"):
        import resource

        hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class _Ends:
    """Our ends of one worker's channels."""

    def __init__(self, journal: int, control: socket, permits: tuple[int, int], stops: int) -> None:
        self.journal = journal
        self.control = control
        self.permits = permits
        self.stops = stops
        self.decoder = wire.Decoder()
        self.unsent = bytearray()
        self.hung_up = False
        self.journal_ended = False
        self.nurseries: list[int] = []
        for descriptor in (journal, control.fileno(), *permits, stops):
            os.set_blocking(descriptor, False)

    def close(self) -> None:
        self.control.close()
        for descriptor in (self.journal, *self.permits, self.stops, *self.nurseries):
            os.close(descriptor)


class LocalSite:
    capacity: int | None = None

    def __init__(self, link: socket, has_tree: bool, reap: Callable[[], object] | None = None) -> None:
        self.has_tree = has_tree
        self.ended = False
        self.lost = False
        """Whether the nursery ended before it was told to."""
        self._link = link
        self._reap = reap
        self._decoder = wire.Decoder()
        self._workers: dict[int, _Ends] = {}
        self._urgent = {link.fileno(): POLLIN}
        self._journals: dict[int, int] = {}
        self._owners: dict[int, int] = {}
        """The worker behind each descriptor."""
        self._closing = False
        self._closed = False

    def launch(self, number: int) -> None:
        try:
            journal, permits, stops = os.pipe(), os.pipe(), os.pipe()
            ours, theirs = socketpair(AF_UNIX)
        except OSError as error:
            raise ConfigurationException(
                f"cannot have {len(self._workers) + 1} workers at once: {error.strerror}; "
                "use fewer processes, or raise `ulimit -n`"
            ) from None
        ends = self._workers[number] = _Ends(journal[0], ours, permits, stops[1])
        self._owners[ends.journal] = self._owners[ours.fileno()] = number
        self._watch(ends)
        channels = struct.pack("4i", *orders.Channels(journal[1], theirs.fileno(), permits[0], stops[0])[:])
        self._order(orders.LAUNCH, number, [(SOL_SOCKET, SCM_RIGHTS, channels)])
        theirs.close()
        os.close(journal[1])
        os.close(stops[0])

    def send(self, number: int, message: Record) -> None:
        if ends := self._workers.get(number):
            ends.unsent += wire.encode(message)
            send_some(ends.control, ends.unsent)
            if ends.unsent:
                self._watch(ends)

    def grant(self, number: int, permits: int) -> int:
        try:
            return os.write(self._workers[number].permits[1], bytes(permits))
        except (BlockingIOError, KeyError):
            return 0

    def reclaim(self, number: int, permits: int) -> int:
        """The kernel settles the race with the worker, which reads the same pipe."""
        try:
            return len(os.read(self._workers[number].permits[0], permits))
        except (BlockingIOError, KeyError):
            return 0

    def interrupt(self, number: int, stop: Stop) -> None:
        try:
            os.write(self._workers[number].stops, wire.encode(stop))
        except (OSError, KeyError):
            return
        self._order(orders.INTERRUPT, number)

    def kill(self, number: int) -> None:
        self._order(orders.KILL, number)

    def halt(self) -> None:
        self._order(orders.HALT, -1)

    def take_nursery(self, number: int) -> socket:
        """The link to the nursery that this worker has forked. It was sent before the request."""
        ends = self._workers[number]
        self._hear_bells(ends)
        return socket(fileno=ends.nurseries.pop(0))

    def close(self, kill: bool) -> None:
        self._closing = True
        if not self._closed and (kill or not self._workers):
            self._closed = True
            self._link.shutdown(SHUT_WR)

    def descriptors(self, eager: bool) -> dict[int, int]:
        return {} if self.ended else self._urgent | self._journals if eager else self._urgent.copy()

    def read(self, ready: set[int], everything: bool) -> Iterator[News]:
        notices = self._read_link() if self._link.fileno() in ready else []
        stirring = (
            self._workers.keys()
            if everything
            else {self._owners[each] for each in ready & self._owners.keys()}
        )
        for number in list(stirring):
            ends = self._workers[number]
            if ends.control.fileno() in ready:
                self._hear_bells(ends)
                send_some(ends.control, ends.unsent)
            yield from self._read_journal(number, ends, to_the_end=False)
            self._watch(ends)
        for notice in notices:
            if isinstance(notice.event, Exited):
                yield from self._bury(notice.number, notice.event)
            else:
                yield notice.number, notice.event
        if self.ended:
            for number in list(self._workers):
                yield from self._bury(number, Exited(Crash("SIGKILL", None), "", {}))
        elif self._closing:
            self.close(kill=False)

    def _bury(self, number: int, event: Exited) -> Iterator[News]:
        ends = self._workers[number]
        yield from self._read_journal(number, ends, to_the_end=True)
        yield number, event
        ends.hung_up = ends.journal_ended = True
        self._watch(ends)
        del self._workers[number], self._owners[ends.journal], self._owners[ends.control.fileno()]
        ends.close()

    def _watch(self, ends: _Ends) -> None:
        """Bring what we poll for up to date with this worker's state."""
        control, journal = ends.control.fileno(), ends.journal
        for wanted, descriptor, mask in (
            (self._urgent, control, not ends.hung_up and (POLLIN | POLLOUT if ends.unsent else POLLIN)),
            (self._urgent, journal, not ends.journal_ended and bool(ends.decoder.partial) and POLLIN),
            (self._journals, journal, not ends.journal_ended and POLLIN),
        ):
            if mask:
                wanted[descriptor] = mask
            else:
                wanted.pop(descriptor, None)

    def _read_link(self) -> list[About]:
        try:
            data = self._link.recv(16 * _CHUNK)
        except ConnectionError:
            data = b""
        if not data:
            self.ended, self.lost, self._closed = True, not self._closed, True
            self._link.close()
            if self._reap is not None:
                self._reap()
        return self._decoder.feed(data)  # type: ignore[return-value]

    def _read_journal(self, number: int, ends: _Ends, *, to_the_end: bool) -> Iterator[News]:
        while True:
            try:
                data = os.read(ends.journal, _CHUNK)
            except BlockingIOError:
                return
            ends.journal_ended = not data
            for event in ends.decoder.feed(data):
                yield number, event
            if not (data and to_the_end):
                return

    def _hear_bells(self, ends: _Ends) -> None:
        while not ends.hung_up:
            try:
                data, extras, _, _ = ends.control.recvmsg(4096, CMSG_SPACE(4))
            except BlockingIOError:
                return
            except ConnectionError:
                data, extras = b"", []
            ends.hung_up = not data
            ends.nurseries += [struct.unpack("i", extra[2])[0] for extra in extras]
            if not extras:
                return

    def _order(self, order: int, number: int, extras: list[tuple[int, int, bytes]] | None = None) -> None:
        try:
            if not self._closed:
                self._link.sendmsg([orders.ORDER.pack(order, number)], extras or [])
        except ConnectionError:
            pass  # Its end is about to be read.
