"""What pytest reported about one test, on its way from a worker to the parent."""

from __future__ import annotations

import copy
import marshal
import sys
import warnings
from _pickle import dumps, loads
from typing import Any

import pytest

PLAIN, REPORT, WARNING, JUNIT, STOP = range(5)
Record = tuple[Any, ...]
"""Its kind, then:

PLAIN: location, when, duration, start, stop. For a passing report that holds nothing else.
REPORT: a pickled report or None, and a simpler copy if the first may be of no use.
WARNING: the pickled warning or None, its text, its module and class, the file, the line number, the line.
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
    data, simpler = _pickled(report), None
    if data is None or report.user_properties or len(vars(report)) != _PLAIN_FIELDS:
        simpler = dumps(_simplified(report))
    return REPORT, data, simpler


def unpack_report(record: Record) -> pytest.TestReport:
    report: pytest.TestReport = _unpickled(record[1]) or loads(record[2])
    return report


def pack_warning(warning: warnings.WarningMessage) -> Record:
    message, category = warning.message, warning.category
    place = warning.filename, warning.lineno, warning.line
    return WARNING, _pickled(message), str(message), category.__module__, category.__name__, *place


def unpack_warning(record: Record) -> warnings.WarningMessage:
    _, data, text, module, name, filename, lineno, line = record
    # The parent imports nothing for a warning's sake.
    message = _unpickled(data) if module in sys.modules else None
    if not isinstance(message, Warning) or str(message) != text:
        message = type(name, (Warning,), {"__module__": module})(text)
    return warnings.WarningMessage(message, type(message), filename, lineno, line=line)


def _simplified(report: pytest.TestReport) -> pytest.TestReport:
    """With text in place of what a test or a plugin has attached and the parent may not be able to load."""
    report = copy.copy(report)
    report.user_properties = [(name, _plain(value)) for name, value in report.user_properties]
    for name, value in vars(report).items():
        is_pytests = name == "longrepr" or type(value).__module__.startswith(("_pytest.", "pytest_"))
        vars(report)[name] = value if is_pytests and _pickled(value) else _plain(value)
    return report


def _plain(value: Any) -> object:
    try:
        marshal.dumps(value)
    except ValueError:
        return str(value)
    return value


def _unpickled(data: bytes | None) -> Any:
    try:
        return data and loads(data)
    except Exception:
        return None


def _pickled(value: object) -> bytes | None:
    try:
        data = dumps(value)
        loads(data)
    except Exception:
        return None
    return data
