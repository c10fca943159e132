"""What a worker keeps between the unittest units that it runs."""

from __future__ import annotations

import sys
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from types import TracebackType
from unittest import SkipTest

from paramixel.adapters.unittest.outcome import Problem
from paramixel.adapters.unittest.scopes import Scope
from paramixel.model.action import Action
from paramixel.model.errors import ResolverException, SkipException
from paramixel.model.frame import Frame


class Session:
    """Finds the nodes that arrive by id, and holds the fixtures that outlive one unit."""

    def __init__(self, trees: Sequence[Action], fail_run: Callable[[str], object]) -> None:
        self._trees = trees
        self._fail_run = fail_run
        self._nodes: dict[str | None, Action] = {}
        self._open: list[tuple[Scope, list[Problem]]] = []

    def find(self, id: str) -> Action:
        if not self._nodes:
            stack = list(self._trees)
            while stack:
                node = stack.pop()
                self._nodes[node.pinned_id] = node
                stack += node.children
        if id not in self._nodes:
            raise ResolverException(
                f"this worker has not discovered {id}; pass the Resolver's root.worker_hooks to Runner.run"
            )
        return self._nodes[id]

    def enter(self, frame: Frame, scopes: Sequence[Scope]) -> list[Problem]:
        """Have just these set up, outermost first. The problems of a set-up are kept for each test in it."""
        self.leave(frame, scopes)
        for scope in scopes[len(self._open) :]:
            if self._open and self._open[-1][1]:
                break
            self._open.append((scope, frame.call(scope.set_up)))
        return self._open[-1][1] if self._open else []

    def leave(self, frame: Frame | None, keeping: Sequence[Scope] = ()) -> None:
        while [scope for scope, _ in self._open] != list(keeping[: len(self._open)]):
            scope, failed_set_up = self._open.pop()
            if failed_set_up:
                continue
            for error, _, _ in scope.tear_down() if frame is None else frame.call(scope.tear_down):
                if not isinstance(error, SkipTest | SkipException):
                    text = "".join(traceback.format_exception(error.with_traceback(_theirs(error))))
                    self._fail_run(f"{scope.tear_down_name} of {scope.name} failed\n{text.rstrip()}")


def _theirs(error: BaseException) -> TracebackType | None:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_globals.get("__package__") == __package__:
        entry = entry.tb_next
    return entry


def _raise(message: str) -> None:
    raise RuntimeError(message)


current = Session((), _raise)


def find(id: str) -> Action:
    return current.find(id)


@contextmanager
def serving(trees: Sequence[Action], fail_run: Callable[[str], object]) -> Iterator[None]:
    """The life of one worker."""
    global current
    outer, current = current, Session(trees, fail_run)
    try:
        with warnings.catch_warnings():
            if not sys.warnoptions:  # As `python -m unittest` does.
                warnings.simplefilter("default")
            yield
            current.leave(None)
    finally:
        current = outer
