"""Children at the same time."""

from collections.abc import Iterable

from paramixel.actions.base import ActionLike, Composite
from paramixel.actions.direct import as_actions
from paramixel.model import checks
from paramixel.model.errors import PolicyException
from paramixel.model.frame import Frame
from paramixel.model.scheduler import AsyncScheduler
from paramixel.model.status import Status


class Parallel(Composite):
    """All children run, at most `parallelism` at once. `scheduler` serves the whole subtree."""

    result_kind = "parallel"
    parallelism: int | None = None
    scheduler: AsyncScheduler | None = None

    def __init__(
        self,
        name: str,
        children: Iterable[ActionLike],
        *,
        parallelism: int | None = None,
        scheduler: AsyncScheduler | None = None,
    ) -> None:
        if parallelism is not None:
            checks.whole_number("parallelism", parallelism)
        if scheduler is not None and not callable(getattr(scheduler, "run_async", None)):
            raise PolicyException(f"scheduler must be an AsyncScheduler, not {scheduler!r}")
        super().__init__(name, children=as_actions(children), parallelism=parallelism, scheduler=scheduler)

    def execute(self, frame: Frame) -> Status:
        return frame.fan_out()


class Group(Parallel):
    """Part of a unittest or pytest suite. Its units share a worker's state, as in a serial run.

    An `ordered` one starts in one worker, in order, and its tail is given away only when that saves
    real time. One that is also `whole` is never split. Groups within it follow its rule.
    """

    result_kind = "group"
    ordered: bool
    whole: bool

    def __init__(
        self, name: str, children: Iterable[ActionLike], *, ordered: bool, whole: bool = False
    ) -> None:
        super().__init__(name, children)
        vars(self).update(ordered=ordered or whole, whole=whole)
