"""`TestCase.run` for a test with no marks, at a third of its cost.

unittest enters a generator-based context manager for each step of each test. Here the same one is
entered only for a step that has raised, so every outcome is still unittest's own verdict.
"""

from __future__ import annotations

from typing import Any
from unittest import TestCase, TestResult, case

_Outcome: Any = vars(case)["_Outcome"]
_IS_UNPATCHED = all(
    getattr(getattr(method, "__code__", None), "co_filename", "") == case.__file__
    for method in (TestCase.run, TestCase.__call__)
)
_RUN, _CALL = (TestCase.run, TestCase.__call__) if _IS_UNPATCHED else (None, None)


def is_plain(test: Any) -> bool:
    kind = type(test)
    method = getattr(test, test._testMethodName)
    return (
        kind.run is _RUN
        and kind.__call__ is _CALL
        and not (getattr(test, "__unittest_skip__", False) or getattr(method, "__unittest_skip__", False))
        and not getattr(test, "__unittest_expecting_failure__", False)
        and not getattr(method, "__unittest_expecting_failure__", False)
    )


def run_plainly(test: Any, result: TestResult) -> None:
    result.startTest(test)
    method = getattr(test, test._testMethodName)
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


def _report(test: Any, outcome: Any) -> None:
    with outcome.testPartExecutor(test):
        raise
