"""Checks a tree before anything runs."""

from __future__ import annotations

from collections.abc import Sequence

from paramixel.actions.loops import Loop
from paramixel.actions.parallel import Parallel
from paramixel.actions.wrappers import Exclusive
from paramixel.model.action import Action
from paramixel.model.errors import CycleDetectedException, PolicyException
from paramixel.model.record import Record
from paramixel.model.scheduler import RemoteScheduler

MAX_DEPTH = 100
MAX_RESULTS = 10_000_000


class Size(Record):
    depth: int
    results: int
    tests: int


_LEAF = Size(1, 1, 1)


def check_tree(root: Action, *, levels_above: int = 0, remotes: set[RemoteScheduler] | None = None) -> Size:
    """Refuse a cycle, a malformed custom action, or a tree past the limits. Fills in `remotes`."""
    checker = _Checker(MAX_DEPTH - levels_above)
    size = checker.measure(root)
    if size.results > MAX_RESULTS:
        raise PolicyException(
            f"{root.name!r} would have {size.results:,} results, and the limit is {MAX_RESULTS:,} "
            "(each iteration of a loop has one, used or not)"
        )
    if remotes is not None:
        remotes |= checker.remote_schedulers
    return size


class _Checker:
    def __init__(self, max_depth: int) -> None:
        self._max_depth = max_depth
        self.remote_schedulers: set[RemoteScheduler] = set()
        self._above: list[Action] = []
        # One instance may stand in many places, so each is measured once.
        self._sizes: dict[int, tuple[Action, Size]] = {}
        self._lock_slots: dict[str, int] = {}

    def measure(self, action: Action) -> Size:
        self._check_shape(action)
        if action.is_leaf():
            size = _LEAF
        elif id(action) in self._sizes:
            size = self._sizes[id(action)][1]
        else:
            size = self._measure_composite(action)
            self._sizes[id(action)] = action, size
        if len(self._above) + size.depth > self._max_depth:
            raise self._too_deep(action)
        return size

    def _measure_composite(self, action: Action) -> Size:
        if any(action is ancestor for ancestor in self._above):
            raise CycleDetectedException(f"an action contains itself: {self._place(action, ' -> ')}")
        if len(self._above) >= self._max_depth:
            raise self._too_deep(action)
        if isinstance(action, Exclusive):
            self._check_lock(action)
        if isinstance(action, Parallel) and isinstance(action.scheduler, RemoteScheduler):
            self.remote_schedulers.add(action.scheduler)
        self._above.append(action)
        children = action.children
        if len(self._above) < self._max_depth and _are_sound_leaves(children):
            sizes = {}
        else:
            sizes = {slot: self.measure(child) for slot, child in enumerate(children)}
        self._above.pop()
        leaves = len(children) - len(sizes)
        depth = max((size.depth for size in sizes.values()), default=min(leaves, 1))
        results = leaves + sum(size.results for size in sizes.values())
        tests = leaves + sum(size.tests for size in sizes.values())
        for slot in {0, len(children) - 1} if children else ():
            if action.role_at(slot) != "body":
                tests -= sizes.get(slot, _LEAF).tests
        runs = action.slot_count() // max(len(children), 1)
        ends_early = isinstance(action, Loop) and action.absorbs_failures
        return Size(depth + 1, results * runs + 1, tests if ends_early else tests * runs)

    def _check_shape(self, action: Action) -> None:
        if not isinstance(action, Action):
            problem = f"has the child {action!r}, which is not an Action"
        elif type(getattr(action, "name", None)) is not str or not action.name:
            problem = f"has a {type(action).__name__} with no name; did its __init__ call super().__init__?"
        elif not isinstance(action.children, list | tuple):
            problem = f"has a {type(action).__name__} whose children are not a list or a tuple"
        else:
            return
        place = "/".join(ancestor.name for ancestor in self._above) or "the tree"
        raise PolicyException(f"{place} {problem}")

    def _check_lock(self, action: Exclusive) -> None:
        slots = self._lock_slots.setdefault(action.lock, action.slots)
        if slots != action.slots:
            raise PolicyException(
                f"{self._place(action)} gives the lock {action.lock!r} {action.slots} slots, "
                f"but it has {slots} elsewhere"
            )

    def _too_deep(self, action: Action) -> PolicyException:
        top = "/".join(ancestor.name for ancestor in self._above[:3])
        return PolicyException(
            f"the tree is nested past the depth limit of {MAX_DEPTH} levels, at {top}/.../{action.name}"
        )

    def _place(self, action: Action, separator: str = "/") -> str:
        return separator.join(node.name for node in (*self._above, action))


def _are_sound_leaves(children: Sequence[object]) -> bool:
    """The common case, checked without a call for each child."""
    kinds = set(map(type, children))
    return all(issubclass(kind, Action) and kind.always_leaf for kind in kinds)
