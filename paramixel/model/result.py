"""What happened to one node."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

from paramixel.model.action import Role
from paramixel.model.errors import CrashException
from paramixel.model.status import SKIPPED, Status


class Crash(NamedTuple):
    """How a process ended: by a signal, with an exit code, or with neither when its machine was lost."""

    signal: str | None
    exit_code: int | None

    def __str__(self) -> str:
        if self == MACHINE_LOST:
            return "went down with its machine"
        return f"killed by {self.signal}" if self.signal else f"exited with code {self.exit_code}"


MACHINE_LOST = Crash(None, None)


class Result:
    """A node of the Result tree. Until `finished`, only what is known at the start is set.

    The defaults live on the class, so that a passing test pays for none of the rare fields.
    """

    status: Status = SKIPPED
    finished = False
    ran = True
    """False when the framework skipped it."""
    role: Role = "body"
    leaf = True
    """False for a composite, even an empty one."""
    dependent = False
    """Whether each of its children counts on those before it."""
    started = 0.0
    """Seconds since the run began."""
    duration = 0.0
    pid: int | None = None
    worker: int | None = None
    """The worker's number. Numbers are never reused in a run."""
    children: Sequence[Result] = ()
    attempts: Sequence[Result] = ()
    """Its other runs: failed tries under `retries`, or set-up and teardown around a crash."""
    message = ""
    traceback = ""
    stdout = ""
    stderr = ""
    crash: Crash | None = None
    timed_out = False
    lost = False
    """Teardown that could not run, because what it needed died with a worker."""
    unexpected = False
    """Whether it ended in a crash, a timeout or an exception other than the three outcomes."""
    tentative = False
    """Whether an ancestor may yet absorb its failure."""
    in_hook = False
    """Whether it is, or lies within, a `before` or an `after`."""
    flaky = False
    """It passed, after a failed try or an absorbed crash. Set when the run completes."""
    attachment: Any = None
    """An adapter's own data."""
    pickled_exception: bytes | None = None

    def __init__(self, name: str, id: str, kind: str, parent: Result | None) -> None:
        self.name = name
        self.id = id
        self.kind = kind
        self.parent = parent
        self.counted = False
        """Whether it is in the run's counts. Set when the run completes."""

    def __repr__(self) -> str:
        return f"<Result {self.id!r} {self.status if self.finished else 'running'}>"

    @cached_property
    def exception(self) -> BaseException | None:
        """The exception with its traceback. Rebuilt on first use, since that runs users' code."""
        if self.pickled_exception is not None:
            import pickle

            error: BaseException = pickle.loads(self.pickled_exception)
            return error
        if self.timed_out:
            return TimeoutError(self.message)
        return CrashException(self.message) if self.crash or self.unexpected else None

    def walk(self) -> Iterator[Result]:
        """This result and all below it, parents first, in declared order."""
        stack = [iter([self])]
        while stack:
            for result in stack[-1]:
                yield result
                if result.children:
                    stack.append(iter(result.children))
                    break
            else:
                stack.pop()
