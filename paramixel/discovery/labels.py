"""Giving an action the id and the priority that its place in a run calls for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.actions.base import BuiltIn
from paramixel.model.action import Action

if TYPE_CHECKING:
    from paramixel.model.context import Context
    from paramixel.model.status import Status


def with_segment(action: Action, segment: str) -> Action:
    """`action` with an id that ends in `segment`, wherever it stands among its siblings."""
    if action.pinned_id or segment == (action.id_segment or action.name):
        return action
    return relabelled(action, id_segment=segment)


def relabelled(action: Action, **fields: object) -> Action:
    """`action` with other values for the engine's attributes, such as `id_segment`."""
    return action.replace(**fields) if isinstance(action, BuiltIn) else _Relabelled(action, fields)


class _Relabelled(Action):
    """Stands for a custom action, since a copy would be parted from the callbacks that are bound to it."""

    def __init__(self, action: Action, fields: dict[str, object]) -> None:
        self.name, self.children = action.name, action.children
        self.id_segment, self.start_priority = action.id_segment, action.start_priority
        self._action = action
        vars(self).update(fields)

    def run(self, context: Context) -> Status | None:
        return self._action.run(context)

    def skip(self, context: Context) -> None:
        self._action.skip(context)
