"""Moving bytes over Dask's connections. It travels by value, as `tunnel` does."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from typing import Any

_Read = Callable[[], Awaitable[bytes]]
_Write = Callable[[bytes], Awaitable[object]]

_CHUNK = 2**16
_FLUSH_SECONDS = 5


async def pump(comm: Any, end: socket.socket) -> None:
    """Join a Dask connection to a socket, until either closes."""
    reader, writer = await asyncio.open_connection(sock=end, limit=_CHUNK)
    read, write = as_bytes(comm)

    async def deliver(data: bytes) -> None:
        writer.write(data)
        await writer.drain()

    try:
        await until_one_ends([comm], _copy(partial(reader.read, _CHUNK), write), _copy(read, deliver))
        # Closing would not be noticed while some fork of this process has the socket.
        with suppress(OSError):
            writer.write_eof()
            writer.close()
            await writer.wait_closed()
    except BaseException:
        writer.transport.abort()
        raise


def as_bytes(comm: Any) -> tuple[_Read, _Write]:
    """A TCP or TLS connection is used below Dask's message format, which is slow for small messages."""
    from distributed.comm.tcp import TCP

    if isinstance(comm, TCP) and comm.stream is not None:
        return partial(comm.stream.read_bytes, _CHUNK, partial=True), comm.stream.write
    return comm.read, comm.write


async def _copy(read: _Read, write: _Write) -> None:
    while data := await read():
        await write(data)


async def until_one_ends(comms: list[Any], *work: Coroutine[Any, Any, None]) -> None:
    tasks = [asyncio.create_task(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        # Closed first, since cancelling a read would drop what is still to be sent.
        closing = asyncio.gather(*(comm.close() for comm in comms), return_exceptions=True)
        await asyncio.wait([closing], timeout=_FLUSH_SECONDS)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
