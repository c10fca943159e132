"""Children one after another."""

from collections.abc import Iterable, Sequence

from paramixel.actions.base import ActionLike, Composite
from paramixel.actions.direct import as_actions
from paramixel.model.action import Action
from paramixel.model.frame import Frame
from paramixel.model.status import FAILED, SKIPPED


class Sequential(Composite):
    """A dependent one stops at a FAILED or SKIPPED child, but not at an ABORTED one."""

    result_kind = "sequential"
    dependent: bool

    def __init__(self, name: str, children: Iterable[ActionLike], *, dependent: bool = True) -> None:
        super().__init__(name, children=as_actions(children), dependent=dependent)

    def execute(self, frame: Frame) -> None:
        run_in_order(self, frame, range(len(self.children)), self.dependent)


def run_in_order(action: Action, frame: Frame, slots: Sequence[int], dependent: bool) -> None:
    run = frame.run
    for position, slot in enumerate(slots):
        status = run(slot, scoped=True)
        if dependent and (status is FAILED or status is SKIPPED) and not frame.stopped:
            frame.skip(slots[position + 1 :], f"{action.children[slot].name} did not pass")
            return
