"""The shell command that runs one failure again."""

from __future__ import annotations

import os
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from paramixel.listeners.text import safe_line

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration
    from paramixel.model.result import Result

_MOST_STEPS = 8


def rerun_command(result: Result, configuration: Configuration, encoding: str) -> str:
    """It names the steps that the result counts on too.

    For a hook, an id that no command line can hold, or too many steps, it names an ancestor instead.
    """
    flags = list(_flags(result, configuration))
    ids: list[str] = []
    while (parent := result.parent) is not None:
        if not ids and not result.in_hook:
            ids = [result.id]
        if ids and parent.dependent:
            ids = [*islice(_earlier_steps(result, parent), _MOST_STEPS), *ids]
        if len(ids) > _MOST_STEPS or not all(_quoted(id, encoding) for id in ids):
            ids = []
        result = parent
    if any(id.startswith("-") for id in ids):
        flags.append("--")
    return " ".join(["paramixel run", *flags, *(_quoted(id, encoding) for id in ids)]) if ids else ""


def _earlier_steps(step: Result, sequence: Result) -> Iterator[str]:
    """By the clock, since a Container may shuffle its steps."""
    for other in sequence.children:
        if other.role == "body" and other.ran and other.id != step.id and other.started <= step.started:
            yield other.id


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
