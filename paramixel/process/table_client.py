"""A worker's connection to the Store's manager, which is started when first needed."""

from __future__ import annotations

import select
from _thread import _local
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from os import getpid, write
from time import sleep
from typing import Any

from paramixel.model.errors import StoreException
from paramixel.process.commons import GONE, MANAGER, NOT_STARTED, Commons

_MAY_WAIT = ("lock", "put")
_PATIENCE_MS = 500


class TableClient:
    """Each thread of each process has a connection of its own, since a lock belongs to one.

    A proxy object would share its connection with forked children, and takes longer to make.
    """

    def __init__(self, commons: Commons) -> None:
        self._commons = commons
        self._thread = _local()
        self.while_blocked: Callable[[], AbstractContextManager[None]] = nullcontext

    @property
    def in_use(self) -> bool:
        """Until the manager has been started, every Store that is shared is also empty."""
        return self._commons.flags[MANAGER] != NOT_STARTED

    def call(self, method: str, *arguments: object) -> Any:
        try:
            if getattr(self._thread, "pid", None) != getpid():
                self._connect()
            kind, value = self._exchange(method, arguments)
        except (EOFError, OSError) as error:
            raise StoreException("the process that serves the Store has died") from error
        if kind == "#RETURN":
            return value
        raise value if isinstance(value, Exception) else StoreException(value)

    def disconnect(self) -> None:
        if getattr(self._thread, "pid", None) is not None:
            self._thread.pid = None
            self._thread.connection.close()

    def _exchange(self, method: str, arguments: tuple[object, ...]) -> Any:
        connection = self._thread.connection
        try:
            connection.send((self._thread.table, method, arguments, {}))
            if method not in _MAY_WAIT or self._thread.answer.poll(_PATIENCE_MS):
                return connection.recv()
            with self.while_blocked():
                return connection.recv()
        except BaseException:
            # An interrupt may have left half a message behind. Closing also frees our locks.
            self.disconnect()
            raise

    def _connect(self) -> None:
        commons = self._commons
        if not self.in_use:
            write(commons.want_manager, b"!")
        from multiprocessing.connection import Client

        while not self.in_use:
            sleep(0.001)
        if commons.flags[MANAGER] == GONE:
            raise EOFError

        def ask(method: str, argument: str) -> tuple[Any, Any]:
            connection = Client(commons.manager_address, "AF_UNIX", commons.manager_key)
            connection.send((None, method, (argument,), {}))
            return connection, connection.recv()[1]

        once, (self._thread.table, _) = ask("create", "table")
        once.close()
        self._thread.connection, _ = ask("accept_connection", "paramixel")
        self._thread.answer = select.poll()
        self._thread.answer.register(self._thread.connection, select.POLLIN)
        self._thread.pid = getpid()
