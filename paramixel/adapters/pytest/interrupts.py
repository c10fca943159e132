"""Makes a time limit or a cancellation the failure of one phase, so that teardown follows as usual."""

from __future__ import annotations

import traceback
from collections.abc import Generator
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

import pytest

from paramixel.adapters.pytest.private import cases, set_up
from paramixel.model.errors import Interrupted
from paramixel.model.stop import timed_out

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_innermost = pytest.hookimpl(wrapper=True, trylast=True)


class Interrupts:
    frame: Frame
    """The running test's."""
    shared_error: BaseException | None = None
    """What went wrong in a worker's set-up for an isolated test."""

    @_innermost
    def pytest_runtest_setup(self) -> Generator[None, None, None]:
        try:
            yield
            # pytest repeats the error of a set-up, but not that of a teardown for a change of parameter.
            if self.shared_error is not None:
                raise self.shared_error
        except Interrupted as error:
            self.retire()
            _fail(error, self._limit())
        finally:
            self._end_stray_process()

    @_innermost
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        try:
            yield
        except Interrupted as error:
            names = [frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)]
            if "_callTestMethod" in names or "_callSetUp" in names:
                cases.finish_test_case(item, "_callTestMethod" in names)
            _fail(error, self._limit())
        finally:
            self._end_stray_process()

    @_innermost
    def pytest_runtest_teardown(self, item: pytest.Item) -> Generator[None, None, None]:
        pending = set_up.pending_finalizers(item.session)
        try:
            yield
        except Interrupted as error:
            self.retire()
            set_up.run_abandoned_finalizers(item.session, pending)
            _fail(error, self._limit())

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, settings: Any) -> bool | None:
        """Its timer cannot end a test that is stuck in native code, so ours takes its place."""
        limit = self._limit()
        return True if limit and limit <= settings.timeout and self.frame.worker.commons else None

    def retire(self) -> None:
        """A fixture is half made or half gone, and pytest cannot recover from that."""
        worker = self.frame.worker
        worker.spent = worker.commons is not None

    def _limit(self) -> float | None:
        """An isolated process is not told why it was interrupted. A cancelled test is never reported."""
        own = self.frame.action.time_limit
        return self.frame.configuration.timeout if own is None else own

    def _end_stray_process(self) -> None:
        """The test has forked and come back in both. The copy must not tear the fixtures down."""
        if self.frame.worker.stray:
            self.frame.call(bool)


def _module_of(entry: TracebackType) -> str:
    return str(entry.tb_frame.f_globals.get("__name__"))


def _is_plumbing(entry: TracebackType) -> bool:
    return _module_of(entry).partition(".")[0] in ("_pytest", "pluggy", "paramixel")


def _fail(error: Interrupted, limit: float | None) -> NoReturn:
    __tracebackhide__ = True
    entry = error.__traceback__
    while entry is not None and _is_plumbing(entry):
        entry = entry.tb_next
    error.__traceback__ = entry or error.__traceback__
    while entry is not None and entry.tb_next is not None:
        if _module_of(entry.tb_next) == "paramixel.worker.stops":
            entry.tb_next = None  # The signal handler.
        entry = entry.tb_next
    message = timed_out((), limit, 0.0).message if limit else str(error)
    raise pytest.fail.Exception(message).with_traceback(error.__traceback__) from None
