"""Local connections that go on at the other end of a Link.

The Store's manager sees one for each remote client, so it frees a dead client's locks as it does at home.
"""

from __future__ import annotations

from socket import socket

from paramixel.adapters.dask.buffered import BufferedSocket
from paramixel.adapters.dask.messages import Data


class Streams:
    def __init__(self) -> None:
        self._open: dict[int, BufferedSocket] = {}

    def add(self, stream: int, end: socket) -> None:
        self._open[stream] = BufferedSocket(end)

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
