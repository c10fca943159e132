"""A socket that never blocks, for the loops of the parent and of an agent."""

from __future__ import annotations

import select
from socket import socket

from paramixel.process.polling import send_some

_CHUNK = 2**16


class BufferedSocket:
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
