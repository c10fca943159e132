"""`--isolate`: each test runs in a fork of the worker that has its set-up.

After a fork, every page that either side writes to costs a fault, and merely using an object writes to
it. So the usual path here makes few calls.
"""

from __future__ import annotations

import os
import signal
from _pickle import loads
from _signal import SIGCHLD, getsignal, signal as set_signal  # type: ignore[import-not-found]  # Without the slow enums.
from _thread import get_ident
from collections.abc import Callable
from os import P_PID, WEXITED, WNOWAIT, _exit, ftruncate, getpid, pread, waitid, waitpid
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.status import BY_RANK, FAILED, Status
from paramixel.process import children, linux, native
from paramixel.process.commons import out_of_the_way
from paramixel.worker import isolated_process, stops

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_USUAL_LENGTH = 256


def fork(frame: Frame, function: Callable[[], Status | None]) -> Status | None:
    worker = frame.worker
    if worker.commons is None:
        return function()
    if (not worker.may_fork or native.fork_hazard()) and _can_retire(frame):
        return _run_in_place(frame, function)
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
        seeded = worker.generators.before_isolated_fork()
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
            if seeded is not None:
                worker.generators.after_isolated_fork(seeded)
            if outer is not None:
                outer.cut_off()
            isolated_process.run(frame, function, file)
        finally:
            _exit(os.EX_SOFTWARE)
    if worker.stops and frame.stopped:
        stops.pass_on(worker, linux.INTERRUPT)
    # It stays unreaped while it is listed, so that its id cannot become a stranger's.
    waitid(P_PID, pid, WEXITED | WNOWAIT)
    del worker.isolated[pid]
    status = _read_verdict(frame, file, waitpid(pid, 0)[1])
    if on_child:
        set_signal(SIGCHLD, on_child)
    worker.verdict_files.append(file)
    frame.note(pid=pid)
    return status


def _run_in_place(frame: Frame, function: Callable[[], Status | None]) -> Status | None:
    """The worker has run no test yet, so it can be this test's own process. The next gets a new set-up."""
    frame.worker.spent = True
    scopes = []
    if (outer := frame.outer_scope()) is not None:
        outer.share(by_fork=True)
        scopes = outer.cut_off()
    try:
        return function()
    finally:
        for scope in scopes:
            scope.outer = False


def _can_retire(frame: Frame) -> bool:
    assert frame.parent is not None
    return not frame.threaded and all(
        each.lineage is not None or each.action.resumes_after_crash for each in frame.parent.upwards()
    )


def _read_verdict(frame: Frame, file: int, wait_status: int) -> Status:
    worker = frame.worker
    data = pread(file, _USUAL_LENGTH, 0)
    if len(data) == _USUAL_LENGTH:
        data = pread(file, os.fstat(file).st_size, 0)
    ftruncate(file, 0)
    crashed = wait_status != 0 or len(data) < 2
    if data and data[0]:
        if crashed:
            _share_its_fate(wait_status)
        worker.journal.forget_latest()
    if not crashed:
        if len(data) > 2:
            frame.fields, frame.extras, loaded, worker.debugging = loads(data[2:])
            _load_for_later_tests(loaded)
        return BY_RANK[data[1]]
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
