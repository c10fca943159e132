"""What the scheduler does with the packets between the parent and an agent. It travels by value."""

from __future__ import annotations

import asyncio
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from paramixel.adapters.dask.packets import GONE, RECEIPT, URGENT, pack, take
from paramixel.adapters.dask.pumping import as_bytes, until_one_ends

_HOLD_SECONDS = 0.02


async def relay(client: Any, worker: Any, worker_dropped: Coroutine[Any, Any, None]) -> None:
    """Receipts are given here, so that no action waits on the distance to the client."""
    (read_client, write_client), (read_worker, write_worker) = as_bytes(client), as_bytes(worker)
    held: list[bytes] = []
    holding = asyncio.Event()

    async def pass_on() -> None:
        data = b"".join(held)
        held.clear()
        if data:
            await write_client(data)

    async def sort_packets() -> None:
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

    async def pass_on_patient_ones() -> None:
        while await holding.wait():
            await asyncio.sleep(_HOLD_SECONDS)
            holding.clear()
            await pass_on()

    async def from_worker() -> None:
        await until_one_ends([], sort_packets(), pass_on_patient_ones(), worker_dropped)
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

    await until_one_ends([client, worker], from_worker(), from_client())
