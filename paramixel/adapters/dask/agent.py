"""The child of a Dask worker that holds a keeper there, and speaks for it to the parent.

It is a process of its own so that it can clean up after a Dask worker that was killed.
"""

from __future__ import annotations

import os
import signal
import socket
import sys
from contextlib import ExitStack
from functools import partial
from select import POLLIN
from tempfile import TemporaryDirectory

import paramixel
from paramixel.adapters.dask import messages, packets
from paramixel.adapters.dask.link import Link
from paramixel.adapters.dask.mirror import Mirror, load_spec
from paramixel.adapters.dask.receipts import JournalWithReceipts
from paramixel.adapters.dask.streams import Streams
from paramixel.driver import keepers
from paramixel.model.events import Finished, Loading, Started, Stepped
from paramixel.model.record import Record
from paramixel.process import linux
from paramixel.process.clock import clock
from paramixel.process.polling import wait

_LOOK_EVERY = 0.05
"""For the few events that come with neither a bell nor a request for a receipt."""
_NEED_NO_ANSWER = (Loading, Started, Stepped, Finished)
_ALL_PERMITS = 2**16


def main() -> None:
    descriptor, scratch = int(sys.argv[1]), sys.argv[2]
    os.set_inheritable(descriptor, False)
    link = Link(socket.socket(fileno=descriptor))
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: link.end.shutdown(socket.SHUT_RDWR))
    with ExitStack() as cleanup:
        Agent(link, scratch, cleanup).serve()
    link.end.setblocking(True)
    link.flush()
    os._exit(0)  # The link closes with the process, so the parent knows that nothing is left.


class Agent:
    _site: keepers.KeeperSite | None = None
    _mirror: Mirror

    def __init__(self, link: Link, scratch: str, cleanup: ExitStack) -> None:
        self._link = link
        self._scratch = scratch
        self._cleanup = cleanup
        self._streams = Streams()
        self._listeners: list[tuple[socket.socket, bool]] = []
        self._accepted = 0
        self._closing = False

    def serve(self) -> None:
        link = self._link
        link.send(paramixel.__version__)
        while not (self._site.ended if self._site else self._closing):
            link.flush()
            ready = wait(self._descriptors(), _LOOK_EVERY)
            self._accept(ready)
            traffic = self._streams.collect(ready)
            # After the requests for a receipt were read and before they are sent, so each follows its start.
            self._pass_on_news(ready)
            link.send(*(each for each in traffic if not each.is_for_receipts))
            link.ask_for_receipts([each for each in traffic if each.is_for_receipts])
            if link.descriptor in ready:
                for order in [*link.receive(), *([messages.Close()] if link.ended else [])]:
                    self._obey(order)

    def _pass_on_news(self, ready: set[int]) -> None:
        if self._site and (news := list(self._site.read(ready, everything=True))):
            can_wait = all(type(event) in _NEED_NO_ANSWER for _, event in news)
            events = messages.Events([(number, self._mirror.going_home(event)) for number, event in news])
            self._link.send(events, kind=packets.PATIENT if can_wait else packets.URGENT)

    def _descriptors(self) -> dict[int, int]:
        wanted = self._streams.descriptors() | {each.fileno(): POLLIN for each, _ in self._listeners}
        if not self._link.ended:
            wanted[self._link.descriptor] = self._link.mask()
        return wanted | self._site.descriptors(eager=False) if self._site else wanted

    def _accept(self, ready: set[int]) -> None:
        for listener, is_store in self._listeners:
            if listener.fileno() in ready:
                self._accepted += 1
                self._streams.add(self._accepted if is_store else -self._accepted, listener.accept()[0])
                if is_store:
                    self._link.send(messages.Opened(self._accepted))

    def _obey(self, order: Record) -> None:
        site = self._site
        match order:
            case messages.Data():
                self._streams.deliver(order)
            case messages.Ping():
                self._link.send(messages.Clock(clock()))
            case messages.Begin():
                self._begin(order)
            case messages.Close():
                self._closing = True
                if site is not None:
                    site.close(kill=True)
            case _ if site is not None:
                self._pass_on(order, site)

    def _pass_on(self, order: Record, site: keepers.KeeperSite) -> None:
        match order:
            case messages.Send():
                site.send(order.number, self._mirror.arriving(order.message))
            case messages.Launch():
                site.launch(order.number)
            case messages.Grant():
                site.reclaim(order.number, _ALL_PERMITS)
                site.grant(order.number, order.permits)
            case messages.Reclaim():
                # A worker that finds no permit stops, even inside a file, so the rest go back at once.
                taken = site.reclaim(order.number, order.permits)
                if taken < order.permits:
                    taken -= site.grant(order.number, taken)
                self._link.send(messages.Reclaimed(order.number, taken))
            case messages.Restore():
                site.grant(order.number, order.permits)
            case messages.Interrupt():
                site.interrupt(order.number, order.stop)
            case messages.Kill():
                site.kill(order.number)
            case messages.Halt():
                site.halt()

    def _begin(self, order: messages.Begin) -> None:
        folder = TemporaryDirectory(prefix="paramixel-", dir=self._scratch, ignore_cleanup_errors=True)
        mirror = self._mirror = Mirror.unpack(order.shipment, self._cleanup.enter_context(folder))
        remote = keepers.Remote(
            keepers.StoreAddress(self._listen(is_store=True), order.store_key),
            partial(JournalWithReceipts, self._listen(is_store=False)),
        )
        loader = partial(load_spec, mirror, order.spec, order.origin)
        argv = list(map(mirror.moved, order.argv))
        brief = keepers.Brief(argv, loader, order.processes, order.capture, order.max_memory, None, remote)
        path = [*map(mirror.moved, order.shipment.path), *map(os.path.abspath, sys.path)]
        self._site = keepers.spawn(brief, path, mirror.moved(order.shipment.directory))

    def _listen(self, *, is_store: bool) -> str:
        """On a local socket, as the Store's manager does at home."""
        address = linux.new_socket_address()
        listener = socket.socket(socket.AF_UNIX)
        listener.bind(address)
        listener.listen()
        if os.path.isabs(address):
            self._cleanup.callback(os.unlink, address)
        self._listeners.append((listener, is_store))
        return address
