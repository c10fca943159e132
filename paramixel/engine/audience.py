"""Calls the listeners: live ones as events come, the others in tree order."""

from __future__ import annotations

from _thread import get_ident
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from paramixel.model.errors import ConfigurationException
from paramixel.model.listener import Listener
from paramixel.model.result import Result

if TYPE_CHECKING:
    from paramixel.engine.node import Node

HOOKS = (
    "run_started",
    "before_action",
    "action_throwable",
    "after_action",
    "skip_action",
    "run_completed",
    "run_waiting",
)


class Audience:
    def __init__(self, listener: object, warn: Callable[[str], None]) -> None:
        listeners = list(_parts(listener))
        self.everyone = _Group(listeners, warn)
        self.shows_warnings = any(getattr(each, "shows_warnings", False) for each in listeners)
        self._live = _Group([each for each in listeners if getattr(each, "live", False)], warn)
        self._ordered = _Group([each for each in listeners if not getattr(each, "live", False)], warn)
        self.started: Callable[[Result], None] = self._live.started
        self.finished: Callable[[Result], None] = self._live.finished
        self.skipped: Callable[[Result], None] = self._live.skipped
        self.passed = self._live.passed
        self._walk: Iterator[None] = iter(())
        self._thread = get_ident()
        self._deferred: deque[tuple[Callable[[Result], None], Result]] = deque()

    def follow(self, top: Node) -> None:
        if self._ordered.hears_of_nodes():
            self._walk = self._visit_children(top.result, top)

    def catch_up(self) -> None:
        """Tell the ordered listeners all that can be told without passing an unfinished node."""
        if get_ident() == self._thread:
            self._tell_deferred()
            next(self._walk, None)

    def expect_other_threads(self) -> None:
        """With no processes, a ThreadPool's threads drive the engine too. What they report must wait."""

        def on_own_thread(tell: Callable[[Result], None]) -> Callable[[Result], None]:
            def tell_or_defer(result: Result) -> None:
                self._deferred.append((tell, result))
                if get_ident() == self._thread:
                    self._tell_deferred()

            return tell_or_defer

        self.started, self.finished, self.skipped = map(
            on_own_thread, (self.started, self.finished, self.skipped)
        )

    def _tell_deferred(self) -> None:
        while self._deferred:
            tell, result = self._deferred.popleft()
            tell(result)

    def _visit_children(self, result: Result, node: Node | None) -> Iterator[None]:
        """Walks the tree while it grows, and yields wherever it has to wait."""
        group = self._ordered
        slot = 0
        while True:
            known: Sequence[Result | None] = result.children if result.finished or not node else node.slots
            child = known[slot] if slot < len(known) else None
            if child is None:
                if result.finished:
                    return
                yield
                continue
            if child.ran:
                group.started(child)
            if child.children or not child.finished:
                yield from self._visit_children(child, node.unfinished.get(slot) if node else None)
            if child.ran:
                group.finished(child)
            else:
                group.skipped(child)
            slot += 1


class _Group:
    """Some listeners, with only the hooks that they override."""

    def __init__(self, listeners: list[object], warn: Callable[[str], None]) -> None:
        self._hooks: dict[str, list[Callable[..., Any]]] = {
            name: [getattr(each, name) for each in listeners if _overrides(each, name)] for name in HOOKS
        }
        self._before, self._after = self._hooks["before_action"], self._hooks["after_action"]
        self._warn = warn
        self._reported: set[Callable[..., Any]] = set()

    def hears_of_nodes(self) -> bool:
        return any(hooks for name, hooks in self._hooks.items() if "action" in name)

    def call(self, name: str, *arguments: object) -> list[Any]:
        answers = []
        for hook in self._hooks[name]:
            try:
                answers.append(hook(*arguments))
            except BaseException as error:
                self._report(hook, error)
        return answers

    def started(self, result: Result) -> None:
        if self._before:
            self.call("before_action", result)

    def finished(self, result: Result) -> None:
        if result.unexpected and self._hooks["action_throwable"]:
            self.call("action_throwable", result, result.exception)
        for hook in self._after:
            try:
                hook(result)
            except BaseException as error:
                self._report(hook, error)

    def skipped(self, result: Result) -> None:
        self.call("skip_action", result)

    def passed(self, results: list[Result]) -> None:
        if self._before:
            for result in results:
                self.started(result)
                self.finished(result)
            return
        for hook in self._after:
            for result in results:
                try:
                    hook(result)
                except BaseException as error:
                    self._report(hook, error)

    def _report(self, hook: Callable[..., Any], error: BaseException) -> None:
        if hook not in self._reported:
            self._reported.add(hook)
            import traceback

            name = getattr(hook, "__qualname__", repr(hook))
            where = traceback.extract_tb(error.__traceback__)[-1]
            cause = traceback.format_exception_only(error)[-1].strip()
            self._warn(f"the listener {name} raised {cause} ({where.filename}:{where.lineno})")


def _overrides(listener: object, name: str) -> bool:
    hook = getattr(listener, name, None)
    return hook is not None and getattr(hook, "__func__", None) is not getattr(Listener, name)


def _parts(listener: object) -> Iterator[object]:
    if isinstance(listener, type) or not any(hasattr(listener, name) for name in HOOKS):
        raise ConfigurationException(f"{listener!r} is not a Listener instance")
    for part in listener.parts() if isinstance(listener, Listener) else [listener]:
        if part is listener:
            _check_spelling(part)
            yield part
        else:
            yield from _parts(part)


def _check_spelling(listener: object) -> None:
    """A misspelt hook would never be called, and nobody would know."""
    for kind in type(listener).__mro__:
        if kind is object or kind.__module__.startswith("paramixel."):
            continue
        for name, value in vars(kind).items():
            if callable(value) and not name.startswith("_") and name not in HOOKS:
                from difflib import get_close_matches

                for meant in get_close_matches(name, HOOKS, n=1, cutoff=0.85):
                    if not _overrides(listener, meant):
                        raise ConfigurationException(
                            f"the listener {kind.__name__} defines {name}; did you mean {meant}?"
                        )
