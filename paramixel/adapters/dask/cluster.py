"""The parent's connections to Dask, on a thread of their own. Each becomes a plain socket to an agent."""

from __future__ import annotations

import asyncio
import os
import socket
import sys
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import cloudpickle
from distributed.comm.core import connect
from distributed.security import Security

from paramixel.adapters.dask import packets, pumping, relay, tunnel
from paramixel.model.errors import ConfigurationException

for _module in packets, pumping, relay, tunnel:
    cloudpickle.register_pickle_by_value(_module)


class Line(NamedTuple):
    """To the agent of one Dask worker."""

    address: str
    threads: int
    end: socket.socket


class Cluster:
    """All traffic goes through the scheduler, since that may be the only part that a client can reach."""

    def __init__(self, address: str, connection_args: dict[str, Any] | None) -> None:
        self._address = address
        self._connection_args = connection_args
        self._comms: list[Any] = []
        self._lines: Future[list[Line]] = Future()
        self._patience: Future[float] = Future()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._live()), name="paramixel-dask")
        self._thread.daemon = True
        self._thread.start()

    def lines(self) -> list[Line]:
        return self._lines.result()

    def close_within(self, seconds: float) -> None:
        """Cut the lines that have not ended by then."""
        if not self._patience.done():
            self._patience.set_result(seconds)

    def join(self) -> None:
        self._thread.join()

    async def _live(self) -> None:
        work = asyncio.create_task(self._open_and_pump())
        await asyncio.wait([work], timeout=await asyncio.wrap_future(self._patience))
        work.cancel()
        await asyncio.wait([work])
        for comm in self._comms:
            comm.abort()

    async def _open_and_pump(self) -> None:
        try:
            threads = await self._threads_by_worker()
            comms = await asyncio.gather(*map(self._start_agent, threads))
            ends = [socket.socketpair() for _ in comms]
        except ConfigurationException as error:
            self._lines.set_exception(error)
        except Exception as error:
            message = f"cannot reach the Dask scheduler at {self._address}: {_first_cause(error)}"
            self._lines.set_exception(ConfigurationException(message))
        else:
            self._lines.set_result(list(map(Line, threads, threads.values(), (end for end, _ in ends))))
            await asyncio.gather(*map(pumping.pump, comms, (end for _, end in ends)))

    async def _threads_by_worker(self) -> dict[str, int]:
        if self._connection_args is None:
            self._connection_args = Security().get_connection_args("client")  # type: ignore[no-untyped-call]
        comm = await self._connect()
        name = f"the Dask scheduler at {self._address}"
        _check_python(name, comm.remote_info["python"])
        threads: dict[str, int] = await _ask(comm, name, op="ncores")
        await comm.close()
        if not threads:
            raise ConfigurationException(f"{name} has no workers")
        return threads

    async def _start_agent(self, address: str) -> Any:
        comm = await self._connect()
        name = f"the Dask worker {address}"
        operation = f"paramixel-{os.urandom(12).hex()}"
        await _call(comm, "the Dask scheduler", "run_function", tunnel.offer_tunnel, operation, address)
        try:
            # From here on the worker is at the other end.
            greeting = await _ask(comm, name, op=operation, reply=False)
            _check_python(name, greeting["python"])
            if not await _call(comm, name, "run", tunnel.offer_agent, operation):
                raise ConfigurationException(f"paramixel is not installed on {name}")
            await comm.write({"op": operation, "reply": False})
        except OSError as error:
            raise ConfigurationException(f"cannot reach {name} through its scheduler") from error
        return comm

    async def _connect(self) -> Any:
        comm = await connect(self._address, **self._connection_args or {})  # type: ignore[no-untyped-call]
        self._comms.append(comm)
        return comm


def _first_cause(error: BaseException) -> str:
    return (error.__cause__ and _first_cause(error.__cause__)) or str(error)


def _check_python(name: str, version: Sequence[int]) -> None:
    """Code pickled by one minor version can crash another."""
    if tuple(version[:2]) != sys.version_info[:2]:
        raise ConfigurationException(
            f"{name} has Python {version[0]}.{version[1]} and this run has "
            f"{sys.version_info.major}.{sys.version_info.minor}; they must be the same"
        )


async def _ask(comm: Any, name: str, **message: object) -> Any:
    await comm.write(message)
    answer = await comm.read()
    if "exception" in answer:
        raise ConfigurationException(f"{name} refused the run: {answer.get('exception_text')}")
    return answer


async def _call(comm: Any, name: str, op: str, function: Callable[..., object], *arguments: object) -> Any:
    """As `Client.run` does, but on this connection."""
    pickled = {"function": cloudpickle.dumps(function), "args": cloudpickle.dumps(arguments)}
    return (await _ask(comm, name, op=op, **pickled))["result"]
