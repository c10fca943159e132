"""Running tests in a random order that a seed brings back."""

from __future__ import annotations

from hashlib import blake2b

from paramixel.actions.base import Composite
from paramixel.actions.container import Container
from paramixel.actions.parallel import Parallel
from paramixel.actions.sequential import Sequential
from paramixel.discovery.labels import with_segment
from paramixel.discovery.order import body_slots
from paramixel.model.action import Action
from paramixel.model.ids import child_ids, id_prefix, root_id
from paramixel.support.garbage import rare_garbage_collection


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
    if not isinstance(action, Parallel | Sequential | Container) or action.dependent:
        return action.replace(children=tuple(children))

    def place(slot: int) -> tuple[int, bytes]:
        text = f"{seed} {ids[slot]}".encode(errors="surrogatepass")
        return -children[slot].start_priority, blake2b(text, digest_size=8).digest()

    # Siblings of one name are numbered by position, so each takes its number along.
    start = len(id_prefix(id))
    moved = [with_segment(children[slot], ids[slot][start:]) for slot in sorted(slots, key=place)]
    for slot, child in zip(slots, moved, strict=True):
        children[slot] = child
    return action.replace(children=tuple(children))
