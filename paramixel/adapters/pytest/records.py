"""What pytest reported about one test, on its way from a worker to the parent."""

from __future__ import annotations

import copy
import warnings
from _pickle import dumps, loads
from typing import Any

import pytest

PLAIN, REPORT, WARNING, JUNIT, STOP = range(5)
Record = tuple[Any, ...]
"""Its kind, then:

PLAIN: location, when, duration, start, stop. For a passing report that holds nothing else.
REPORT: a pickled report.
WARNING: the pickled warning or None, its text, its class name, the file, the line number, the line.
JUNIT: a node id or None, a name, a value.
STOP: how (shouldfail, shouldstop, interrupt, exit or error), the reason, an exit code or None.
"""

_PLAIN_FIELDS = len(vars(pytest.TestReport("a", ("", 0, ""), {}, "passed", None, "call")))


def pack_report(report: pytest.TestReport, *, same_keywords: bool) -> Record:
    if (
        report.outcome == "passed"
        and same_keywords
        and not (report.sections or report.user_properties or report.longrepr)
        and type(report) is pytest.TestReport
        and len(vars(report)) == _PLAIN_FIELDS
    ):
        return PLAIN, report.location, report.when, report.duration, report.start, report.stop
    if data := _pickled(report):
        return REPORT, data
    # A plugin or a test has attached something that cannot travel. Its text can.
    report = copy.copy(report)
    report.user_properties = [(name, _portable(value)) for name, value in report.user_properties]
    vars(report).update({name: _portable(value) for name, value in vars(report).items()})
    return REPORT, dumps(report)


def pack_warning(warning: warnings.WarningMessage) -> Record:
    message, category = warning.message, warning.category
    data = _pickled(message)
    if not data or str(loads(data)) != str(message):
        data = None
    return WARNING, data, str(message), category.__name__, warning.filename, warning.lineno, warning.line


def unpack_warning(record: Record) -> warnings.WarningMessage:
    _, data, text, name, filename, lineno, line = record
    message = loads(data) if data else None
    if not isinstance(message, Warning):
        message = type(name, (Warning,), {})(text)
    return warnings.WarningMessage(message, type(message), filename, lineno, line=line)


def _portable(value: object) -> object:
    return value if _pickled(value) else str(value)


def _pickled(value: object) -> bytes | None:
    try:
        data = dumps(value)
        loads(data)
    except Exception:
        return None
    return data
