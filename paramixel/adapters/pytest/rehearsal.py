"""Does once in a worker what each of its isolated tests would redo after the fork.

That is filling pytest's caches, and the interpreter's specialising of code that runs often. In a child,
each page that such work writes to must first be copied.
"""

from __future__ import annotations

import gc

import pytest

from paramixel.adapters.pytest.private import plugins, set_up

_FORKS_THAT_REPAY_IT = 3
_TIMES = 12
_WITHOUT_LASTING_EFFECTS = {
    f"_pytest.{name}"
    for name in ("assertion", "capture", "logging", "python", "runner", "skipping", "unittest", "warnings")
}


class Rehearsal:
    """`ours` are the plugins that take part. No conftest, installed plugin or fixture hears of it."""

    def __init__(self, session: pytest.Session, ours: tuple[object, ...]) -> None:
        self._session = session
        self._ours = ours
        self._forks = 0

    def before_fork(self) -> None:
        self._forks += 1
        if self._forks == _FORKS_THAT_REPAY_IT and not self._session.config.getoption("setupshow", False):
            self._run_a_test_that_does_nothing()
        # A collection that is nearly due would be made by every child, since each inherits the count.
        if gc.isenabled() and 0 < gc.get_threshold()[0] < 2 * gc.get_count()[0]:
            gc.collect(1)

    def _run_a_test_that_does_nothing(self) -> None:
        with plugins.aside(self._session, _WITHOUT_LASTING_EFFECTS, self._ours):
            for _ in range(_TIMES):
                item = set_up.item_without_fixtures(self._session, _nothing)
                self._session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)


def _nothing() -> None:
    pass
