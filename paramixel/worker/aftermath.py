"""What users' code leaves in a worker: output, disturbed streams and child processes."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TextIO

from paramixel.model.events import Spawned
from paramixel.process import children
from paramixel.process.capture import joined
from paramixel.process.clock import clock
from paramixel.worker import coverage, streams

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_QUICKER_THAN_OPENING_A_FILE = 20e-6
_QUICKER_THAN_A_FORK = 150e-6
_LISTING_SHARE = 20
"""Listing child processes may take one part in this many of the test's own time."""


def tidy_after_leaf(frame: Frame, duration: float, stdout: TextIO, stderr: TextIO) -> None:
    """Collect its output, and undo what it did to the standard streams."""
    worker = frame.worker
    capture = worker.capture
    if frame.threaded or worker.files is None:
        collect_output(frame)
        return
    if sys.stdout is not stdout or sys.stderr is not stderr:
        sys.stdout, sys.stderr = stdout, stderr
    streams.empty_input()
    are_open = streams.flush()
    is_quick = duration < _QUICKER_THAN_OPENING_A_FILE
    # A slower test may have written by way of /dev/stdout, which only the files' sizes show.
    if capture is not None and not (is_quick and capture.is_undisturbed()):
        capture.redirect()
        if output := capture.take_output():
            _add_output(frame, output)
        if is_quick:
            capture.mark()
    if not are_open:
        streams.reopen(capture is not None)
    if duration > _QUICKER_THAN_A_FORK:
        note_children(frame, duration)
    if worker.covering:
        coverage.checkpoint(worker)


def collect_output(frame: Frame) -> None:
    if frame.worker.capture is not None:
        streams.flush()
        _add_output(frame, frame.worker.capture.take_output() or {})


def _add_output(frame: Frame, output: dict[str, str]) -> None:
    for name, text in output.items():
        frame.note(**{name: joined(frame.noted(name) or "", text)})


def note_children(frame: Frame, duration: float) -> None:
    """So that a process that is still there when the run ends can be traced to a test."""
    worker = frame.worker
    if not children.has_children():
        worker.child_listing_cost, worker.has_unlisted_children = 0.0, False
    elif duration < _LISTING_SHARE * worker.child_listing_cost:
        worker.has_unlisted_children = True
    else:
        import psutil  # noqa: F401  # Its import is no part of the cost.

        began = clock()
        culprit = None if worker.has_unlisted_children else frame.path
        worker.journal.send(Spawned(culprit, [child.pid for child in children.descendants()]))
        worker.child_listing_cost, worker.has_unlisted_children = clock() - began, False
