"""A node's outcome, when it does not simply pass."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING

from paramixel.model.errors import OutcomeException
from paramixel.model.events import Reprieve
from paramixel.model.status import ABORTED, BY_RANK, FAILED, PASSED, Status, worse
from paramixel.model.stop import timed_out
from paramixel.process.capture import joined

if TYPE_CHECKING:
    from paramixel.model.events import Fields
    from paramixel.worker.frame import Frame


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
    if worker.channels is not None:
        worker.request(Reprieve)  # A kill that is on its way must find this node running, and not the next.
    stuck_at = where_it_was_stuck(frame)
    if (stuck_at or frame.leaf) and worker.files is not None:
        worker.files.leave_word("")  # Only now, so that the dump is still there if we are killed before.
    if stop.kind == "cancel":
        if frame.leaf and not stuck_at:
            return status
        frame.note(message=stop.message, traceback=stuck_at, unexpected=False, pickled_exception=None)
        if frame.interruption is not None:
            earlier = frame.progress.ranks.values() if frame.progress else ()
            status = BY_RANK[max([frame.rank, *earlier])]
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

    files, raised = frame.worker.files, frame.interruption and render(frame.interruption)
    dump = files.read_stack() if files is not None and (frame.leaf or raised) else ""
    # A dump also has the other threads, but the exception has the carets.
    return raised if raised and "Another thread" not in dump else dump


def may_retry(frame: Frame, leaf: bool, tries: int) -> bool:
    if not leaf or tries >= frame.configuration.retries or frame.extras or frame.in_hook():
        return False
    assert frame.parent is not None
    return not frame.parent.stopped


def uphold(frame: Frame, retry: Status, failure: Fields | None) -> Status:
    """Only a pass clears a failure. `failure` is the try before, unless that killed its worker."""
    if retry is PASSED or retry is FAILED:
        return retry
    if retry is ABORTED and (stop := frame.stop()) and stop.kind == "cancel":
        return retry
    frame.fields = failure or {"message": f"it crashed or was killed, and was {retry} when tried again"}
    return FAILED


def as_seen_from_above(frame: Frame, status: Status) -> Status:
    assert frame.parent is not None
    if status is FAILED and frame.configuration.fail_fast and not frame.parent.may_absorb():
        frame.worker.stop_early()
    return PASSED if frame.noted("lost") else status
