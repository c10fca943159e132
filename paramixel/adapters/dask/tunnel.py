"""The code that runs inside Dask's own processes, and only passes bytes on.

It travels by value, as `packets` does, and imports nothing else of ours: the scheduler need not have
Paramixel installed.
"""

from __future__ import annotations

import asyncio
import socket
import subprocess
import sys
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from typing import Any

from paramixel.adapters.dask.packets import GONE, RECEIPT, URGENT, pack, take

_Read = Callable[[], Awaitable[bytes]]
_Write = Callable[[bytes], Awaitable[object]]

_CHUNK = 2**16
_OFFER_SECONDS = 60
_FLUSH_SECONDS = 5
_HOLD_SECONDS = 0.02
_BOOT = "import sys; sys.path[:] = sys.argv[3:]; from paramixel.adapters.dask.agent import main; main()"


def offer_tunnel(operation: str, address: str, dask_scheduler: Any) -> None:
    """On the scheduler: the connection that asks for `operation` is joined to the worker at `address`."""
    from distributed.comm.core import connect

    async def join(comm: Any) -> None:
        async def watch() -> None:
            # A frozen worker keeps its connections open, but the scheduler gives up on it.
            while address in dask_scheduler.workers:
                await asyncio.sleep(0.5)

        arguments = dask_scheduler.connection_args
        worker = await connect(address, deserialize=False, **arguments)  # type: ignore[no-untyped-call]
        try:
            await comm.write({"python": worker.remote_info["python"]})
            # The call of `offer_agent`, its answer, and the request for that agent.
            for source, target in (comm, worker), (worker, comm), (comm, worker):
                await target.write(await source.read())
            await _relay(comm, worker, watch())
        except OSError:
            comm.abort()
        finally:
            worker.abort()

    _offer_once(dask_scheduler, operation, join)


def offer_agent(operation: str, dask_worker: Any) -> bool:
    """On a worker: the connection that asks for `operation` gets a new agent. False without Paramixel."""

    async def join(comm: Any) -> None:
        ours, theirs = socket.socketpair()
        with theirs:
            agent = subprocess.Popen(
                [sys.executable, "-c", _BOOT, str(theirs.fileno()), dask_worker.local_directory, *sys.path],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )
        await pump(comm, ours)
        while agent.poll() is None:
            await asyncio.sleep(0.01)

    if find_spec("paramixel") is None:
        return False
    _offer_once(dask_worker, operation, join)
    return True


async def pump(comm: Any, end: socket.socket) -> None:
    """Join a Dask connection to a socket, until either closes."""
    reader, writer = await asyncio.open_connection(sock=end, limit=_CHUNK)
    read, write = _as_bytes(comm)

    async def deliver(data: bytes) -> None:
        writer.write(data)
        await writer.drain()

    try:
        await _until_one_ends([comm], _copy(partial(reader.read, _CHUNK), write), _copy(read, deliver))
        # Closing would not be noticed while some fork of this process has the socket.
        with suppress(OSError):
            writer.write_eof()
            writer.close()
            await writer.wait_closed()
    except BaseException:
        writer.transport.abort()
        raise


async def _relay(client: Any, worker: Any, watch: Coroutine[Any, Any, None]) -> None:
    """Receipts are given here, so that no action waits on the distance to the client."""
    (read_client, write_client), (read_worker, write_worker) = _as_bytes(client), _as_bytes(worker)
    held: list[bytes] = []
    holding = asyncio.Event()

    async def pass_on() -> None:
        data = b"".join(held)
        held.clear()
        if data:
            await write_client(data)

    async def up() -> None:
        buffer = bytearray()
        while True:
            buffer += await read_worker()
            packets = take(buffer)
            held.extend(packet for packet in packets if packet[0] != RECEIPT)
            holding.set()
            if receipts := b"".join(packet for packet in packets if packet[0] == RECEIPT):
                await write_worker(receipts)
            if any(packet[0] == URGENT for packet in packets):
                await pass_on()

    async def drip() -> None:
        while await holding.wait():
            await asyncio.sleep(_HOLD_SECONDS)
            holding.clear()
            await pass_on()

    async def from_worker() -> None:
        await _until_one_ends([], up(), drip(), watch)
        held.append(pack(GONE, b""))
        await pass_on()

    async def from_client() -> None:
        buffer = bytearray()
        while True:
            buffer += await read_client()
            # Whole packets only, so that a receipt never lands inside one.
            if data := b"".join(take(buffer)):
                with suppress(OSError):
                    await write_worker(data)

    await _until_one_ends([client, worker], from_worker(), from_client())


def _offer_once(server: Any, operation: str, join: Callable[[Any], Coroutine[Any, Any, None]]) -> None:
    async def handle(comm: Any) -> None:
        del server.handlers[operation]
        await join(comm)

    server.handlers[operation] = handle
    asyncio.get_running_loop().call_later(_OFFER_SECONDS, server.handlers.pop, operation, None)


def _as_bytes(comm: Any) -> tuple[_Read, _Write]:
    """A TCP or TLS connection is used below Dask's message format, which is slow for small messages."""
    from distributed.comm.tcp import TCP

    if isinstance(comm, TCP) and comm.stream is not None:
        return partial(comm.stream.read_bytes, _CHUNK, partial=True), comm.stream.write
    return comm.read, comm.write


async def _copy(read: _Read, write: _Write) -> None:
    while data := await read():
        await write(data)


async def _until_one_ends(comms: list[Any], *work: Coroutine[Any, Any, None]) -> None:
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
