"""A worker process, from its fork to its exit."""

from __future__ import annotations

import atexit
import errno
import faulthandler
import os
import signal
import struct
import sys
from _socket import AF_UNIX, SCM_RIGHTS, SOL_SOCKET, socket, socketpair
from _thread import get_ident
from collections.abc import Callable
from os import _exit, read
from typing import NoReturn

from paramixel.model.action import Action
from paramixel.model.events import Leaving, Problem, Ready
from paramixel.model.record import Record
from paramixel.process import linux, native, wire
from paramixel.process.capture import CaptureFiles
from paramixel.process.commons import Commons, out_of_the_way
from paramixel.process.nursery import Nursery
from paramixel.process.orders import Channels
from paramixel.process.randomness import Generators
from paramixel.process.table_client import TableClient
from paramixel.worker import batch, coverage, stops, streams
from paramixel.worker.journal import PipeJournal, cut_off
from paramixel.worker.leaving import leave
from paramixel.worker.mailbox import Mailbox
from paramixel.worker.scope import Scope, Stores
from paramixel.worker.spec import WorkerSpec
from paramixel.worker.state import Worker

_OTHER_FATAL_SIGNALS = (signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTRAP, signal.SIGSYS)
"""Those that `faulthandler.enable` leaves out."""

_living: list[Worker] = []
"""The worker that this process is, or was forked from."""


def _mark_stray() -> None:
    for worker in _living:
        if worker.forking != get_ident():
            worker.stray = True
            if worker.stores.table is not None:
                worker.stores.table.disconnect()  # Or the worker's locks would outlive it.
            # A test's own child must not write its stack among ours.
            faulthandler.disable()
            for number in _OTHER_FATAL_SIGNALS:
                if signal.getsignal(number) == signal.SIG_DFL:
                    faulthandler.unregister(number)


os.register_at_fork(after_in_child=_mark_stray)


class Cradle:
    """What a nursery gives each of its workers."""

    spawned = False
    remote = False
    make_journal: Callable[[int, int], PipeJournal] = PipeJournal
    ancestor: Worker | None = None
    """The worker that this nursery was forked from, whose set-up its workers already have."""

    def __init__(
        self,
        load_spec: Callable[[], WorkerSpec],
        finder: batch.Finder | None,
        commons: Commons,
        generators: Generators,
    ) -> None:
        self._load_spec = load_spec
        self._finder = finder
        self._commons = commons
        self._generators = generators
        self.stores = Stores(TableClient(commons))

    def live(self, number: int, channels: Channels, files: CaptureFiles) -> NoReturn:
        channels = Channels(*map(out_of_the_way, channels[:]))
        files = CaptureFiles(*map(out_of_the_way, files.descriptors()))
        journal = self.make_journal(channels.journal, channels.control)
        began: list[bool] = []
        try:
            worker = Worker(number, self._load_spec(), journal, Mailbox(_receiver(channels.control)))
            self._equip(worker, channels, files)

            def work() -> None:
                began.append(True)
                if self.ancestor is None:
                    worker.surroundings.rebase()
                journal.ring(Ready(os.getpid()))
                batch.work(worker, self._finder, _permit_taker(channels.permits))

            if self.ancestor is None:
                worker.spec.hooks.serve(worker, work)
            else:
                work()
            if not began:
                raise RuntimeError("its set-up ended before it could run a test")
        except BaseException as error:
            if isinstance(error, OSError) and error.errno == errno.EBADF:
                cut_off()
            if began:
                raise
            journal.ring(Problem("fatal", f"a worker could not start: {_explain(error)}"))
            _exit(os.EX_SOFTWARE)
        leave(worker, lambda: journal.ring(Leaving()))

    def _equip(self, worker: Worker, channels: Channels, files: CaptureFiles) -> None:
        capture = worker.configuration.capture
        worker.channels, worker.commons, worker.flags = channels, self._commons, self._commons.flags
        worker.files, worker.capture = files, files if capture else None
        worker.stores, worker.generators = self.stores, self._generators
        worker.spawned, worker.remote, worker.may_fork = self.spawned, self.remote, not self.spawned
        if self.ancestor is not None:
            worker.surroundings, worker.inherits = self.ancestor.surroundings, True
        assert self.stores.table is not None
        self.stores.table.while_blocked, self.stores.running = worker.blocked, worker.running
        _living[:] = [worker]
        os.environ["PARAMIXEL_WORKER"] = str(worker.number)
        if capture:
            files.redirect()
        streams.reopen(capture)
        self._generators.enter_child(worker.number)
        _forget_parents_duties()
        faulthandler.disable()
        faulthandler.enable(files.stack, all_threads=True)
        for number in _OTHER_FATAL_SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                faulthandler.register(number, files.stack, all_threads=True, chain=True)
        stops.listen(worker, channels.stops, files.stack)
        sys.breakpointhook = lambda *args, **keywords: _debug(worker)
        if worker.spec.coverage is not None:
            coverage.start(worker)


def fork_nursery(worker: Worker, units: dict[int, Action], scope: Scope) -> int:
    """Fork a nursery whose workers have all that this process has, and send the parent its link."""
    assert worker.commons is not None and worker.channels is not None
    ours, theirs = socketpair(AF_UNIX)
    generators = Generators()
    pid = native.fork()
    if not pid:
        try:
            theirs.close()
            os.setpgid(0, 0)
            faulthandler.unregister(linux.LAST_CALL)
            for descriptor in worker.channels[:]:
                os.close(descriptor)
            cradle = Cradle(lambda: worker.spec, lambda path: units.__getitem__, worker.commons, generators)
            cradle.ancestor, cradle.stores, cradle.spawned = worker, worker.stores, worker.spawned
            worker.stores.spoiled = False  # What we have is the truth for these workers.
            worker.stores.inherited = {each.id: each for each in scope.chain()}
            Nursery(ours, cradle.live, worker.commons, worker.configuration.max_memory).serve()
        finally:
            _exit(os.EX_SOFTWARE)
    ours.close()
    control = socket(fileno=worker.channels.control)
    control.setblocking(True)
    control.sendmsg([b"!"], [(SOL_SOCKET, SCM_RIGHTS, struct.pack("i", theirs.fileno()))])
    control.detach()
    theirs.close()
    return pid


def _receiver(control: int) -> Callable[[], list[Record]]:
    decoder = wire.Decoder()
    os.set_blocking(control, True)

    def receive() -> list[Record]:
        try:
            data = read(control, 2**16)
        except OSError:
            data = b""
        if not data:
            _exit(os.EX_IOERR)
        return decoder.feed(data)

    return receive


def _permit_taker(permits: int) -> Callable[[], bool]:
    def take_permit() -> bool:
        try:
            return bool(read(permits, 1))
        except OSError:
            return False

    return take_permit


def _forget_parents_duties() -> None:
    """The parent runs its own exit handlers, and waits for its own children."""
    atexit._clear()
    if process := sys.modules.get("multiprocessing.process"):
        process._children.clear()
    if util := sys.modules.get("multiprocessing.util"):
        atexit.register(util._exit_function)


def _debug(worker: Worker) -> None:
    from paramixel.worker.debugger import break_in

    break_in(worker, sys._getframe(2))


def _explain(error: BaseException) -> str:
    from paramixel.model.errors import ParamixelException
    from paramixel.worker.tracebacks import render

    return str(error) if isinstance(error, ParamixelException) else "\n" + render(error)
