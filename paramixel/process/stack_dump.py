"""Turns faulthandler's dumps into stacks that read like tracebacks, without our own frames."""

from __future__ import annotations

import linecache
import os
import re

from paramixel.process.capture import FATAL

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep

_FRAME = re.compile(r'  File "(.*)", line (\d+|\?+) in (.*)')
_THREAD = re.compile(r"(Current thread|Thread) 0x|Stack \(most")
_ESCAPE = re.compile(r"\\(?:x([0-9a-f]{2})|u([0-9a-f]{4})|U([0-9a-f]{8}))")
_PLUMBING = ("unittest", "_pytest", "pluggy")


def readable(dump: str) -> str:
    lines = dump[max(dump.rfind(FATAL), 0) :].splitlines()
    threads: list[tuple[bool, list[tuple[str, str, str]]]] = []
    for line in lines:
        if _THREAD.match(line):
            threads.append((not line.startswith("Thread"), []))
        elif threads and (frame := _FRAME.fullmatch(_ESCAPE.sub(_unescape, line))):
            threads[-1][1].append((frame[1], frame[2], frame[3]))
    parts = [line + "\n" for line in lines[:1] if line.startswith(FATAL)]
    for current, frames in sorted(threads, key=lambda thread: not thread[0]):
        title = "Stack" if current or sum(bool(each) for _, each in threads) == 1 else "Another thread"
        text = "".join(map(_format, reversed(_users_frames(frames))))
        if text and f"{title} (most recent call last):\n{text}" not in parts:
            parts.append(f"{title} (most recent call last):\n{text}")
    return "".join(parts)


def split_off(stderr: str) -> tuple[str, str]:
    """What was written up to the line of a fatal error, and the stack that follows it."""
    start = stderr.rfind(FATAL)
    stack = readable(stderr[start:])
    if "most recent call" not in stack:
        return stderr, ""
    return stderr[: stderr.index("\n", start) + 1], stack


def _users_frames(frames: list[tuple[str, str, str]]) -> list[tuple[str, str, str]]:
    """From the innermost frame out to where we called the test. Beyond lie the parent's frames."""
    kept = []
    for frame in frames:
        if not frame[0].startswith(PACKAGE_FOLDER):
            kept.append(frame)
        elif frame[2] in ("call", "go"):
            break
    while len(kept) > 1 and os.path.basename(os.path.dirname(kept[-1][0])) in _PLUMBING:
        kept.pop()
    return kept


def _format(frame: tuple[str, str, str]) -> str:
    filename, line, function = frame
    source = linecache.getline(filename, int(line)).strip() if line.isdigit() else ""
    return f'  File "{filename}", line {line}, in {function}\n' + (f"    {source}\n" if source else "")


def _unescape(match: re.Match[str]) -> str:
    return chr(int(match[1] or match[2] or match[3], 16))
