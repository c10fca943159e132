"""Where a running node stands: its ancestors, the stops that reach it, and its Stores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Self

from paramixel.model.action import Action, Path, Role
from paramixel.model.events import Lineage, Progress
from paramixel.model.stop import FAIL_FAST, Stop, Teardown, strongest
from paramixel.process.commons import HALTED
from paramixel.worker.scope import Scope

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration
    from paramixel.model.context import Scope as AnyScope
    from paramixel.worker.state import Worker


class Position:
    worker: Worker
    parent: Self | None
    action: Action
    slot: int
    path: Path
    role: Role
    started: float
    progress: Progress | None
    """Set when an earlier worker had begun it."""
    lineage: Lineage | None = None
    """Set on the stand-in for the node that handed out this unit."""
    _scope: Scope | None
    _own_scopes: list[Scope] | None

    @property
    def configuration(self) -> Configuration:
        return self.worker.configuration

    @property
    def run_seed(self) -> int:
        return self.worker.spec.run_seed

    def upwards(self) -> Iterator[Self]:
        """Itself and its ancestors in this worker."""
        frame: Self | None = self
        while frame is not None:
            yield frame
            frame = frame.parent

    def teardown(self) -> Teardown | None:
        for frame in self.upwards():
            if frame.role == "after":
                return Teardown(len(frame.path), frame.started)
        return None if frame.lineage is None else frame.lineage.teardown

    def in_hook(self) -> bool:
        if self.role != "body":
            return True
        return self.parent.in_hook() if self.parent else self.lineage is not None and self.lineage.in_hook

    def may_absorb(self) -> bool:
        """Whether a failure of one of its children might not fail the run."""
        return any(
            frame.lineage.tentative if frame.lineage else frame.action.absorbs_failures
            for frame in self.upwards()
        )

    def stop(self) -> Stop | None:
        worker = self.worker
        if worker.flags[HALTED] and FAIL_FAST not in worker.stops:
            worker.stops.append(FAIL_FAST)
        if not worker.stops:
            return None
        return strongest(
            worker.stops, self.path, self.teardown(), self.started if self.action.is_leaf() else 0.0
        )

    @property
    def stopped(self) -> bool:
        return self.stop() is not None

    def upcoming(self) -> Action | None:
        return self.worker.upcoming()

    @property
    def scope(self) -> Scope:
        if self._scope is None:
            self._scope = self._own(Scope(self.path, self.outer_scope(), self.worker.stores))
            if self.progress is not None:
                self._scope.shared = self._scope.recovered = True
        return self._scope

    @scope.setter
    def scope(self, scope: Scope) -> None:
        self._scope = scope

    def outer_scope(self) -> Scope | None:
        """The nearest scope that outlives it."""
        assert self.parent is not None
        if self._scope is not None and self._scope.id != self.path:
            return self._scope
        return self.parent.scope if self.parent.path else None

    def new_scope(self, parent: AnyScope) -> Scope:
        assert isinstance(parent, Scope)
        with self.worker.lock:
            id = (*self.path, -1 - self.worker.number, len(self._own_scopes or ()))
            return self._own(Scope(id, parent, self.worker.stores))

    def _own(self, scope: Scope) -> Scope:
        if self._own_scopes is None:
            self._own_scopes = []
        self._own_scopes.append(scope)
        return scope

    def end_scopes(self) -> None:
        for scope in self._own_scopes or ():
            scope.end()
            if scope is self._scope:
                self._scope = None
        self._own_scopes = None
