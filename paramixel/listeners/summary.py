"""The end of a run: what went wrong, then one summary line."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from paramixel.listeners.console import Console
from paramixel.listeners.lines import Layout, reason_for, went_wrong
from paramixel.listeners.text import counted, safe_block, safe_line
from paramixel.listeners.totals import totals
from paramixel.model.listener import Listener, Run

if TYPE_CHECKING:
    from paramixel.model.report import Report
    from paramixel.model.result import Result

_MEMORY_SIGNALS = ("SIGSEGV", "SIGBUS", "SIGABRT", "SIGILL")
_VICTIM_HINT = """\
If a crashed test passes alone, an earlier test in its worker damaged memory.
To find that one, run with --isolate, or with PYTHONMALLOC=debug set."""


class SummaryListener(Listener):
    """Prints failures, flaky tests, lost teardown, warnings and errors, and the summary line last."""

    shows_warnings = True

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream

    def run_started(self, runner: Run) -> None:
        self._console = Console(self._stream)

    def run_completed(self, runner: Run, result: Result) -> None:
        _write_summary(runner.report, self._console)


def show(report: Report, stream: TextIO | None = None) -> None:
    """Print the summary of a finished or loaded report, by its own `configuration`."""
    _write_summary(report, Console(stream))


def _write_summary(report: Report, console: Console) -> None:
    text = ""
    if report.configuration.tree:
        from paramixel.listeners.tree import tree_lines

        text = "\n" + "".join(tree_lines(report.root, console.layout))
    console.write(text + "".join(summary_text(report, console.layout)))


def summary_text(report: Report, layout: Layout) -> Iterator[str]:
    unusual = [node for node in report.root.walk() if node.attempts or node.lost or node.flaky]
    unusual.sort(key=_by_id)
    failures = sorted(filter(went_wrong, report.tests), key=_by_id) if _has_failures(report) else []
    remarks = dict.fromkeys(failures, "")
    for node in unusual:
        if node.in_hook or (node.flaky and report.configuration.verbose):
            remark = f" (another run of this {node.role})" if node.in_hook else " (a failed try)"
            remarks |= {attempt: remark for attempt in node.attempts if went_wrong(attempt)}

    yield "\n"
    if remarks:
        from paramixel.listeners.details import section

        for result in sorted(remarks, key=_by_id):
            yield section(report, result, layout, remarks[result])
    if report.configuration.durations is not None:
        yield from _slowest(report, layout, report.configuration.durations)
    if _may_be_victims(failures, report):
        yield layout.notice("Hint", _VICTIM_HINT)
    for warning in report.warnings:
        yield layout.notice("WARNING", safe_block(warning))
    for node in unusual:
        if node.flaky:
            yield layout.result(node, f": {_why_flaky(node)}", word="FLAKY")
        if lost := next((run for run in (node, *node.attempts) if run.lost), None):
            yield layout.result(lost, _with_reason(lost))
    for result in sorted(remarks, key=_by_id):
        if result.counted or result.in_hook:
            yield layout.result(result, remarks[result] + _with_reason(result))
    for error in report.errors:
        yield layout.notice("ERROR", safe_block(error))
    if report.cancelled:
        not_run = sum(not test.ran for test in report.tests)
        left_out = f": {counted(not_run, 'test')} did not run" if not_run else ""
        yield layout.notice("Cancelled", f"by {safe_line(report.cancelled)}{left_out}")
    elif report.exit_code and not (failures or report.errors):
        yield layout.notice("ERROR", "a skip fails this run (--failure-on-skip)")
    label = layout.label("Summary", like="FAIL" if report.exit_code else "PASS")
    yield f"{label} [{report.duration:7.3f}s] {totals(report)}\n"


def _has_failures(report: Report) -> bool:
    return bool(report.counts["failed"] or report.counts["aborted"])


def _may_be_victims(failures: list[Result], report: Report) -> bool:
    """Whether a test died of bad memory in a process that had run another."""
    crashed = {test.pid: test for test in failures if test.crash and test.crash.signal in _MEMORY_SIGNALS}
    crashed.pop(None, None)
    if not crashed or report.configuration.isolate:
        return False
    return any(test.pid in crashed and test.started < crashed[test.pid].started for test in report.tests)


def _by_id(result: Result) -> str:
    return result.id


def _with_reason(result: Result) -> str:
    reason = reason_for(result)
    return f": {reason}" if reason else ""


def _why_flaky(result: Result) -> str:
    if not result.attempts:
        return "passed after an earlier iteration crashed"
    return f"passed on try {len(result.attempts) + 1}; try 1{_with_reason(result.attempts[0]) or ' failed'}"


def _slowest(report: Report, layout: Layout, most: int) -> Iterator[str]:
    """Set-up and teardown are listed too. As in pytest, 0 means all."""
    leaves = [node for node in report.root.walk() if node.leaf and node.ran]
    leaves.sort(key=lambda leaf: -leaf.duration)
    leaves = leaves[: most or None]
    yield layout.notice("Slowest", counted(len(leaves), "duration"))
    yield from map(layout.result, leaves)
    yield "\n"
