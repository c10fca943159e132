"""Turning what unittest reports into a Result."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from functools import cached_property
from typing import Any, NamedTuple
from unittest import SkipTest, TestResult

from paramixel.model.errors import Interrupted
from paramixel.model.frame import Frame
from paramixel.model.status import FAILED, PASSED, SKIPPED, Status, worse


class Problem(NamedTuple):
    error: BaseException
    part: str = ""
    """Which subtest or fixture raised it."""
    is_assertion: bool = False


def _log() -> Any:
    return cached_property(lambda self: [])


class Outcome(TestResult):
    """The TestResult of one test. It costs nothing to make, since one is made for each.

    Problems are noted only when the test is over, as until then it may have patched anything.
    """

    status: Status | None = None
    message = "the test reported no outcome"
    problems: tuple[Problem, ...] = ()
    frame: Frame | None = None

    # Tests and suites look at what a TestResult usually has.
    failfast = buffer = tb_locals = shouldStop = _mirrorOutput = False
    testsRun = 0
    failures = _log()
    errors = _log()
    skipped = _log()
    expectedFailures = _log()
    unexpectedSuccesses = _log()
    collectedDurations = _log()

    def __init__(self, stream: object = None, descriptions: object = None, verbosity: object = None) -> None:
        pass

    def startTest(self, test: Any) -> None:
        self.testsRun += 1

    def stopTest(self, test: Any) -> None:
        pass

    def addDuration(self, test: Any, elapsed: float) -> None:
        pass

    def addSuccess(self, test: Any) -> None:
        if self.status is None:
            self.status, self.message = PASSED, ""

    def addSkip(self, test: Any, reason: str) -> None:
        self.skipped.append((test, reason))
        if self.status is not FAILED:
            self.status, self.message = SKIPPED, f"{_subtest(test)} {reason}".strip()

    def addExpectedFailure(self, test: Any, err: Any) -> None:
        self.expectedFailures.append((test, _summary(err[1])))
        if self.status is None:
            self.status, self.message = PASSED, "expected failure"

    def addUnexpectedSuccess(self, test: Any) -> None:
        self.unexpectedSuccesses.append(test)
        self.status, self.message = FAILED, "unexpected success: the test is marked as an expected failure"

    def addFailure(self, test: Any, err: Any) -> None:
        self.add(test, err[1], is_assertion=True)

    def addError(self, test: Any, err: Any) -> None:
        self.add(test, err[1])

    def addSubTest(self, test: Any, subtest: Any, err: Any) -> None:
        if err is not None:
            self.add(subtest, err[1], is_assertion=issubclass(err[0], test.failureException))

    def add(self, test: Any, error: object, *, is_assertion: bool = False) -> None:
        if not isinstance(error, BaseException):  # A `run` of the user's own can report anything.
            error = AssertionError(error)
        part, summary = self.part_of(test), _summary(error)
        (self.failures if is_assertion else self.errors).append((test, summary))
        self.problems += (Problem(error, part, is_assertion),)
        if self.frame is not None:
            self.frame.keep_failure(f"{part} {summary}".strip())

    def part_of(self, test: Any) -> str:
        return _subtest(test)

    def conclude(self, frame: Frame) -> Status:
        if self.problems:
            return note_problems(frame, self.problems)
        if self.message:
            frame.note(message=self.message)
        return self.status or SKIPPED


def note_problems(frame: Frame, problems: Sequence[Problem]) -> Status:
    """Put them in the frame's Result. An interruption among them is raised again, for the engine."""
    status = PASSED
    interruption = None
    sections = [frame.noted("traceback") or ""]
    for error, part, _ in problems:
        if isinstance(error, Interrupted):
            interruption = error
        elif isinstance(error, SkipTest):
            status = worse(status, SKIPPED)
            if len(problems) == 1:
                frame.note(message=str(error))
        else:
            # The frame is shown only that there is an earlier text, since it would cut a long one short.
            if is_later := any(sections):
                frame.note(traceback="\n")
            status = worse(status, frame.note_exception(error))
            added = (frame.noted("traceback") or "").lstrip("\n")
            sections.append(f"{part}\n{added}" if part else added)
            if part and not is_later:
                frame.note(message=f"{part} {frame.noted('message') or ''}".rstrip())
    if text := "\n".join(filter(None, sections)):
        frame.note(traceback=text)
    if interruption is not None:
        raise interruption
    if problems and all(problem.is_assertion for problem in problems):
        frame.note(unexpected=False)
    return status


def _subtest(test: Any) -> str:
    if not hasattr(type(test), "_subDescription"):
        return ""
    try:
        return f"subTest {test._subDescription()}:"
    except Exception:  # It calls the repr of each parameter.
        return "subTest:"


def _summary(error: BaseException) -> str:
    return "".join(traceback.format_exception_only(error))
