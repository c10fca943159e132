"""Listeners that stand for other listeners."""

from __future__ import annotations

import sys
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from paramixel.model.listener import Listener, Run

if TYPE_CHECKING:
    from paramixel.model.result import Result


class CompositeListener(Listener):
    """Passes each call on to its listeners, in order. Takes them one by one, or as one list."""

    def __init__(self, *listeners: Listener | Iterable[Listener]) -> None:
        self.listeners = [
            one for item in listeners for one in (item if isinstance(item, Iterable) else [item])
        ]

    def parts(self) -> list[Listener]:
        # A subclass with hooks of its own must be called itself.
        hooks = [name for name in vars(Listener) if name != "live" and not name.startswith("_")]
        hooks.remove("parts")
        has_own_hooks = any(
            getattr(type(self), name) is not getattr(CompositeListener, name) for name in hooks
        )
        return [self] if has_own_hooks else list(self.listeners)

    def run_started(self, runner: Run) -> None:
        self._call_all("run_started", runner)

    def before_action(self, result: Result) -> None:
        self._call_all("before_action", result)

    def action_throwable(self, result: Result, exception: BaseException) -> None:
        self._call_all("action_throwable", result, exception)

    def after_action(self, result: Result) -> None:
        self._call_all("after_action", result)

    def skip_action(self, result: Result) -> None:
        self._call_all("skip_action", result)

    def run_completed(self, runner: Run, result: Result) -> None:
        self._call_all("run_completed", runner, result)

    def run_waiting(self, runner: Run) -> float | None:
        delays = self._call_all("run_waiting", runner)
        return min((delay for delay in delays if delay is not None), default=None)

    def _call_all(self, hook: str, *arguments: object) -> list[Any]:
        return [getattr(listener, hook)(*arguments) for listener in self.listeners]


class SafeListener(CompositeListener):
    """Reports an exception from its listener on stderr, once for each hook, and goes on.

    A Runner guards every listener by itself. This is for a listener that your own code calls.
    """

    def __init__(self, listener: Listener) -> None:
        super().__init__([listener])
        self._reported: set[str] = set()

    def _call_all(self, hook: str, *arguments: object) -> list[Any]:
        try:
            return super()._call_all(hook, *arguments)
        except Exception as error:
            if hook not in self._reported:
                self._reported.add(hook)
                print(f"{type(self.listeners[0]).__name__}.{hook} raised {error!r}", file=sys.stderr)
            return []
