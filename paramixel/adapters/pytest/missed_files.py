"""Under `paramixel run`: the files that discovery takes tests from, and that pytest alone would pass over."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Generator, Iterable
from pathlib import Path

import pytest

from paramixel.adapters.pytest.factories import is_test_module
from paramixel.adapters.pytest.inner_targets import is_covered
from paramixel.discovery.sources import INIT, Contents

_MAY_HOLD_CASES = re.compile(
    rb"class \w+\(|TestCase|load_tests|action_factory|import (\([^)]*|.*)(\*|Test|Case|\btest_)"
)
_MAY_HOLD_TESTS = re.compile(rb"def test|" + _MAY_HOLD_CASES.pattern)
_ONLY_IN_THE_DEFAULT = "{arch}"
_MAY_BE_PACKAGES = {"build", "dist", "venv"}


class MissedFiles:
    """Such as `tests.py`, a package's `__init__.py`, and what lies in a package that is named `build`."""

    def __init__(self, targets: Iterable[str]) -> None:
        self._targets = set(targets)

    @pytest.hookimpl(tryfirst=True)
    def pytest_collection(self, session: pytest.Session) -> None:
        config = session.config
        folders = filter(os.path.isdir, {*config.args, *self._targets})
        self._files = {file for folder in folders for file in Contents(folder).test_files}
        self._named = {target.partition("::")[0] for target in self._targets}
        self._added: set[Path] = set()
        # pytest keeps this list, and reads it for each folder.
        avoided = config.getini("norecursedirs")
        self._entered = _MAY_BE_PACKAGES & set(avoided) if _ONLY_IN_THE_DEFAULT in avoided else set()
        avoided[:] = [name for name in avoided if name not in self._entered]

    def pytest_ignore_collect(self, collection_path: Path) -> bool | None:
        is_output = collection_path.name in self._entered and str(collection_path / INIT) not in self._files
        return is_output or None

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        found = yield
        if any(map(is_test_module, found)) or str(file_path) not in self._files:
            return found
        text, is_package = file_path.read_bytes(), file_path.name == INIT
        # If pytest has passed over a name that it usually takes, the project has told it to.
        is_usual = file_path.name.startswith("test_") or file_path.name.endswith("_test.py")
        signs = _MAY_HOLD_CASES if is_usual else _MAY_HOLD_TESTS
        if signs.search(text) or (is_package and b"import" in text):
            only_cases = (is_package or is_usual) and str(file_path) not in self._named
            kind = CasesOnly if only_cases else pytest.Module
            found.append(kind.from_parent(parent, path=file_path))
            self._added.add(file_path)
        return found

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """After `from .test_cart import *` a test runs where it is defined, if it is to run there."""
        if self._added:
            places = {(str(item.path), _name(item)) for item in items if is_covered(item, self._targets)}
            items[:] = [
                item
                for item in items
                if item.path not in self._added or (_imported_from(item), _name(item)) not in places
            ]
        yield


class CasesOnly(pytest.Module):
    """Only its TestCases and factories count. A package's `test()`, for one, is what runs its tests."""

    def istestfunction(self, obj: object, name: str) -> bool:
        return False

    def istestclass(self, obj: object, name: str) -> bool:
        return False


def _name(item: pytest.Item) -> str:
    return item.nodeid.partition("::")[2]


def _imported_from(item: pytest.Item) -> str | None:
    """The other file that has its function, or its outermost class, under the same name."""
    node = next((each for each in item.listchain() if isinstance(each, pytest.Class | pytest.Function)), None)
    if node is None:
        return None
    members = getattr(sys.modules.get(getattr(node.obj, "__module__", "")), "__dict__", {})
    file = members.get("__file__")
    is_its_own = members.get(getattr(node, "originalname", node.name)) is node.obj
    return file if is_its_own and file != str(item.path) else None
