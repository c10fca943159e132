"""Narrowing a tree to what failed last time."""

from __future__ import annotations

from collections.abc import Callable

from paramixel.actions.container import Container
from paramixel.discovery.order import body_slots
from paramixel.model.action import Action
from paramixel.model.ids import child_ids, root_id


def ids_to_rerun(root: Action, failed: Callable[[str], bool]) -> list[str]:
    """The ids in the tree that `failed`, and the steps that they depend on. For `prune_to_ids`."""
    return _needed(root, root_id(root), failed)


def _needed(action: Action, id: str, failed: Callable[[str], bool]) -> list[str]:
    if failed(id):
        return [id]
    if not action.children:
        return []
    ids, slots = child_ids(id, action), body_slots(action)
    found = {slot: needed for slot in slots if (needed := _needed(action.children[slot], ids[slot], failed))}
    if not found or not action.dependent:
        return [each for needed in found.values() for each in needed]
    if isinstance(action, Container) and action.policy.shuffle and len(slots) > 1:
        return [id]  # Any of the steps may have come first.
    last = max(found)
    return [ids[slot] for slot in slots if slot < last] + found[last]
