"""The verdict on a whole run. The console, every report and the exit code read it, so they agree."""

from __future__ import annotations

from collections.abc import Sequence

from paramixel.model.configuration import Configuration
from paramixel.model.counting import counted
from paramixel.model.result import Result
from paramixel.model.status import ABORTED, FAILED, PASSED, SKIPPED, Status, worse

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_NO_TESTS = 5
EXIT_SIGNAL_BASE = 128


class Report:
    """Filled in as a run goes, and complete once `conclude` has been called."""

    root: Result

    def __init__(self, configuration: Configuration, planned: int = 0) -> None:
        self.configuration = configuration
        self.planned = planned
        """How many tests the tree declares. Loops and `run_async` can make the true count differ."""
        self.folder = ""
        """The working directory before any test was imported, if that is known."""
        self.targets: Sequence[str] = ()
        """What its tests were discovered from. Its ids hold for these."""
        self.start_method = ""
        self.start_reason = ""
        """Why `auto` did not fork."""
        self.started_at = 0.0
        """Wall-clock time, in seconds since the epoch."""
        self.duration = 0.0
        self.errors: list[str] = []
        """Failures outside any node. They fail the run."""
        self.warnings: list[str] = []
        """Leaks, broken listeners and the like. They change no outcome."""
        self.cancelled = ""
        """Why the run stopped early, such as `SIGINT` or `fail-fast`."""
        self.debugging = False
        """Whether a worker has opened a debugger on the terminal."""
        self.signal: int | None = None
        self.tests: list[Result] = []
        """The counted results, in tree order."""
        self.counts = dict.fromkeys(("passed", "failed", "skipped", "aborted"), 0)

    def conclude(self, root: Result) -> None:
        self.root = root
        self.tests = counted(root)
        statuses = [test.status for test in self.tests]
        self.counts = {name: statuses.count(Status(name)) for name in self.counts}
        for test in self.tests:
            test.counted = True

    @property
    def status(self) -> Status:
        if self.errors or self.counts["failed"]:
            return FAILED
        return worse(self.root.status, ABORTED if self.counts["aborted"] else PASSED)

    @property
    def exit_code(self) -> int:
        if self.signal is not None:
            return EXIT_SIGNAL_BASE + self.signal
        settings, status = self.configuration, self.status
        skipped = self.counts["skipped"] or status is SKIPPED
        failed = (
            status is FAILED
            or (status is ABORTED and settings.failure_on_abort)
            or (skipped and settings.failure_on_skip)
        )
        return EXIT_FAILED if failed else EXIT_OK
