"""What a running action may ask of the worker that runs it."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

if TYPE_CHECKING:
    from concurrent.futures import Future

    from paramixel.model.action import Action, Path
    from paramixel.model.configuration import Configuration
    from paramixel.model.context import Context, Scope
    from paramixel.model.result import Result
    from paramixel.model.scheduler import AsyncScheduler
    from paramixel.model.status import Status

T = TypeVar("T")


class Frame(Protocol):
    """One run of one node.

    After a crash a composite is entered again, and `run` answers at once for each child that
    already has its result. A composite that decides only from those answers needs no other code
    to resume.
    """

    path: Path
    resource: Any
    """Kept by a `before` on its parent's frame for the `after`. It dies with the process."""

    @property
    def parent(self) -> Frame | None: ...

    @property
    def configuration(self) -> Configuration: ...

    @property
    def run_seed(self) -> int:
        """A number that is the same in every worker of one run."""

    @property
    def stopped(self) -> bool:
        """Whether a time limit or a cancellation forbids starting anything but an `after`."""

    @property
    def set_up_died(self) -> bool:
        """Whether this node's `before` last ran in a worker that is gone."""

    def context(self) -> Context: ...

    def call(self, function: Callable[..., T], *arguments: object) -> T:
        """Call users' code. Only inside this call can a time limit or Ctrl-C raise."""

    def call_teardown(self, function: Callable[[], T]) -> T:
        """As `call`, for a composite's own code that must run even after a stop."""

    def within_timeout(self, work: Callable[[], T]) -> T:
        """Give some of a composite's own work the time limit that a leaf has."""

    def run(self, slot: int, *, scoped: bool = False) -> Status:
        """Run a child, in a new context if `scoped`. It joins this node's aggregate."""

    def skip(self, slots: Iterable[int], reason: str) -> None: ...

    def reached(self, slot: int) -> bool:
        """Whether an earlier worker had already started or skipped this child."""

    def fan_out(self) -> Status:
        """Run all children as units, and wait for them."""

    def run_apart(self) -> Status:
        """Run the only child in a new process that ends with it."""

    def acquire(self, lock: str, slots: int) -> None:
        """Wait for the named lock, and hold it until this node has its result."""

    def fork(self, function: Callable[[], Status | None]) -> Status | None:
        """Call `function` in a process that ends with it. Its notes and its crash become ours."""

    def note(self, **fields: object) -> None:
        """Set fields of this node's Result, such as `message` or `attachment`, to plain data."""

    def noted(self, field: str) -> Any:
        """What `note` or a crash under `fork` has set for this field, or None."""

    def note_exception(self, error: BaseException) -> Status:
        """Fill in the message, traceback and exception, and say which outcome `error` means."""

    def keep_failure(self, failure: str) -> None:
        """Have it shown with the crash, should the process die before `withdraw_failures`."""

    def withdraw_failures(self) -> str:
        """Returns what was kept."""

    def upcoming(self) -> Action | None:
        """The unit that this worker expects to run next. It may yet be given to another."""

    # What a Context needs.

    def call_custom(self, run: Callable[[Context], object]) -> Status | None: ...

    def new_scope(self, parent: Scope) -> Scope: ...

    def run_action(self, action: object, scope: Scope) -> Result: ...

    def skip_action(self, action: object) -> Result: ...

    def run_async(self, action: object, scope: Scope, scheduler: AsyncScheduler | None) -> Future[Result]: ...
