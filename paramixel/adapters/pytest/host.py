"""The process that holds the run fixtures: a worker that is given no test, and so outlives their crashes."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.adapters.pytest import execution, run_fixtures
from paramixel.adapters.pytest.hooks import Hooks
from paramixel.adapters.pytest.private import set_up
from paramixel.adapters.pytest.serving import Brief, Service
from paramixel.driver import keepers
from paramixel.model import events
from paramixel.model.action import Action
from paramixel.model.stop import SHUTDOWN_ALLOWANCE, TEARDOWN_AFTER_CANCEL
from paramixel.process import native
from paramixel.process.clock import clock
from paramixel.process.polling import wait
from paramixel.worker import coverage
from paramixel.worker.spec import WorkerSpec

if TYPE_CHECKING:
    from paramixel.adapters.pytest.conductor import Conductor
    from paramixel.model.configuration import Configuration
    from paramixel.model.report import Report

Outcome = tuple[str, Any]
"""`passed` and the pickled value, or `skipped` or `failed` and the reason."""

_NEXT = "next run fixture"
_WHO = "the process that holds the run fixtures"


class Host:
    """The parent's side. Nothing here waits, until `close`."""

    def __init__(self, brief: Brief, conductor: Conductor, settings: Configuration) -> None:
        self._conductor = conductor
        self._settings = settings = settings.replace(max_memory=None)
        measuring = coverage.current()
        spec = WorkerSpec(settings, _HostHooks(brief, conductor), clock(), 0, measuring and measuring.config)
        method = settings.start_method
        spawns = method == "spawn" or (method == "auto" and native.fork_hazard())
        self._site = keepers.spawn_keeper(spec) if spawns else keepers.fork_keeper(spec, Action())
        self._outcomes: dict[str, Outcome | None] = {}
        self._orders: list[tuple[str, str, str] | None] = []
        self._idle_request: int | None = None
        self._is_alive = False
        self._said_goodbye = False
        self._death = ""
        self._errors: list[str] = []
        self._warnings: list[str] = []

    def outcome(self, key: str, name: str, test: str) -> Outcome | None:
        """None while it is being set up."""
        if not self._outcomes:
            self._site.launch(0)
            self._site.send(0, events.Shutdown())
            self._is_alive = True
        if key not in self._outcomes:
            self._outcomes[key] = None
            self._orders.append((key, name, test))
        self._listen(0)
        return ("failed", self._death) if self._death else self._outcomes[key]

    def close(self, report: Report) -> None:
        usual = (
            TEARDOWN_AFTER_CANCEL if report.signal or None in self._outcomes.values() else SHUTDOWN_ALLOWANCE
        )
        deadline = clock() + (self._settings.timeout or usual) + self._settings.grace
        self._orders = [None]
        while self._is_alive and clock() < deadline:
            self._listen(deadline - clock())
        if self._is_alive:
            self._errors.append(f"{_WHO} did not end in time and was killed, so their teardown is lost")
        self._said_goodbye = True
        self._site.close(kill=True)
        while not self._site.ended:
            self._listen(1)
        report.errors += self._errors
        report.warnings += self._warnings

    def _listen(self, seconds: float) -> None:
        if self._orders and self._idle_request is not None:
            self._site.send(0, events.Reply(self._idle_request, self._orders.pop(0)))
            self._idle_request = None
        ready = wait(self._site.descriptors(eager=True), seconds)
        for _, event in self._site.read(ready, everything=True):
            self._handle(event)

    def _handle(self, event: object) -> None:
        if isinstance(event, events.Ask) and event.question[0] == _NEXT:
            self._outcomes.update(event.question[1])
            self._idle_request = event.request
        elif isinstance(event, events.Ask):
            self._site.send(0, events.Reply(event.request, self._conductor.answer(*event.question)))
        elif isinstance(event, events.Covered):
            coverage.merge(event.data)
        elif isinstance(event, events.Problem):
            (self._warnings if event.severity == "warning" else self._errors).append(event.message)
        elif isinstance(event, events.Leaked):
            self._warnings.append(
                f"a run fixture leaked the process {event.pid} ({event.command}), which was ended"
            )
        elif isinstance(event, events.Leaving):
            self._said_goodbye = True
        elif isinstance(event, events.Exited):
            self._is_alive = False
            if not self._said_goodbye:
                remains = "".join(f"\n{text.rstrip()}" for text in event.remains.values())
                self._death = f"{_WHO} died: {event.crash}{remains}"
                self._errors.append(self._death)


class _HostHooks(Hooks):
    def serve(self, worker: Any, work: Callable[[], None]) -> None:
        run_fixtures.is_host = True
        self._serve(Service(self._brief, worker, "run", partial(_hold, worker, work)))


def _hold(worker: Any, work: Callable[[], None]) -> None:
    assert execution.current is not None
    items, made, item = execution.current.items, dict[str, Outcome](), None
    while order := worker.ask((_NEXT, made)):
        key, name, test = order
        item = items[test]
        made = {key: _set_up(item, name, key, worker)}
    if item is not None:
        call = pytest.CallInfo.from_call(lambda: set_up.tear_down(item.session, None), "teardown")
        if call.excinfo is not None:
            worker.fail_run(f"the teardown of a run fixture failed\n{_explain(item, call, worker)}")
    work()


def _set_up(item: pytest.Item, name: str, key: str, worker: Any) -> Outcome:
    import cloudpickle

    def is_wanted(function: object) -> bool:
        return getattr(function, run_fixtures.KEY, None) == key

    call = pytest.CallInfo.from_call(lambda: set_up.fixture_value(item, name, is_wanted), "setup")
    if call.excinfo is None:
        try:
            return "passed", cloudpickle.dumps(call.result)
        except Exception as error:
            return "failed", f"the run fixture {name} must give a value that can be pickled: {error}"
    if isinstance(call.excinfo.value, pytest.skip.Exception):
        return "skipped", call.excinfo.value.msg
    return (
        "failed",
        f"the run fixture {name} failed: {call.excinfo.exconly()}\n{_explain(item, call, worker)}",
    )


def _explain(item: pytest.Item, call: pytest.CallInfo[Any], worker: Any) -> str:
    captured = (worker.capture and worker.capture.take_output()) or {}
    texts = "".join(f"\ncaptured {stream}:\n{text}" for stream, text in captured.items())
    return pytest.TestReport.from_item_and_call(item, call).longreprtext + texts
