"""Turns SIGINT and SIGTERM into events of the parent's loop."""

from __future__ import annotations

import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from paramixel.model.echoes import Echoes

if TYPE_CHECKING:
    from paramixel.engine.engine import Engine
    from paramixel.model.report import Report


class Interruptions:
    def __init__(self) -> None:
        self.wake: Callable[[], object] = lambda: None
        self.number: int | None = None
        self.count = 0
        self._direct = 0
        self._handled = 0
        self._echoes = Echoes()

    def note(self, number: int, count: int) -> None:
        """Safe in a signal handler, and on another thread."""
        self.number = self.number or number
        self.count = max(self.count, count)
        self.wake()

    @contextmanager
    def listening(self) -> Iterator[None]:
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        earlier = {
            number: signal.signal(number, self._on_signal) for number in (signal.SIGINT, signal.SIGTERM)
        }
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)

    @contextmanager
    def raising(self) -> Iterator[None]:
        """For a long wait before there is a run to cancel."""
        waiter = threading.current_thread()

        def give_up() -> None:
            if threading.current_thread() is waiter:
                raise KeyboardInterrupt

        self.wake = give_up
        try:
            yield
        finally:
            self.wake = lambda: None

    def act(self, engine: Engine, report: Report, now: float) -> bool:
        """Cancel the run at the first signal. True when a further one has come, and it should be killed."""
        handled, self._handled = self._handled, self.count
        if self.number is not None and not handled:
            report.signal = self.number
            engine.cancel(signal.Signals(self.number).name, now)
        return self._handled > max(handled, 1)

    def _on_signal(self, number: int, frame: object) -> None:
        if not self._echoes.is_echo(number):
            self._direct += 1
            self.note(number, self._direct)
