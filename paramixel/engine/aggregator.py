"""Rebuilds the Result tree from workers' events, and gives every node exactly one result."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from paramixel.engine.node import Node
from paramixel.model.action import Action, Path, child_at
from paramixel.model.ids import child_ids
from paramixel.model.result import Result
from paramixel.model.status import FAILED, PASSED, SKIPPED, Status
from paramixel.model.stop import Teardown

if TYPE_CHECKING:
    from paramixel.engine.audience import Audience
    from paramixel.model.events import Fields

PASSING_OUTPUT_BUDGET = 64 * 2**20
"""Characters of output kept for all passing tests together. Failures always keep theirs."""


class OutOfOrder(Exception):
    """An event that the state of the run does not allow. It is a fault in Paramixel."""


class _Top(Action):
    """Stands above the root, so that the root is a child like any other."""

    absorbs_failures = False

    def __init__(self, root: Action) -> None:
        self.name = ""
        self.children = (root,)


class Aggregator:
    def __init__(self, root: Action, audience: Audience) -> None:
        self.top = Node((), _Top(root), Result("", "", "", None), None)
        self.nodes: dict[Path, Node] = {(): self.top}
        self._audience = audience
        self._passing_output = 0
        audience.follow(self.top)

    def node(self, path: Path) -> Node:
        try:
            return self.nodes[path]
        except KeyError:
            raise OutOfOrder(f"an event names the node {path}, which is not running") from None

    def start(self, path: Path, time: float, worker: int | None = None, pid: int | None = None) -> Node:
        parent, slot = self.node(path[:-1]), path[-1]
        result, action = self._add_child(parent, slot)
        result.started, result.worker, result.pid = time, worker, pid
        node = self.nodes[path] = parent.unfinished[slot] = Node(path, action, result, parent)
        if result.role != "body":
            parent.set_up = result.role == "before"
            if parent.set_up:
                parent.surroundings = None
        if result.role == "after":
            node.teardown = Teardown(len(path), time)
        elif parent.teardown is not None:
            node.teardown = parent.teardown
        if not node.is_rebuild():
            self._audience.started(result)
        return node

    def finish(self, node: Node, status: Status, time: float, fields: Fields | None = None) -> None:
        result, parent = node.result, node.parent
        assert parent is not None
        if node.slots or node.placed:
            result.children = self._final_children(node)
        if fields:
            self._note(result, fields, status)
        result.status = status
        result.duration = max(time - result.started, 0.0)
        result.finished = True
        del self.nodes[node.path], parent.unfinished[node.path[-1]]
        if not node.is_rebuild():
            self._audience.finished(result)

    def retry(self, node: Node, time: float, fields: Fields) -> None:
        """Set the failed try aside, and start the clock again."""
        result = node.result
        attempt = Result(result.name, result.id, result.kind, result.parent)
        vars(attempt).update(vars(result), **fields)
        attempt.status, attempt.finished, attempt.attempts = FAILED, True, ()
        attempt.duration = max(time - result.started, 0.0)
        result.attempts = [*result.attempts, attempt]
        result.started = time
        node.tries += 1

    def pass_all(self, parent: Node, first: int, times: list[float], worker: int, pid: int | None) -> None:
        """Record consecutive leaves that passed in silence. `times` has a start and an end for each."""
        children, ids, slots, above = parent.action.children, parent.ids, parent.slots, parent.result
        count = len(children)
        in_hook, tentative = above.in_hook, above.tentative or parent.action.absorbs_failures
        pairs = iter(times)
        for slot, (started, ended) in enumerate(zip(pairs, pairs, strict=True), first):
            action = children[slot % count]
            slots[slot] = result = Result(action.name, ids[slot], action.result_kind, above)
            result.started = started
            result.worker = worker
            result.pid = pid
            result.status = PASSED
            result.duration = ended - started
            result.finished = True
            if in_hook or tentative:
                result.in_hook, result.tentative = in_hook, tentative
        self._audience.passed(slots[first : first + len(times) // 2])  # type: ignore[arg-type]

    def skip(self, parent: Node, slots: Iterable[int], reason: str) -> None:
        for slot in slots:
            self._skip_below(*self._add_child(parent, slot), reason)

    def _skip_below(self, result: Result, action: Action, reason: str) -> None:
        if action.children:
            children = []
            for slot, id in enumerate(child_ids(result.id, action)):
                child = child_at(action, slot)
                children.append(_new_result(child, id, result, action, slot))
                self._skip_below(children[-1], child, reason)
            result.children = children
        result.status, result.message, result.ran, result.finished = SKIPPED, reason, False, True
        self._audience.skipped(result)

    def _add_child(self, parent: Node, slot: int) -> tuple[Result, Action]:
        count = len(parent.slots)
        placed = parent.placed.get(slot)
        action, id = placed or (child_at(parent.action, slot), parent.ids[slot % count])
        if parent.child(slot) is not None:
            raise OutOfOrder(f"{id!r} would get a second result")
        result = _new_result(action, id, parent.result, parent.action, None if placed else slot)
        if not parent.path:
            result.parent = None
        if slot < count:
            parent.slots[slot] = result
        else:
            parent.extras[slot] = result
        return result, action

    def _final_children(self, node: Node) -> list[Result]:
        slots = node.slots
        self.skip(node, [slot for slot in node.placed if slot not in node.extras], "not run")
        extras = [node.extras[slot] for slot in sorted(node.extras)]
        afters = [extra for extra in extras if extra.role == "after"]
        if afters and slots[-1] is None:
            # Its set-up was never rebuilt, so the teardown that followed the crash was the last.
            slots[-1] = last = afters.pop()
            self._audience.started(last)
            self._audience.finished(last)
        if not all(slots):
            self.skip(node, [slot for slot, child in enumerate(slots) if child is None], "not run")
        children: list[Result] = slots  # type: ignore[assignment]
        if not extras:
            return children
        befores = [extra for extra in extras if extra.role == "before"]
        for hook, runs in ((0, befores), (-1, afters)):
            if runs:
                children[hook].attempts = runs
        return children + [extra for extra in extras if extra.role == "body"]

    def _note(self, result: Result, fields: Fields, status: Status) -> None:
        for name, value in fields.items():
            if status is PASSED and name in ("stdout", "stderr"):
                self._passing_output += len(value)
                if self._passing_output > PASSING_OUTPUT_BUDGET:
                    value = f"[{len(value)} characters dropped]"
            setattr(result, name, value)


def _new_result(action: Action, id: str, above: Result, parent: Action, slot: int | None) -> Result:
    result = Result(action.name, id, action.result_kind, above)
    if not action.always_leaf and not action.is_leaf():
        result.leaf = False
        result.dependent = action.dependent
    role = "body" if slot is None else parent.role_at(slot)
    if role != "body":
        result.role = role
    if role != "body" or above.in_hook:
        result.in_hook = True
    if above.tentative or parent.absorbs_failures:
        result.tentative = True
    return result
