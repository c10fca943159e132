"""The listener that passes results on to pytest."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest.private import output
from paramixel.model.listener import Listener, Run
from paramixel.model.status import FAILED

if TYPE_CHECKING:
    from paramixel.adapters.pytest.factories import FactoryItem
    from paramixel.adapters.pytest.replay import Replay
    from paramixel.model.result import Result

_PATIENCE = 1.0
"""Seconds that finished tests wait for the file whose line is being written."""


class Feed(Listener):
    """pytest's default output has a line for each file, so other files wait until that line is done."""

    live = True

    def __init__(
        self,
        session: pytest.Session,
        replay: Replay,
        items: dict[str, pytest.Item],
        factories: dict[str, FactoryItem],
        *,
        shows_warnings: bool,
    ) -> None:
        self._session = session
        self._replay = replay
        self._items = items
        self._factories = factories
        self.shows_warnings = shows_warnings
        options = session.config.option
        self._by_file = shows_warnings and getattr(options, "verbose", -1) == 0
        self._failures_are_urgent = bool(options.maxfail or getattr(options, "stepwise", False))
        self._showing: Result | None = None
        self._waiting: dict[Result, list[Callable[[], object]]] = {}
        self._waiting_since = 0.0
        self._holds_flushes = False
        self._runner: Any = None

    def run_started(self, runner: Run) -> None:
        self._runner = runner

    def after_action(self, result: Result) -> None:
        if not self._holds_flushes:
            self._holds_flushes = True
            output.hold_terminal_flushes(self._session.config, True)
        if result.kind == "pytest":
            self._show(result, partial(self._replay.test, self._items[result.id], result))
        elif result.id in self._factories:
            self._show(result, partial(self._factories[result.id].report, result))
        if result is self._showing:
            self._showing = None
            self._move_on()

    def run_waiting(self, runner: Run) -> float | None:
        if self._waiting and runner.elapsed() - self._waiting_since >= _PATIENCE:
            self._showing = None
            self._move_on()
        self._flush_terminal()
        return _PATIENCE / 4 if self._waiting else None

    def flush(self) -> None:
        while self._waiting:
            self._showing = None
            self._move_on()
        self._flush_terminal()

    def guarded(self, tell: Callable[[], object]) -> None:
        """A hook that raises ends the session, as it does in a serial run."""
        try:
            tell()
        except BaseException as error:
            self._replay.stop = self._replay.stop or error
        if self._replay.stop or self._session.shouldfail or self._session.shouldstop:
            self._runner.stop_early()

    def _flush_terminal(self) -> None:
        self._holds_flushes = False
        self.guarded(partial(output.hold_terminal_flushes, self._session.config, False))

    def _show(self, result: Result, tell: Callable[[], object]) -> None:
        if not self._by_file:
            self.guarded(tell)
            return
        file = result
        while file.parent is not None and file.parent.parent is not None:
            file = file.parent
        if self._showing is None or self._showing is file:
            self._showing = file
            self.guarded(tell)
            return
        if not self._waiting:
            self._waiting_since = self._runner.elapsed()
        self._waiting.setdefault(file, []).append(tell)
        if self._failures_are_urgent and result.status is FAILED:
            self.flush()

    def _move_on(self) -> None:
        """Show the files that are done, and then follow one that is not."""
        for file in sorted(self._waiting, key=lambda file: not file.finished):
            for tell in self._waiting.pop(file):
                self.guarded(tell)
            if not file.finished:
                self._showing = file
                break
        self._waiting_since = self._runner.elapsed()
