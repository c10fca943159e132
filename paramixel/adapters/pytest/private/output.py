"""The terminal, the capture manager, and the text of an outcome."""

from __future__ import annotations

import sys
from typing import Any, NoReturn, TextIO

import pytest
from _pytest._code.code import ReprEntryNative, ReprExceptionInfo, ReprFileLocation, ReprTraceback


def skip_at_item(reason: str) -> NoReturn:
    raise pytest.skip.Exception(reason, _use_item_location=True) from None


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
