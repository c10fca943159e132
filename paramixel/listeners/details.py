"""All that is known about one failure, as text."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.listeners.lines import Layout, reason_for, went_wrong, word_for
from paramixel.listeners.rerun import rerun_command
from paramixel.listeners.text import indented, safe_block, safe_line
from paramixel.model.ids import UNNAMED_ROOT

if TYPE_CHECKING:
    from paramixel.model.report import Report
    from paramixel.model.result import Result


def cause(result: Result) -> str:
    """The message, how the worker died, and the traceback, with nothing said twice."""
    message, traceback = result.message.strip(), result.traceback.rstrip()
    parts = []
    if crash := result.crash:
        who = "the process" if result.worker is None else f"worker {result.worker}"
        parts.append(f"{who} {'was ' * bool(crash.signal)}{crash}")
    # An exception's message is in its traceback, though perhaps laid out another way.
    phrases = message.replace(": ", "\n").replace("; ", "\n").split("\n")
    repeated = not (crash or result.timed_out) and all(phrase in traceback for phrase in phrases[:20])
    if message and message != str(crash) and not repeated:
        parts.append(message)
    if traceback:
        parts.append(traceback)
    return safe_block("".join(f"{part}\n" for part in parts))


def details(result: Result) -> str:
    text = cause(result)
    for stream, output in (("stdout", result.stdout), ("stderr", result.stderr)):
        if output:
            text += f"captured {stream}:\n{indented(output)}"
    return text


def rerun(report: Report, result: Result, encoding: str = "utf-8") -> str:
    """Only a tree that discovery built can be selected from on the command line."""
    return rerun_command(result, report, encoding) if report.root.id == UNNAMED_ROOT else ""


def section(report: Report, result: Result, layout: Layout, remark: str = "") -> str:
    word = word_for(result)
    text = layout.paint(f"--- {word} {safe_line(result.id)}{remark} ---", word) + "\n" + details(result)
    if not result.in_hook:
        for number, attempt in enumerate(result.attempts, 1):
            if went_wrong(attempt):
                text += f"try {number} of {len(result.attempts) + 1}: {reason_for(attempt)}\n"
    if command := rerun(report, result, layout.encoding):
        text += f"{layout.paint('rerun:', 'bold')} {command}\n"
        if defined := ", ".join(report.configuration.define):
            text += f"       this run also defined {safe_line(defined)} (-D)\n"
    return text + "\n"
