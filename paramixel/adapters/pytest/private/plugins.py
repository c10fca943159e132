"""The session's plugins: their hooks, and the state that they keep."""

from __future__ import annotations

import sys
from collections.abc import Container, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import Any

import pytest
from _pytest.runner import SetupState
from _pytest.warnings import catch_warnings_for_item


def stop_rewriting_our_asserts(config: pytest.Config) -> None:
    """pytest rewrites all of a plugin's package, and does so on every run where it cannot cache."""
    getattr(config.pluginmanager.rewrite_hook, "_must_rewrite", set()).discard("paramixel")


def is_the_pytest_command() -> bool:
    """True when pytest's console entry made this session, and it is the only one."""
    frame, names = sys._getframe(), []
    while frame.f_back is not None:
        frame = frame.f_back
        if frame.f_globals.get("__name__") == "_pytest.config":
            names.append(frame.f_code.co_name.lstrip("_"))
    return "console_main" in names and names.count("prepareconfig") == 1


def silence_hook(config: pytest.Config, name: str, spare: tuple[object, ...]) -> None:
    caller = getattr(config.hook, name)
    for plugin in {id(each.plugin): each.plugin for each in caller.get_hookimpls()}.values():
        if not any(plugin is each for each in spare):
            caller._remove_plugin(plugin)


@contextmanager
def aside(session: pytest.Session, modules: Container[str], plugins: tuple[object, ...]) -> Iterator[None]:
    """For the time being nothing is set up, and only the hooks of these modules and plugins are called."""
    hooks = [
        (each._hookimpls, each.get_hookimpls()) for each in vars(session.config.pluginmanager.hook).values()
    ]
    state, session._setupstate = session._setupstate, SetupState()
    for active, usual in hooks:
        active[:] = [
            each
            for each in usual
            if each.function.__module__ in modules or any(each.plugin is plugin for plugin in plugins)
        ]
    try:
        yield
    finally:
        session._setupstate = state
        for active, usual in hooks:
            active[:] = usual


def collect_all_despite_last_failed(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("lfplugin-collwrapper"):
        config.pluginmanager.unregister(name="lfplugin-collwrapper")


def forget_failure(config: pytest.Config, nodeid: str) -> None:
    """Keep it from `--lf`."""
    failures = getattr(config.pluginmanager.get_plugin("lfplugin"), "lastfailed", {})
    for key in [key for key in failures if str(key) == nodeid]:
        del failures[key]


def limit_of_pytest_timeout(node: pytest.Item | pytest.Session) -> float | None:
    """The limit that it would set on the whole of a test, set-up and teardown included."""
    plugin: Any = node.config.pluginmanager.get_plugin("timeout")
    try:
        settings = plugin._get_item_settings(node)
    except (TypeError, ValueError):
        return None  # It says what is wrong with the mark when the test runs.
    return None if settings.func_only or settings.timeout is None else max(float(settings.timeout), 0)


def recording_warnings(item: pytest.Item) -> AbstractContextManager[object]:
    if not item.config.pluginmanager.has_plugin("warnings"):
        return nullcontext()
    return catch_warnings_for_item(item.config, item.ihook, "runtest", item)


def recording_set_up_logs(item: pytest.Item) -> AbstractContextManager[object]:
    plugin: Any = item.config.pluginmanager.get_plugin("logging-plugin")
    return contextmanager(plugin.pytest_runtest_setup)(item) if plugin else nullcontext()


def base_temp(config: pytest.Config) -> Path | None:
    factory = getattr(config, "_tmp_path_factory", None)
    return None if factory is None else factory.getbasetemp()


def set_base_temp(config: pytest.Config, folder: Path) -> None:
    factory = config._tmp_path_factory  # type: ignore[attr-defined]
    factory._basetemp = factory._given_basetemp = folder
