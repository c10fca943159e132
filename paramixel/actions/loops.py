"""A body that runs more than once."""

from collections.abc import Callable
from time import sleep

from paramixel.actions.base import ActionLike, Composite
from paramixel.actions.callback import Predicate, holds
from paramixel.actions.direct import as_action
from paramixel.model import checks
from paramixel.model.frame import Frame
from paramixel.model.status import ABORTED, FAILED, PASSED, SKIPPED, Status

Delay = float | Callable[[int], float]


class Repeat(Composite):
    """Runs every repetition, and aggregates."""

    result_kind = "repeat"
    times: int

    def __init__(self, name: str, body: ActionLike, *, times: int) -> None:
        super().__init__(name, children=(as_action(body),), times=checks.whole_number("times", times))

    def slot_count(self) -> int:
        return self.times

    def execute(self, frame: Frame) -> None:
        for slot in range(self.times):
            frame.run(slot)


class Loop(Composite):
    """Runs every iteration and aggregates, or with `until` passes once that holds.

    `delay` is the seconds between iterations, or a function of the number run so far.
    """

    result_kind = "loop"
    max_iterations: int
    until: Predicate | None
    delay: Delay | None
    ends_on_pass = False

    def __init__(
        self,
        name: str,
        body: ActionLike,
        *,
        max_iterations: int,
        until: Predicate | None = None,
        delay: Delay | None = None,
    ) -> None:
        if delay is not None and not callable(delay):
            checks.seconds("delay", delay, zero=True)
        super().__init__(
            name,
            children=(as_action(body),),
            max_iterations=checks.whole_number("max_iterations", max_iterations),
            until=None if until is None else checks.function("until", until),
            delay=delay,
            absorbs_failures=self.ends_on_pass or until is not None,
        )

    def slot_count(self) -> int:
        return self.max_iterations

    def execute(self, frame: Frame) -> Status | None:
        for slot in range(self.max_iterations):
            status = frame.run(slot)
            if frame.stopped:
                unused = slot + 1 < self.max_iterations
                return SKIPPED if unused and status is PASSED and self.absorbs_failures else None
            if status is ABORTED or self._is_done(frame, slot, status):
                frame.skip(range(slot + 1, self.max_iterations), "not needed")
                return ABORTED if status is ABORTED else PASSED
            if self.delay and slot + 1 < self.max_iterations and not frame.reached(slot + 1):
                pause = frame.call(self.delay, slot + 1) if callable(self.delay) else self.delay
                frame.call(sleep, pause)
        if not self.absorbs_failures:
            return None
        wanted = "no pass" if self.until is None else "the predicate was still false"
        frame.note(message=f"{wanted} after {self.max_iterations} iterations")
        return FAILED

    def _is_done(self, frame: Frame, slot: int, status: Status) -> bool:
        if self.until is None:
            return self.ends_on_pass and status is PASSED
        return not frame.reached(slot + 1) and holds(frame, self.until)


class Until(Loop):
    """As Loop, but with no `until` it passes at the first passing iteration."""

    result_kind = "until"
    ends_on_pass = True
