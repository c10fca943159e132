"""Under `paramixel run`: the targets that lie in another, such as `tests/smoke.py::one` beside `tests`.

Given both, pytest forgets the inner one or the outer one, depending on its version. So it is given only
the outer one, and is led to the inner one here. The outer one may also come from `addopts`.
"""

from __future__ import annotations

import os
import re
from collections.abc import Container, Generator, Iterable, Sequence
from pathlib import Path

import pytest

from paramixel.adapters.pytest.factories import is_test_module
from paramixel.discovery.errors import shown


def address(node: pytest.Item | pytest.Collector) -> str:
    return f"{node.path}::{node.nodeid.partition('::')[2]}"


def places_of(place: str) -> list[str]:
    """An absolute path, perhaps with `::` and names; and before it each target that would cover it."""
    path, _, names = place.partition("::")
    folders = [path[: step.start()] or os.sep for step in re.finditer(re.escape(os.sep), path)]
    owners = [f"{path}::{names[: step.start()]}" for step in re.finditer(r"::|\[", names)]
    return [*folders, path, *owners, place] if place != path else [*folders, path]


def is_covered(item: pytest.Item, targets: Container[str]) -> bool:
    return any(place in targets for place in places_of(address(item)))


def outermost(places: Iterable[str]) -> list[str]:
    """Those that lie in no other, in their order."""
    known = dict.fromkeys(places)
    return [place for place in known if known.keys().isdisjoint(places_of(place)[:-1])]


class InnerTargets:
    def __init__(self, targets: Sequence[str]) -> None:
        self._targets = targets
        self._in_files = dict.fromkeys(target for target in targets if not os.path.isdir(target))
        self._paths = {Path(target.partition("::")[0]) for target in targets}
        self._on_the_way = {folder for path in self._paths for folder in path.parents}
        self._forced: set[Path] = set()
        """What pytest has been told to ignore. Of these, only what a target names is run."""
        self._modules: set[object] = set()
        """Likewise, for files that it would not take by their names."""
        self._skipped: set[str] = set()
        self.missing: list[str] = []
        """Those that should name a test, and do not."""

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self._targets,)  # A spawned worker collects afresh.

    @pytest.hookimpl(wrapper=True)
    def pytest_ignore_collect(self, collection_path: Path) -> Generator[None, bool | None, bool | None]:
        is_ignored = yield
        folder = collection_path.parent
        if not is_ignored and (folder not in self._forced or folder in self._paths):
            return is_ignored
        if collection_path in self._paths or collection_path in self._on_the_way:
            self._forced.add(collection_path)
            return False
        return True

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collect_file(
        self, file_path: Path, parent: pytest.Collector
    ) -> Generator[None, list[pytest.Collector], list[pytest.Collector]]:
        found = yield
        is_named = file_path in self._paths and file_path.suffix == ".py"
        if not is_named or any(map(is_test_module, found)):
            return found
        self._modules.add(module := pytest.Module.from_parent(parent, path=file_path))
        return [*found, module]

    @pytest.hookimpl(wrapper=True)
    def pytest_make_collect_report(
        self, collector: pytest.Collector
    ) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
        report = yield
        if report.skipped:
            self._skipped.add(str(collector.path))
        return report

    @pytest.hookimpl(wrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Generator[None, None, None]:
        """Comes before any deselection, after which a missing test is no mistake."""
        if self._forced or self._modules:
            items[:] = filter(self.is_asked_for, items)
        if required := [each for each in self._in_files if "::" in each or not each.endswith(".py")]:
            reached = {place for item in items for place in places_of(address(item))}
            self.missing = [
                shown(each)
                for each in required
                if each not in reached and self._skipped.isdisjoint(places_of(each))
            ]
        yield

    def is_asked_for(self, node: pytest.Item | pytest.Collector, *names: str) -> bool:
        """`names` lead to a test in it."""
        is_forced = node.path in self._forced or not self._modules.isdisjoint(node.listchain())
        return not is_forced or not self._in_files.keys().isdisjoint(
            places_of("::".join([address(node), *names]))
        )
