"""The parent's record of a node that has started and not yet finished."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING

from paramixel.model.action import Action, Path, child_at, contains
from paramixel.model.ids import child_ids, id_prefix, next_free, root_id
from paramixel.model.result import Result

if TYPE_CHECKING:
    from paramixel.model.events import Changes, Origin
    from paramixel.model.stop import Teardown


class Node:
    owner: int | None = None
    """The worker that is running it. None while it waits for one, or when the parent expands it."""
    origin: Origin | None = None
    teardown: Teardown | None = None
    tries = 0
    crashes = 0
    """How often its worker died while it was the innermost node, and it went on regardless."""
    set_up = False
    surroundings: Changes | None = None
    """As its last `before` left them."""
    lost_its_place = False
    """Whether its worker died inside a child that its own users' code, such as a predicate, was running."""

    def __init__(self, path: Path, action: Action, result: Result, parent: Node | None) -> None:
        self.path = path
        self.action = action
        self.result = result
        self.parent = parent
        self.slots: list[Result | None] = [None] * action.slot_count()
        self.extras: dict[int, Result] = {}
        """Children past the declared slots."""
        self.unfinished: dict[int, Node] = {}
        self.placed: dict[int, tuple[Action, str]] = {}
        """The action and id of each child that users' code added."""

    @cached_property
    def ids(self) -> list[str]:
        if not self.path:
            return [root_id(self.action.children[0])]
        return child_ids(self.result.id, self.action)

    @cached_property
    def _ids_taken(self) -> tuple[set[str], dict[str, int]]:
        return set(self.ids), {}

    def place(self, slot: int, made: Action | None) -> None:
        action = made or child_at(self.action, slot)
        base = action.pinned_id or id_prefix(self.result.id) + action.name
        self.placed[slot] = action, next_free(base, *self._ids_taken)

    def child(self, slot: int) -> Result | None:
        return self.slots[slot] if slot < len(self.slots) else self.extras.get(slot)

    def is_rebuild(self) -> bool:
        """Whether this is an extra run of a `before` or an `after`."""
        return self.result.role != "body" and self.parent is not None and self.path[-1] in self.parent.extras

    def contains(self, other: Node) -> bool:
        return contains(self.path, other.path)
