"""Running tests in a random order that a seed brings back."""

from __future__ import annotations

from collections import Counter
from hashlib import blake2b

from paramixel.actions.base import BuiltIn, Composite
from paramixel.actions.container import Container
from paramixel.actions.parallel import Parallel
from paramixel.actions.sequential import Sequential
from paramixel.discovery.order import body_slots, is_dependent
from paramixel.model.action import Action
from paramixel.model.ids import child_ids, id_prefix, root_id
from paramixel.support.collector import rare_garbage_collection


@rare_garbage_collection()
def shuffled(root: Action, seed: int) -> Action:
    """The same tests under the same ids, reordered wherever the tree promises no order.

    A test's place depends on the seed and its id alone, so two tests keep their order when others are
    deselected. That lets one narrow down which test disturbs which.
    """
    return _shuffled(root, root_id(root), seed)


def _shuffled(action: Action, id: str, seed: int) -> Action:
    if not isinstance(action, Composite):
        return action
    ids, children, slots = child_ids(id, action), list(action.children), body_slots(action)
    for slot in slots:
        children[slot] = _shuffled(children[slot], ids[slot], seed)
    if not isinstance(action, Parallel | Sequential | Container) or is_dependent(action):
        return action.replace(children=tuple(children))

    def place(slot: int) -> tuple[int, bytes]:
        text = f"{seed} {ids[slot]}".encode(errors="surrogatepass")
        return -children[slot].start_priority, blake2b(text, digest_size=8).digest()

    # Siblings of one name are numbered by position. Those that cannot carry their number along stay put.
    fixed = _repeated_names_without_label(children)
    movable = [slot for slot in slots if _label(children[slot]) not in fixed]
    start = len(id_prefix(id))
    moved = [_labelled(children[slot], ids[slot][start:]) for slot in sorted(movable, key=place)]
    for slot, child in zip(movable, moved, strict=True):
        children[slot] = child
    return action.replace(children=tuple(children))


def _label(action: Action) -> str:
    return action.pinned_id or action.id_segment or action.name


def _takes_label(action: Action) -> bool:
    return isinstance(action, BuiltIn) and not action.pinned_id


def _labelled(action: Action, segment: str) -> Action:
    if segment == _label(action) or not _takes_label(action):
        return action
    assert isinstance(action, BuiltIn)
    return action.replace(id_segment=segment)


def _repeated_names_without_label(children: list[Action]) -> set[str]:
    counts = Counter(map(_label, children))
    return {_label(child) for child in children if counts[_label(child)] > 1 and not _takes_label(child)}
