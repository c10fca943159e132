"""One unittest test as a leaf."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from traceback import walk_tb
from typing import Any
from unittest import SkipTest, TestCase

from paramixel.adapters.unittest import session
from paramixel.adapters.unittest.outcome import Outcome, note_problems
from paramixel.adapters.unittest.plain_run import ran_plainly
from paramixel.adapters.unittest.scopes import ClassScope, ModuleScope, Scope, module_cleanups
from paramixel.model.action import Action
from paramixel.model.frame import Frame
from paramixel.model.status import PASSED, Status, worse

_STEPS = ("_callSetUp", "_callTestMethod", "_callTearDown", "_callCleanup")


class Case(Action):
    """A test whose TestCase is made only when it runs, and anew for each try."""

    result_kind = "unittest"
    always_leaf = True
    pinned_id: str
    scopes: tuple[Scope, ...] = ()
    """The fixtures that it must see to itself, because it is a unit of its own."""

    def __init__(self, cls: Any, name: str, id: str) -> None:
        self.cls = cls
        self.name = name
        self.pinned_id = id

    def __reduce__(self) -> tuple[Any, ...]:
        return session.find, (self.pinned_id,)

    def renamed(self, id: str) -> Case:
        twin = object.__new__(type(self))
        vars(twin).update(vars(self), pinned_id=id)
        return twin

    def unittest_origin(self) -> tuple[str, str, tuple[object, ...]]:
        """Its module, its class's name, and what may carry its tags."""
        return self.cls.__module__, self.cls.__qualname__, (self.cls, getattr(self.cls, self.name, None))

    def execute(self, frame: Frame) -> Status:
        return self._within_scopes(frame, self._run) if self.scopes else self._run(frame)

    def execute_isolated(self, frame: Frame) -> Status | None:
        def fork(frame: Frame) -> Status:
            return frame.fork(lambda: self._run_and_clean_up(frame)) or PASSED

        return self._within_scopes(frame, fork) if self.scopes else fork(frame)

    def _run(self, frame: Frame) -> Status:
        outcome = Outcome()
        outcome.frame = frame
        try:
            frame.call(self._drive, outcome)
        finally:
            if outcome.problems:
                frame.withdraw_failures()
        return outcome.conclude(frame)

    def _drive(self, outcome: Outcome) -> None:
        run_case(self.cls(self.name), None, outcome)

    def _within_scopes(self, frame: Frame, run: Callable[[Frame], Status]) -> Status:
        problems = session.current.enter(frame, self.scopes)
        status = note_problems(frame, problems) if problems else run(frame)
        upcoming = frame.upcoming()
        if upcoming is not None:
            # Now, so that a crash in teardown is not blamed on a test of another class.
            session.current.leave(frame, getattr(upcoming, "scopes", ()))
        return status

    def _run_and_clean_up(self, frame: Frame) -> Status:
        """The cleanups that the test registers would die with its process. The others are not its to run."""
        class_cleanups = getattr(self.cls, "_class_cleanups", [])
        earlier = class_cleanups[:], module_cleanups[:]
        class_cleanups[:] = module_cleanups[:] = []
        try:
            status = self._run(frame)
        finally:
            problems = []
            if class_cleanups or module_cleanups:
                problems = ClassScope(self.cls).clean_up() + ModuleScope(self.cls.__module__).clean_up()
            # Where forking is unsafe this is still the worker, which has its own teardown to come.
            class_cleanups[:], module_cleanups[:] = earlier
        return worse(status, note_problems(frame, problems))


class ReadyCase(Case):
    """A test that was handed over as an instance."""

    def __init__(self, instance: Any, *, is_driven: bool = False) -> None:
        named = instance.id() if hasattr(instance, "id") else getattr(instance, "__qualname__", None)
        id = str.__str__(str(named or type(instance).__qualname__))
        super().__init__(type(instance), id.rpartition(".")[2] or id, id)
        self.instance = instance
        self.is_driven = is_driven
        """Whether its suite has already been through `__call__`."""

    def _drive(self, outcome: Outcome) -> None:
        case = self.instance
        if not isinstance(case, TestCase):
            case(outcome)
            return
        # Putting its attributes back frees what the test kept, and gives a retry a fresh start.
        attributes = dict(vars(case))
        try:
            run_case(case, case.run if self.is_driven else case, outcome)
        finally:
            vars(case).clear()
            vars(case).update(attributes)


def run_case(case: Any, run: Callable[[Outcome], object] | None, outcome: Outcome) -> None:
    """Run it so that `tearDown` and cleanups follow a KeyboardInterrupt too, which unittest would skip."""
    try:
        if run is None and ran_plainly(case, outcome):
            return
        if hasattr(case, "_asyncioRunner"):
            _run_async_case(case, run or case, outcome)
        else:
            (run or case)(outcome)
    except KeyboardInterrupt as interruption:
        outcome.add(case, interruption)
        if any(frame.f_code.co_name == "_callTestMethod" for frame, _ in walk_tb(interruption.__traceback__)):
            try:
                case.tearDown()
            except Exception as error:
                outcome.add(case, error)
        case.doCleanups()


def _run_async_case(case: Any, run: Callable[[Outcome], object], outcome: Outcome) -> None:
    """Its teardown needs its event loop, which is closed once `run` is left."""
    attributes = vars(case)
    for step in _STEPS:
        attributes[step] = partial(_run_step, case, outcome, getattr(case, step))
    try:
        run(outcome)
    except KeyboardInterrupt as interruption:
        outcome.add(case, interruption)
    finally:
        for step in _STEPS:
            attributes.pop(step, None)


def _run_step(case: Any, outcome: Outcome, step: Callable[..., object], /, *args: Any, **kwargs: Any) -> None:
    try:
        step(*args, **kwargs)
    except KeyboardInterrupt as interruption:
        outcome.add(case, interruption)
        # The one exception after which unittest carries on, and that no expectedFailure absorbs.
        raise SkipTest("interrupted") from None
