"""One process's copy of a Store's values, and how it is kept in step with the manager's table."""

from __future__ import annotations

from os import getpid
from typing import TYPE_CHECKING, Any

from paramixel.model.errors import LostException, StoreException
from paramixel.process.serialization import ATOMS, TooLarge, dumps, loads
from paramixel.worker.changes import Snapshot

if TYPE_CHECKING:
    from paramixel.process.table import Found, Saved
    from paramixel.worker.scope import Scope

CRASH_SAVE_LIMIT = 2**20


class Entry:
    version = 0
    fingerprint: int | None = None
    """Of the bytes last saved, so that an unchanged value is not sent again."""
    snapshot: Snapshot | None = None
    fetched = False
    too_large = False
    unpicklable = False

    def __init__(self, value: Any) -> None:
        self.value = value
        self.pid = getpid()

    def is_foreign(self) -> bool:
        return self.fetched or self.pid != getpid()


class Replica:
    """The truth until its scope is shared, and from then on a cache."""

    def __init__(self, scope: Scope) -> None:
        self.entries: dict[str, Entry] = {}
        self.has_saved = False
        self._scope = scope

    # Reading.

    def get(self, key: str) -> Entry | None:
        return self.fresh(key, self._ask(key)) if self._scope.shared else self.entries.get(key)

    def list_keys(self) -> list[str]:
        if not self._scope.shared:
            return list(self.entries)
        table = self._scope.stores.table
        return list(self.call("keys")) if table and table.in_use else []

    def _ask(self, key: str) -> tuple[Entry | None, Found]:
        table, cached = self._scope.stores.table, self.entries.get(key)
        if not (table and table.in_use):
            return None, None
        return cached, self.call("get", key, cached.version if cached else 0)

    def fresh(self, key: str, answer: tuple[Entry | None, Found]) -> Entry | None:
        cached, found = answer
        if found is None:
            return None
        version, saved = found
        if saved is None:
            return cached
        if isinstance(saved, str):
            raise self._unreadable(key, saved)
        try:
            entry = self.entries[key] = Entry(loads(saved))
        except Exception as error:  # A KeyError would pass for a missing key.
            raise StoreException(f"the value of {key!r} cannot be unpickled here: {error!r}") from error
        entry.version, entry.fetched = version, True
        return entry

    def _unreadable(self, key: str, description: str) -> StoreException:
        if self._scope.recovered:
            return LostException(f"the value of {key!r} was lost when its worker died: it was {description}")
        return StoreException(
            f"the value of {key!r} is {description}, so it stays in the process that stored it; "
            "with ProcessPool(inherit=True) as the Parallel's scheduler, workers fork from that process"
            + ("; Isolated does too, unless it has other threads or was spawned" if self._scope.outer else "")
        )

    # Writing.

    def write(self, key: str, entry: Entry | None, *, unlock: bool) -> None:
        if self._scope.shared:
            version = self._put(key, None if entry is None else self._outgoing(key, entry), unlock=unlock)
            if entry is not None:
                entry.version = version
                self.watch(key, entry)
        else:
            self._touch(key, entry)
        touched, old = self._scope.stores.touched, self.entries.get(key)
        if old is not None and entry is not None and old.value is entry.value:
            touched.move(old, entry, lambda: self._save(key, entry))
        touched.discard(old)
        if entry is None:
            self.entries.pop(key, None)
        else:
            self.entries[key] = entry

    def forget(self, key: str) -> None:
        """Our copy may be half changed, and the manager has the true value."""
        entry = self.entries.get(key)
        if entry is not None and not (entry.unpicklable or entry.too_large):
            self._scope.stores.touched.discard(self.entries.pop(key))
        elif entry is not None and entry.is_foreign():
            self._scope.stores.spoiled = True

    def _outgoing(self, key: str, entry: Entry) -> Saved:
        saved = self._pickled(entry)
        if isinstance(saved, str) and self._scope.outer:
            raise StoreException(f"{key!r} cannot leave this isolated process: it is {saved}")
        return saved

    def _put(self, key: str, saved: Saved | None, expected: int | None = None, unlock: bool = False) -> int:
        return int(self.call("put", key, saved, expected, unlock, self._scope.stores.running()))

    def call(self, method: str, *arguments: object) -> Any:
        table = self._scope.stores.table
        assert table is not None
        return table.call(method, self._scope.id, *arguments)

    # Changes in place.

    def watch(self, key: str, entry: Entry) -> None:
        if self._may_change(entry):
            if self._scope.shared and entry.snapshot is None:
                self._take_snapshot(entry)
            self._touch(key, entry)

    @staticmethod
    def _may_change(entry: Entry) -> bool:
        # What cannot be pickled has only one copy, unless it was inherited.
        return type(entry.value) not in ATOMS and (not entry.unpicklable or entry.is_foreign())

    def _take_snapshot(self, entry: Entry) -> None:
        concurrent = self._scope.concurrent
        any_object = not (concurrent or entry.unpicklable)
        entry.snapshot = Snapshot(entry.value, any_object=any_object, may_freeze=concurrent and entry.fetched)

    def _touch(self, key: str, entry: Entry | None) -> None:
        stores = self._scope.stores
        if stores.table is not None:
            stores.touched.add(stores.running(), entry or (id(self), key), lambda: self._save(key, entry))

    def _save(self, key: str, entry: Entry | None) -> None:
        if self._scope.has_ended:
            return
        if not self._scope.shared:
            if entry is self.entries.get(key):
                self._save_against_crash(key, entry)
        elif entry and entry.snapshot and entry.snapshot.changed():
            if not self._write_back(key, entry):
                raise StoreException(
                    f"the value of {key!r} was changed in place, but other processes share it; "
                    f"use `with store.edit({key!r}) as value:`"
                )
            if self._scope.stores.touched:  # An action that is still running may have it too.
                self._take_snapshot(entry)

    def _write_back(self, key: str, entry: Entry) -> bool:
        """Two units that both changed it in place would overwrite each other, so that is refused."""
        entry.snapshot = None
        if not (self._scope.concurrent and entry.is_foreign()):
            entry.version = self._put(key, self._outgoing(key, entry), entry.version)
            if entry.version:
                return True
        if self.entries.get(key) is entry:
            del self.entries[key]
            self._scope.stores.spoiled |= entry.unpicklable or entry.too_large
        return False

    def _save_against_crash(self, key: str, entry: Entry | None) -> None:
        if entry is None:
            if self.has_saved:
                self._put(key, None)
        elif not (entry.too_large or entry.unpicklable):
            saved = self._pickled(entry, CRASH_SAVE_LIMIT)
            if hash(saved) != entry.fingerprint:
                entry.version = self.call("save", key, saved, self._scope.stores.take_ended())
                entry.fingerprint, self.has_saved = hash(saved), True

    @staticmethod
    def _pickled(entry: Entry, limit: float = float("inf")) -> Saved:
        kind = type(entry.value)
        name = f"{kind.__module__}.{kind.__qualname__}".removeprefix("builtins.")
        try:
            return dumps(entry.value, limit)
        except TooLarge:
            entry.too_large = True
            return f"a {name} too large to save (past 1 MB)"
        except Exception as error:
            entry.unpicklable = True
            return f"a {name}, which cannot be pickled ({error})"

    # Sharing, and recovering.

    def look_again(self) -> None:
        """A value may have been changed through a reference that an earlier action kept."""
        for key, entry in list(self.entries.items()):
            if self._may_change(entry) and not (self._scope.shared and entry.is_foreign()):
                self._save(key, entry)

    def publish(self) -> None:
        """Send what was too large to save as a precaution."""
        for key, entry in list(self.entries.items()):
            if entry.too_large:
                entry.too_large = False
                self.call("fill", key, entry.version, self._pickled(entry))

    def drop_lost(self) -> None:
        """Before set-up runs again, so that it finds the Store as it would have the first time."""
        for key in self.list_keys():
            answer = self._ask(key)[1]
            if answer is not None and isinstance(answer[1], str):
                self.write(key, None, unlock=False)

    def watch_what_is_in_use(self) -> None:
        """It has just become shared, and a running action may yet change a value that it has."""
        for entry in list(self.entries.values()):
            if self._may_change(entry) and self._scope.stores.touched.holds(entry):
                self._take_snapshot(entry)
