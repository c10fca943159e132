"""Dealing a tree out to machines that do not talk to each other.

Every machine must reach the same deal. So it rests on ids and the shared report alone, never on the
declared order (which may come from a set), and weights are whole numbers (float sums vary by version).
"""

from __future__ import annotations

import heapq
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from paramixel.actions.base import Composite
from paramixel.actions.container import Container
from paramixel.actions.fixture import Fixture
from paramixel.actions.loops import Loop, Repeat
from paramixel.actions.parallel import Group, Parallel
from paramixel.actions.sequential import Sequential
from paramixel.actions.wrappers import Conditional, Exclusive, Isolated, Timeout
from paramixel.discovery.order import body_slots
from paramixel.discovery.prune import prune_to_nodes
from paramixel.model.action import Action
from paramixel.model.configuration import Configuration
from paramixel.model.ids import child_ids, root_id
from paramixel.support.garbage import rare_garbage_collection

_LEAST_MICROSECONDS = 100
# The size, in fair shares, up to which a composite stays on one shard.
_KEEP_ORDERED = 1.25
_KEEP_SET_UP = 0.25


class _Node(NamedTuple):
    id: str
    action: Action
    weight: int
    parts: list[_Node]
    """Empty if it can never be cut."""


class _Piece(NamedTuple):
    weight: int
    ids: list[str]


@rare_garbage_collection()
def sharded(root: Action, shard: tuple[int, int], durations: Mapping[str, float] | None = None) -> Action:
    """Shard K of N, with its set-up and its ids. Applying it again, even after more pruning, does nothing."""
    if getattr(root, "taken_shard", None) == shard:
        return root
    number, total = shard
    tree = _Scales(durations or {}).weigh(root_id(root), root)
    loads = [(0, each) for each in range(1, total + 1)]
    owners: dict[str, int] = {}
    for piece in sorted(_pieces(tree, tree.weight / total), key=lambda piece: (-piece.weight, piece.ids)):
        load, lightest = loads[0]
        heapq.heapreplace(loads, (load + piece.weight, lightest))
        owners.update(dict.fromkeys(piece.ids, lightest))
    mine = prune_to_nodes(root, lambda id, action, in_hook: owners.get(id) == number)
    if mine is None:
        mine = root.keeping({}) if isinstance(root, Parallel) else Parallel(root.name, ())
    return mine.replace(taken_shard=shard) if isinstance(mine, Composite) else mine


def shard_durations(configuration: Configuration) -> Mapping[str, float] | None:
    """The seconds of each test in the `shard_durations` report, if there is one."""
    if configuration.shard_durations is None:
        return None
    from paramixel.listeners.loading import load_report

    root = load_report(configuration.shard_durations).root
    return {result.id: result.duration for result in root.walk() if result.leaf and not result.in_hook}


class _Scales:
    def __init__(self, durations: Mapping[str, float]) -> None:
        self._known = {
            id: max(round(seconds * 1e6), _LEAST_MICROSECONDS) for id, seconds in durations.items()
        }
        self._typical = sum(self._known.values()) // len(self._known) if self._known else 1

    def weigh(self, id: str, action: Action, is_timed: bool = False) -> _Node:
        if action.is_leaf():
            return _Node(id, action, self._known.get(id, self._typical), [])
        ids = child_ids(id, action)
        is_timed = is_timed or isinstance(action, Timeout)
        parts = [self.weigh(ids[slot], action.children[slot], is_timed) for slot in body_slots(action)]
        weight = sum(part.weight for part in parts) or 1
        if isinstance(action, Loop | Repeat) and not action.absorbs_failures:
            weight *= action.slot_count()
        return _Node(id, action, weight, parts if _can_be_cut(action, is_timed) else [])


def _can_be_cut(action: Action, is_timed: bool) -> bool:
    if isinstance(action, Parallel):
        return not (isinstance(action, Group) and action.whole)
    # Not their subclasses: an adapter's, such as a unittest class, stay whole as they do on one machine.
    if type(action) not in (Sequential, Container, Fixture, Conditional, Exclusive, Isolated, Timeout):
        return False
    # Steps that share a time limit would each get all of it.
    return not (action.dependent or is_timed) or len(body_slots(action)) == 1


def _pieces(node: _Node, share: float, ordered: bool = False) -> Iterator[_Piece]:
    action = node.action
    ordered = isinstance(action, Group) and (ordered or action.ordered)
    keep = _KEEP_ORDERED if ordered else _KEEP_SET_UP if isinstance(action, Container) else 0
    if not node.parts or node.weight <= keep * share:
        yield _Piece(node.weight, [node.id])
        return
    pieces = (piece for part in node.parts for piece in _pieces(part, share, ordered))
    yield from _in_runs(sorted(pieces, key=lambda piece: piece.ids), share) if ordered else pieces


def _in_runs(pieces: list[_Piece], share: float) -> Iterator[_Piece]:
    """Join neighbours, so that an ordered file is cut in as few places as will do."""
    weight, ids = 0, list[str]()
    for piece in pieces:
        if ids and weight + piece.weight > share:
            yield _Piece(weight, ids)
            weight, ids = 0, []
        weight += piece.weight
        ids += piece.ids
    yield _Piece(weight, ids)
