"""A suite class with a `run` of its own."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from threading import get_ident
from typing import Any
from unittest import TestCase, TestSuite

from paramixel.actions.base import Composite
from paramixel.adapters.unittest import session
from paramixel.adapters.unittest.cases import ReadyCase
from paramixel.adapters.unittest.outcome import Outcome, note_problems
from paramixel.model.action import Action
from paramixel.model.frame import Frame
from paramixel.model.status import FAILED, Status


class OwnSuite(Composite):
    """Its real `run` decides when each test runs, and the engine runs the test."""

    result_kind = "container"
    children: tuple[ReadyCase, ...]
    cls = None
    """Its tests may be of any class."""
    suite: Any
    declared: tuple[Any, ...]
    """Its tests, whether selected or not."""
    open_module: str | None = None
    """The module whose fixtures are already in place around it."""

    def __init__(self, suite: Any) -> None:
        tests = tuple(test for test in _members(suite) if isinstance(test, TestCase))
        super().__init__(
            type(suite).__name__,
            children=tuple(ReadyCase(test, is_driven=True) for test in tests),
            suite=suite,
            declared=tests,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return _rebuild, (self.pinned_id, self.children)

    def execute(self, frame: Frame) -> Status | None:
        if self.open_module is None:
            session.current.leave(frame)
        driver = _Driver(frame, self)
        with ExitStack() as undo:
            driver.take_over(undo)
            frame.call(driver.run)
        if driver.problems:
            status = note_problems(frame, driver.problems)
            return status if status is FAILED else None
        return driver.conclude(frame) if driver.status is FAILED else None


class _Driver(Outcome):
    """The result that the suite is given. It hears directly only of what is not a test's first run."""

    def __init__(self, frame: Frame, action: OwnSuite) -> None:
        self._frame = frame
        self._action = action
        self._exit: BaseException | None = None
        self._home = os.getpid(), get_ident()
        self._slots: dict[int, list[int]] = {}
        for slot, child in enumerate(action.children):
            self._slots.setdefault(id(child.instance), []).append(slot)

    def part_of(self, test: Any) -> str:
        return f"{test}:"

    def take_over(self, undo: ExitStack) -> None:
        """Hide the tests that were not selected, and send the others through the engine."""
        declared = {id(test): test for test in self._action.declared}
        unselected = declared.keys() - self._slots.keys()
        for suite in [self._action.suite, *filter(is_suite, _members(self._action.suite))]:
            if isinstance(tests := getattr(suite, "_tests", None), list):
                undo.callback(setattr, suite, "_tests", tests)
                suite._tests = [test for test in tests if id(test) not in unselected]
        for test in declared.values():
            undo.callback(setattr, test, "run", test.run)
            test.run = partial(self._run_test, test, test.run)

    def run(self) -> None:
        module = self._action.open_module
        if module is not None:
            # As a suite that is entered between two tests of that module would find it.
            self._testRunEntered = True
            self._previousTestClass = type("Earlier", (), {"__module__": module})
        self._action.suite(self)
        if module is not None:
            TestSuite()._tearDownPreviousClass(None, self)  # type: ignore[attr-defined]
        if self._exit is not None:
            raise self._exit

    def _run_test(self, test: Any, real_run: Any, result: Any = None) -> Any:
        slots = self._slots.get(id(test))
        if slots is None:
            return result
        if not slots or (os.getpid(), get_ident()) != self._home:
            return real_run(result)
        redirect, test.run = test.run, real_run
        try:
            status = self._frame.run(slots.pop(0), scoped=True)
        except BaseException as exit:
            # The engine is leaving this worker. The suite should first tear down what it set up.
            self._exit, self.shouldStop, self._slots = exit, True, {}
            return result
        finally:
            test.run = redirect
        self.testsRun += 1
        if status is FAILED:
            self.failures.append((test, "failed"))
        self.shouldStop = self.shouldStop or self._frame.stopped
        return result


def is_suite(test: object) -> bool:
    """By unittest's own rule."""
    try:
        iter(test)  # type: ignore[call-overload]
    except TypeError:
        return False
    return True


def _members(suite: Any) -> Iterator[Any]:
    for test in suite:
        yield test
        if is_suite(test):
            yield from _members(test)


def _rebuild(id: str, children: tuple[Action, ...]) -> Action:
    suite = session.find(id)
    assert isinstance(suite, OwnSuite)
    return suite.replace(children=children)
