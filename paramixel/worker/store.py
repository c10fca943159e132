"""The Store as actions use it: a mapping whose edits are atomic across threads and processes."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import get_ident
from typing import TYPE_CHECKING, Any

from paramixel.model.store import Store
from paramixel.process.key_locks import KeyLocks
from paramixel.worker.replica import Entry, Replica

if TYPE_CHECKING:
    from paramixel.model.action import Path
    from paramixel.process.table import Found
    from paramixel.worker.scope import Scope

_MISSING: Any = ...


class WorkerStore(Store):
    def __init__(self, scope: Scope) -> None:
        self.replica = Replica(scope)
        self._scope = scope
        self._locks = KeyLocks()
        """Those of this process's threads, until the manager takes over."""
        self._held: dict[tuple[int, str], bool] = {}
        """The keys that each thread is editing, and whether it has the manager's lock on them."""

    def __repr__(self) -> str:
        return f"<Store {list(self)}>"

    def __reduce__(self) -> str:
        raise TypeError("a Store cannot be pickled; reach it through the context")

    def __getitem__(self, key: str) -> Any:
        entry = self.replica.get(key)
        if entry is None:
            raise KeyError(key)
        self.replica.watch(key, entry)
        return entry.value

    def __contains__(self, key: object) -> bool:
        return key in (self.replica.list_keys() if self._scope.shared else self.replica.entries)

    def __iter__(self) -> Iterator[str]:
        return iter(self.replica.list_keys())

    def __len__(self) -> int:
        return len(self.replica.list_keys())

    def __setitem__(self, key: str, value: Any) -> None:
        self._write_in_turn(key, Entry(value))

    def __delitem__(self, key: str) -> None:
        if key not in self:
            raise KeyError(key)
        self._write_in_turn(key, None)

    def clear(self) -> None:
        """Without reading the values, some of which may be out of reach."""
        for key in self.replica.list_keys():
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
                commit(Entry(default))
                return default
            self.replica.watch(key, old)
            return old.value

    def compute(self, key: str, function: Callable[[Any], Any]) -> Any:
        with self._holding(key) as (old, commit):
            value = function(old and old.value)
            commit(Entry(value))
            return value

    @contextmanager
    def edit(self, key: str, default: Any = _MISSING) -> Iterator[Any]:
        with self._holding(key) as (old, commit):
            value = _or_raise(key, default) if old is None else old.value
            before = self.replica.entries.get(key)
            yield value
            if self.replica.entries.get(key) is before:  # Otherwise the block stored another value itself.
                commit(Entry(value))

    # For the worker.

    def hand_over(self) -> None:
        """It has just become shared. What this thread is editing must be closed to other processes."""
        self.replica.watch_what_is_in_use()
        for thread, key in list(self._held):
            if thread == get_ident():
                self._lock_at_manager(key)
                self._tell_manager_of_wait()

    def note_awaited(self, node: Path | None) -> Path | None:
        """This thread is editing, and waits for that node's result, or none. Returns the one before."""
        with self._locks.changed:
            earlier = self._locks.awaited.get(get_ident())
            self._locks.note_awaited(get_ident(), node)
        if self._scope.shared:
            self._tell_manager_of_wait()
        return earlier

    def _tell_manager_of_wait(self) -> None:
        if table := self._scope.stores.table:
            table.call("awaits", self._locks.awaited.get(get_ident()))

    def _lock_at_manager(self, key: str) -> tuple[Entry | None, Found]:
        cached = self.replica.entries.get(key)
        found = self.replica.call("lock", key, cached.version if cached else 0, self._scope.stores.running())
        self._held[get_ident(), key] = True
        return cached, found

    @contextmanager
    def _holding(self, key: str) -> Iterator[tuple[Entry | None, Callable[[Entry | None], None]]]:
        """The key's entry, and a way to replace it. Nobody else can write to the key meanwhile."""
        thread, stores, locks = get_ident(), self._scope.stores, self._locks
        is_locked_here = not self._scope.shared
        if is_locked_here:
            with locks.changed:
                locks.acquire(thread, (None, key), stores.running())
            self._held[thread, key] = False

        def commit(entry: Entry | None) -> None:
            self.replica.write(key, entry, unlock=self._held[thread, key])
            self._held[thread, key] = False

        answer = self._lock_at_manager(key) if self._scope.shared else None
        editing = stores.editing.setdefault(thread, [])
        editing.append(self)
        try:
            old = self.replica.entries.get(key) if answer is None else self.replica.fresh(key, answer)
            if old is not None and old.snapshot is not None and old.snapshot.thaw():
                old.snapshot = None
            yield old, commit
        except BaseException:
            if self._scope.shared:
                self.replica.forget(key)
            raise
        finally:
            editing.pop()
            if is_locked_here:
                with locks.changed:
                    locks.release(thread, (None, key))
            if self._held.pop((thread, key)):
                self.replica.call("unlock", key)

    def _write_in_turn(self, key: str, entry: Entry | None) -> None:
        if not self._scope.shared:
            with self._locks.changed:
                self._locks.wait_for(get_ident(), (None, key), self._scope.stores.running())
                if not self._scope.shared:
                    self.replica.write(key, entry, unlock=False)
                    return
        self.replica.write(key, entry, unlock=False)


def _or_raise(key: str, default: Any) -> Any:
    if default is _MISSING:
        raise KeyError(key)
    return default
