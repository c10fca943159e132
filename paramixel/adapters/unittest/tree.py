"""Arranging loaded tests into units."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import groupby
from operator import attrgetter
from typing import NamedTuple

from paramixel.actions.parallel import Group
from paramixel.adapters.unittest.blocks import Block
from paramixel.adapters.unittest.cases import Case
from paramixel.adapters.unittest.loading import Item
from paramixel.adapters.unittest.scopes import ClassScope, ModuleScope
from paramixel.adapters.unittest.suites import OwnSuite
from paramixel.model.action import Action
from paramixel.model.ids import next_free

_class_of = attrgetter("cls")


class Loaded(NamedTuple):
    name: str
    items: list[Item]
    is_arranged: bool
    """Whether the user's own code put the tests in this order, so that it may matter."""


def build_trees(files: Sequence[Loaded], split: str, taken: set[str]) -> list[Action]:
    """A tree for each file. Their ids are unique, and are added to `taken`."""
    builder = _Builder(split, taken)
    # Tests claim their ids first, so that they keep their own whatever a class or module is called.
    numbered = [builder.numbered(file.items) for file in files]
    return [builder.file(file._replace(items=items)) for file, items in zip(files, numbered, strict=True)]


def tests_in(items: Sequence[Item]) -> list[Case]:
    return [test for item in items for test in ((item,) if isinstance(item, Case) else item.children)]


class _Builder:
    def __init__(self, split: str, taken: set[str]) -> None:
        self._split = split
        self._taken = taken
        self._uses: dict[str, int] = {}
        self._file_id = ""

    def numbered(self, items: Sequence[Item]) -> list[Item]:
        ids = {item.pinned_id or "" for item in items}
        if len(ids) == len(items) and self._taken.isdisjoint(ids) and OwnSuite not in set(map(type, items)):
            self._taken |= ids
            return list(items)
        return [self._numbered(item) for item in items]

    def file(self, file: Loaded) -> Action:
        id = self._file_id = self._claim(file.name)
        stretches = _by_module(file.items)
        if self._split == "test" and not any(
            scope and scope.was_set_up_on_import() for scope, _ in stretches
        ):
            units = [unit for module, items in stretches for unit in self._lone_tests(module, items)]
            return Group(file.name, units, ordered=False).replace(pinned_id=id)
        parts: list[Action] = []
        for module, items in stretches:
            if module is None:
                parts += (self._suite(item, None) for item in items if isinstance(item, OwnSuite))
            elif not module.has_fixtures():
                parts += self._classes(module, items, around=(module,))
            else:
                alone = len(stretches) == 1
                block_id = id if alone else self._claim(module.name)
                classes = self._classes(module, items, around=None)
                parts.append(Block(module.name, block_id, classes, scope=module, around=()))
                if alone:
                    return parts[0]
        if file.is_arranged or any(module is None or module.has_fixtures() for module, _ in stretches):
            return Block(file.name, id, parts)
        return Group(file.name, parts, ordered=True, whole=self._split == "file").replace(pinned_id=id)

    def _classes(
        self, module: ModuleScope, items: list[Item], around: tuple[ModuleScope] | None
    ) -> list[Action]:
        parts: list[Action] = []
        for cls, run in groupby(items, _class_of):
            if cls is None:
                parts += (self._suite(item, module.name) for item in run if isinstance(item, OwnSuite))
            else:
                scope = ClassScope(cls)
                # Doctests and function tests are the file's, though their class is not.
                is_standard = cls.__module__ in ("doctest", "unittest.case", "unittest.loader")
                id = self._claim(f"{self._file_id}/{cls.__name__}" if is_standard else scope.name)
                parts.append(Block(cls.__name__, id, list(run), scope=scope, around=around))
        return parts

    def _lone_tests(self, module: ModuleScope | None, items: list[Item]) -> list[Action]:
        units: list[Action] = []
        for cls, run in groupby(items, _class_of):
            scopes = () if cls is None or module is None else (module, ClassScope(cls))
            for item in run:
                if isinstance(item, Case):
                    item.scopes = scopes
                units.append(item if isinstance(item, Case) else self._suite(item, None))
        return units

    def _suite(self, suite: OwnSuite, open_module: str | None) -> OwnSuite:
        return suite.replace(pinned_id=self._claim(f"{self._file_id}/{suite.name}"), open_module=open_module)

    def _numbered(self, item: Item) -> Item:
        if isinstance(item, OwnSuite):
            return item.replace(children=tuple(map(self._numbered, item.children)))
        id = self._claim(item.pinned_id)
        return item if id == item.pinned_id else item.renamed(id)

    def _claim(self, id: str) -> str:
        return next_free(id, self._taken, self._uses)


def _by_module(items: list[Item]) -> list[tuple[ModuleScope | None, list[Item]]]:
    """The stretches between which unittest changes module fixtures. A suite in none sees to its own."""
    stretches: list[tuple[ModuleScope | None, list[Item]]] = []
    for cls, run in groupby(items, _class_of):
        for part in [list(run)] if cls is not None else ([suite] for suite in run):
            current = stretches[-1][0] if stretches else None
            modules = {cls.__module__} if cls else {test.cls.__module__ for test in tests_in(part)}
            if current is not None and modules == {current.name}:
                stretches[-1][1].extend(part)
            else:
                stretches.append((None if cls is None else ModuleScope(cls.__module__), part))
    return stretches
