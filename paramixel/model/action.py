"""What every action is, and the base for custom ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Literal

from paramixel.model.errors import PolicyException

if TYPE_CHECKING:
    from paramixel.model.context import Context
    from paramixel.model.frame import Frame
    from paramixel.model.status import Status

Role = Literal["before", "body", "after"]

Path = tuple[int, ...]
"""Where a node stands in a run: its slot in each ancestor, from the root down.

Slot `i` of a node holds `children[i % len(children)]`, so a child that runs more than once
(an iteration, a rebuilt `before`) has a slot for each run.
"""


def contains(outer: Path, inner: Path) -> bool:
    """A node contains itself."""
    return inner[: len(outer)] == outer


class Action:
    """A node of the tree. A custom action has a `name`, may have `children`, and defines `run`."""

    name: str
    children: Sequence[Action] = ()

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        if cls.run is not Action.run and cls.execute is not Action.execute:
            raise PolicyException(
                f"{cls.__qualname__}.run would never be called: extend AbstractAction, not a built-in "
                "action, and give it no method named execute"
            )

    def run(self, context: Context) -> Status | None:
        """Return the outcome, or None for the aggregate of the children that were run."""
        if type(self).execute is Action.execute:
            raise NotImplementedError(f"{type(self).__name__} must define run(context)")
        return context.run(self).status

    def skip(self, context: Context) -> None:
        """Called in place of `run` when the framework skips this action."""
        for child in self.children:
            context.skip(child)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"

    # The rest is the engine's view of an action. Only built-in actions and adapters override it.

    result_kind = "custom"
    pinned_id: str | None = None
    """The result's id, in place of the path of names."""
    id_segment: str | None = None
    """The last part of the id, in place of the name. It keeps `x#2` stable when `x` is deselected."""
    start_priority = 0
    """Among the units of a Parallel, a higher one starts first however quick it is."""
    time_limit: float | None = None
    """Seconds for this node. For a leaf it replaces the `timeout` setting, and 0 means no limit."""
    always_leaf = False
    """Whether every instance of the class is a leaf with a sound name, and so needs no checking."""
    wants_isolation = False
    dependent = False
    """Whether each of its children counts on those before it."""
    absorbs_failures = True
    """Whether it can pass although a child failed."""
    resumes_after_crash = False
    """Whether `execute` can be entered again in a new worker and given the results so far."""

    def is_leaf(self) -> bool:
        return not self.children

    def slot_count(self) -> int:
        """How many child results it always has."""
        return len(self.children)

    def role_at(self, slot: int) -> Role:
        return "body"

    def execute(self, frame: Frame) -> Status | None:
        return frame.call_custom(self.run)

    def execute_isolated(self, frame: Frame) -> Status | None:
        """Run this test in a process of its own. An adapter does its shared set-up around that."""
        return frame.fork(lambda: self.execute(frame))


def child_at(action: Action, slot: int) -> Action:
    children = action.children
    return children[slot % len(children)]
