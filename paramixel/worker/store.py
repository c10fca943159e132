"""The Store: a plain dict until another process needs it, and then a cache of the manager's table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import getpid
from threading import get_ident
from typing import TYPE_CHECKING, Any

from paramixel.model.errors import LostException, StoreException
from paramixel.model.store import Store
from paramixel.process.key_locks import KeyLocks
from paramixel.process.serialization import ATOMS, TooLarge, dumps, loads
from paramixel.worker.changes import Snapshot

if TYPE_CHECKING:
    from paramixel.model.action import Path
    from paramixel.process.table import Found, Saved
    from paramixel.worker.scope import Scope

CRASH_SAVE_LIMIT = 2**20
_MISSING: Any = ...


class _Entry:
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


class WorkerStore(Store):
    def __init__(self, scope: Scope) -> None:
        self.has_saved = False
        self._scope = scope
        self._entries: dict[str, _Entry] = {}
        self._locks = KeyLocks()
        """Those of this process's threads, until the manager takes over."""
        self._held: dict[tuple[int, str], bool] = {}
        """The keys that each thread is editing, and whether it has the manager's lock on them."""

    def __repr__(self) -> str:
        return f"<Store {list(self)}>"

    def __reduce__(self) -> str:
        raise TypeError("a Store cannot be pickled; reach it through the context")

    def __getitem__(self, key: str) -> Any:
        entry = self._fresh(key, self._ask(key)) if self._is_shared() else self._entries.get(key)
        if entry is None:
            raise KeyError(key)
        self._watch(key, entry)
        return entry.value

    def __contains__(self, key: object) -> bool:
        return key in (self._keys() if self._is_shared() else self._entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self._keys())

    def __len__(self) -> int:
        return len(self._keys())

    def __setitem__(self, key: str, value: Any) -> None:
        self._write_in_turn(key, _Entry(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._write_in_turn(key, None)

    def clear(self) -> None:
        """Without reading the values, some of which may be out of reach."""
        for key in self._keys():
            self._write_in_turn(key, None)

    def pop(self, key: str, default: Any = _MISSING) -> Any:
        with self._holding(key) as (old, commit):
            if old is None:
                return _or_raise(key, default)
            commit(None)
            return old.value

    def setdefault(self, key: str, default: Any = None) -> Any:
        with self._holding(key) as (old, commit):
            if old is None:
                commit(_Entry(default))
                return default
            self._watch(key, old)
            return old.value

    def compute(self, key: str, function: Callable[[Any], Any]) -> Any:
        with self._holding(key) as (old, commit):
            value = function(old and old.value)
            commit(_Entry(value))
            return value

    @contextmanager
    def edit(self, key: str, default: Any = _MISSING) -> Iterator[Any]:
        with self._holding(key) as (old, commit):
            value = _or_raise(key, default) if old is None else old.value
            before = self._entries.get(key)
            yield value
            if self._entries.get(key) is before:  # Otherwise the block stored another value itself.
                commit(_Entry(value))

    # For the worker.

    def look_again(self) -> None:
        """A value may have been changed through a reference that an earlier action kept."""
        for key, entry in list(self._entries.items()):
            if self._may_change(entry) and not (self._is_shared() and entry.is_foreign()):
                self._save(key, entry)

    def drop_lost(self) -> None:
        """Before set-up runs again, so that it finds the Store as it would have the first time."""
        for key in self._keys():
            answer = self._ask(key)[1]
            if answer is not None and isinstance(answer[1], str):
                self._write(key, None, unlock=False)

    def publish(self) -> None:
        """Send what was too large to save as a precaution."""
        for key, entry in list(self._entries.items()):
            if entry.too_large:
                entry.too_large = False
                self._call("fill", key, entry.version, self._pickled(entry))

    def hand_over(self) -> None:
        """It has just become shared. What this thread is editing must be closed to other processes."""
        for entry in list(self._entries.values()):
            if self._may_change(entry) and self._scope.stores.touched.holds(entry):
                self._take_snapshot(entry)
        for thread, key in list(self._held):
            if thread == get_ident():
                self._lock_at_manager(key)
                self._tell_manager_of_wait()

    def note_awaited(self, node: Path | None) -> None:
        """This thread is editing, and waits for that node's result. None when it has it."""
        with self._locks.changed:
            self._locks.note_awaited(get_ident(), node)
        if self._is_shared():
            self._tell_manager_of_wait()

    def _tell_manager_of_wait(self) -> None:
        if table := self._scope.stores.table:
            table.call("awaits", self._locks.awaited.get(get_ident()))

    def _is_shared(self) -> bool:
        return self._scope.shared

    def _keys(self) -> list[str]:
        if not self._is_shared():
            return list(self._entries)
        table = self._scope.stores.table
        return list(self._call("keys")) if table and table.in_use else []

    def _call(self, method: str, *arguments: object) -> Any:
        table = self._scope.stores.table
        assert table is not None
        return table.call(method, self._scope.id, *arguments)

    def _ask(self, key: str) -> tuple[_Entry | None, Found]:
        table, cached = self._scope.stores.table, self._entries.get(key)
        if not (table and table.in_use):
            return None, None
        return cached, self._call("get", key, cached.version if cached else 0)

    def _lock_at_manager(self, key: str) -> tuple[_Entry | None, Found]:
        cached = self._entries.get(key)
        found = self._call("lock", key, cached.version if cached else 0, self._scope.stores.running())
        self._held[get_ident(), key] = True
        return cached, found

    def _put(self, key: str, saved: Saved | None, expected: int | None = None, unlock: bool = False) -> int:
        return int(self._call("put", key, saved, expected, unlock, self._scope.stores.running()))

    def _fresh(self, key: str, answer: tuple[_Entry | None, Found]) -> _Entry | None:
        cached, found = answer
        if found is None:
            return None
        version, saved = found
        if saved is None:
            return cached
        if isinstance(saved, str):
            raise self._unreadable(key, saved)
        try:
            entry = self._entries[key] = _Entry(loads(saved))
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

    @contextmanager
    def _holding(self, key: str) -> Iterator[tuple[_Entry | None, Callable[[_Entry | None], None]]]:
        """The key's entry, and a way to replace it. Nobody else can write to the key meanwhile."""
        thread, stores, locks = get_ident(), self._scope.stores, self._locks
        is_locked_here = not self._is_shared()
        if is_locked_here:
            with locks.changed:
                locks.acquire(thread, (None, key), stores.running())
            self._held[thread, key] = False

        def commit(entry: _Entry | None) -> None:
            self._write(key, entry, unlock=self._held[thread, key])
            self._held[thread, key] = False

        answer = self._lock_at_manager(key) if self._is_shared() else None
        editing = stores.editing.setdefault(thread, [])
        editing.append(self)
        try:
            old = self._entries.get(key) if answer is None else self._fresh(key, answer)
            if old is not None and old.snapshot is not None and old.snapshot.thaw():
                old.snapshot = None
            yield old, commit
        except BaseException:
            if self._is_shared():
                self._forget(key)
            raise
        finally:
            editing.pop()
            if is_locked_here:
                with locks.changed:
                    locks.release(thread, (None, key))
            if self._held.pop((thread, key)):
                self._call("unlock", key)

    def _write_in_turn(self, key: str, entry: _Entry | None) -> None:
        if not self._is_shared():
            with self._locks.changed:
                self._locks.wait_for(get_ident(), (None, key), self._scope.stores.running())
                if not self._is_shared():
                    self._write(key, entry, unlock=False)
                    return
        self._write(key, entry, unlock=False)

    def _forget(self, key: str) -> None:
        """Our copy may be half changed, and the manager has the true value."""
        entry = self._entries.get(key)
        if entry is not None and not (entry.unpicklable or entry.too_large):
            self._scope.stores.touched.discard(self._entries.pop(key))
        elif entry is not None and entry.is_foreign():
            self._scope.stores.spoiled = True

    def _write(self, key: str, entry: _Entry | None, *, unlock: bool) -> None:
        if self._is_shared():
            version = self._put(key, None if entry is None else self._outgoing(key, entry), unlock=unlock)
            if entry is not None:
                entry.version = version
                self._watch(key, entry)
        else:
            self._touch(key, entry)
        self._scope.stores.touched.discard(self._entries.get(key))
        if entry is None:
            self._entries.pop(key, None)
        else:
            self._entries[key] = entry

    def _outgoing(self, key: str, entry: _Entry) -> Saved:
        saved = self._pickled(entry)
        if isinstance(saved, str) and self._scope.outer:
            raise StoreException(f"{key!r} cannot leave this isolated process: it is {saved}")
        return saved

    def _write_back(self, key: str, entry: _Entry) -> bool:
        """Two units that both changed it in place would overwrite each other, so that is refused."""
        entry.snapshot = None
        if not (self._scope.concurrent and entry.is_foreign()):
            entry.version = self._put(key, self._outgoing(key, entry), entry.version)
            if entry.version:
                return True
        if self._entries.get(key) is entry:
            del self._entries[key]
            self._scope.stores.spoiled |= entry.unpicklable or entry.too_large
        return False

    @staticmethod
    def _may_change(entry: _Entry) -> bool:
        # What cannot be pickled has only one copy, unless it was inherited.
        return type(entry.value) not in ATOMS and (not entry.unpicklable or entry.is_foreign())

    def _watch(self, key: str, entry: _Entry) -> None:
        if self._may_change(entry):
            if self._is_shared() and entry.snapshot is None:
                self._take_snapshot(entry)
            self._touch(key, entry)

    def _take_snapshot(self, entry: _Entry) -> None:
        concurrent = self._scope.concurrent
        any_object = not (concurrent or entry.unpicklable)
        entry.snapshot = Snapshot(entry.value, any_object=any_object, may_freeze=concurrent and entry.fetched)

    def _touch(self, key: str, entry: _Entry | None) -> None:
        stores = self._scope.stores
        if stores.table is not None:
            stores.touched.add(stores.running(), entry or (id(self), key), lambda: self._save(key, entry))

    def _save(self, key: str, entry: _Entry | None) -> None:
        if self._scope.has_ended:
            return
        if not self._is_shared():
            if entry is self._entries.get(key):
                self._save_against_crash(key, entry)
        elif entry and entry.snapshot and entry.snapshot.changed():
            if not self._write_back(key, entry):
                raise StoreException(
                    f"the value of {key!r} was changed in place, but other processes share it; "
                    f"use `with store.edit({key!r}) as value:`"
                )
            if self._scope.stores.touched:  # An action that is still running may have it too.
                self._take_snapshot(entry)

    def _save_against_crash(self, key: str, entry: _Entry | None) -> None:
        if entry is None:
            if self.has_saved:
                self._put(key, None)
        elif not (entry.too_large or entry.unpicklable):
            saved = self._pickled(entry, CRASH_SAVE_LIMIT)
            if hash(saved) != entry.fingerprint:
                entry.version = self._call("save", key, saved, self._scope.stores.take_ended())
                entry.fingerprint, self.has_saved = hash(saved), True

    @staticmethod
    def _pickled(entry: _Entry, limit: float = float("inf")) -> Saved:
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


def _or_raise(key: str, default: Any) -> Any:
    if default is _MISSING:
        raise KeyError(key)
    return default
