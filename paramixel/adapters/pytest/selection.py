"""What the targets and the filters of `paramixel run` mean for a pytest session."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from paramixel.adapters.pytest.inner_targets import InnerTargets, is_covered, outermost
from paramixel.discovery.decorators import tags_of
from paramixel.discovery.prune import prune, prune_to_ids, unknown_ids
from paramixel.discovery.sources import INIT
from paramixel.discovery.targets import Targets, default_targets, not_found
from paramixel.model.errors import ResolverException

if TYPE_CHECKING:
    import pytest

    from paramixel.actions.parallel import Parallel
    from paramixel.discovery.errors import Guard
    from paramixel.discovery.selector import Selector
    from paramixel.model.configuration import Configuration


class Selection:
    """A target that is neither a path nor a module is a result id."""

    def __init__(
        self,
        targets: Sequence[str],
        search: Sequence[str],
        selector: Selector,
        configuration: Configuration,
        guard: Guard,
    ) -> None:
        self.selector = selector
        self._configuration = configuration
        self.wanted, self._ids = _arguments_for(targets or default_targets(), guard, configuration.ignore)
        self.arguments = self._places(search)
        """What pytest is to collect."""
        self.inner = InnerTargets(self.wanted)

    def _places(self, search: Sequence[str]) -> list[str]:
        """Ids are looked for in `search` and the default target."""
        if self._ids:
            places = [*self.wanted, *search, *default_targets()]
            paths = (os.path.abspath(place.partition("::")[0]) for place in places)
            return sorted(outermost(filter(os.path.exists, paths)))
        # A package comes after its modules, so that what its load_tests adds to theirs can be told.
        return sorted(
            outermost(self.wanted), key=lambda path: (1, -len(path)) if path.endswith(INIT) else (0, 0)
        )

    def of(self, root: Parallel, items: Mapping[str, pytest.Item]) -> Parallel:
        selector, selected = self.selector, root
        if self.inner.missing:
            raise ResolverException(not_found(self.inner.missing[0]))
        if self._ids and not self._configuration.shard and (missing := unknown_ids(root, self._ids)):
            raise ResolverException(not_found(missing[0]))
        narrowings: list[Callable[[Parallel], Parallel | None]] = []
        if self._ids:
            wanted = set(self.wanted)
            ids = self._ids + [id for id, item in items.items() if is_covered(item, wanted)]
            narrowings.append(lambda tree: prune_to_ids(tree, ids))
        if selector.asks_origin:
            origins = [id for id, item in items.items() if selector.accepts_origin(*_origin(item))]
            narrowings.append(lambda tree: prune_to_ids(tree, origins))
        if selector.keyword:
            narrowings.append(lambda tree: prune(tree, lambda id, _: selector.accepts_id(id)))
        for narrowed in narrowings:
            selected = narrowed(selected) or root.keeping({})
        return selected


def _origin(item: Any) -> tuple[str, str, tuple[str, ...]]:
    """Its module, its class and its tags. A pytest mark counts as a tag."""
    if factory := getattr(item, "factory", None):
        return factory.module, factory.class_name, factory.tags
    module, owner = getattr(item, "module", None), getattr(item, "cls", None)
    marks = tuple(mark.name for mark in item.iter_markers())
    tags = tags_of(owner, getattr(item, "function", None))
    return getattr(module, "__name__", ""), getattr(owner, "__qualname__", ""), tags + marks


def _arguments_for(
    targets: Sequence[str], guard: Guard, ignore: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Absolute paths, with `::` and names where a target has them; and the ids."""
    arguments, ids = [], []
    for target in targets:
        path, separator, names = target.partition("::")
        if os.path.exists(target):
            arguments.append(os.path.abspath(target))
        elif separator and os.path.isfile(path):
            arguments.append(os.path.abspath(path) + separator + re.sub("#[0-9]+$", "", names))
        elif not separator and (found := Targets([target], guard, ignore)).sources:
            # Not a package's files, since pytest takes more from an `__init__.py` that is named.
            arguments += found.folders or ["::".join((each.file, *each.member)) for each in found.sources]
        else:
            ids.append(target)
    return arguments, ids
