"""One line for each result, as it comes."""

from __future__ import annotations

from typing import TYPE_CHECKING, TextIO

from paramixel.listeners.console import Console
from paramixel.listeners.lines import reason_for, went_wrong, word_for
from paramixel.listeners.slow import SlowWatch
from paramixel.listeners.text import counted, safe_line
from paramixel.model.listener import Listener, Run
from paramixel.model.status import FAILED, PASSED

if TYPE_CHECKING:
    from paramixel.listeners.progress import Progress
    from paramixel.model.result import Result

_DISPLAY_AFTER = 0.4
_REDRAW_BUSY = 0.1
_REDRAW_IDLE = 1.0
_ERASE = "\r\x1b[J"
_LOOPS = ("loop", "until")


class StatusListener(Listener):
    """Prints result lines and SLOW lines, and on a terminal the progress of the run."""

    live = True

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream

    def run_started(self, runner: Run) -> None:
        settings = self._settings = runner.report.configuration
        self._runner = runner
        self._console = Console(self._stream)
        self._layout = self._console.layout
        self._pass = self._layout.label("PASS")
        self._quiet = settings.quiet and not settings.verbose
        self._verbose = settings.verbose and not settings.quiet
        self._pending: list[str] = []
        self._finished = self._failed = 0
        self._said_cancelled = False
        self._slow = SlowWatch(settings.slow) if settings.slow and not settings.pdb else None
        # Whatever else writes to the terminal would run into the display.
        self._wants_display = self._console.is_terminal and settings.capture and bool(settings.processes)
        self._progress: Progress | None = None
        self._next_draw = _DISPLAY_AFTER
        self._drawn_at = 0.0
        self._console.write(self._header())

    def after_action(self, result: Result) -> None:
        if result.status is PASSED and not (result.in_hook or result.attempts or self._verbose):
            if result.leaf:
                self._finished += 1
                if not self._quiet:
                    # Formatting the duration would take longer than the rest of a quick test's line.
                    took = "  0.000" if result.duration < 0.0005 else f"{result.duration:7.3f}"
                    self._pending.append(f"{self._pass} [{took}s] {safe_line(result.id)}\n")
        elif result.leaf or result.lost or (went_wrong(result) and (result.message or result.traceback)):
            self._add(result)

    def skip_action(self, result: Result) -> None:
        # After Ctrl-C the rest of the suite would scroll everything else away.
        if result.leaf and not self._runner.report.cancelled and not _was_not_needed(result):
            self._add(result)

    def run_waiting(self, runner: Run) -> float | None:
        now = runner.elapsed()
        self._notice_cancellation()
        if runner.report.debugging:
            self._flush()
            self._slow, self._progress, self._wants_display = None, None, False
        wake_times = []
        if self._slow:
            for result, age in self._slow.overdue(runner, now):
                mark = f">{age:.3f}s".rjust(8)
                self._pending.append(self._layout.notice("SLOW", f"[{mark}] {safe_line(result.id)}"))
            wake_times.append(self._slow.next_check)
        if self._wants_display:
            wake_times.append(self._draw(now))
        if not self._progress:
            self._flush()
        return max(0.0, min(wake_times) - now) if wake_times else None

    def run_completed(self, runner: Run, result: Result) -> None:
        self._flush()

    def _header(self) -> str:
        settings, report, notice = self._settings, self._runner.report, self._layout.notice
        slots = report.configuration.processes  # A cluster has its own number.
        where = f"on {counted(slots, 'worker')}" if slots else "in this process"
        if settings.shard:
            where += f", shard {settings.shard[0]}/{settings.shard[1]}"
        if self._verbose and settings.processes and report.start_method:
            because = f" ({safe_line(report.start_reason)})" if report.start_reason else ""
            where += f", started by {report.start_method}{because}"
        header = "" if self._quiet else notice("Running", f"{counted(report.planned, 'test')} {where}")
        if settings.shuffle is not None:
            header += notice("Shuffled", f"with seed {settings.shuffle} (--shuffle {settings.shuffle})")
        return header

    def _add(self, result: Result) -> None:
        self._notice_cancellation()
        word, note = word_for(result), reason_for(result)
        failed_tries = [attempt for attempt in result.attempts if went_wrong(attempt)]
        if result.status is FAILED and result.tentative:
            word = "TRY"
        elif result.status is PASSED and failed_tries and not result.in_hook:
            word, note = "FLAKY", f"passed on try {len(result.attempts) + 1}"
        elif went_wrong(result) and result.leaf:
            note = ""  # The summary has it.
        self._finished += result.leaf and not result.in_hook
        self._failed += result.status is FAILED and not result.tentative
        if word in ("PASS", "SKIP") and (self._quiet or (result.in_hook and not self._verbose)):
            return
        if word == "TRY" and self._quiet:
            return
        notes = [note] if note else []
        if result.role != "body":
            notes.insert(0, result.role)
        if self._verbose and result.worker is not None:
            notes.append(f"worker {result.worker}")
        self._pending.append(self._layout.result(result, f" ({', '.join(notes)})" * bool(notes), word=word))

    def _notice_cancellation(self) -> None:
        report = self._runner.report
        if report.cancelled and not self._said_cancelled:
            self._said_cancelled = True
            running = counted(len(self._runner.running()), "test")
            text = f"by {safe_line(report.cancelled)}: {running} still running"
            hint = "; a second signal kills at once" if report.signal else ""
            self._pending.append(self._layout.notice("Cancelled", text + hint))

    def _draw(self, now: float) -> float:
        """Redraw if it is time to, and say when it will be time again."""
        if self._progress and self._pending:
            self._next_draw = min(self._next_draw, self._drawn_at + _REDRAW_BUSY)
        if now >= self._next_draw:
            from paramixel.listeners.progress import Progress

            self._progress = self._progress or Progress(self._console)
            self._pending.append(self._progress.frame(self._runner, self._finished, self._failed))
            self._flush()
            self._drawn_at, self._next_draw = now, now + _REDRAW_IDLE
        return self._next_draw

    def _flush(self) -> None:
        if text := (_ERASE if self._progress else "") + "".join(self._pending):
            self._pending.clear()
            self._console.write(text)


def _was_not_needed(result: Result) -> bool:
    """Whether it lies in an unused iteration or below a false condition, and so is no skipped test."""
    node = result
    # Skipped ancestors are announced later, so only their lack of a start tells them from running ones.
    while (parent := node.parent) and not parent.started:
        if parent.kind in _LOOPS and node.id.rpartition("#")[2].isdigit():
            return True  # A loop that never ran counts as one iteration.
        node = parent
    return parent is not None and parent.kind in (*_LOOPS, "conditional")
