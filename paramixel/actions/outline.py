"""Stand-ins for actions that only a worker has, so that the parent can give them results."""

from __future__ import annotations

from typing import cast

from paramixel.model.action import Action, Role
from paramixel.model.events import Outline

_ATTRIBUTES = (
    "result_kind",
    "pinned_id",
    "id_segment",
    "time_limit",
    "absorbs_failures",
    "resumes_after_crash",
)


def outline_of(action: Action) -> Outline:
    count = len(action.children)
    return Outline(
        action.name,
        {name: getattr(action, name) for name in _ATTRIBUTES},
        action.is_leaf(),
        action.slot_count(),
        (action.role_at(0), action.role_at(count - 1)) if count else ("body", "body"),
        [outline_of(child) for child in action.children],
    )


class Outlined(Action):
    def __init__(self, outline: Outline) -> None:
        vars(self).update(outline.attributes)
        self.name = outline.name
        self.children = [Outlined(child) for child in outline.children]
        self._outline = outline

    def is_leaf(self) -> bool:
        return self._outline.leaf

    def slot_count(self) -> int:
        return self._outline.slot_count

    def role_at(self, slot: int) -> Role:
        count = len(self.children)
        first, last = self._outline.roles
        if count and slot % count in (0, count - 1):
            return cast("Role", last if slot % count else first)
        return "body"
