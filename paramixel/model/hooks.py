"""How an adapter takes part in a worker's life."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

if TYPE_CHECKING:
    from paramixel.model.report import Report


class Worker(Protocol):
    """A worker, as an adapter inside it sees it."""

    @property
    def number(self) -> int:
        """Counts from 0, and is never reused in a run."""

    @property
    def spawned(self) -> bool:
        """True when it does not have the parent's memory, and must discover the tests again."""

    def ask(self, question: Any) -> Any:
        """Send plain data to `WorkerHooks.answer` in the parent, and wait for what that returns."""

    def stop_early(self) -> None:
        """Start nothing new anywhere in the run."""

    def fail_run(self, message: str) -> None:
        """Report a failure that belongs to no node."""


class WorkerHooks:
    """Given to `Runner.run`. A spawned worker gets a pickled copy."""

    def serve(self, worker: Worker, work: Callable[[], None]) -> None:
        """Called once in each new worker. `work()` returns when the run has no more use for it.

        An exception or a crash before `work()` ends the run with a ConfigurationException.
        """
        work()

    def finish(self, report: Report) -> None:
        """Called in the parent when every worker is gone, before the report is concluded."""

    def answer(self, question: Any) -> Any:
        """Called in the parent, with and for plain data."""
        return None
