"""Which results count as tests."""

from __future__ import annotations

from collections.abc import Sequence

from paramixel.model.result import Result
from paramixel.model.status import ABORTED, PASSED, SKIPPED
from paramixel.model.stop import CANCELLED_BY

_LOOPS = ("loop", "until")


def counted(result: Result) -> list[Result]:
    """The tests at or below `result`, and any other node that is the cause of a failure or abort.

    Marks those that are flaky on the way.
    """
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
            found += counted(child)
    if status.rank < ABORTED.rank:
        return _absorb(result, found)
    has_own_fault = result.crash or (result.traceback and not _only_waited(result, found))
    if has_own_fault or not any(test.status is status for test in found):
        found.append(result)
    return found


def _only_waited(result: Result, below: list[Result]) -> bool:
    """Whether its traceback shows just where it stood when its children were interrupted."""
    if result.timed_out and result.kind not in _LOOPS:  # A loop's predicate has a limit of its own.
        return any(test.timed_out and test.message.startswith(result.message) for test in below)
    return result.message.startswith(CANCELLED_BY)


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
