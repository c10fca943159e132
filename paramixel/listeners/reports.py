"""Report files. The suffix of a path chooses the format."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING

from paramixel.model.errors import ConfigurationException

if TYPE_CHECKING:
    from paramixel.model.report import Report

Path = str | os.PathLike[str]

_FORMATS = {".txt": "text_report", ".json": "json_report", ".xml": "junit_report", ".html": "html_report"}


def check_report_paths(paths: Iterable[Path]) -> list[str]:
    """Fail before the run, not after it. The paths come back absolute, safe from a test's `chdir`."""
    paths = list(paths)
    for path in paths:
        _format_of(path)
    for path in paths:
        if os.path.exists(path) and not os.path.isfile(path):
            raise ConfigurationException(_cannot_write(path, "it is not a file"))
        try:
            draft = _draft_for(path)
            open(draft, "w").close()
            os.remove(draft)
        except OSError as error:
            raise ConfigurationException(_cannot_write(path, error.strerror)) from None
    return [os.path.abspath(path) for path in paths]


def write_reports(report: Report, paths: Iterable[Path]) -> None:
    """A reader sees the old file or the whole new one. A failure goes in `report.errors`."""
    written: list[Path] = []
    remaining = list(paths)
    while remaining:
        path = remaining.pop(0)
        try:
            _write(report, path)
            written.append(path)
        except OSError as error:
            report.errors.append(_cannot_write(path, error.strerror))
            # That error fails the run, and the reports must agree with the exit code.
            remaining, written = remaining + written, []


def _write(report: Report, path: Path) -> None:
    render = import_module(f"paramixel.listeners.{_format_of(path)}").render
    draft = _draft_for(path)
    try:
        with open(draft, "w", encoding="utf-8") as file:
            file.writelines(render(report))
        os.replace(draft, os.path.realpath(path))
    finally:
        with suppress(OSError):
            os.remove(draft)


def _format_of(path: Path) -> str:
    module = _FORMATS.get(os.path.splitext(path)[1].lower())
    if module is None:
        raise ConfigurationException(_cannot_write(path, f"its suffix must be one of {', '.join(_FORMATS)}"))
    return module


def _draft_for(path: Path) -> str:
    folder = os.path.dirname(os.path.realpath(path))
    if not os.path.exists(folder):
        os.makedirs(folder, exist_ok=True)
    return os.path.join(folder, f".paramixel-{os.urandom(6).hex()}.tmp")


def _cannot_write(path: Path, reason: str | None) -> str:
    return f"cannot write the report {os.fspath(path)!r}: {reason}"
