"""The counts of a run, in words."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.listeners.text import counted
from paramixel.model.status import FAILED, PASSED

if TYPE_CHECKING:
    from paramixel.model.report import Report


def totals(report: Report) -> str:
    """Such as `8 tests: 7 passed (1 flaky), 1 failed`."""
    tests, slow = report.tests, report.configuration.slow or float("inf")
    failed = [test for test in tests if test.status is FAILED] if report.counts["failed"] else []
    notable = [test for test in tests if (test.flaky or test.duration >= slow) and test.status is PASSED]
    remarks = {
        "passed": {
            "flaky": sum(test.flaky for test in notable),
            "slow": sum(test.duration >= slow for test in notable),
        },
        "failed": {
            "crashed": sum(bool(test.crash) and not test.timed_out for test in failed),
            "timed out": sum(test.timed_out for test in failed),
        },
    }
    parts = []
    for outcome in ("passed", "failed", "aborted", "skipped"):
        if count := report.counts[outcome]:
            remark = ", ".join(f"{n} {name}" for name, n in remarks.get(outcome, {}).items() if n)
            parts.append(f"{count} {outcome} ({remark})" if remark else f"{count} {outcome}")
    if report.errors:
        parts.append(counted(len(report.errors), "error"))
    total = counted(len(tests), "test")
    if report.cancelled and (ran := sum(test.ran for test in tests)) < len(tests):
        total = f"{ran}/{total}"
    return f"{total}: {', '.join(parts)}" if parts else total
