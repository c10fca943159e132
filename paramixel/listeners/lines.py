"""The layout of one line: a status word, a duration, then the id."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.listeners.text import first_line, safe_line
from paramixel.model.status import ABORTED, FAILED, PASSED, SKIPPED

if TYPE_CHECKING:
    from paramixel.model.result import Result

_RED, _GREEN, _YELLOW = "1;31", "32", "33"
_COLORS = {
    "PASS": _GREEN,
    **dict.fromkeys(("FAIL", "CRASH", "TIMEOUT", "ABORT", "ERROR"), _RED),
    **dict.fromkeys(("SKIP", "FLAKY", "LOST", "TRY", "SLOW", "WARNING", "Cancelled"), _YELLOW),
}
_WORDS = {PASSED: "PASS", SKIPPED: "SKIP", ABORTED: "ABORT", FAILED: "FAIL"}
_WORD_WIDTH = 9


def word_for(result: Result) -> str:
    if result.lost:
        return "LOST"
    if result.status is FAILED:
        return "TIMEOUT" if result.timed_out else "CRASH" if result.crash else "FAIL"
    return "FLAKY" if result.flaky and result.status is PASSED else _WORDS[result.status]


def went_wrong(result: Result) -> bool:
    return result.status is FAILED or result.status is ABORTED


def reason_for(result: Result) -> str:
    return first_line(result.message or str(result.crash or ""))


class Layout:
    """The word carries the meaning, and color only backs it up."""

    def __init__(self, color: bool = False, encoding: str = "utf-8") -> None:
        self.color = color
        self.encoding = encoding

    def paint(self, text: str, like: str) -> str:
        return f"\x1b[{_COLORS.get(like, '1')}m{text}\x1b[0m" if self.color else text

    def label(self, word: str, like: str = "") -> str:
        return self.paint(word.rjust(_WORD_WIDTH), like or word)

    def notice(self, word: str, text: str) -> str:
        """`text` must be safe already. Its later lines are aligned with its first."""
        aligned = text.rstrip("\n").replace("\n", "\n" + " " * (_WORD_WIDTH + 1))
        return f"{self.label(word)} {aligned}\n"

    def result(self, result: Result, note: str = "", *, word: str = "", title: str = "") -> str:
        duration = f"{result.duration:7.3f}s" if result.ran else " " * 8
        return f"{self.label(word or word_for(result))} [{duration}] {safe_line(title or result.id)}{note}\n"


PLAIN = Layout()
