"""The manager's side of the Store: pickled values with versions, and a lock for each key.

It holds only bytes, so no user's code ever runs in the manager.
"""

from __future__ import annotations

import threading
import weakref
from collections.abc import Hashable
from itertools import count
from multiprocessing.managers import BaseManager

from paramixel.model.errors import StoreException
from paramixel.model.events import ScopeId
from paramixel.process.commons import MANAGER, SERVING, Commons

Saved = bytes | str
"""A pickled value, or a description of one that stayed in its process."""
Found = tuple[int, Saved | None] | None
"""The version, with the value unless the caller has that version. None for a missing key."""

_Key = tuple[ScopeId, Hashable]


class _Client:
    """Lives as long as the thread that serves one connection, so a dead worker frees its locks."""

    def __init__(self, table: Table) -> None:
        self.number = id(self)
        weakref.finalize(self, table.release_all, self.number)


class Table:
    def __init__(self) -> None:
        self._scopes: dict[ScopeId, dict[Hashable, tuple[int, Saved]]] = {}
        self._versions = count(1)
        self._changed = threading.Condition()
        self._holders: dict[_Key, list[int]] = {}
        self._wanted: dict[int, _Key] = {}
        self._thread = threading.local()

    def get(self, scope: ScopeId, key: Hashable, version: int) -> Found:
        found = self._scopes.get(scope, {}).get(key)
        return (version, None) if found is not None and found[0] == version else found

    def keys(self, scope: ScopeId) -> list[Hashable]:
        with self._changed:
            return list(self._scopes.get(scope, ()))

    def lock(self, scope: ScopeId, key: Hashable, version: int) -> Found:
        with self._changed:
            me = self._wait_for(scope, key)
            self._holders.setdefault((scope, key), []).append(me)
            return self.get(scope, key, version)

    def unlock(self, scope: ScopeId, key: Hashable) -> None:
        with self._changed:
            holds = self._holders.get((scope, key), [])
            if holds[-1:] == [self._me()]:
                holds.pop()
                if not holds:
                    del self._holders[scope, key]
                    self._changed.notify_all()

    def put(
        self, scope: ScopeId, key: Hashable, value: Saved | None, expected: int | None, unlock: bool
    ) -> int:
        """Store it, or delete it for None. Returns its version, or 0 if the old one was not `expected`."""
        with self._changed:
            self._wait_for(scope, key)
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
        return self.put(scope, key, value, None, False)

    def drop(self, scopes: list[ScopeId]) -> None:
        with self._changed:
            for scope in scopes:
                self._scopes.pop(scope, None)

    def release_all(self, client: int) -> None:
        with self._changed:
            self._holders = {key: holds for key, holds in self._holders.items() if holds[0] != client}
            self._changed.notify_all()

    def _me(self) -> int:
        if not hasattr(self._thread, "client"):
            self._thread.client = _Client(self)
        return int(self._thread.client.number)

    def _wait_for(self, scope: ScopeId, key: Hashable) -> int:
        me = self._me()
        while self._holders.get((scope, key), [me])[0] != me:
            blocker: int | None = self._holders[scope, key][0]
            while blocker in self._wanted:
                blocker = next(iter(self._holders.get(self._wanted[blocker], ())), None)
            if blocker == me:
                raise StoreException(
                    f"deadlock: {key!r} is being edited by an action that waits for this one"
                )
            self._wanted[me] = scope, key
            self._changed.wait()
            del self._wanted[me]
        return me


class _Manager(BaseManager):
    pass


def serve(commons: Commons) -> None:
    """Be the manager process, until killed."""
    table = Table()
    _Manager.register(
        "table", lambda: table, exposed=("get", "keys", "lock", "unlock", "put", "save", "fill", "drop")
    )
    server = _Manager(commons.manager_address, commons.manager_key).get_server()
    commons.flags[MANAGER] = SERVING
    server.serve_forever()
