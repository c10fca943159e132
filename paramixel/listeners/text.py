"""Keeps users' text harmless: what a terminal or a parser would act on is shown as its escape."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from re import Match

# Control characters but tab and newline, surrogates, what XML forbids, and what reorders or breaks lines.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"


def safe_block(text: str) -> str:
    if text.isprintable():
        return text
    import re

    return re.sub(_UNSAFE, _escape, text.replace("\r\n", "\n"))


def safe_line(text: str) -> str:
    return text if text.isprintable() else safe_block(text).replace("\n", "\\n").replace("\t", "\\t")


def first_line(text: str, width: int = 200) -> str:
    line = text.strip().partition("\n")[0].rstrip()
    return safe_line(line if len(line) <= width else line[:width] + "...")


def indented(text: str) -> str:
    return "".join(f"    {line}\n" if line else "\n" for line in safe_block(text).rstrip("\n").split("\n"))


def counted(number: int, noun: str, plural: str = "") -> str:
    return f"{number} {noun if number == 1 else plural or noun + 's'}"


def _escape(match: Match[str]) -> str:
    return ascii(match[0])[1:-1]
