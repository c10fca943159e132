"""How a run is observed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration
    from paramixel.model.report import Report
    from paramixel.model.result import Result


class Run(Protocol):
    """The Runner, as a listener sees it."""

    @property
    def configuration(self) -> Configuration: ...

    @property
    def report(self) -> Report: ...

    def running(self) -> list[Result]:
        """The innermost running node of each busy worker."""

    def elapsed(self) -> float:
        """Seconds since the run began, on the clock of `Result.started`."""


class Listener:
    """Override what you need. Calls come in the parent, on one thread, in tree order."""

    live = False
    """Set to True to hear of events as they happen, in place of tree order."""
    shows_warnings = False
    """Whether it shows `report.warnings`. If no listener does, the Runner prints them."""

    def run_started(self, runner: Run) -> None:
        pass

    def before_action(self, result: Result) -> None:
        pass

    def action_throwable(self, result: Result, exception: BaseException) -> None:
        """An unexpected exception, a crash or a timeout. `after_action` follows."""

    def after_action(self, result: Result) -> None:
        pass

    def skip_action(self, result: Result) -> None:
        """The framework skipped this node. Its children were announced first."""

    def run_completed(self, runner: Run, result: Result) -> None:
        pass

    def run_waiting(self, runner: Run) -> float | None:
        """The parent has caught up and is about to wait: the moment to flush or redraw.

        Return a number of seconds to be called again by then, even if nothing happens.
        """
        return None

    def parts(self) -> list[Listener]:
        """The listeners that this one stands for. Each is served by its own `live`."""
        return [self]
