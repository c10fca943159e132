"""`--isolate`: each test runs in a fork of the worker that has its set-up."""

from __future__ import annotations

import atexit
import os
import signal
import sys
from _pickle import dumps, loads
from _signal import SIGCHLD, getsignal, signal as set_signal  # type: ignore[import-not-found]  # Without the slow enums.
from _thread import get_ident
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from os import P_PID, WEXITED, WNOWAIT, _exit, ftruncate, getpid, pread, pwrite, waitid, waitpid
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.record import Record
from paramixel.model.status import BY_RANK, FAILED, Status
from paramixel.process import children, linux, native
from paramixel.process.commons import out_of_the_way
from paramixel.worker import coverage, verdict
from paramixel.worker.leaving import leave

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame
    from paramixel.worker.scope import Scope
    from paramixel.worker.state import Worker

_USED_JOURNAL = b"J"
"""The first byte of the verdict file. The verdict itself follows."""
_LOADED_ON_FIRST_USE = ("paramixel.", "asyncio", "multiprocessing.connection", "psutil")
_ANY_LENGTH = 2**16


def fork(frame: Frame, function: Callable[[], Status | None]) -> Status | None:
    worker = frame.worker
    if worker.commons is None:
        return function()
    if (not worker.may_fork or native.fork_hazard(worker.own_threads)) and _can_retire(frame):
        # It has run no test yet, so it can be this test's own process. The next gets a new set-up.
        worker.spent = True
        with _cut_off_from(frame.outer_scope()):
            return function()
    file = worker.verdict_files.pop() if worker.verdict_files else out_of_the_way(linux.anonymous_file())
    outer = frame.outer_scope()
    # If set-up ignores this signal or reaps in its handler, the test's exit status would be lost.
    on_child = None if frame.threaded else getsignal(SIGCHLD)
    if on_child:
        signal.signal(SIGCHLD, signal.SIG_DFL)
    # Under a ThreadPool, no other thread may be inside our own code when the fork is made.
    with worker.lock, worker.journal.lock:
        if outer is not None:
            outer.share(by_fork=True)
        generators = worker.generators.before_isolated_fork()
        worker.journal.flush()
        worker.forking = get_ident()
        pid = native.fork()
        worker.forking = None
        if pid:
            worker.isolated[pid] = frame
    if not pid:
        try:
            if on_child:
                set_signal(SIGCHLD, on_child)
            _enter(worker, frame, file)
            worker.generators.after_isolated_fork(generators)
            with _cut_off_from(outer):
                _run(frame, function, file)
        finally:
            _exit(os.EX_SOFTWARE)
    if worker.stops and frame.stopped:
        pass_on_interrupts(worker, linux.INTERRUPT)
    # It stays unreaped while it is listed, so that its id cannot become a stranger's.
    waitid(P_PID, pid, WEXITED | WNOWAIT)
    del worker.isolated[pid]
    status = _read_verdict(frame, file, waitpid(pid, 0)[1])
    if on_child:
        set_signal(SIGCHLD, on_child)
    worker.verdict_files.append(file)
    frame.note(pid=pid)
    return status


def pass_on_interrupts(worker: Worker, number: int) -> None:
    if worker.files is not None:
        ftruncate(worker.files.stack, 0)  # Ours only shows that we wait.
    for pid, frame in list(worker.isolated.items()):
        stop = frame.stop()
        if stop is not None and stop.kind != "skip":
            children.interrupt(pid, number)


@contextmanager
def _cut_off_from(outer: Scope | None) -> Iterator[None]:
    """What the test stores there must outlive its process."""
    scopes = [scope for scope in outer.chain() if not scope.outer] if outer else []
    if outer is not None:
        outer.share(by_fork=True)
    for scope in scopes:
        scope.outer = True
    try:
        yield
    finally:
        for scope in scopes:
            scope.outer = False


def _can_retire(frame: Frame) -> bool:
    assert frame.parent is not None
    return not frame.threaded and all(
        each.lineage is not None or each.action.resumes_after_crash for each in frame.parent.upwards()
    )


def _enter(worker: Worker, frame: Frame, file: int) -> None:
    linux.die_with_parent()
    atexit._clear()
    worker.own_threads, worker.isolated = 0, {}
    worker.isolated_test = frame
    worker.main_thread, frame.threaded = get_ident(), False
    journal = worker.journal
    transmit = journal.transmit

    def transmit_and_say_so(events: list[Record]) -> None:
        pwrite(file, _USED_JOURNAL, 0)
        transmit(events)

    journal.transmit = transmit_and_say_so  # type: ignore[method-assign]
    if frame.action.time_limit or worker.configuration.timeout:
        verdict.ready_for_limits(worker)
    if worker.covering:
        coverage.start(worker)


def _run(frame: Frame, function: Callable[[], Status | None], file: int) -> NoReturn:
    worker, modules = frame.worker, len(sys.modules)
    try:
        status = function()
    except BaseException as error:
        status = frame.note_exception(error)
    status = frame.wind_up(status) or BY_RANK[frame.rank]
    if frame.interruption is not None:
        frame.note(stuck_at=verdict.where_it_was_stuck(frame))
    loaded = (
        [name for name in list(sys.modules)[modules:] if name.startswith(_LOADED_ON_FIRST_USE)]
        if len(sys.modules) > modules
        else []
    )
    details = (
        dumps((frame.fields, frame.extras, loaded, worker.debugging), 5)
        if frame.fields or frame.extras or loaded or worker.debugging
        else b""
    )
    data = bytes([status.rank + 1]) + details

    def last_word() -> None:
        verdict.note_children(frame, 1.0)
        worker.journal.flush()
        pwrite(file, data, 1)

    leave(worker, last_word)


def _read_verdict(frame: Frame, file: int, wait_status: int) -> Status:
    worker = frame.worker
    data = pread(file, _ANY_LENGTH, 0)
    if len(data) == _ANY_LENGTH:
        data = pread(file, os.fstat(file).st_size, 0)
    ftruncate(file, 0)
    crashed = wait_status != 0 or len(data) < 2
    if data.startswith(_USED_JOURNAL):
        if crashed:
            _share_its_fate(wait_status)
        worker.journal.forget_latest()
    if not crashed:
        if len(data) > 2:
            frame.fields, frame.extras, loaded, worker.debugging = loads(data[2:])
            _load_for_later_tests(loaded)
        return BY_RANK[data[1] - 1]
    assert worker.files is not None
    crash = children.crash_of(wait_status)
    frame.note(**worker.files.take_remains(), crash=crash, message=str(crash), unexpected=True)
    return FAILED


def _load_for_later_tests(modules: list[str]) -> None:
    """Otherwise every test that fails, or uses the Store, would import the same things again."""
    for name in modules:
        try:
            __import__(name)
        except ImportError:
            pass


def _share_its_fate(wait_status: int) -> NoReturn:
    """It died with nodes open or a message half sent. The parent knows what to do about a dead worker."""
    code = os.waitstatus_to_exitcode(wait_status)
    if code < 0:
        import faulthandler

        faulthandler.disable()
        if -code != signal.SIGKILL:
            signal.signal(-code, signal.SIG_DFL)
        os.kill(getpid(), -code)
    _exit(code)
