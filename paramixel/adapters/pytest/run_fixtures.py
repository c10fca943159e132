"""Fixtures that are set up once for a whole run, whatever the number of workers."""

from __future__ import annotations

import inspect
import sys
from collections.abc import Callable, Iterator
from functools import partial
from time import sleep
from typing import Any

from paramixel.model.errors import PolicyException

RUN_FIXTURE = "run fixture"
"""A question for the parent: a fixture's key, its name, and the node id of a test that uses it."""
KEY = "paramixel_run_fixture"

_ASK_EVERY = 0.005

are_in_use = False
is_host = False
"""True in the process that holds them."""


def run_fixture(function: Any = None, *, name: str | None = None, autouse: bool = False) -> Any:
    """Like `pytest.fixture(scope="session")`, but all workers share one, and get a copy of its value.

    It lives in a process that runs no test, and is torn down after the last worker, even after crashes.
    """
    import pytest

    if function is None:
        return partial(run_fixture, name=name, autouse=autouse)
    if not inspect.isfunction(function) or function.__code__.co_flags & (
        inspect.CO_COROUTINE | inspect.CO_ASYNC_GENERATOR
    ):
        raise PolicyException(f"@run_fixture goes on a plain function or a generator, not on {function!r}")
    global are_in_use
    are_in_use = True
    key = f"{function.__code__.co_filename}:{function.__qualname__}:{name}"

    # It names no other fixture, or each worker would set those up as well.
    def fixture(request: pytest.FixtureRequest) -> Iterator[object]:
        execution = getattr(sys.modules.get("paramixel.adapters.pytest.execution"), "current", None)
        if execution is not None and execution.worker.commons is not None and not is_host:
            yield _fetch(execution.worker.ask, (RUN_FIXTURE, key, request.fixturename, execution.latest))
            return
        parameters = inspect.signature(function).parameters.values()
        wanted = [parameter.name for parameter in parameters if parameter.default is parameter.empty]
        value = function(**{each: request.getfixturevalue(each) for each in wanted})
        if inspect.isgeneratorfunction(function):
            yield from value
        else:
            yield value

    fixture.__name__, fixture.__doc__ = function.__name__, function.__doc__
    setattr(fixture, KEY, key)
    return pytest.fixture(fixture, scope="session", name=name, autouse=autouse)


def _fetch(ask: Callable[[object], Any], question: object) -> object:
    __tracebackhide__ = True
    import pickle

    import pytest

    # The parent must answer at once, and a time limit must be able to end the wait.
    while (outcome := ask(question)) is None:
        sleep(_ASK_EVERY)
    kind, content = outcome
    if kind == "skipped":
        pytest.skip(content)
    if kind == "failed":
        pytest.fail(content, pytrace=False)
    return pickle.loads(content)
