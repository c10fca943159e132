"""What is set up, and the fixtures behind it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import pytest
from _pytest.fixtures import FuncFixtureInfo
from _pytest.runner import call_and_report
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks
from _pytest.unittest import TestCaseFunction

Finalizers = list[Callable[[], object]]


def will_not_run(item: pytest.Item) -> bool:
    """Whether its marks stop it before any set-up."""
    try:
        xfail = evaluate_xfail_marks(item)
        return bool(
            evaluate_skip_marks(item) or (xfail and not xfail.run and not item.config.option.runxfail)
        )
    except (Exception, pytest.fail.Exception):
        return True


def reaches_beyond(item: pytest.Item) -> bool:
    """Whether anything is set up that `item` must not run within."""
    stack = item.session._setupstate.stack
    if not stack:
        return False
    innermost = next(reversed(stack))
    return innermost is not item.parent and innermost not in item.listchain()[:-1]


def tear_down(session: pytest.Session, nextitem: pytest.Item | None) -> None:
    """All that is set up and that `nextitem` does not need."""
    session._setupstate.teardown_exact(nextitem and nextitem.parent)  # type: ignore[arg-type]


def run_teardown_phase(item: pytest.Item, nextitem: pytest.Item | None) -> None:
    if item in item.session._setupstate.stack:
        call_and_report(item, "teardown", nextitem=nextitem)


def pending_finalizers(session: pytest.Session) -> dict[Any, Any]:
    return session._setupstate.stack.copy()


def run_abandoned_finalizers(session: pytest.Session, pending: dict[Any, Any]) -> None:
    """pytest drops the rest of a node's finalizers when one of them is interrupted."""
    for node, (finalizers, _) in reversed(pending.items()):
        if node not in session._setupstate.stack:
            _finalize(finalizers)


@contextmanager
def _requesting(item: pytest.Item) -> Iterator[Any]:
    """The item's request, for fixtures that outlive the item."""
    state = item.session._setupstate
    state.setup(item.parent)  # type: ignore[arg-type]
    item._initrequest()  # type: ignore[attr-defined]
    if pytest.version_tuple < (8, 2) and isinstance(item, TestCaseFunction):
        # These versions bind even a class's fixtures to the instance that `setup` makes.
        vars(item)["_testcase"] = item.cls(item.name)
    own: Finalizers = []
    state.stack[item] = (own, None)
    try:
        yield item._request  # type: ignore[attr-defined]
    finally:
        del state.stack[item]
        item._request = False  # type: ignore[attr-defined]
        _finalize(own)


def is_shared(item: pytest.Item) -> bool:
    """False when it is certain that `wider_scopes` has nothing to do."""
    info = getattr(item, "_fixtureinfo", None)
    return item.parent not in item.session._setupstate.stack or any(
        definitions[-1].scope != "function"
        for definitions in (info.name2fixturedefs.values() if info else ())
    )


def wider_scopes(item: pytest.Item) -> list[Any]:
    """Set up the fixtures that it shares with other tests, and return their definitions."""
    if not hasattr(item, "_initrequest"):
        item.session._setupstate.setup(item.parent)  # type: ignore[arg-type]
        return []
    own_scopes = ("function",) if item.getparent(pytest.Class) else ("function", "class")
    with _requesting(item) as request:
        for name in item.fixturenames:  # type: ignore[attr-defined]
            definitions = request._arg2fixturedefs.get(name)
            if definitions and definitions[-1].scope not in own_scopes:
                request.getfixturevalue(name)
        return list(request._fixture_defs.values())


def disown(session: pytest.Session, definitions: list[Any]) -> None:
    """In a fork: what the worker set up is the worker's to tear down."""
    for finalizers, _ in session._setupstate.stack.values():
        finalizers.clear()
    for definition in definitions:
        definition._finalizers.clear()
        # But what the test has it add, as a factory does, would be lost with this process.
        session.addfinalizer(partial(_finalize, definition._finalizers))


def fixture_value(item: pytest.Item, name: str, is_wanted: Callable[[object], bool]) -> object:
    """The value of the session fixture `name` whose function `is_wanted`, even if it is overridden."""
    tear_down(item.session, item)
    place: Any = item if pytest.version_tuple >= (8, 1) else item.nodeid
    visible = item.session._fixturemanager.getfixturedefs(name, place) or ()
    definitions = [each for each in visible if is_wanted(each.func)]
    with _requesting(item) as request:
        request._arg2fixturedefs = {**request._arg2fixturedefs, name: definitions[:1]}
        return request.getfixturevalue(name)


def item_without_fixtures(session: pytest.Session, function: Callable[[], None]) -> pytest.Item:
    info = FuncFixtureInfo((), (), [], {})
    return pytest.Function.from_parent(session, name=function.__name__, callobj=function, fixtureinfo=info)


def _finalize(finalizers: Finalizers) -> None:
    if finalizers:
        try:
            finalizers.pop()()
        finally:
            _finalize(finalizers)
