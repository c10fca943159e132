"""The less common parts of a node's ending: output, exceptions, limits, retries and leaks."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, TextIO

from paramixel.model.errors import OutcomeException
from paramixel.model.events import Spawned
from paramixel.model.status import ABORTED, FAILED, PASSED, Status, worse
from paramixel.model.stop import timed_out
from paramixel.process import children, linux
from paramixel.process.capture import joined
from paramixel.process.clock import clock
from paramixel.worker import coverage, streams

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame
    from paramixel.worker.state import Worker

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
        worker.child_listing_cost = 0.0
    elif duration >= _LISTING_SHARE * worker.child_listing_cost:
        import psutil  # noqa: F401  # Its import is no part of the cost.

        began = clock()
        worker.journal.send(Spawned(frame.path, [child.pid for child in children.descendants()]))
        worker.child_listing_cost = clock() - began


def note_exception(frame: Frame, error: BaseException) -> None:
    from paramixel.process.exceptions import pack_exception, text_of
    from paramixel.worker.tracebacks import describe

    frame.worker.journal.flush()
    deliberate = isinstance(error, OutcomeException)
    if isinstance(error, OutcomeException) and error.status.rank < ABORTED.rank:
        message, text = text_of(error), ""
    else:
        message, text = describe(error)
    earlier = frame.noted("traceback")
    if earlier:
        frame.note(traceback=joined(earlier + "\n", text))
    else:
        frame.note(message=message, traceback=text, pickled_exception=pack_exception(error))
    if not deliberate:
        frame.note(unexpected=True)
    if frame.configuration.pdb and text and error.__traceback__:
        import pdb

        print(f"\n{text}", file=sys.stderr)
        pdb.post_mortem(error.__traceback__)


def overrule(frame: Frame, status: Status, overran: float | None, ended: float) -> Status:
    """What a time limit, a cancellation or an earlier crash makes of the node's own outcome."""
    worker = frame.worker
    if frame.progress is not None and frame.progress.failed:
        status = FAILED
    stop = frame.stop()
    if (stop is None or stop.kind == "skip") and overran:
        # It ended before the parent could interrupt it.
        stop = None if worker.debugging or frame.configuration.pdb else timed_out(frame.path, overran, ended)
    if stop is None or stop.kind == "skip":
        return status
    stuck_at = where_it_was_stuck(frame)
    if stop.kind == "cancel":
        if frame.leaf and not stuck_at:
            return status
        frame.note(message=stop.message, traceback=stuck_at, unexpected=False, pickled_exception=None)
        return ABORTED if frame.leaf else worse(status, ABORTED)
    later = frame.noted("traceback") or ""
    frame.note(
        message=stop.message, timed_out=True, traceback=stuck_at + later, pickled_exception=None, lost=False
    )
    if frame.leaf or stuck_at:
        frame.note(unexpected=True)
    return FAILED


def where_it_was_stuck(frame: Frame) -> str:
    if frame.fields and "stuck_at" in frame.fields:  # Its isolated process has said.
        return str(frame.fields.pop("stuck_at"))
    from paramixel.worker.tracebacks import render

    # The dump is taken last, so that it is still there if we are killed meanwhile.
    files, raised = frame.worker.files, frame.interruption and render(frame.interruption)
    dump = files.take_stack() if files is not None and (frame.leaf or raised) else ""
    # A dump also has the other threads, but the exception has the carets.
    return raised if raised and "Another thread" not in dump else dump


def ready_for_limits(worker: Worker) -> None:
    """Keep a sleeping thread that takes our signal when a test has blocked it, and so get its stack."""
    if worker.files is None:
        return
    import _thread
    import signal

    asleep = _thread.allocate_lock()
    asleep.acquire()
    # The thread inherits this mask, so the signals that tests wait for never go to it.
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {linux.LAST_CALL})
    try:
        _thread.start_new_thread(asleep.acquire, ())
        worker.own_threads = 1
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def may_retry(frame: Frame, leaf: bool, tries: int) -> bool:
    if not leaf or tries >= frame.configuration.retries or frame.extras or frame.in_hook():
        return False
    assert frame.parent is not None
    return not frame.parent.stopped


def as_seen_from_above(frame: Frame, status: Status) -> Status:
    assert frame.parent is not None
    if status is FAILED and frame.configuration.fail_fast and not frame.parent.may_absorb():
        frame.worker.stop_early()
    return PASSED if frame.noted("lost") else status
