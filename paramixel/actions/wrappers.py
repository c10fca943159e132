"""A body under one condition, limit or lock."""

from paramixel.actions.base import ActionLike, Composite
from paramixel.actions.callback import Predicate, holds
from paramixel.actions.direct import as_action
from paramixel.model import checks
from paramixel.model.frame import Frame
from paramixel.model.status import PASSED, Status


class Conditional(Composite):
    """Passes, with its body skipped, when `condition(ctx)` is false."""

    result_kind = "conditional"
    condition: Predicate

    def __init__(self, name: str, body: ActionLike, *, condition: Predicate) -> None:
        condition = checks.function("condition", condition)
        super().__init__(name, children=(as_action(body),), condition=condition)

    def execute(self, frame: Frame) -> Status:
        if frame.reached(0) or holds(frame, self.condition):
            return frame.run(0)
        frame.skip([0], "the condition was false")
        return PASSED


class Timeout(Composite):
    """Fails when the body takes longer than `seconds`, whatever it is stuck in."""

    result_kind = "timeout"

    def __init__(self, name: str, body: ActionLike, *, seconds: float) -> None:
        limit = checks.seconds("a Timeout", seconds)
        super().__init__(name, children=(as_action(body),), time_limit=limit)

    def execute(self, frame: Frame) -> Status:
        return frame.run(0)


class Isolated(Composite):
    """Runs the body in a new process that ends with it."""

    result_kind = "isolated"

    def __init__(self, name: str, body: ActionLike) -> None:
        super().__init__(name, children=(as_action(body),))

    def execute(self, frame: Frame) -> Status:
        return frame.run_apart()


class Exclusive(Composite):
    """At most `slots` holders of the named lock run at once, across all workers."""

    result_kind = "exclusive"
    lock: str
    slots: int

    def __init__(self, name: str, body: ActionLike, *, lock: str, slots: int = 1) -> None:
        super().__init__(
            name,
            children=(as_action(body),),
            lock=checks.text("lock", lock),
            slots=checks.whole_number("slots", slots),
        )

    def execute(self, frame: Frame) -> Status:
        frame.acquire(self.lock, self.slots)
        return frame.run(0)
