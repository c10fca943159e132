"""The manager's side of the Store: pickled values with versions, and a lock for each key.

It holds only bytes, so no user's code ever runs in the manager.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Hashable
from itertools import count
from multiprocessing.managers import BaseManager

from paramixel.model.action import Path
from paramixel.model.events import ScopeId
from paramixel.process.commons import MANAGER, SERVING, Commons
from paramixel.process.key_locks import KeyLocks

Saved = bytes | str
"""A pickled value, or a description of one that stayed in its process."""
Found = tuple[int, Saved | None] | None
"""The version, with the value unless the caller has that version. None for a missing key."""


class _Client:
    """Lives as long as the thread that serves one connection, so a dead worker frees its locks."""

    def __init__(self, table: Table) -> None:
        self.number = id(self)
        weakref.finalize(self, table.release_all, self.number)


class Table:
    def __init__(self) -> None:
        self._scopes: dict[ScopeId, dict[Hashable, tuple[int, Saved]]] = {}
        self._versions = count(1)
        self._locks = KeyLocks()
        self._changed = self._locks.changed
        self._thread = threading.local()

    def get(self, scope: ScopeId, key: Hashable, version: int) -> Found:
        found = self._scopes.get(scope, {}).get(key)
        return (version, None) if found is not None and found[0] == version else found

    def keys(self, scope: ScopeId) -> list[Hashable]:
        with self._changed:
            return list(self._scopes.get(scope, ()))

    def lock(self, scope: ScopeId, key: Hashable, version: int, node: Path) -> Found:
        """`node` is the one that asks."""
        with self._changed:
            self._locks.acquire(self._me(), (scope, key), node)
            return self.get(scope, key, version)

    def unlock(self, scope: ScopeId, key: Hashable) -> None:
        with self._changed:
            self._locks.release(self._me(), (scope, key))

    def awaits(self, node: Path | None) -> None:
        with self._changed:
            self._locks.note_awaited(self._me(), node)

    def put(
        self,
        scope: ScopeId,
        key: Hashable,
        value: Saved | None,
        expected: int | None,
        unlock: bool,
        node: Path,
    ) -> int:
        """Store it, or delete it for None. Returns its version, or 0 if the old one was not `expected`."""
        with self._changed:
            self._locks.wait_for(self._me(), (scope, key), node)
            values = self._scopes.setdefault(scope, {})
            if expected is not None and values.get(key, (0,))[0] != expected:
                return 0
            version = next(self._versions)
            if value is None:
                values.pop(key, None)
            else:
                values[key] = version, value
            if unlock:
                self.unlock(scope, key)
            return version

    def fill(self, scope: ScopeId, key: Hashable, version: int, value: Saved) -> None:
        """Supply the bytes of a value that was too large to save as a precaution."""
        with self._changed:
            if self.get(scope, key, version) == (version, None):
                self._scopes[scope][key] = version, value

    def save(self, scope: ScopeId, key: Hashable, value: Saved | None, ended: list[ScopeId]) -> int:
        self.drop(ended)
        return self.put(scope, key, value, None, False, ())

    def drop(self, scopes: list[ScopeId]) -> None:
        with self._changed:
            for scope in scopes:
                self._scopes.pop(scope, None)

    def release_all(self, client: int) -> None:
        with self._changed:
            self._locks.release_all(client)

    def _me(self) -> int:
        if not hasattr(self._thread, "client"):
            self._thread.client = _Client(self)
        return int(self._thread.client.number)


class _Manager(BaseManager):
    pass


def serve(commons: Commons) -> None:
    """Be the manager process, until killed."""
    table = Table()
    _Manager.register(
        "table",
        lambda: table,
        exposed=("get", "keys", "lock", "unlock", "awaits", "put", "save", "fill", "drop"),
    )
    server = _Manager(commons.manager_address, commons.manager_key).get_server()
    commons.flags[MANAGER] = SERVING
    server.serve_forever()
