"""Quicker ways to answers that pytest works out afresh for each test. Unusual cases go pytest's own way."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from types import FunctionType
from typing import Any

import pytest
from _pytest import fixtures

_LIVE_LOG_HOOKS = ("pytest_runtest_logstart", "pytest_runtest_logreport", "pytest_runtest_logfinish")


@contextmanager
def quick_signatures() -> Iterator[None]:
    """`inspect.signature` is an eighth of the time that collecting a test takes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            fixtures, "getfuncargnames", partial(_argument_names, vars(fixtures)["getfuncargnames"])
        )
        yield


def _argument_names(usual: Any, function: Any, **details: Any) -> Any:
    if _is_bare(function) and not (details.get("cls") or details.get("is_method") or function.__defaults__):
        code = function.__code__
        if not (code.co_posonlyargcount or code.co_kwonlyargcount):
            return code.co_varnames[: code.co_argcount]
    return usual(function, **details)


def _is_bare(function: object) -> bool:
    """Whether it is a function that nothing but marks has decorated."""
    return type(function) is FunctionType and vars(function).keys() <= {"pytestmark"}


def remember_hook_proxies(session: pytest.Session) -> None:
    """Once collection is over, the conftests that apply to a file are settled. pytest asks 6 times a test."""
    usual, known = session.gethookproxy, dict[int, tuple[Any, object]]()

    def gethookproxy(fspath: Any) -> Any:
        # By identity, since a Path is slow to hash. Keeping it keeps its id from being used again.
        if id(fspath) not in known:
            known[id(fspath)] = usual(fspath), fspath
        return known[id(fspath)][0]

    vars(session)["gethookproxy"] = gethookproxy


def drop_idle_hooks(config: pytest.Config) -> None:
    """Those of pytest's own that do nothing under these settings."""
    manager = config.pluginmanager
    logging: Any = manager.get_plugin("logging-plugin")
    idle = []
    if logging and type(logging.log_cli_handler).__name__ == "_LiveLoggingNullHandler":
        idle += [(name, logging) for name in _LIVE_LOG_HOOKS]
    if manager.has_plugin("faulthandler") and not float(config.getini("faulthandler_timeout") or 0):
        idle.append(("pytest_runtest_protocol", manager.get_plugin("faulthandler")))
    for name, plugin in idle:
        getattr(config.hook, name)._remove_plugin(plugin)


class Locator:
    """Fills in `item.location`, for which pytest would look at the disk."""

    def __init__(self) -> None:
        self._files: dict[str, str] = {}

    def locate(self, item: Any) -> None:
        """Other kinds of item would run their own code for it, so they are left until pytest asks."""
        if type(item) is not pytest.Function or "location" in vars(item) or "reportinfo" in vars(item):
            return
        function = vars(item).get("_obj")
        function = getattr(function, "__func__", function)
        if not _is_bare(function):
            return
        code = function.__code__  # type: ignore[union-attr]
        if file := self._files.get(code.co_filename):
            item.location = file, code.co_firstlineno - 1, item.getmodpath()
        else:
            self._files[code.co_filename] = item.location[0]
