"""Sockets that never block, for the loops of the parent and of an agent."""

from __future__ import annotations

import pickle
import select
from socket import socket
from struct import Struct
from typing import Any

from paramixel.adapters.dask import packets
from paramixel.adapters.dask.messages import Data
from paramixel.process.polling import send_some

_LENGTH = Struct("<Q")
_CHUNK = 2**16


class _Buffered:
    def __init__(self, end: socket) -> None:
        end.setblocking(False)
        self.end = end
        self.descriptor = end.fileno()
        self.unsent = bytearray()
        self.ended = False

    def mask(self) -> int:
        return select.POLLIN | select.POLLOUT if self.unsent else select.POLLIN

    def flush(self) -> None:
        send_some(self.end, self.unsent)

    def read(self) -> bytes:
        try:
            data = self.end.recv(_CHUNK)
        except BlockingIOError:
            return b""
        except ConnectionError:
            data = b""
        self.ended |= not data
        return data


class Link(_Buffered):
    """Between the parent and an agent. Messages gather until `flush`, so that they cross Dask together."""

    def __init__(self, end: socket) -> None:
        super().__init__(end)
        self.is_complete = False
        """Whether it ended with the scheduler's word that nothing is missing."""
        self._packets = bytearray()
        self._partial = bytearray()

    def send(self, *messages: object, kind: int = packets.URGENT) -> None:
        if messages:
            body = pickle.dumps(messages, 5)
            self.unsent += packets.pack(kind, _LENGTH.pack(len(body)) + body)

    def ask_for_receipts(self, requests: list[Data]) -> None:
        """They come back as they are, once all that was sent before is safe from the loss of this machine."""
        for request in requests:
            self.unsent += packets.pack(packets.RECEIPT, pickle.dumps(request[:], 5))

    def receive(self) -> list[Any]:
        buffer = self._partial
        messages: list[Any] = []
        self._packets += self.read()
        for packet in packets.take(self._packets):
            self.is_complete = packet[0] == packets.GONE
            if packet[0] == packets.RECEIPT:
                messages.append(Data(*pickle.loads(packet[packets.HEADER :])))
            else:
                buffer += packet[packets.HEADER :]
        while len(buffer) >= _LENGTH.size and len(buffer) >= (
            end := _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
        ):
            messages += pickle.loads(buffer[_LENGTH.size : end])
            del buffer[:end]
        return messages


class Streams:
    """Local connections that go on at the other end of a Link.

    The Store's manager sees one for each remote client, so it frees a dead client's locks as it does at home.
    """

    def __init__(self) -> None:
        self._open: dict[int, _Buffered] = {}

    def add(self, stream: int, end: socket) -> None:
        self._open[stream] = _Buffered(end)

    def descriptors(self) -> dict[int, int]:
        return {each.descriptor: each.mask() for each in self._open.values()}

    def deliver(self, message: Data) -> None:
        if connection := self._open.get(message.stream):
            connection.unsent += message.data
            connection.flush()
            if not message.data:
                self._open.pop(message.stream).end.close()

    def collect(self, ready: set[int]) -> list[Data]:
        messages = []
        for stream, connection in list(self._open.items()):
            if connection.descriptor in ready:
                connection.flush()
                if (data := connection.read()) or connection.ended:
                    messages.append(Data(stream, data))
                if connection.ended:
                    self._open.pop(stream).end.close()
        return messages

    def close(self) -> None:
        while self._open:
            self._open.popitem()[1].end.close()
