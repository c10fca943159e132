"""A lock for each key of a Store, which refuses a wait that would never end."""

from __future__ import annotations

from collections.abc import Hashable
from threading import Condition

from paramixel.model.action import Path, contains
from paramixel.model.errors import StoreException

Key = tuple[object, Hashable]
"""A Store, and a key of it."""


class KeyLocks:
    """A client is a thread. Call each method with `changed` held."""

    def __init__(self) -> None:
        self.changed = Condition()
        self._holders: dict[Key, int] = {}
        self._wanted: dict[int, tuple[Key, Path]] = {}
        """What each client waits for, and the node that it is running."""
        self.awaited: dict[int, Path] = {}
        """The node for whose result a holder waits."""

    def acquire(self, client: int, key: Key, node: Path) -> None:
        if self._holders.get(key) == client:
            raise StoreException(f"{key[1]!r} is already being edited by this action")
        self.wait_for(client, key, node)
        self._holders[key] = client

    def wait_for(self, client: int, key: Key, node: Path) -> None:
        while self._holders.get(key, client) != client:
            self._wanted[client] = key, node
            try:
                if self._waits_for_itself(client):
                    raise StoreException(
                        f"deadlock: {key[1]!r} is being edited by an action that waits for this one"
                    )
                self.changed.wait()
            finally:
                del self._wanted[client]

    def release(self, client: int, key: Key) -> None:
        if self._holders.get(key) == client:
            del self._holders[key]
            if self._wanted:
                self.changed.notify_all()

    def release_all(self, client: int) -> None:
        self._holders = {key: holder for key, holder in self._holders.items() if holder != client}
        self.note_awaited(client, None)

    def note_awaited(self, client: int, node: Path | None) -> None:
        if node is None:
            self.awaited.pop(client, None)
        else:
            self.awaited[client] = node
        self.changed.notify_all()

    def _waits_for_itself(self, client: int) -> bool:
        reached = self._blockers(client)
        for other in reached:
            reached += [each for each in self._blockers(other) if each not in reached]
        return client in reached

    def _blockers(self, client: int) -> list[int]:
        if client in self._wanted:
            holder = self._holders.get(self._wanted[client][0])
            return [] if holder is None else [holder]
        if (awaited := self.awaited.get(client)) is None:
            return []
        return [other for other, (_, node) in self._wanted.items() if contains(awaited, node)]
