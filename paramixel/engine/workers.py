"""What the engine knows of each worker, and what it can have done to one."""

from __future__ import annotations

from collections import deque
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from paramixel.engine.job import Job, Quota
    from paramixel.engine.node import Node
    from paramixel.engine.plan import Stretch
    from paramixel.model.action import Action, Path
    from paramixel.model.events import Payload, Submit
    from paramixel.model.record import Record
    from paramixel.model.scheduler import RemoteScheduler
    from paramixel.model.stop import Stop


class Site(Protocol):
    """A source of workers, which are named by their number."""

    capacity: int | None
    """Its own slots, or None when it shares those of this machine. It is 0 once the site is lost."""
    has_tree: bool
    """Whether its workers can find a unit by its path."""

    def launch(self, number: int) -> None: ...

    def send(self, number: int, message: Record) -> None: ...

    def grant(self, number: int, permits: int) -> int:
        """Let it start up to that many more units of its batch. Returns how many were granted."""

    def reclaim(self, number: int, permits: int) -> int:
        """Take back up to that many permits that it has not used. Returns how many."""

    def interrupt(self, number: int, stop: Stop) -> None: ...

    def kill(self, number: int) -> None: ...


class Sites(Protocol):
    @property
    def home(self) -> Site: ...

    def inherited(self, number: int) -> Site:
        """The nursery that this worker has just forked."""

    def remote(self, scheduler: RemoteScheduler) -> Site: ...

    def close(self, site: Site) -> None: ...

    def halt(self) -> None:
        """Have every worker start no more tests, without disturbing the running ones."""

    def pack(self, action: Action) -> Payload: ...


class WorkerState:
    def __init__(self, number: int, site: Site) -> None:
        self.number = number
        self.site = site
        self.pid: int | None = None
        """None until it is ready."""
        self.job: Job | None = None
        self.quotas: list[Quota] = []
        """Those in which it holds a slot."""
        self.batch: deque[Stretch] = deque()
        """Its units that have not started."""
        self.batch_began = 0.0
        self.batch_done = 0
        self.unit: Node | None = None
        self.current: Stretch | None = None
        """Where its latest unit came from."""
        self.block_began = 0.0
        self.nodes: dict[Path, Node] = {}
        """What it is running, outermost first."""
        self.latest: Node | None = None
        self.loading: Path | None = None
        self.waits = 0
        self.lock_waits = 0
        self.lent = False
        self.futures = 0
        """Its `run_async` calls that have no result yet."""
        self.backlog: deque[Submit] = deque()
        """Those of them that wait their turn to become jobs."""
        self.last_contact = 0.0
        self.awaited_by: Job | None = None
        """The isolated job that is not over until this process is."""
        self.recent: deque[str] = deque(maxlen=5)
        """The ids of the last leaves that it ran."""
        self.kill_at: float | None = None
        self.killed_for = ""
        self.dismissed = False
        self.said_goodbye = False

    def consume(self, count: int) -> Stretch:
        """Remove the next `count` units, all of one holder, from its batch. Returns the last of them."""
        self.batch_done += count
        while True:
            head = self.batch[0]
            taken = self.batch.popleft() if len(head.slots) <= count else head.cut(count)
            count -= len(taken.slots)
            if not count:
                return taken

    def innermost(self) -> list[Node]:
        """One node, unless it runs threads."""
        nodes = [
            node
            for node in self.nodes.values()
            if not any(child.owner == self.number for child in node.unfinished.values())
        ]
        # While set-up is rebuilt, the nodes that wait for it are open but not running.
        for hook in [node for node in self.nodes.values() if node.is_rebuild()]:
            assert hook.parent is not None
            nodes = [node for node in nodes if hook.contains(node) or not hook.parent.contains(node)]
        return nodes
