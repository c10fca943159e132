"""Turns the children of a Parallel into a queue of units, with no worker spent on nested Parallels."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from paramixel.actions.container import Container
from paramixel.actions.loops import Loop, Repeat
from paramixel.actions.parallel import Group, Parallel
from paramixel.actions.sequential import Sequential
from paramixel.actions.wrappers import Exclusive, Isolated
from paramixel.model.action import Action, Path, child_at
from paramixel.model.ids import child_ids
from paramixel.model.record import Record

if TYPE_CHECKING:
    from paramixel.engine.node import Node


class Holder:
    """A node whose children are units: the one that handed them out, or a Parallel within it."""

    def __init__(self, path: Path, action: Action, parent: Holder | None, node: Node | None = None) -> None:
        self.path = path
        self.action = action
        self.parent = parent
        self.node = node
        """None until its first unit starts."""
        self.remaining = len(action.children)


class Block:
    """The units of one file, which start in one worker and in order."""

    def __init__(self, whole: bool) -> None:
        self.whole = whole
        self.split = False
        """Once its order has been broken, keeping the rest together protects nothing."""


class Gate(Record):
    """The lock that a unit takes before it does anything else."""

    path: Path
    lock: str
    slots: int


class Stretch:
    """Consecutive units of one holder that are scheduled alike."""

    __slots__ = ("block", "gate", "holder", "priority", "seconds", "slots")

    def __init__(
        self,
        holder: Holder,
        slots: range,
        block: Block | None = None,
        priority: int = 0,
        seconds: float = 0.0,
        gate: Gate | None = None,
    ) -> None:
        self.holder = holder
        self.slots = slots
        self.block = block
        self.priority = priority
        self.seconds = seconds
        """How long it, or its whole block, took last time. 0 if it was quick or is new."""
        self.gate = gate

    def cut(self, count: int) -> Stretch:
        """Remove the first `count` units, and return them."""
        head, self.slots = self.slots[:count], self.slots[count:]
        return Stretch(self.holder, head, self.block, self.priority, self.seconds, self.gate)


def plan(top: Holder, slots: range, durations: Mapping[str, float], *, expand: bool) -> list[Stretch]:
    """The units in starting order: by priority, then slowest first, then as declared."""
    assert top.node is not None
    if slots.stop > len(top.node.slots):
        return [Stretch(top, slots)]
    planner = _Planner(durations, expand)
    planner.add(top, slots, top.node.ids if durations else None, None, 0, 0.0)
    planner.stretches.sort(key=lambda stretch: (-stretch.priority, -stretch.seconds))
    return planner.stretches


class _Planner:
    def __init__(self, durations: Mapping[str, float], expand: bool) -> None:
        self.stretches: list[Stretch] = []
        self._durations = durations
        self._expand = expand

    def add(
        self,
        holder: Holder,
        slots: range,
        ids: list[str] | None,
        block: Block | None,
        priority: int,
        block_seconds: float,
    ) -> None:
        """Plan `slots`. Those that need nothing special are kept together in plain stretches."""
        plain_from = slots.start
        for slot in self._special(holder.action, slots, ids if block is None else None):
            if slot > plain_from:
                self.stretches.append(
                    Stretch(holder, range(plain_from, slot), block, priority, block_seconds)
                )
            plain_from = slot + 1
            child, path = child_at(holder.action, slot), (*holder.path, slot)
            seconds = block_seconds if block or not ids else self._durations.get(ids[slot], 0.0)
            rank = priority if block else priority or child.start_priority
            if self._expand and _needs_no_worker(child):
                inner = block or (Block(child.whole) if isinstance(child, Group) and child.ordered else None)
                inner_ids = child_ids(ids[slot], child) if ids and not inner else None
                children = range(len(child.children))
                self.add(
                    Holder(path, child, holder), children, inner_ids, inner, rank, seconds if inner else 0.0
                )
            else:
                gate = None if block else _gate(child, path)
                self.stretches.append(Stretch(holder, range(slot, slot + 1), block, rank, seconds, gate))
        if plain_from < slots.stop:
            self.stretches.append(
                Stretch(holder, range(plain_from, slots.stop), block, priority, block_seconds)
            )

    def _special(self, action: Action, slots: range, ids: list[str] | None) -> list[int]:
        durations = self._durations
        return [
            slot
            for slot, child in zip(slots, action.children[slots.start : slots.stop], strict=True)
            if child.children or child.start_priority or (ids and ids[slot] in durations)
        ]


def _needs_no_worker(action: Action) -> bool:
    return (
        isinstance(action, Parallel)
        and action.parallelism is None
        and action.scheduler is None
        and bool(action.children)
    )


def _gate(action: Action, path: Path) -> Gate | None:
    while action.children:
        if isinstance(action, Exclusive):
            return Gate(path, action.lock, action.slots)
        starts_with_first_child = isinstance(action, Sequential | Repeat | Loop | Isolated) or (
            isinstance(action, Container) and not action.policy.shuffle
        )
        if not starts_with_first_child:
            break
        action, path = action.children[0], (*path, 0)
    return None
