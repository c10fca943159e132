"""Waiting for descriptors, and writing to them without waiting."""

from __future__ import annotations

import select
from _socket import socket


def watching(descriptors: dict[int, int]) -> select.poll:
    poll = select.poll()
    for descriptor, mask in descriptors.items():
        poll.register(descriptor, mask)
    return poll


def ready(poll: select.poll, seconds: float) -> set[int]:
    return {descriptor for descriptor, _ in poll.poll(max(seconds, 0) * 1000)}


def wait(descriptors: dict[int, int], seconds: float) -> set[int]:
    return ready(watching(descriptors), seconds)


def send_some(end: socket, unsent: bytearray) -> None:
    """Remove from `unsent` what the socket takes now, or all of it if its peer has gone."""
    try:
        while unsent:
            del unsent[: end.send(unsent)]
    except BlockingIOError:
        pass
    except ConnectionError:
        unsent.clear()
