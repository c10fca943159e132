"""The JSON report. `docs/report.schema.json` describes it."""

import json
from collections.abc import Iterator, Sequence
from json.encoder import encode_basestring_ascii as quoted
from operator import attrgetter

from paramixel import __version__
from paramixel.model.report import Report
from paramixel.model.result import Result
from paramixel.model.status import BY_RANK

SCHEMA = 1
TEXT_FIELDS = ("message", "traceback", "stdout", "stderr")
FLAGS = ("timed_out", "lost", "unexpected", "flaky")
RUN_FIELDS = ("planned", "started_at", "duration", "start_method", "start_reason", "cancelled", "signal")
SETTINGS = ("processes", "shard", "shuffle", "slow", "failure_on_skip", "failure_on_abort")

_RARE_FIELDS = TEXT_FIELDS + FLAGS
_rare_values = attrgetter(*_RARE_FIELDS)
_STATUS_NAMES = [str(status) for status in BY_RANK]


def render(report: Report) -> Iterator[str]:
    head = {
        "schema": SCHEMA,
        "version": __version__,
        "status": str(report.status),
        "exit_code": report.exit_code,
        "counts": report.counts,
        "errors": report.errors,
        "warnings": report.warnings,
        "targets": report.targets,
        **{name: getattr(report, name) for name in RUN_FIELDS},
        **{name: getattr(report.configuration, name) for name in SETTINGS},
    }
    yield json.dumps(head)[:-1] + ', "root":\n'
    # A stack of its own: through nested generators, each line would cost as much as the tree is deep.
    stack: list[Result | str] = ["}\n", report.root]
    while stack:
        item = stack.pop()
        if isinstance(item, str):
            yield item
        elif item.children or item.attempts:
            yield _fields(item)
            stack += reversed([*_array("attempts", item.attempts), *_array("children", item.children), "}"])
        else:
            yield _fields(item) + "}"


def _array(name: str, results: Sequence[Result]) -> list[Result | str]:
    if not results:
        return []
    items: list[Result | str] = [",\n"] * (2 * len(results))
    items[0], items[1::2] = f', "{name}": [\n', results
    return [*items, "]"]


def _fields(result: Result) -> str:
    text = (
        f'{{"name": {quoted(result.name)}, "id": {quoted(result.id)}, "kind": {quoted(result.kind)}, '
        f'"role": "{result.role}", "status": "{_STATUS_NAMES[result.status.rank]}", '
        f'"started": {result.started:.6f}, "duration": {result.duration:.6f}'
    )
    if result.pid is not None:
        text += f', "pid": {result.pid}'
    if result.worker is not None:
        text += f', "worker": {result.worker}'
    if result.counted:
        text += ', "counted": true'
    if not result.ran:
        text += ', "ran": false'
    if result.leaf == bool(result.children):
        text += f', "leaf": {json.dumps(result.leaf)}'
    if result.dependent:
        text += ', "dependent": true'
    if result.crash:
        text += f', "crash": {json.dumps(result.crash._asdict())}'
    values = _rare_values(result)
    if any(values):
        text += ", " + json.dumps({k: v for k, v in zip(_RARE_FIELDS, values, strict=True) if v})[1:-1]
    return text
