"""JUnit XML, within the `junit-10` schema of the Jenkins xUnit plugin."""

import time
from collections.abc import Iterator
from html import escape

from paramixel.listeners.details import cause
from paramixel.listeners.lines import reason_for, went_wrong, word_for
from paramixel.listeners.text import first_line, safe_block, safe_line
from paramixel.model.ids import UNNAMED_ROOT
from paramixel.model.report import Report
from paramixel.model.result import Result
from paramixel.model.status import ABORTED, FAILED, PASSED, SKIPPED

_SUITE = "paramixel"
_SEPARATORS = ("/", "::", ".")


def render(report: Report) -> Iterator[str]:
    counts, settings = report.counts, report.configuration
    tags = {
        FAILED: "failure",
        SKIPPED: "skipped",
        ABORTED: "error" if settings.failure_on_abort else "skipped",
    }
    fatal_aborts = counts["aborted"] if settings.failure_on_abort else 0
    totals = (
        f'name="{_SUITE}" tests="{len(report.tests) + len(report.errors)}" failures="{counts["failed"]}" '
        f'errors="{fatal_aborts + len(report.errors)}" time="{report.duration:.3f}"'
    )
    skipped = counts["skipped"] + counts["aborted"] - fatal_aborts
    started = time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(report.started_at))
    yield f'<?xml version="1.0" encoding="utf-8"?>\n<testsuites {totals}>\n'
    yield f'<testsuite {totals} skipped="{skipped}" timestamp="{started}">\n'

    parent, class_name = None, _SUITE
    for test in report.tests:
        if test.parent is not parent:
            parent = test.parent
            class_name = _SUITE if parent is None or parent.id == UNNAMED_ROOT else _attribute(parent.id)
        head = (
            f'<testcase classname="{class_name}" name="{_attribute(_name(test))}" time="{test.duration:.3f}"'
        )
        body = "" if test.status is PASSED else _outcome(tags[test.status], test, _text(cause(test)))
        if test.attempts:
            body += "".join(_attempt(attempt, test) for attempt in test.attempts if went_wrong(attempt))
        if test.stdout or test.stderr:
            body += _output(test)
        yield f"{head}>{body}</testcase>\n" if body else f"{head}/>\n"
    for number, error in enumerate(report.errors, 1):
        yield (
            f'<testcase classname="{_SUITE}" name="error {number} outside any test" time="0.000">'
            f'<error type="error" message="{escape(first_line(error))}">{_text(error)}</error></testcase>\n'
        )
    if report.warnings:
        yield _element("system-err", "\n".join(report.warnings)) + "\n"
    yield "</testsuite>\n</testsuites>\n"


def _name(test: Result) -> str:
    """The id without its parent's. Unlike the name, that is unique within the class."""
    if test.parent is not None and test.id.startswith(test.parent.id):
        rest = test.id[len(test.parent.id) :]
        for separator in _SEPARATORS:
            if rest.startswith(separator):
                return rest[len(separator) :]
    return test.id


def _outcome(tag: str, result: Result, content: str) -> str:
    return (
        f'<{tag} type="{word_for(result).lower()}" message="{escape(reason_for(result))}">{content}</{tag}>'
    )


def _attempt(attempt: Result, test: Result) -> str:
    tag = "flakyFailure" if test.status is PASSED else "rerunFailure"
    return _outcome(tag, attempt, _element("stackTrace", cause(attempt)) + _output(attempt))


def _output(result: Result) -> str:
    return _element("system-out", result.stdout) + _element("system-err", result.stderr)


def _element(tag: str, text: str) -> str:
    return f"<{tag}>{_text(text)}</{tag}>" if text else ""


def _text(text: str) -> str:
    return escape(safe_block(text), quote=False)


def _attribute(text: str) -> str:
    return escape(safe_line(text))
