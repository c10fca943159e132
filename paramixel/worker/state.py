"""The state of one worker process."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from paramixel.model.errors import Interrupted
from paramixel.model.events import Ask, Blocked, FailedFast, Problem, Resume
from paramixel.model.record import Record
from paramixel.model.stop import Stop
from paramixel.process.clock import clock
from paramixel.process.commons import HALTED
from paramixel.process.randomness import Generators
from paramixel.worker.scope import Stores
from paramixel.worker.surroundings import Surroundings

if TYPE_CHECKING:
    from mmap import mmap

    from paramixel.model.action import Action, Path
    from paramixel.model.scheduler import ThreadPool
    from paramixel.process.capture import CaptureFiles
    from paramixel.process.commons import Commons
    from paramixel.process.orders import Channels
    from paramixel.worker.frame import Frame
    from paramixel.worker.journal import Journal
    from paramixel.worker.mailbox import Mailbox
    from paramixel.worker.spec import WorkerSpec
    from paramixel.worker.threads import Threads


class Worker:
    # With `processes=0` there is nothing to fork from, nothing to capture and nobody to share with.
    channels: Channels | None = None
    commons: Commons | None = None
    files: CaptureFiles | None = None
    capture: CaptureFiles | None = None
    """`files`, unless output is to be seen live."""
    may_fork = False
    spawned = False
    remote = False
    inherits = False
    """Whether it was forked from another worker, for that one's set-up."""
    stray = False
    """True in a process that a test forked, which must not come back to report."""
    forking: int | None = None
    """The thread that is forking an isolated test, which is no stray."""
    spent = False
    """It has run an isolated test itself, so it may run no other."""
    resuming = False
    debugging = False
    covering: Any = None
    """Its Coverage object, under coverage.py."""
    paused = False
    """Whether it has lent its slot while futures are pending."""
    lenders = 0
    waits = 0
    """How often it has waited for the parent, which stops a limit's clock."""
    calling: Frame | None = None
    """The node whose users' code the main thread is in."""
    upcoming: Callable[[], Action | None]

    def __init__(self, number: int, spec: WorkerSpec, journal: Journal, mailbox: Mailbox) -> None:
        self.number = number
        self.spec = spec
        self.configuration = spec.configuration
        self.origin = spec.origin
        self.journal = journal
        self.mailbox = mailbox
        self.flags: mmap | bytearray = bytearray(1)
        self.stops: list[Stop] = []
        self.stores = Stores(None)
        self.stores.running = self.running
        self.surroundings = Surroundings()
        self.generators = Generators()
        self.main_thread = threading.get_ident()
        self.lock = threading.RLock()
        self.in_threads: dict[int, Path] = {}
        """The node whose users' code each other thread is in."""
        self.thread_pools: dict[ThreadPool, Threads] = {}
        self.isolated: dict[int, Frame] = {}
        """The tests that forks of this worker are running, by process id."""
        self.isolated_test: Frame | None = None
        """Set only in the fork that runs it."""
        self.verdict_files: list[int] = []
        self.child_listing_cost = 0.0
        self.has_unlisted_children = False

    def now(self) -> float:
        return clock() - self.origin

    def running(self) -> Path:
        """The node that the calling thread is running, as far as is known."""
        thread = threading.get_ident()
        if thread != self.main_thread and thread in self.in_threads:
            return self.in_threads[thread]
        return self.calling.path if self.calling else ()

    def request(self, kind: Callable[..., Record], *fields: object) -> Any:
        """Send `kind(request number, *fields)`, and wait for the reply."""
        with self.uninterrupted():
            number = self.mailbox.new_request()
            self.waits += 1
            self.journal.ring(kind(number, *fields))
            return self.mailbox.reply_to(number)

    def ask(self, question: Any) -> Any:
        return self.request(Ask, question)

    def fail_run(self, message: str) -> None:
        with self.uninterrupted():
            self.journal.ring(Problem("error", message))

    @contextmanager
    def blocked(self) -> Iterator[None]:
        """Its slot is free meanwhile, in case whoever it waits for needs one."""
        with self.uninterrupted():
            self.journal.ring(Blocked())
        try:
            yield
        finally:
            self.request(Resume, True)

    def stop_early(self) -> None:
        if not self.flags[HALTED]:
            self.flags[HALTED] = 1
            with self.uninterrupted():
                self.journal.ring(FailedFast())

    def interrupt(self) -> None:
        """Raise in the users' code that is running, if a stop is meant for it and it has not had one."""
        frame = self.calling
        if frame is not None and frame.interruption is None and threading.get_ident() == self.main_thread:
            stop = frame.stop()
            if stop is not None and stop.kind != "skip":
                frame.interruption = Interrupted(stop.message)
                raise frame.interruption

    @contextmanager
    def uninterrupted(self) -> Iterator[None]:
        """For our code that users' code has called. An interrupt waits until it returns."""
        frame = self.calling
        if frame is None or threading.get_ident() != self.main_thread:
            yield
            return
        self.calling = None
        try:
            yield
        finally:
            self.calling = frame
        if self.stops:
            self.interrupt()
