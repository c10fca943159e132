"""Joins the JSON reports of a run's shards into one."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import islice

from paramixel.listeners.loading import load_report, recount
from paramixel.listeners.reports import Path
from paramixel.model.errors import ConfigurationException
from paramixel.model.ids import UNNAMED_ROOT
from paramixel.model.report import Report
from paramixel.model.result import Result

_ROLE_ORDER = {"before": 0, "body": 1, "after": 2}
_MOST_NAMED = 20

Found = tuple[Result, str]
"""A node, and the path of the report that it came from."""


def merge_reports(paths: Iterable[Path]) -> Report:
    """Raises ConfigurationException unless the reports hold each shard, and each test, exactly once."""
    named = [(load_report(path), os.fspath(path)) for path in paths]
    if not named:
        raise ConfigurationException("no report was given")
    named.sort(key=lambda pair: pair[0].configuration.shard or (0, 0))
    _check_shards(named)
    reports = [report for report, _ in named]
    if len(reports) == 1:
        return reports[0]
    _renumber_workers(reports)
    merged = _merged_run(named)
    roots = [(report.root, path) for report, path in named]
    if len({root.id for root, _ in roots}) > 1:
        roots = [(_below_unnamed_root(root), path) for root, path in roots]
    recount(merged, _merged_node(roots, None))
    return merged


def _check_shards(named: list[tuple[Report, str]]) -> None:
    shards = [(report.configuration.shard or (0, 0), path) for report, path in named]
    (_, total), first_path = shards[0]
    seen: dict[int, str] = {}
    for (number, of), path in shards:
        if of != total:
            first, other = (f"one of {n} shards" if n else "not a shard" for n in (total, of))
            raise ConfigurationException(f"{first_path!r} is {first}, but {path!r} is {other}")
        if total and number in seen:
            raise ConfigurationException(f"shard {number}/{total} is repeated: {seen[number]!r} and {path!r}")
        seen[number] = path
    missing = (f"{number}/{total}" for number in range(1, total + 1) if number not in seen)
    if names := ", ".join(islice(missing, _MOST_NAMED)):
        raise ConfigurationException(f"missing shard {names}{', ...' * (total - len(seen) > _MOST_NAMED)}")


def _renumber_workers(reports: list[Report]) -> None:
    first = 0
    for report in reports:
        highest = first - 1
        stack = [report.root]
        while stack:
            result = stack.pop()
            stack += (*result.children, *result.attempts)
            if result.worker is not None:
                result.worker += first
                highest = max(highest, result.worker)
        first = highest + 1


def _merged_run(named: list[tuple[Report, str]]) -> Report:
    reports = [report for report, _ in named]
    settings = [report.configuration for report in reports]
    configuration = settings[0].replace(
        shard=None,
        processes=sum(one.processes or 0 for one in settings),
        failure_on_skip=any(one.failure_on_skip for one in settings),
        failure_on_abort=any(one.failure_on_abort for one in settings),
    )
    merged = Report(configuration, sum(report.planned for report in reports))
    merged.start_method, merged.targets = reports[0].start_method, reports[0].targets
    merged.started_at = min(report.started_at for report in reports)
    merged.duration = max(report.duration for report in reports)
    for report, path in named:
        merged.errors += [f"{path}: {error}" for error in report.errors]
        merged.warnings += [f"{path}: {warning}" for warning in report.warnings]
        merged.cancelled = merged.cancelled or report.cancelled
        merged.signal = merged.signal or report.signal
    return merged


def _below_unnamed_root(result: Result) -> Result:
    if result.id == UNNAMED_ROOT:
        return result
    root = Result(UNNAMED_ROOT, UNNAMED_ROOT, "parallel", None)
    root.children, root.leaf, root.finished = [result], False, True
    root.status, root.duration = result.status, result.duration
    return root


def _merged_node(copies: list[Found], parent: Result | None) -> Result:
    """The worst copy stands for all, so a failure in any shard stays a counted failure."""
    nodes = [node for node, _ in copies]
    shown = max(nodes, key=_badness)
    shown.parent = parent
    if len(copies) == 1:
        return shown
    others = [node for node in nodes if node is not shown]
    if shown.in_hook:
        for other in others:
            shown.attempts = [*shown.attempts, *other.attempts, other]
            other.attempts = ()
            for node in other.walk():
                node.counted = False
        return shown
    if any(node.leaf for node in nodes):
        raise ConfigurationException(
            f"the test {shown.id!r} is in both {copies[0][1]!r} and {copies[1][1]!r}"
        )
    by_id: dict[str, list[Found]] = {}
    for node, path in copies:
        for child in node.children:
            by_id.setdefault(child.id, []).append((child, path))
    children = [_merged_node(found, shown) for found in by_id.values()]
    shown.children = sorted(children, key=lambda child: _ROLE_ORDER[child.role])
    if ran := [node for node in nodes if node.ran]:
        end = max(node.started + node.duration for node in ran)
        shown.started = min(node.started for node in ran)
        shown.duration, shown.ran = end - shown.started, True
    if cause := max((node for node in nodes if node.counted), key=_badness, default=None):
        shown.counted = True
        for field in ("message", "traceback", "stdout", "stderr", "crash", "timed_out"):
            setattr(shown, field, getattr(cause, field))
    return shown


def _badness(result: Result) -> tuple[int, bool]:
    return result.status.rank, result.counted
