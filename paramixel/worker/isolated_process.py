"""The life of one isolated test's process.

It answers in a file: a byte that says whether it used the worker's journal, a byte for the rank of its
status, and then the pickled details, if it has any.
"""

from __future__ import annotations

import atexit
import sys
from _pickle import dumps
from _thread import get_ident
from collections.abc import Callable
from os import pwrite
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.status import BY_RANK, Status
from paramixel.process import linux
from paramixel.worker import aftermath, coverage, stops, verdict
from paramixel.worker.leaving import leave

if TYPE_CHECKING:
    from paramixel.model.record import Record
    from paramixel.worker.frame import Frame

_LOADED_ON_FIRST_USE = ("paramixel.", "asyncio", "multiprocessing.connection", "psutil")


def run(frame: Frame, function: Callable[[], Status | None], file: int) -> NoReturn:
    worker, modules = frame.worker, len(sys.modules)
    linux.die_with_parent()
    atexit._clear()
    worker.isolated, worker.isolated_test = {}, frame
    worker.main_thread, frame.threaded, worker.has_unlisted_children = get_ident(), False, False
    journal = worker.journal
    transmit = journal.transmit

    def transmit_and_say_so(events: list[Record]) -> None:
        pwrite(file, b"J", 0)
        transmit(events)

    journal.transmit = transmit_and_say_so  # type: ignore[method-assign]
    if frame.action.time_limit or worker.configuration.timeout:
        stops.ready_for_limits(worker)
    if worker.covering:
        coverage.start(worker)
    try:
        status = function()
    except BaseException as error:
        status = frame.note_exception(error)
    status = frame.wind_up(status) or BY_RANK[frame.rank]
    if frame.interruption is not None:
        frame.note(stuck_at=verdict.where_it_was_stuck(frame))
    answer = status.rank.to_bytes()
    loaded = _loaded_since(modules) if len(sys.modules) > modules else []
    if frame.fields or frame.extras or loaded or worker.debugging:
        answer += dumps((frame.fields, frame.extras, loaded, worker.debugging), 5)

    def last_word() -> None:
        aftermath.note_children(frame, 1.0)
        journal.flush()
        pwrite(file, answer, 1)

    leave(worker, last_word)


def _loaded_since(count: int) -> list[str]:
    return [name for name in list(sys.modules)[count:] if name.startswith(_LOADED_ON_FIRST_USE)]
