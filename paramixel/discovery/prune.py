"""Cutting a tree down to some of its tests. They keep their set-up and their ids."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar, cast

from paramixel.actions.base import BuiltIn, Composite
from paramixel.actions.container import Container
from paramixel.model.action import Action
from paramixel.model.ids import child_ids, id_prefix, root_id

A = TypeVar("A", bound=Action)


def prune(root: A, keep: Callable[[str, Action], bool]) -> A | None:
    """The tree of the tests for which `keep(id, leaf)` holds, or None if there are none.

    It is not asked about a `before` or an `after`. A custom composite stays whole if any test in it is
    kept, and a loop keeps a test for all iterations if it is kept for one.
    """

    def is_chosen(id: str, action: Action, in_hook: bool) -> bool:
        return not in_hook and action.is_leaf() and keep(id, action)

    return cast("A | None", _pruned(root, [root_id(root)], is_chosen, False))


def prune_to_ids(root: A, ids: Iterable[str]) -> A | None:
    """As `prune`, for exact ids.

    The id of a composite keeps all of it, and so does the id of its `before` or `after`.
    """
    wanted = set(ids)
    above = {prefix for id in wanted for prefix in _prefixes(id)}

    def is_chosen(id: str, action: Action, in_hook: bool) -> bool:
        return id in wanted or (id in above and _may_add_children(action))

    return cast("A | None", _pruned(root, [root_id(root)], is_chosen, False))


def unknown_ids(root: Action, ids: Iterable[str]) -> list[str]:
    """Those of `ids` that no result of this tree can have."""
    missing = dict.fromkeys(ids)
    below: dict[str, list[str]] = {}
    for id in missing:
        for prefix in _prefixes(id):
            below.setdefault(prefix, []).append(id)
    stack = [(root_id(root), root)]
    while stack and missing:
        id, action = stack.pop()
        missing.pop(id, None)
        if id in below and _may_add_children(action):
            for found in below[id]:
                missing.pop(found, None)
        if children := action.children:
            stack += ((id, children[slot % len(children)]) for slot, id in enumerate(child_ids(id, action)))
    return list(missing)


def relabelled(action: A, **fields: object) -> A:
    """`action` with other values for the engine's attributes, such as `id_segment`."""
    if isinstance(action, BuiltIn):
        return action.replace(**fields)
    # A copy of a custom action would part it from the callbacks that are bound to it.
    vars(action).update(fields)
    return action


def _prefixes(id: str) -> list[str]:
    return [id[:cut] for cut, character in enumerate(id) if character == "/"]


def _may_add_children(action: Action) -> bool:
    """Whether it can have results below it that the tree does not declare."""
    return not isinstance(action, Composite)


def _pruned(
    action: Action, ids: Sequence[str], is_chosen: Callable[[str, Action, bool], bool], in_hook: bool
) -> Action | None:
    """`ids` has one id for each time that `action` runs."""
    for id in ids:
        if is_chosen(id, action, in_hook):
            return action
    children = action.children
    if not children:
        return None
    count = len(children)
    slot_ids = [child_id for id in ids for child_id in child_ids(id, action)]
    kept: dict[int, Action] = {}
    changed = False
    for slot, child in enumerate(children):
        is_hook = action.role_at(slot) != "body"
        remainder = _pruned(child, slot_ids[slot::count], is_chosen, in_hook or is_hook)
        if remainder is None:
            changed = changed or not is_hook
        elif is_hook or not isinstance(action, Composite):
            return action
        else:
            kept[slot] = remainder
            changed = changed or remainder is not child
    if not kept or not changed:
        return action if kept else None
    assert isinstance(action, Composite)
    start = len(id_prefix(ids[0]))
    if isinstance(action, Container) and action.after is not None:
        action = action.replace(after=_with_segment(action.after, slot_ids[count - 1][start:]))
    return action.keeping(
        {slot: _with_segment(child, slot_ids[slot][start:]) for slot, child in kept.items()}
    )


def _with_segment(action: Action, segment: str) -> Action:
    if action.pinned_id or segment == (action.id_segment or action.name):
        return action
    return relabelled(action, id_segment=segment)
