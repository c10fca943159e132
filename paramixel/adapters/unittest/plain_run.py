"""`TestCase.run` for a test with no marks, at a third of its cost.

unittest enters a generator-based context manager for each step of each test. Here the same one is
entered only for a step that has raised, so every outcome is still unittest's own verdict.
"""

from __future__ import annotations

from types import MethodType
from typing import Any
from unittest import TestCase, TestResult, case

_Outcome: Any = vars(case)["_Outcome"]
_SKIP, _EXPECTED_FAILURE = "__unittest_skip__", "__unittest_expecting_failure__"
_IS_UNPATCHED = all(
    getattr(getattr(method, "__code__", None), "co_filename", "") == case.__file__
    for method in (TestCase.run, TestCase.__call__)
)
_RUN, _CALL = (TestCase.run, TestCase.__call__) if _IS_UNPATCHED else (None, None)


def ran_plainly(test: Any, result: TestResult) -> bool:
    """False, with nothing done, for a test that needs unittest's own `run`."""
    kind = type(test)
    method = getattr(test, test._testMethodName)
    if (
        kind.run is not _RUN
        or kind.__call__ is not _CALL
        or hasattr(test, _SKIP)
        or hasattr(test, _EXPECTED_FAILURE)
        or type(method) is not MethodType
        or hasattr(method.__func__, _SKIP)
        or hasattr(method.__func__, _EXPECTED_FAILURE)
    ):
        return False
    result.startTest(test)
    outcome = test._outcome = _Outcome(result)
    try:
        try:
            test._callSetUp()
        except BaseException:
            _report(test, outcome)
        if outcome.success:
            try:
                test._callTestMethod(method)
            except BaseException:
                _report(test, outcome)
            try:
                test._callTearDown()
            except BaseException:
                _report(test, outcome)
        test.doCleanups()
        if outcome.success:
            result.addSuccess(test)
    finally:
        test._outcome = None
    return True


def _report(test: Any, outcome: Any) -> None:
    with outcome.testPartExecutor(test):
        raise
