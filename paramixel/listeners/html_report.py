"""One self-contained page. Results travel as JSON, and the page draws only those in view."""

import json
from collections.abc import Iterator
from importlib.resources import files
from itertools import islice

from paramixel.listeners.details import cause, rerun
from paramixel.listeners.lines import reason_for, went_wrong, word_for
from paramixel.listeners.text import safe_block, safe_line
from paramixel.listeners.totals import totals
from paramixel.model.report import Report
from paramixel.model.result import Result

_ROWS_AT_ONCE = 5000


def render(report: Report) -> Iterator[str]:
    page = files("paramixel.listeners") / "page"
    start, end = (page / "page.html").read_text("utf-8").split("<!-- data and scripts -->")
    yield start.replace("/* style */", (page / "page.css").read_text("utf-8"))
    run = {
        "totals": totals(report),
        "failed": bool(report.exit_code),
        "startedAt": report.started_at,
        "duration": report.duration,
        "processes": report.configuration.processes or 0,
        "shard": report.configuration.shard,
        "seed": None if report.configuration.shuffle is None else str(report.configuration.shuffle),
        "cancelled": safe_line(report.cancelled),
        "errors": list(map(safe_block, report.errors)),
        "warnings": list(map(safe_block, report.warnings)),
    }
    yield _data("run", run)
    rows = _rows(report)
    while chunk := list(islice(rows, _ROWS_AT_ONCE)):
        yield _data("rows", chunk)
    scripts = ((page / f"{name}.js").read_text("utf-8") for name in ("data", "tree", "timeline", "main"))
    yield f"<script>\n{''.join(scripts)}</script>{end}"


def _data(kind: str, value: object) -> str:
    # With no `<` inside, nothing in a name or an output can end the element.
    text = json.dumps(value, separators=(",", ":")).replace("<", "\\u003c")
    return f'<script type="application/json" class="{kind}">{text}</script>\n'


def _rows(report: Report) -> Iterator[list[object]]:
    """Parents first. `data.js` names the columns."""
    stack = [(report.root, 0, "", "")]
    while stack:
        result, depth, parent_id, attempt = stack.pop()
        row: list[object] = [
            depth,
            attempt or safe_line(result.name),
            0 if not attempt and result.id == f"{parent_id}/{result.name}" else safe_line(result.id),
            word_for(result),
            result.counted | result.leaf << 1 | result.ran << 2 | bool(attempt) << 3,
            round(result.started * 1e6),
            round(result.duration * 1e6),
            result.worker,
            result.pid,
            result.kind if result.role == "body" else result.role,
        ]
        if result.message or result.traceback or result.stdout or result.stderr or went_wrong(result):
            row.append(_details(report, result))
        yield row
        if result.children or result.attempts:
            stack += [(child, depth + 1, result.id, "") for child in reversed(result.children)]
            for number, other in reversed(list(enumerate(result.attempts, 1))):
                stack.append(
                    (other, depth + 1, result.id, "another run" if result.in_hook else f"try {number}")
                )


def _details(report: Report, result: Result) -> dict[str, str]:
    details = {
        "reason": reason_for(result),
        "cause": cause(result),
        "stdout": safe_block(result.stdout),
        "stderr": safe_block(result.stderr),
        "rerun": rerun(report, result) if went_wrong(result) else "",
    }
    return {name: text for name, text in details.items() if text}
