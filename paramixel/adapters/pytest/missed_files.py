"""Under `paramixel run`: the files that discovery takes tests from, and that pytest alone would pass over."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator
from pathlib import Path

import pytest

from paramixel.discovery.sources import INIT, search_folder

_MAY_HOLD_TESTS = re.compile(rb"def test|class \w+\(|TestCase|load_tests|action_factory|import \*")
_ONLY_IN_THE_DEFAULT = "{arch}"


class MissedFiles:
    """Such as `tests.py`, a package's `__init__.py`, and what lies in a package that is named `build`."""

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config = session.config
        self._files = {file for each in config.args if os.path.isdir(each) for file in search_folder(each)}
        self._added: set[Path] = set()
        # pytest keeps this list, and reads it for each folder.
        avoided = config.getini("norecursedirs")
        self._entered = {"build", "dist"} & set(avoided) if _ONLY_IN_THE_DEFAULT in avoided else set()
        avoided[:] = [name for name in avoided if name not in self._entered]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_output = collection_path.name in self._entered and str(collection_path / INIT) not in self._files
        return is_output or None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        found = yield
        # If pytest has passed over a name that it usually takes, the project has told it to.
        is_usual = file_path.name.startswith("test_") or file_path.name.endswith("_test.py")
        if (
            is_usual
            or str(file_path) not in self._files
            or any(type(node) is pytest.Module for node in found)
        ):
            return found
        text, is_package = file_path.read_bytes(), file_path.name == INIT
        if _MAY_HOLD_TESTS.search(text) or (is_package and b"import" in text):
            found.append((PackageFile if is_package else pytest.Module).from_parent(parent, path=file_path))
            self._added.add(file_path)
        return found

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if type(collector) in (pytest.Module, PackageFile) and collector.path in self._added:
            report.result[:] = [node for node in report.result if not self._is_from_another_file(node)]
        return report

    def _is_from_another_file(self, node: pytest.Item | pytest.Collector) -> bool:
        """As after `from .test_cart import *`. It runs as a test of the file that defines it."""
        if not isinstance(node, pytest.Class | pytest.Function):
            return False
        members = getattr(sys.modules.get(getattr(node.obj, "__module__", "")), "__dict__", {})
        file = members.get("__file__")
        is_its_own = members.get(getattr(node, "originalname", node.name)) is node.obj
        return is_its_own and file in self._files and file != str(node.path)


class PackageFile(pytest.Module):
    """Only its TestCases and factories count. A library's `test()` is what runs its tests."""

    def istestfunction(self, obj: object, name: str) -> bool:
        return False

    def istestclass(self, obj: object, name: str) -> bool:
        return False
