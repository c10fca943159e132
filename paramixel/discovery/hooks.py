"""What each worker does about the tests that discovery found."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from paramixel.discovery.errors import Guard
from paramixel.discovery.loader import Loader
from paramixel.discovery.sources import Source
from paramixel.discovery.unittest_trees import unittest_trees
from paramixel.model.action import Action
from paramixel.model.errors import ResolverException
from paramixel.model.hooks import Worker, WorkerHooks
from paramixel.model.ids import UNNAMED_ROOT
from paramixel.support.garbage import rare_garbage_collection


class DiscoveryHooks(WorkerHooks):
    """A copy that has been pickled has no tests, and loads the same sources again to find them."""

    def __init__(
        self,
        batches: list[list[Source]],
        split: str,
        trees: dict[str, Action] | None,
        expected: dict[str, str] | None = None,
    ) -> None:
        self._batches = batches
        self._split = split
        self._trees = trees
        self._expected = expected

    def __reduce__(self) -> tuple[Any, ...]:
        if self._expected is None:
            self._expected = _fingerprints(self._trees or {})
        return DiscoveryHooks, (self._batches, self._split, None, self._expected)

    def serve(self, worker: Worker, work: Callable[[], None]) -> None:
        trees = self._discover_again() if self._trees is None else self._trees
        if not trees:
            work()
            return
        from paramixel.adapters.unittest.session import serving

        with serving(list(trees.values()), worker.fail_run):
            work()

    def _discover_again(self) -> dict[str, Action]:
        loader = Loader(Guard())
        with rare_garbage_collection():
            for sources in self._batches:
                loader.load(sources)
            trees = unittest_trees(loader.findings.values(), self._split, {UNNAMED_ROOT})
        found, expected = _fingerprints(trees), self._expected or {}
        if differing := sorted(name for name in found | expected if found.get(name) != expected.get(name)):
            raise ResolverException(
                f"a spawned worker found a different set of tests in {', '.join(differing)}; "
                "their ids must not depend on chance, the time or the process"
            )
        return trees


def _fingerprints(trees: dict[str, Action]) -> dict[str, str]:
    if not trees:
        return {}
    from hashlib import sha256

    fingerprints = {}
    for name, tree in trees.items():
        nodes = [tree]
        for node in nodes:
            nodes += node.children
        ids = sorted(node.pinned_id or "" for node in nodes)
        fingerprints[name] = sha256(ascii(ids).encode()).hexdigest()
    return fingerprints
