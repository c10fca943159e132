"""Telling custom actions that they have been skipped."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.model.action import Action, child_at
from paramixel.model.context import Context
from paramixel.model.events import Problem
from paramixel.model.result import Result

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame


def tell_custom_actions(frame: Frame, slots: list[int]) -> None:
    """Call `skip` on each action among these children that has one of its own."""
    count = max(len(frame.action.children), 1)
    made = frame.calls.made if frame.calls else {}
    for slot in slots:
        action = made.get(slot) or frame.action.children[slot % count]
        if not action.always_leaf:
            _Skipping(frame).skip_action(action)


class _Skipping:
    """A context's frame while it is being skipped. The parent has already recorded the whole subtree."""

    def __init__(self, frame: Frame) -> None:
        self._frame = frame
        self.configuration = frame.configuration
        self.new_scope = frame.new_scope

    def skip_action(self, action: Action) -> Result:
        if type(action).skip is Action.skip:
            for slot in range(action.slot_count()):
                if not child_at(action, slot).always_leaf:
                    self.skip_action(child_at(action, slot))
        else:
            try:
                self._frame.worker.journal.flush()
                action.skip(Context(self._frame.scope, self))  # type: ignore[arg-type]
            except Exception as error:
                self._frame.worker.journal.send(
                    Problem("error", f"skip() of {action.name!r} raised {error!r}")
                )
        result = Result(action.name, action.name, action.result_kind, None)
        result.ran, result.finished = False, True
        return result
