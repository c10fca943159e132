"""The shell command that runs one failure again."""

from __future__ import annotations

import os
import shlex
from typing import TYPE_CHECKING

from paramixel.listeners.text import safe_line

if TYPE_CHECKING:
    from paramixel.model.result import Result


def rerun_command(result: Result, encoding: str) -> str:
    """For a hook, or an id that no command line can hold, it runs the nearest ancestor that will do."""
    while result.parent is not None:
        if not result.in_hook and (argument := _quoted(result.id, encoding)):
            return f"paramixel run {'-- ' * result.id.startswith('-')}{argument}"
        result = result.parent
    return ""


def _quoted(id: str, encoding: str) -> str:
    if safe_line(id) == id == id.encode(encoding, "replace").decode(encoding):
        return shlex.quote(id)
    try:
        raw = os.fsencode(id)
    except UnicodeEncodeError:
        return ""
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in raw)
    return "" if b"\0" in raw else f"$'{''.join(escaped)}'"
