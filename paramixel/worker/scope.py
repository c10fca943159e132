"""The chain of Stores behind a context, and when each is saved, shared and dropped."""

from __future__ import annotations

from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING

from paramixel.model.events import ScopeId
from paramixel.worker.touched import Touched

if TYPE_CHECKING:
    from paramixel.model.action import Path
    from paramixel.process.table_client import TableClient
    from paramixel.worker.store import WorkerStore

_MAX_ENDED = 16


class Stores:
    """What the Stores of one process have in common."""

    def __init__(self, table: TableClient | None) -> None:
        self.table = table
        """None with `processes=0`, where nothing is saved or shared."""
        self.touched = Touched()
        self.ended: list[ScopeId] = []
        """Scopes that the manager has yet to drop."""
        self.inherited: dict[ScopeId, Scope] = {}
        """Scopes of other processes, kept so that a large value is fetched once."""
        self.spoiled = False
        """Whether an inherited value was changed, of which only a new fork can have the true copy."""
        self.editing: dict[int, list[WorkerStore]] = {}
        """For each thread, those in which it holds a key."""
        self.running: Callable[[], Path] = tuple
        """Gives the node that the calling thread is running."""

    @contextmanager
    def awaiting(self, node: Path) -> Iterator[None]:
        """Around a wait for that node, which would wait for ever for a key that we hold."""
        earlier = [(store, store.note_awaited(node)) for store in self.editing.get(get_ident(), ())]
        try:
            yield
        finally:
            for store, outer in reversed(earlier):
                store.note_awaited(outer)

    def take_ended(self) -> list[ScopeId]:
        ended, self.ended = self.ended, []
        return ended

    def adopt(self, ids: list[ScopeId], *, concurrent: bool, outer: int) -> Scope | None:
        """The chain with these ids, from the root down."""
        known = self.inherited
        if self.table is not None:  # Otherwise no manager has the values of those that we forget.
            self.inherited = {}
        scope = None
        for depth, id in enumerate(ids):
            scope = self.inherited[id] = known.get(id) or Scope(id, scope, self)
            scope.shared, scope.concurrent, scope.outer = self.table is not None, concurrent, depth < outer
        return scope


class Scope:
    shared = False
    """Whether the manager has the truth, and this process only a cache."""
    concurrent = False
    """Whether other units may be using it right now."""
    outer = False
    """Whether it lies outside the isolated process that we are."""
    recovered = False
    """Whether the process that it belonged to has died."""
    has_ended = False

    def __init__(self, id: ScopeId, parent: Scope | None, stores: Stores) -> None:
        self.id = id
        self.parent = parent
        self.stores = stores

    @cached_property
    def store(self) -> WorkerStore:
        from paramixel.worker.store import WorkerStore

        return WorkerStore(self)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.parent

    def ids(self) -> list[ScopeId]:
        return [scope.id for scope in self.chain()][::-1]

    def share(self, *, by_fork: bool) -> None:
        """Let other processes use the chain. A fork has our values already, however large."""
        for scope in self.chain():
            if "store" in vars(scope) and not (by_fork and scope.shared):
                scope.store.replica.look_again()
        self.stores.touched.save_all()
        for scope in self.chain():
            if not by_fork and "store" in vars(scope):
                scope.store.replica.publish()
            was_shared, scope.shared = scope.shared, True
            if not was_shared and "store" in vars(scope):
                scope.store.hand_over()

    def cut_off(self) -> list[Scope]:
        """Mark the chain as one that outlives this process. Returns the part that was not so marked."""
        scopes = []
        scope: Scope | None = self
        while scope is not None:
            if not scope.outer:
                scope.outer = True
                scopes.append(scope)
            scope = scope.parent
        return scopes

    def end(self) -> None:
        store = vars(self).get("store")
        self.has_ended = True
        table = self.stores.table
        is_known = self.shared or (store is not None and store.replica.has_saved)
        if table is not None and is_known and table.in_use:
            self.stores.ended.append(self.id)
            # What was only saved as a precaution is small, and can go with the next write.
            if self.shared or len(self.stores.ended) > _MAX_ENDED:
                table.call("drop", self.stores.take_ended())
