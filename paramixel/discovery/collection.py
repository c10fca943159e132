"""All that has been found so far, as one ordered tree."""

from __future__ import annotations

import sys
from functools import partial
from typing import NamedTuple

from paramixel.actions.direct import Direct
from paramixel.actions.parallel import Parallel
from paramixel.actions.validation import check_tree
from paramixel.discovery.errors import Guard
from paramixel.discovery.factories import Factory
from paramixel.discovery.hooks import DiscoveryHooks
from paramixel.discovery.labels import relabelled, with_segment
from paramixel.discovery.loader import Finding, Loader
from paramixel.discovery.selector import Selector
from paramixel.discovery.sources import Source
from paramixel.discovery.unittest_trees import unittest_trees
from paramixel.model.action import Action
from paramixel.model.errors import SkipException, skip
from paramixel.model.ids import UNNAMED_ROOT, next_free


class Child(NamedTuple):
    action: Action
    module: str
    class_name: str = ""
    priority: int = 0

    def order(self) -> tuple[int, str, str, str, str]:
        is_package = "__path__" in getattr(sys.modules.get(self.module), "__dict__", ())
        package = self.module if is_package else self.module.rpartition(".")[0]
        return -self.priority, package, self.action.name, self.class_name, self.module


class Collection:
    """Sources are `wanted` when a target names them, and not when they are only searched for an id."""

    def __init__(self, loader: Loader, guard: Guard, selector: Selector, split: str) -> None:
        self._split = split
        self._selector = selector
        self._guard = guard
        self._loader = loader
        self._batches: list[list[Source]] = []
        self._built: dict[object, Child] = {}
        self._wanted: list[Finding] = []
        self._child_ids: dict[object, str] = {}
        self.has_deselected = False
        """Whether a factory was not called, so that the ids of its actions are unknown."""

    def add(self, sources: list[Source], *, wanted: bool) -> list[Finding]:
        findings = self._loader.load(sources)
        self._batches.append(sources)
        if wanted:
            self._wanted += findings
        for finding in findings:
            name = finding.source.name
            if finding.skip_reason is not None and self._selector.accepts_origin(name, "", ()):
                self._built[name] = Child(_skipped(name, finding.skip_reason), name)
            for factory in finding.factories:
                if factory.function not in self._built:
                    self._build(factory)
        return findings

    def root(self) -> Parallel:
        taken = {UNNAMED_ROOT}
        trees = unittest_trees(self._loader.findings.values(), self._split, taken)
        children = dict(self._built)
        children.update(((name,), Child(tree, name)) for name, tree in trees.items())
        uses: dict[str, int] = {}
        actions = []
        for key, (action, _, _, priority) in sorted(children.items(), key=lambda item: item[1].order()):
            id = self._child_ids[key] = action.pinned_id or next_free(action.name, taken, uses)
            action = with_segment(action, id)
            actions.append(relabelled(action, start_priority=priority) if priority else action)
        hooks = DiscoveryHooks(self._batches, self._split, trees)
        return Parallel("all tests", actions).replace(pinned_id=UNNAMED_ROOT, worker_hooks=hooks)

    def wanted_ids(self) -> list[str]:
        """Ids that cover just the wanted sources in the latest root."""
        keys: list[object] = []
        ids: list[str] = []
        for finding in self._wanted:
            source = finding.source
            keys += (source.name, *(factory.function for factory in finding.factories))
            if not source.member or (source.file, ()) not in self._loader.findings:
                keys.append((source.name,))
            if source.member and finding.items:
                from paramixel.adapters.unittest.tree import tests_in

                ids += (test.pinned_id for test in tests_in(finding.items))
        return ids + [self._child_ids[key] for key in keys if key in self._child_ids]

    def _build(self, factory: Factory) -> None:
        if not self._selector.accepts_origin(factory.module, factory.class_name, factory.tags):
            self.has_deselected = True
            return
        try:
            action = factory.build(self._guard)
        except SkipException as reason:
            action = _skipped(factory.name, str(reason))
        check_tree(action, levels_above=1)
        self._built[factory.function] = Child(action, factory.module, factory.class_name, factory.priority)


def _skipped(name: str, reason: str) -> Action:
    return Direct(name, partial(skip, reason))
