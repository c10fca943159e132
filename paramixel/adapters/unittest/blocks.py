"""Tests that run in order in one worker, between the fixtures of their class or module."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from paramixel.actions.container import Container, Policy
from paramixel.adapters.unittest import session
from paramixel.adapters.unittest.outcome import note_problems
from paramixel.adapters.unittest.scopes import ClassScope, Scope
from paramixel.model.action import Action
from paramixel.model.errors import LostException
from paramixel.model.frame import Frame
from paramixel.model.status import FAILED, PASSED, SKIPPED, Status

_INDEPENDENT = Policy(dependent=False)


class Block(Container):
    """`around` is what the worker must have set up first, or None inside a Block that sees to that."""

    scope: Scope | None
    around: tuple[Scope, ...] | None

    def __init__(
        self,
        name: str,
        id: str,
        tests: Sequence[Action],
        *,
        scope: Scope | None = None,
        around: tuple[Scope, ...] | None = None,
    ) -> None:
        hooks: dict[str, Any] = {}
        if scope is not None and scope.has_fixtures():
            hooks = {
                "before": _SetUp(scope.set_up_name, scope),
                "after": _TearDown(scope.tear_down_name, scope),
            }
        super().__init__(name, tests, policy=_INDEPENDENT, **hooks)
        vars(self).update(pinned_id=id, scope=scope, around=around)

    def __reduce__(self) -> tuple[Any, ...]:
        slots = self.body_slots
        return _rebuild, (self.pinned_id, self.children[slots.start : slots.stop])

    def execute(self, frame: Frame) -> Status | None:  # type: ignore[override]
        if self.around is not None:
            session.current.enter(frame, self.around)
        status = PASSED if self.before is None else frame.run(0)
        if status is PASSED:
            run = frame.run
            for slot in self.body_slots:
                run(slot, scoped=True)
        else:
            assert self.before is not None
            reason = frame.resource if status is SKIPPED and isinstance(frame.resource, str) else ""
            frame.skip(self.body_slots, reason or f"{self.before.name} did not pass")
        if self.after is not None:
            frame.run(len(self.children) - 1)
        elif isinstance(self.scope, ClassScope) and getattr(self.scope.cls, "_class_cleanups", None):
            problems = frame.call_teardown(self.scope.clean_up)
            return FAILED if note_problems(frame, problems) is FAILED else None
        return None


class _Hook(Action):
    result_kind = "unittest"
    always_leaf = True

    def __init__(self, name: str, scope: Scope) -> None:
        self.name = name
        self.scope = scope


class _SetUp(_Hook):
    """Leaves the scope as its Block's resource, or else the reason why there is nothing to tear down."""

    def execute(self, frame: Frame) -> Status:
        assert frame.parent is not None
        status = note_problems(frame, frame.call(self.scope.set_up))
        frame.parent.resource = self.scope if status is PASSED else frame.noted("message")
        return status


class _TearDown(_Hook):
    def execute(self, frame: Frame) -> Status:
        assert frame.parent is not None
        if frame.parent.set_up_died:
            raise LostException(f"what {self.scope.set_up_name} made died with its worker")
        resource, frame.parent.resource = frame.parent.resource, None
        return note_problems(frame, frame.call(self.scope.tear_down)) if resource is self.scope else PASSED


def _rebuild(id: str, tests: tuple[Action, ...]) -> Action:
    block = session.find(id)
    assert isinstance(block, Block)
    slots = block.body_slots
    return block.replace(children=(*block.children[: slots.start], *tests, *block.children[slots.stop :]))
