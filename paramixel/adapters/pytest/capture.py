"""pytest's `--capture=fd` on the worker's own files, which the parent can still read after a crash."""

from __future__ import annotations

import os
import sys
from os import SEEK_END, dup2, lseek
from typing import Any

import pytest

from paramixel.adapters.pytest.private import output
from paramixel.process.capture import CaptureFiles, read_between


class Capture:
    """Takes the place of the capture manager's MultiCapture. It only looks: the engine empties the files."""

    def __init__(self, config: pytest.Config, files: CaptureFiles, terminal: int) -> None:
        self._manager: Any = config.pluginmanager.get_plugin("capturemanager")
        self._files = files
        self._terminal = terminal
        self._suspended = False
        self._streams = sys.__stdout__, sys.__stderr__
        self._seen = 0, 0
        self._when = ""
        self._item: pytest.Item
        old_out, old_err = output.replace_global_capture(config, self)
        dup2(files.stdout, old_out)
        dup2(files.stderr, old_err)
        files.redirect()

    def begin(self) -> None:
        self._seen = 0, 0
        self._streams = sys.__stdout__, sys.__stderr__

    # One phase of a test.

    def phase(self, when: str, item: pytest.Item) -> Capture:
        self._when, self._item = when, item
        return self

    def __enter__(self) -> None:
        sys.stdout, sys.stderr = self._streams
        self._manager.activate_fixture()

    def __exit__(self, *error: object) -> None:
        self._manager.deactivate_fixture()
        self._files.redirect()
        self.add_sections(self._when, self._item)

    def add_sections(self, when: str, item: pytest.Item) -> None:
        out, err = self.readouterr()
        if out or err:
            item.add_report_section(when, "stdout", out)
            item.add_report_section(when, "stderr", err)

    # What the capture manager asks of it.

    def readouterr(self) -> tuple[str, str]:
        files, seen = self._files, self._seen
        sizes = self._seen = lseek(files.stdout, 0, SEEK_END), lseek(files.stderr, 0, SEEK_END)
        if sizes == seen:
            return "", ""
        return read_between(files.stdout, seen[0], sizes[0]), read_between(files.stderr, seen[1], sizes[1])

    def is_started(self) -> bool:
        return not self._suspended

    def suspend_capturing(self, in_: bool = False) -> None:
        self._suspended = True
        os.dup2(self._terminal, 1)
        os.dup2(self._terminal, 2)

    def resume_capturing(self) -> None:
        self._suspended = False
        self._files.redirect()

    def pop_outerr_to_orig(self) -> None:
        pass

    def stop_capturing(self) -> None:
        pass
