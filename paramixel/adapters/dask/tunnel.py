"""The handlers, added to Dask's own processes, that join a connection from the parent to a new agent.

They travel by value with all that they import of ours, so the scheduler need not have Paramixel installed.
"""

from __future__ import annotations

import asyncio
import socket
import subprocess
import sys
from collections.abc import Callable, Coroutine
from importlib.util import find_spec
from typing import Any

from paramixel.adapters.dask.pumping import pump
from paramixel.adapters.dask.relay import relay

_OFFER_SECONDS = 60
_BOOT = "import sys; sys.path[:] = sys.argv[3:]; from paramixel.adapters.dask.agent import main; main()"


def offer_tunnel(operation: str, address: str, dask_scheduler: Any) -> None:
    """On the scheduler: the connection that asks for `operation` is joined to the worker at `address`."""
    from distributed.comm.core import connect

    async def join(comm: Any) -> None:
        async def worker_dropped() -> None:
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
            await relay(comm, worker, worker_dropped())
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


def _offer_once(server: Any, operation: str, join: Callable[[Any], Coroutine[Any, Any, None]]) -> None:
    async def handle(comm: Any) -> None:
        del server.handlers[operation]
        await join(comm)

    server.handlers[operation] = handle
    asyncio.get_running_loop().call_later(_OFFER_SECONDS, server.handlers.pop, operation, None)
