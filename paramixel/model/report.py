"""The verdict on a whole run. The console, every report and the exit code read it, so they agree."""

from __future__ import annotations

from collections.abc import Sequence

from paramixel.model.configuration import Configuration
from paramixel.model.result import Result
from paramixel.model.status import ABORTED, FAILED, PASSED, SKIPPED, Status, worse

EXIT_OK = 0
EXIT_FAILED = 1
EXIT_USAGE = 2
EXIT_NO_TESTS = 5
EXIT_SIGNAL_BASE = 128

_LOOPS = ("loop", "until")


class Report:
    """Filled in as a run goes, and complete once `conclude` has been called."""

    root: Result

    def __init__(self, configuration: Configuration, planned: int = 0) -> None:
        self.configuration = configuration
        self.planned = planned
        """How many tests the tree declares. Loops and `run_async` can make the true count differ."""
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
        self.tests = _counted(root)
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


def _counted(result: Result) -> list[Result]:
    """The tests at or below `result`, and any other node that is the cause of a failure or abort."""
    status = result.status
    if result.leaf and not result.children and not result.in_hook:
        if result.attempts and status is PASSED:
            result.flaky = True
        return [result]
    found: list[Result] = []
    for child in _children_that_count(result):
        if child.leaf and not (child.children or child.in_hook or child.attempts):
            found.append(child)
        else:
            found += _counted(child)
    if status.rank < ABORTED.rank:
        return _absorb(result, found)
    has_own_fault = result.traceback or result.crash
    if has_own_fault or not any(test.status is status for test in found):
        found.append(result)
    return found


def _children_that_count(result: Result) -> Sequence[Result]:
    if result.kind in _LOOPS:
        return [child for child in result.children if child.ran] if result.ran else result.children[:1]
    if result.kind == "conditional" and result.ran and not result.children[0].ran:
        return result.children if result.status is not PASSED else ()
    return result.children


def _absorb(result: Result, found: list[Result]) -> list[Result]:
    """Drop the failures below a node that did not fail."""
    if result.kind in _LOOPS and result.status is PASSED:
        kept = [test for test in found if test.status is PASSED]
    else:
        kept = [test for test in found if test.status is PASSED or test.status is SKIPPED]
    if len(kept) < len(found) and any(test.crash for test in found):
        if not kept:
            kept.append(result)
        kept[-1].flaky = True
    return kept
