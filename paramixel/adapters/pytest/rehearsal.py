"""Does once in a worker what each of its isolated tests would redo after the fork.

That is filling pytest's caches, and the interpreter's specialising of code that runs often. In a child,
each page that such work writes to must first be copied.
"""

from __future__ import annotations

import gc
from collections.abc import Iterable

import pytest

from paramixel.adapters.pytest import private

_TIMES = 12
_WITHOUT_LASTING_EFFECTS = {
    f"_pytest.{name}"
    for name in ("assertion", "capture", "logging", "python", "runner", "skipping", "unittest", "warnings")
}


def rehearse(session: pytest.Session, ours: tuple[object, ...]) -> None:
    """Run a test that does nothing. No conftest, installed plugin or fixture hears of it."""
    if session.config.getoption("setupshow", False):
        return
    with private.aside(session, _WITHOUT_LASTING_EFFECTS, ours):
        for _ in range(_TIMES):
            item = private.item_without_fixtures(session, _nothing)
            session.config.hook.pytest_runtest_protocol(item=item, nextitem=None)


def locate(items: Iterable[pytest.Item]) -> None:
    """pytest keeps the answer. Other kinds of item would run their own code for it."""
    for item in items:
        if type(item) is pytest.Function:
            _ = item.location


def collect_garbage_that_is_nearly_due() -> None:
    """Or every child would, since each inherits the count."""
    if gc.isenabled() and 0 < gc.get_threshold()[0] < 2 * gc.get_count()[0]:
        gc.collect(1)


def _nothing() -> None:
    pass
