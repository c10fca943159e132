"""Cutting a tree down to some of its tests. They keep their set-up and their ids."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar, cast

from paramixel.actions.base import Composite
from paramixel.actions.container import Container
from paramixel.discovery.labels import with_segment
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

    return prune_to_nodes(root, is_chosen)


def prune_to_ids(root: A, ids: Iterable[str]) -> A | None:
    """As `prune`, for exact ids.

    The id of a composite keeps all of it, and so does the id of its `before` or `after`.
    """
    wanted = set(ids)
    # A result that the tree does not declare can come only from running what adds it.
    _, adders = _undeclared(root, [id for id in wanted if "/" in id])

    def is_chosen(id: str, action: Action, in_hook: bool) -> bool:
        return id in wanted or id in adders

    return prune_to_nodes(root, is_chosen)


def prune_to_nodes(root: A, is_chosen: Callable[[str, Action, bool], bool]) -> A | None:
    """As `prune`, keeping whole each node for which `is_chosen(id, action, in_hook)` holds."""
    return cast("A | None", _remainder(root, [root_id(root)], is_chosen, False))


def cut_ids(action: Action, id: str) -> Iterator[str]:
    """Those of the composites that pruning has left only a part of."""
    if getattr(action, "was_cut", False):
        yield id
        for child_id, child in zip(child_ids(id, action), action.children, strict=False):
            yield from cut_ids(child, child_id)


def unknown_ids(root: Action, ids: Iterable[str]) -> list[str]:
    """Those of `ids` that no result of this tree can have."""
    missing, adders = _undeclared(root, ids)
    return [id for id in missing if adders.isdisjoint(_prefixes(id))]


def _undeclared(root: Action, ids: Iterable[str]) -> tuple[list[str], set[str]]:
    """Those of `ids` that the tree does not declare, and the nodes above them that may add results."""
    missing = dict.fromkeys(ids)
    above = {prefix for id in missing for prefix in _prefixes(id)}
    adders = set()
    stack = [(root_id(root), root)]
    while stack and missing:
        id, action = stack.pop()
        missing.pop(id, None)
        if id in above and _may_add_children(action):
            adders.add(id)
        if children := action.children:
            stack += ((id, children[slot % len(children)]) for slot, id in enumerate(child_ids(id, action)))
    return list(missing), adders.intersection(prefix for id in missing for prefix in _prefixes(id))


def _prefixes(id: str) -> list[str]:
    return [id[:cut] for cut, character in enumerate(id) if character == "/"]


def _may_add_children(action: Action) -> bool:
    """Whether it can have results below it that the tree does not declare."""
    return not isinstance(action, Composite)


def _remainder(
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
        remainder = _remainder(child, slot_ids[slot::count], is_chosen, in_hook or is_hook)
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
        action = action.replace(after=with_segment(action.after, slot_ids[count - 1][start:]))
    kept = {slot: with_segment(child, slot_ids[slot][start:]) for slot, child in kept.items()}
    return action.keeping(kept).replace(was_cut=True)
