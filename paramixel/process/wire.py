"""Messages as bytes: a length, then a pickled list. A length of 0 is followed by one step."""

from __future__ import annotations

import re
from _pickle import dumps, loads
from os import write
from struct import Struct
from typing import Any

from paramixel.model import events
from paramixel.model.record import Record
from paramixel.model.stop import Stop

_LENGTH = Struct("=Q")
STEP = Struct("=Qdd")
"""The end of a leaf that passed in silence, and the start of its next sibling."""
_STEPS = re.compile(rb"(?:\0{8}.{16})++", re.DOTALL)

_KINDS = [Stop, *(kind for kind in Record.__subclasses__() if kind.__module__ == events.__name__)]
_NUMBER_OF = {kind: number for number, kind in enumerate(_KINDS)}


def encode(*messages: Record) -> bytes:
    body = dumps([(_NUMBER_OF[type(message)], message[:]) for message in messages], 5)
    return _LENGTH.pack(len(body)) + body


def write_all(descriptor: int, data: bytes) -> None:
    written = write(descriptor, data)
    while written < len(data):
        written += write(descriptor, memoryview(data)[written:])


class Decoder:
    def __init__(self) -> None:
        self.partial = bytearray()
        """The start of a message whose end has not come. If its writer dies, it never counts."""

    def feed(self, data: bytes) -> list[Record]:
        buffer = self.partial
        buffer += data
        messages: list[Record] = []
        position, end = 0, len(buffer)
        while end - position >= STEP.size:
            (length,) = _LENGTH.unpack_from(buffer, position)
            if length:
                start, stop = position + _LENGTH.size, position + _LENGTH.size + length
                if stop > end:
                    break
                messages += [_KINDS[number](*fields) for number, fields in loads(buffer[start:stop])]
            else:
                stop = _STEPS.match(buffer, position).end()  # type: ignore[union-attr]
                times: list[Any] = memoryview(buffer[position:stop]).cast("d").tolist()
                del times[::3]
                messages.append(events.Stepped(times))
            position = stop
        del buffer[:position]
        return messages
