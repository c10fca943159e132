"""From pytest's reports on a test to its Result."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.model.status import FAILED, PASSED, SKIPPED, Status

if TYPE_CHECKING:
    import pytest

    from paramixel.adapters.pytest.recorder import Recorder
    from paramixel.model.frame import Frame


def verdict(frame: Frame, recorder: Recorder) -> Status:
    """As for unittest, an expected failure has passed, and a failed subtest fails its test."""
    if failures := [report for report in recorder.notable if report.failed]:
        texts = [described(report) for report in failures]
        if recorder.last is not None and (log := recorder.last.caplog):
            texts.append(f"captured log:\n{log}\n")
        frame.note(message=_cause(failures[0]), traceback="\n".join(texts))
        return FAILED
    for report in recorder.notable:
        if report.skipped and not _is_subtest(report):
            if hasattr(report, "wasxfail"):
                frame.note(message=f"expected failure: {report.wasxfail}".removesuffix(": "))
                return PASSED
            frame.note(message=skip_reason(report))
            return SKIPPED
    return PASSED


def skip_reason(report: pytest.TestReport | pytest.CollectReport) -> str:
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr or "")
    return reason.removeprefix("Skipped").removeprefix(": ")


def _is_subtest(report: pytest.TestReport) -> bool:
    return hasattr(report, "context")


def _cause(report: pytest.TestReport) -> str:
    crash = getattr(report.longrepr, "reprcrash", None)
    lines = report.longreprtext.splitlines() or ["failed"]
    marked = (line[1:].strip() for line in lines if line.startswith("E "))
    cause: str = crash.message if crash else next(marked, lines[0])
    return cause if report.when == "call" else f"error at {report.when}: {cause}"


def described(report: pytest.TestReport) -> str:
    heading = f"{report.head_line}:\n" if _is_subtest(report) else ""
    return f"{heading}{report.longreprtext}\n"
