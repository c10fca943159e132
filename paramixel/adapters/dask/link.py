"""Messages between the parent and an agent."""

from __future__ import annotations

import pickle
from socket import socket
from struct import Struct
from typing import Any

from paramixel.adapters.dask import packets
from paramixel.adapters.dask.buffered import BufferedSocket
from paramixel.adapters.dask.messages import Data

_LENGTH = Struct("<Q")


class Link(BufferedSocket):
    """Messages gather until `flush`, so that they cross Dask together."""

    def __init__(self, end: socket) -> None:
        super().__init__(end)
        self.is_complete = False
        """Whether it ended with the scheduler's word that nothing is missing."""
        self._partial_packet = bytearray()
        self._partial_message = bytearray()

    def send(self, *messages: object, kind: int = packets.URGENT) -> None:
        if messages:
            body = pickle.dumps(messages, 5)
            self.unsent += packets.pack(kind, _LENGTH.pack(len(body)) + body)

    def ask_for_receipts(self, requests: list[Data]) -> None:
        """They come back as they are, once all that was sent before is safe from the loss of this machine."""
        for request in requests:
            self.unsent += packets.pack(packets.RECEIPT, pickle.dumps(request[:], 5))

    def receive(self) -> list[Any]:
        messages: list[Any] = []
        self._partial_packet += self.read()
        for packet in packets.take(self._partial_packet):
            kind, body = packet[0], packet[packets.HEADER :]
            self.is_complete = kind == packets.GONE
            if kind == packets.RECEIPT:
                messages.append(Data(*pickle.loads(body)))
            else:
                self._partial_message += body
        buffer = self._partial_message
        while len(buffer) >= _LENGTH.size:
            end = _LENGTH.size + _LENGTH.unpack_from(buffer)[0]
            if len(buffer) < end:
                break
            messages += pickle.loads(buffer[_LENGTH.size : end])
            del buffer[:end]
        return messages
