"""`processes=0`: the parent is its own only worker, and the engine runs whenever that reports."""

from __future__ import annotations

import os
import signal
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import TYPE_CHECKING, NoReturn

from paramixel.model.events import Exited, Finished, Leaving, Ready, Started
from paramixel.model.record import Record
from paramixel.model.result import Crash
from paramixel.model.stop import Stop
from paramixel.process import linux
from paramixel.process.commons import HALTED
from paramixel.worker import batch
from paramixel.worker.frame import Frame
from paramixel.worker.journal import Journal
from paramixel.worker.mailbox import Mailbox
from paramixel.worker.state import Worker

if TYPE_CHECKING:
    from paramixel.driver.signals import Interruptions
    from paramixel.engine.engine import Engine
    from paramixel.model.action import Action
    from paramixel.model.report import Report
    from paramixel.worker.spec import WorkerSpec


class _OwnSite:
    capacity: int | None = None
    has_tree = True

    def __init__(self, spec: WorkerSpec, journal: Journal) -> None:
        self._inbox: SimpleQueue[Record] = SimpleQueue()
        self.worker = Worker(0, spec, journal, Mailbox(lambda: [self._inbox.get()]))

    def launch(self, number: int) -> None:
        pass

    def send(self, number: int, message: Record) -> None:
        self._inbox.put(message)

    def grant(self, number: int, permits: int) -> int:
        return 0

    def reclaim(self, number: int, permits: int) -> int:
        return 0

    def interrupt(self, number: int, stop: Stop) -> None:
        self.worker.stops.append(stop)

    def kill(self, number: int) -> None:
        """There is no process to kill, so interrupt it once more, even in teardown."""
        frame = self.worker.calling
        if frame is not None:
            frame.interruption = None
            if not frame.stopped:
                self.interrupt(number, Stop(frame.path, "cancel", "interrupted", self.worker.now()))


class Inline(Journal):
    """The worker's journal, and the engine's `Sites`."""

    def __init__(self, spec: WorkerSpec, root: Action) -> None:
        super().__init__()
        self.home = _OwnSite(spec, self)
        self._root = root
        self._worker = self.home.worker
        self._turn: Callable[[list[Record]], None] = lambda events: None
        self._busy = False
        self._missed = False
        self._due: float | None = None
        self._timer: threading.Timer | None = None
        self._can_signal = threading.current_thread() is threading.main_thread()

    def run(
        self,
        engine: Engine,
        report: Report,
        interruptions: Interruptions,
        now: Callable[[], float],
        waiting: Callable[[], float | None],
    ) -> None:
        worker = self._worker

        def turn(events: list[Record]) -> None:
            for event in events:
                engine.handle(0, event, now())
            if interruptions.act(engine, report, now()):
                self.home.kill(0)
            self._set_timer(engine.advance(now()), now())
            if threading.get_ident() == worker.main_thread:
                waiting()

        def work() -> None:
            self.ring(Ready(os.getpid()))
            batch.work(worker, batch.finder_in(self._root), lambda: False)

        self._turn = turn
        interruptions.wake = self._on_signal
        earlier = self._can_signal and signal.signal(linux.INTERRUPT, lambda *_: self._on_signal())
        try:
            self.transmit([])
            worker.spec.hooks.serve(worker, work)
            self.ring(Leaving(), Exited(Crash(None, 0), "", {}))
        finally:
            interruptions.wake = lambda: None
            self._set_timer(None, 0)
            if self._can_signal:
                signal.signal(linux.INTERRUPT, earlier or signal.SIG_IGN)

    def end(self, engine: Engine | None, now: Callable[[], float]) -> None:
        pass

    def _on_signal(self) -> None:
        if self._busy:
            self._missed = True
            return
        self.transmit([])
        self._worker.interrupt()

    def _set_timer(self, due: float | None, now: float) -> None:
        if not self._can_signal or (due is not None and self._due is not None and now < self._due <= due):
            return
        if self._timer is not None:
            self._timer.cancel()
            self._timer.join()
        self._due, self._timer = due, None
        if due is not None:
            self._timer = threading.Timer(
                due - now, signal.pthread_kill, (self._worker.main_thread, linux.INTERRUPT)
            )
            self._timer.daemon = True
            self._timer.start()

    def halt(self) -> None:
        self._worker.flags[HALTED] = 1

    def _needs_processes(self, _: object) -> NoReturn:
        raise AssertionError("with processes=0 every Parallel runs in place")

    inherited = remote = close = pack = _needs_processes

    # As a journal.

    def transmit(self, events: list[Record]) -> None:
        with self.lock:
            self._busy = True
            try:
                self._turn(events)
                while self._missed:
                    self._missed = False
                    self._turn([])
            finally:
                self._busy = False

    def step(self, frame: Frame, passed_at: float) -> None:
        earlier = (*frame.path[:-1], frame.slot - 1)
        self.transmit([Finished(earlier, 0, passed_at, None), Started(frame.path, frame.started, None)])

    def wake_parent(self) -> None:
        pass
