"""The shell command that runs one failure again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING

from paramixel.listeners.text import safe_line

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration
    from paramixel.model.result import Result


def rerun_command(result: Result, configuration: Configuration, encoding: str) -> str:
    """For a hook, or an id that no command line can hold, it runs the nearest ancestor that will do."""
    flags = "".join(f"{flag} " for flag in _flags(result, configuration))
    while result.parent is not None:
        if not result.in_hook and (argument := _quoted(result.id, encoding)):
            return f"paramixel run {flags}{'-- ' * result.id.startswith('-')}{argument}"
        result = result.parent
    return ""


def _flags(result: Result, configuration: Configuration) -> Iterator[str]:
    """Those without which it might pass, hang or fill the memory. Not `-D`, which may hold secrets."""
    if configuration.framework != "auto":
        yield f"--framework {configuration.framework}"
    if configuration.start_method != "auto":
        yield f"--start-method {configuration.start_method}"
    if configuration.isolate:
        yield "--isolate"
    if configuration.timeout and result.timed_out:
        yield f"--timeout {configuration.timeout:g}"
    if configuration.max_memory and result.crash:
        megabytes, rest = divmod(configuration.max_memory, 1 << 20)
        yield f"--max-memory {configuration.max_memory if rest else f'{megabytes}M'}"


def _quoted(id: str, encoding: str) -> str:
    if safe_line(id) == id == id.encode(encoding, "replace").decode(encoding):
        return shlex.quote(id)
    try:
        raw = os.fsencode(id)
    except UnicodeEncodeError:
        return ""
    escaped = (chr(byte) if 32 <= byte < 127 and byte not in b"'\\!" else f"\\{byte:03o}" for byte in raw)
    return "" if b"\0" in raw else f"$'{''.join(escaped)}'"
