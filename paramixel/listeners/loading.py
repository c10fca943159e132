"""Reads a JSON report back."""

from __future__ import annotations

import json
import math
import os
from typing import Any

from paramixel.listeners.json_report import FLAGS, RUN_FIELDS, SCHEMA, SETTINGS, TEXT_FIELDS
from paramixel.listeners.reports import Path
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ConfigurationException
from paramixel.model.report import Report
from paramixel.model.result import Crash, Result
from paramixel.model.status import BY_RANK

_NUMBER = (int, float)
_NODE_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("name", "id", "kind", "role", "status", *TEXT_FIELDS), (str,)),
    **dict.fromkeys(("counted", "ran", "leaf", "dependent", *FLAGS), (bool,)),
    **dict.fromkeys(("started", "duration"), _NUMBER),
    **dict.fromkeys(("pid", "worker"), (int,)),
    **dict.fromkeys(("children", "attempts"), (list,)),
    "crash": (dict,),
}
_RUN_TYPES: dict[str, tuple[type, ...]] = {
    **dict.fromkeys(("start_method", "start_reason", "cancelled"), (str,)),
    **dict.fromkeys(("failure_on_skip", "failure_on_abort"), (bool,)),
    **dict.fromkeys(("started_at", "duration", "slow"), _NUMBER),
    **dict.fromkeys(("planned", "signal", "processes", "shuffle"), (int,)),
    **dict.fromkeys(("errors", "warnings", "targets", "shard"), (list,)),
    **dict.fromkeys(("root", "counts"), (dict,)),
}
_STATUSES = {str(status): status for status in BY_RANK}


def load_report(path: Path) -> Report:
    """Raises ConfigurationException, with the path and the cause, for anything but a whole report."""
    try:
        with open(path, "rb") as file:
            return _report(json.load(file))
    except OSError as error:
        reason = error.strerror
    except (json.JSONDecodeError, UnicodeDecodeError) as error:
        reason = f"it is not JSON ({error})"
    except (ValueError, RecursionError, ConfigurationException) as error:
        reason = str(error)
    raise ConfigurationException(f"cannot read the report {os.fspath(path)!r}: {reason}")


def recount(report: Report, root: Result) -> None:
    """Conclude from the `counted` flags, which the runs that made the tree have set."""
    report.root = root
    report.tests = [result for result in root.walk() if result.counted]
    statuses = [test.status for test in report.tests]
    report.counts = {name: statuses.count(_STATUSES[name]) for name in report.counts}


def _report(data: Any) -> Report:
    if not isinstance(data, dict) or "schema" not in data:
        raise ValueError("it is not a Paramixel JSON report")
    if data["schema"] != SCHEMA:
        raise ValueError(f"it has schema {data['schema']!r}, and this version reads schema {SCHEMA}")
    fields = _checked(data, _RUN_TYPES, ("root", "counts"))
    if shard := fields.pop("shard", None):
        if [type(number) for number in shard] != [int, int] or not 1 <= shard[0] <= shard[1]:
            raise ValueError(f"'shard' must be [K, N] with K from 1 to N, not {shard!r}")
        fields["shard"] = tuple(shard)
    report = Report(Configuration(**{name: fields[name] for name in SETTINGS if name in fields}))
    vars(report).update({name: fields[name] for name in RUN_FIELDS if name in fields})
    report.errors = [str(error) for error in fields.get("errors", ())]
    report.warnings = [str(warning) for warning in fields.get("warnings", ())]
    report.targets = [str(target) for target in fields.get("targets", ())]
    recount(report, _result(fields["root"], None))
    if not report.tests:
        report.conclude(report.root)
    if any(fields["counts"].get(name, 0) != count for name, count in report.counts.items()):
        raise ValueError(f"its counts are {fields['counts']}, but its tree holds {report.counts}")
    return report


def _result(data: Any, parent: Result | None) -> Result:
    try:
        fields = _checked(data, _NODE_TYPES, ("name", "id", "kind", "status"))
        if fields["status"] not in _STATUSES or fields.get("role", "body") not in ("before", "body", "after"):
            raise ValueError(f"{fields['id']!r} has an unknown status or role")
        if crash := fields.pop("crash", None):
            crash = _checked(crash, {"signal": (str,), "exit_code": (int,)}, ())
            fields["crash"] = Crash(crash.get("signal"), crash.get("exit_code"))
    except ValueError as error:
        raise ValueError(f"{f'below {parent.id!r}' if parent else 'at the root'}, {error}") from None
    result = Result(fields["name"], fields["id"], fields["kind"], parent)
    vars(result).update(fields, status=_STATUSES[fields["status"]], finished=True)
    if result.role != "body" or (parent and parent.in_hook):
        result.in_hook = True
    if children := fields.get("children"):
        result.children = [_result(child, result) for child in children]
        result.leaf = fields.get("leaf", False)
    if attempts := fields.get("attempts"):
        result.attempts = [_result(attempt, parent) for attempt in attempts]
    return result


def _checked(data: Any, types: dict[str, tuple[type, ...]], required: tuple[str, ...]) -> dict[str, Any]:
    """The known fields that are not null. A later version may add others."""
    if not isinstance(data, dict):
        raise ValueError(f"an object is expected in place of {data!r:.40}")
    fields = {name: value for name, value in data.items() if name in types and value is not None}
    for name, value in fields.items():
        if type(value) not in types[name] or (type(value) is float and not math.isfinite(value)):
            raise ValueError(f"{name!r} cannot be {value!r:.40}")
    for name in required:
        if name not in fields:
            raise ValueError(f"{name!r} is missing")
    return fields
