"""One tree for each file of unittest tests. The parent and a spawned worker must build the same ones."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from paramixel.model.action import Action

if TYPE_CHECKING:
    from paramixel.discovery.loader import Finding


def unittest_trees(findings: Iterable[Finding], split: str, taken: set[str]) -> dict[str, Action]:
    """By module name. A test that two targets name is there once."""
    findings = sorted((f for f in findings if f.items), key=lambda f: (bool(f.source.member), f.is_arranged))
    if not findings:
        return {}
    from paramixel.adapters.unittest.tree import Loaded, build_trees, tests_in

    seen: set[str] = set()
    files: dict[str, Loaded] = {}
    for finding in findings:
        name, items = finding.source.name, finding.items
        if finding.source.member and seen:
            items = [item for item in items if any(test.pinned_id not in seen for test in tests_in([item]))]
        if findings[-1].source.member:
            seen.update(test.pinned_id for test in tests_in(items))
        if items:
            earlier = files.get(name, Loaded(name, [], False))
            files[name] = Loaded(name, earlier.items + items, earlier.is_arranged or finding.is_arranged)
    names = sorted(files, key=lambda name: name.rpartition(".")[::2])
    return dict(zip(names, build_trees([files[name] for name in names], split, taken), strict=True))
