"""How the engine reaches the pytest session, in a worker and in the parent."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from paramixel.adapters.pytest.serving import Brief, Service
from paramixel.model.hooks import WorkerHooks

if TYPE_CHECKING:
    from paramixel.adapters.pytest.conductor import Conductor
    from paramixel.model.report import Report


class Hooks(WorkerHooks):
    """A copy that has been pickled has no session, and collects one of its own."""

    def __init__(self, brief: Brief, conductor: Conductor | None = None) -> None:
        self._brief = brief
        self._conductor = conductor

    def __reduce__(self) -> tuple[Any, ...]:
        invocation = self._brief.invocation
        plugins = tuple(filter(_can_travel, invocation.plugins))
        return type(self), (self._brief._replace(invocation=invocation._replace(plugins=plugins)),)

    def serve(self, worker: Any, work: Callable[[], None]) -> None:
        self._serve(Service(self._brief, worker, f"gw{worker.number}", work))

    def _serve(self, service: Service) -> None:
        if self._conductor is None:
            service.in_new_session()
        else:
            service.in_session(self._conductor.session, self._conductor.items)

    def answer(self, question: Any) -> Any:
        assert self._conductor is not None
        return self._conductor.answer(*question)

    def finish(self, report: Report) -> None:
        assert self._conductor is not None
        self._conductor.finish(report)


def _can_travel(plugin: object) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(plugin)
    except Exception:
        return False
    return True
