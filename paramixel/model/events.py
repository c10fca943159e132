"""Every message between the parent and a worker. Times are seconds since the run began."""

from __future__ import annotations

from typing import Any, Literal

from paramixel.model.action import Path
from paramixel.model.record import Record
from paramixel.model.result import Crash
from paramixel.model.stop import Stop, Teardown

Fields = dict[str, Any]
"""Values for a Result's attributes, by name."""

Payload = bytes | str
"""A pickled action, or why it could not be pickled."""

ScopeId = tuple[int, ...]

Changes = tuple[dict[str, str | None], str | None]
"""How the environment and the working directory differ from those that the run began with."""


class Outline(Record):
    """What the parent needs to know of an action that was made while the run was under way."""

    name: str
    attributes: Fields
    leaf: bool
    slot_count: int
    roles: tuple[str, str]
    """Of its first and last child."""
    children: list[Outline]


class Origin(Record):
    """How users' code started a node, so that the node can go on after that code has died."""

    scopes: list[ScopeId]
    payload: Payload | None
    """For a composite that was made at run time."""


class Pool(Record):
    """The ProcessPool that serves a subtree."""

    path: Path
    """Of the Parallel that names it."""
    size: int | None
    inherit: bool
    remote: bool


class Lineage(Record):
    """What units take over from the node that hands them out."""

    path: Path
    scopes: list[ScopeId]
    mode: Literal["parallel", "async", "isolated"]
    pool: Pool | None
    environment: dict[str, str | None]
    """How it differs from the one that the run began with."""
    directory: str | None
    teardown: Teardown | None
    outer_scopes: int
    """How many of `scopes` lie outside an isolated action."""
    in_hook: bool
    tentative: bool
    made_at_run_time: bool
    """Whether the parent has only an outline of them."""


class Progress(Record):
    """How far an unfinished node had come when its worker died."""

    ranks: dict[int, int]
    """The outcome of each finished child, by slot."""
    unfinished: dict[int, Progress]
    origin: Origin | None
    tries: int
    failed: bool
    set_up: bool
    """Whether its last `before` still lacks an `after`."""
    blocked: bool
    """Whether a rebuilt `before` did not pass."""
    extras: int
    """How many slots past the declared ones are taken."""
    surroundings: Changes | None
    """As its last `before` left them."""


# From a worker.


class Ready(Record):
    """Its own set-up is done."""

    pid: int


class Loading(Record):
    """It is unpickling its next unit, which may import users' code."""

    path: Path


class Placed(Record):
    """Users' code is about to run or skip a child that has no declared slot."""

    path: Path
    slot: int
    outline: Outline | None
    """None for a declared child that runs once more."""


class Started(Record):
    path: Path
    time: float
    origin: Origin | None


class Finished(Record):
    path: Path
    rank: int
    time: float
    fields: Fields | None


class Stepped(Record):
    """For each pair of times: the running leaf passed in silence, and its next sibling started."""

    times: list[float]


class Surrounded(Record):
    """This node's `before` has ended with these changes in force."""

    path: Path
    changes: Changes


class Timed(Record):
    """A composite begins or ends work of its own that has the time limit of a leaf."""

    path: Path
    begins: bool


class Retried(Record):
    """A try failed, and the next has started."""

    path: Path
    time: float
    fields: Fields


class Skipped(Record):
    path: Path
    slots: list[int]
    reason: str


class Submit(Record):
    """Run these children as units. The reply comes when all have their result."""

    request: int
    lineage: Lineage
    slots: range
    parallelism: int | None
    payloads: list[Payload] | None
    """None when the units can be found in the tree."""
    inherit: bool
    """Whether workers come from the nursery that was sent just before."""


class Acquire(Record):
    """The reply is None once it has the lock, or else why it never will."""

    request: int
    path: Path
    lock: str
    slots: int


class Lend(Record):
    """It waits for a future. Its slot is free until it asks for it, or its last future is done."""


class Blocked(Record):
    """It waits for a key of the Store, and needs no slot."""


class Resume(Record):
    """It wants its slot back."""

    request: int
    was_blocked: bool


class Reprieve(Record):
    """A node has ended despite a stop. There is no reply if the order to kill its worker is already out."""

    request: int


class Fetch(Record):
    """Asks for a finished child's Result."""

    request: int
    path: Path
    slot: int


class Ask(Record):
    request: int
    question: Any


class Idle(Record):
    """It has run all of its batch that it is going to."""


class Retire(Record):
    """It has run an isolated test itself, and leaves the rest to a new worker."""


class FailedFast(Record):
    pass


class Debugging(Record):
    """A person is at its debugger, so no time limit should run out."""


class Spawned(Record):
    """These child processes were alive when a test ended."""

    path: Path | None
    """None if an earlier test may have started them."""
    pids: list[int]


class Problem(Record):
    severity: Literal["warning", "error", "fatal"]
    message: str


class Covered(Record):
    """What coverage.py measured in it."""

    data: bytes


class Leaving(Record):
    """Its last word. An exit without it is a crash, whatever the code."""


# About a worker, from whoever watches it.


class Exited(Record):
    crash: Crash
    reason: str
    """Why we killed it, if we did."""
    remains: Fields
    """Its last output and its stack."""


# To a worker.


class Units(Record):
    parent: Path
    slots: range
    share_state: bool
    """Whether each sees the environment as the one before left it, as in a serial test suite."""
    starts_file: bool


class Batch(Record):
    lineage: Lineage
    units: list[Units]
    reserved: int
    """How many to run for certain. Each further one takes a permit, which the parent may take back."""
    payloads: list[Payload] | None
    progress: Progress | None
    stops: list[Stop]


class Reply(Record):
    request: int
    value: Any


class Shutdown(Record):
    pass


# From a nursery.

NOBODY = -1
"""The worker number on news that is about no worker."""


class About(Record):
    number: int
    event: Record


class Leaked(Record):
    """It outlived the workers, and has been ended."""

    pid: int
    command: str
