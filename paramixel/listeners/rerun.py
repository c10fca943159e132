"""The shell command that runs one failure again."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator
from itertools import islice
from typing import TYPE_CHECKING

from paramixel.listeners.rerun_ids import stands_alone
from paramixel.listeners.text import safe_line

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration
    from paramixel.model.report import Report
    from paramixel.model.result import Result

_MOST_STEPS = 8
_MOST_TARGETS = 8


def rerun_command(result: Result, report: Report, encoding: str) -> str:
    ids, targets = _ids(result, encoding), list(report.targets)
    if not ids:
        return ""
    words = list(_flags(result, report.configuration))
    if len(targets) > _MOST_TARGETS:  # As from a shell's glob.
        names = set(re.split(r"[./:]", ids[0]))
        targets = [each for each in targets if os.path.basename(each).removesuffix(".py") in names] or ids
    if all(stands_alone(id, targets, os.path.abspath(report.folder)) for id in ids):
        targets, ids = ids, []
    if ids or not all("::" in target for target in targets):  # Then folders may be searched.
        words += (_option("--ignore", path, encoding) for path in report.configuration.ignore)
    words += (_option("--id", id, encoding) for id in ids)
    if any(target.startswith("-") for target in targets):
        words.append("--")
    return " ".join(["paramixel run", *words, *(_quoted(target, encoding) for target in targets)])


def _option(name: str, value: str, encoding: str) -> str:
    return f"{name} {_quoted(value, encoding)}"


def _ids(result: Result, encoding: str) -> list[str]:
    """With the steps that the result counts on, and all that shared a Timeout which ran out.

    For a hook, an id that no command line can hold, or too many steps, an ancestor stands in.
    """
    ids: list[str] = []
    while (parent := result.parent) is not None:
        if (not ids or (result.kind == "timeout" and result.timed_out)) and not result.in_hook:
            ids = [result.id]
        if ids and parent.dependent:
            ids = [*islice(_earlier_steps(result, parent), _MOST_STEPS), *ids]
        if len(ids) > _MOST_STEPS or not all(_quoted(id, encoding) for id in ids):
            ids = []
        result = parent
    return ids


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
