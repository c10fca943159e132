"""Every use of the private API of pytest and what it works with, for pytest 8 and 9."""

from __future__ import annotations

import sys
from collections.abc import Callable, Container, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import Any, NoReturn, TextIO

import pytest
from _pytest._code.code import ReprEntryNative, ReprExceptionInfo, ReprFileLocation, ReprTraceback
from _pytest.fixtures import FuncFixtureInfo
from _pytest.junitxml import xml_key
from _pytest.runner import SetupState, call_and_report
from _pytest.skipping import evaluate_skip_marks, evaluate_xfail_marks
from _pytest.unittest import TestCaseFunction
from _pytest.warnings import catch_warnings_for_item

Finalizers = list[Callable[[], object]]

# Plugins and hooks.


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


def skip_at_item(reason: str) -> NoReturn:
    raise pytest.skip.Exception(reason, _use_item_location=True) from None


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


def item_without_fixtures(session: pytest.Session, function: Callable[[], None]) -> pytest.Item:
    info = FuncFixtureInfo((), (), [], {})
    return pytest.Function.from_parent(session, name=function.__name__, callobj=function, fixtureinfo=info)


def collect_all_despite_last_failed(config: pytest.Config) -> None:
    if config.pluginmanager.has_plugin("lfplugin-collwrapper"):
        config.pluginmanager.unregister(name="lfplugin-collwrapper")


def forget_failure(config: pytest.Config, nodeid: str) -> None:
    """Keep it from `--lf`."""
    failures = getattr(config.pluginmanager.get_plugin("lfplugin"), "lastfailed", {})
    for key in [key for key in failures if str(key) == nodeid]:
        del failures[key]


def junit_family(config: pytest.Config) -> str | None:
    xml = config.stash.get(xml_key, None)
    return xml and xml.family  # type: ignore[return-value]


def replace_junit(config: pytest.Config, stand_in: Any) -> None:
    config.stash[xml_key] = stand_in
    if not stand_in:
        del config.stash[xml_key]


def add_to_junit(config: pytest.Config, nodeid: str | None, name: str, value: str) -> None:
    xml = config.stash[xml_key]
    if nodeid is None:
        xml.add_global_property(name, value)
    else:
        xml.node_reporter(nodeid).add_attribute(name, value)


def join_late_junit_entry(config: pytest.Config) -> None:
    """A teardown that was reported after its test had ended has got an entry of its own."""
    xml = config.stash.get(xml_key, None)
    if xml is None:
        return
    entries = (reporter.to_xml() for reporter in reversed(xml.node_reporters_ordered))
    late = next(entries)
    own = next(
        (each for each in entries if all(each.get(k) == late.get(k) for k in ("classname", "name"))), None
    )
    # After a failure, a serial run has two entries too.
    if own is not None and own.find("failure") is None:
        own.extend(part for part in late if part.tag != "properties")
        xml.node_reporters_ordered.pop()
        xml.cnt_double_fail_tests += 1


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


# Output.


def failure_text(item: pytest.Item, message: str, stack: str) -> Any:
    """A `longrepr` whose message also shows in the short summary, and in JUnit's `message`."""
    entry = ReprEntryNative([f"{message}\n", f"\n{stack}" if stack else ""])
    path, line, _ = item.location
    return ReprExceptionInfo(
        reprtraceback=ReprTraceback([entry], None, "native"),
        reprcrash=ReprFileLocation(path, (line or 0) + 1, message),
    )


def redirect_terminal(config: pytest.Config, file: TextIO) -> None:
    if config.pluginmanager.has_plugin("terminalreporter"):
        config.get_terminal_writer()._file = file


def hold_terminal_flushes(config: pytest.Config, hold: bool) -> None:
    """pytest flushes twice for each test, and results come in hundreds."""
    if config.pluginmanager.has_plugin("terminalreporter"):
        writer = config.get_terminal_writer()
        if hold:
            vars(writer)["flush"] = lambda: None
        elif vars(writer).pop("flush", None):
            writer.flush()


def give_back_stdin(config: pytest.Config) -> None:
    """Between tests pytest still holds it, and workers must inherit the real one for their debugger."""
    if manager := config.pluginmanager.get_plugin("capturemanager"):
        manager.suspend_global_capture(in_=True)


def replace_global_capture(config: pytest.Config, capture: Any) -> list[int]:
    """Returns the descriptors behind the streams that imports saw, which handlers may still write to."""
    manager: Any = config.pluginmanager.get_plugin("capturemanager")
    old, manager._global_capturing = manager._global_capturing, capture
    manager.item_capture = capture.phase
    # Dropping it would close its files.
    manager._replaced = old
    sys.stdin = old.in_.syscapture.tmpfile
    return [old.out.tmpfile.fileno(), old.err.tmpfile.fileno()]


# Temporary folders.


def base_temp(config: pytest.Config) -> Path | None:
    factory = getattr(config, "_tmp_path_factory", None)
    return None if factory is None else factory.getbasetemp()


def set_base_temp(config: pytest.Config, folder: Path) -> None:
    factory = config._tmp_path_factory  # type: ignore[attr-defined]
    factory._basetemp = factory._given_basetemp = folder


# Fixtures.


def will_not_run(item: pytest.Item) -> bool:
    """Whether its marks stop it before any set-up."""
    try:
        xfail = evaluate_xfail_marks(item)
        return bool(
            evaluate_skip_marks(item) or (xfail and not xfail.run and not item.config.option.runxfail)
        )
    except (Exception, pytest.fail.Exception):
        return True


def is_set_up_beyond(item: pytest.Item) -> bool:
    """Whether anything is set up that `item` must not run within."""
    stack = item.session._setupstate.stack
    return bool(stack) and next(reversed(stack)) not in item.listchain()[:-1]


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


def shares_set_up(item: pytest.Item) -> bool:
    """False when it is certain that `set_up_wider_scopes` has nothing to do."""
    info = getattr(item, "_fixtureinfo", None)
    return item.parent not in item.session._setupstate.stack or any(
        definitions[-1].scope != "function"
        for definitions in (info.name2fixturedefs.values() if info else ())
    )


def set_up_wider_scopes(item: pytest.Item) -> list[Any]:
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


def disown_set_up(session: pytest.Session, definitions: list[Any]) -> None:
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


def finish_test_case(item: pytest.Item, in_test_method: bool) -> None:
    """unittest leaves out `tearDown` and the cleanups after an interrupt."""
    case = getattr(item, "_testcase", None)
    if case is not None:
        try:
            if in_test_method:
                case._callTearDown()
        finally:
            case.doCleanups()


def run_in_set_up_module(test: Any, module: str) -> Any:
    """With its class's fixtures, and its module's unless that is `module`."""
    import unittest

    result = unittest.TestResult()
    suite: Any = unittest.TestSuite([test])
    if type(test).__module__ == module:
        suite._handleModuleFixture = suite._handleModuleTearDown = lambda *arguments: None
    suite.run(result)
    return result


def _finalize(finalizers: Finalizers) -> None:
    if finalizers:
        try:
            finalizers.pop()()
        finally:
            _finalize(finalizers)
