"""What a test sees of the run: its Store, its ancestors and the settings."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from concurrent.futures import Future

    from paramixel.model.action import Action
    from paramixel.model.configuration import Configuration
    from paramixel.model.frame import Frame
    from paramixel.model.result import Result
    from paramixel.model.scheduler import AsyncScheduler
    from paramixel.model.store import Store

_REQUIRED: Any = object()


class Scope(Protocol):
    """A link in the chain of Stores."""

    @property
    def parent(self) -> Scope | None: ...

    @property
    def store(self) -> Store: ...


class Context:
    """One scope, as seen by one running action."""

    __slots__ = ("_frame", "_scope")

    def __init__(self, scope: Scope, frame: Frame) -> None:
        self._scope = scope
        self._frame = frame

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Context) and other._scope is self._scope

    def __hash__(self) -> int:
        return hash(self._scope)

    def __reduce__(self) -> str:
        raise TypeError("a Context cannot be pickled; each action is given its own")

    @property
    def store(self) -> Store:
        return self._scope.store

    @property
    def configuration(self) -> Configuration:
        return self._frame.configuration

    def lookup(self, key: str, default: Any = _REQUIRED) -> Any:
        """The value of `key` in the nearest Store, from this one upwards, that holds it."""
        scope: Scope | None = self._scope
        while scope is not None:
            try:
                return scope.store[key]
            except KeyError:
                scope = scope.parent
        if default is _REQUIRED:
            raise KeyError(f"no Store from here to the root holds {key!r}")
        return default

    def find_ancestor(self, path: str) -> Context | None:
        """The context at `".."`, `"../.."` or `"/"`, or None past the root."""
        scope: Scope | None = self._scope
        if path == "/":
            root = self._scope
            while root.parent is not None:
                root = root.parent
            return Context(root, self._frame)
        for segment in path.removesuffix("/").split("/"):
            if segment != "..":
                raise ValueError(f"bad ancestor path {path!r}: use '/', '..', '../..' and so on")
            scope = scope and scope.parent
        return None if scope is None else Context(scope, self._frame)

    def get_ancestor(self, path: str) -> Context:
        """As `find_ancestor`, but a path past the root raises LookupError."""
        ancestor = self.find_ancestor(path)
        if ancestor is None:
            raise LookupError(f"the ancestor path {path!r} leads past the root context")
        return ancestor

    def child(self) -> Context:
        """A new context below this one, with an empty Store."""
        return Context(self._frame.new_scope(self._scope), self._frame)

    def run(self, action: Action | Callable[..., object]) -> Result:
        """Run `action` in this context, as a child of the running action."""
        return self._frame.run_action(action, self._scope)

    def skip(self, action: Action | Callable[..., object]) -> Result:
        """Record `action` and everything in it as skipped."""
        return self._frame.skip_action(action)

    def run_async(
        self, action: Action | Callable[..., object], *, scheduler: AsyncScheduler | None = None
    ) -> Future[Result]:
        """Run `action` on `scheduler`, or the effective one. The caller does not finish before it."""
        return self._frame.run_async(action, self._scope, scheduler)
