"""From targets to the tree of a run."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Parallel
from paramixel.discovery.collection import Collection
from paramixel.discovery.errors import Guard, NeedsPytest
from paramixel.discovery.prune import prune, prune_to_ids, unknown_ids
from paramixel.discovery.selector import Selector
from paramixel.discovery.targets import Targets, default_target
from paramixel.model.action import Action
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ResolverException

if TYPE_CHECKING:
    from os import PathLike

__all__ = ["NeedsPytest", "Resolver"]


class Resolver:
    """Finds action factories and unittest tests.

    `on_import` is given each file just before code of it runs, and None just after.
    """

    def __init__(
        self,
        configuration: Configuration | None = None,
        *,
        on_import: Callable[[str | None], object] | None = None,
    ) -> None:
        self.configuration = Configuration() if configuration is None else configuration
        self._guard = Guard(on_import)

    def resolve(
        self,
        targets: Iterable[str | PathLike[str]] = (),
        selector: Selector | None = None,
        *,
        search: Iterable[str] = (),
    ) -> Parallel:
        """The root of a run. Its `worker_hooks` are the WorkerHooks that the run needs.

        A target that is a result id is looked for in the other targets, then in the targets of
        `search` (such as those of the run that printed it), then in the default target.
        """
        if self.configuration.framework == "pytest":
            raise NeedsPytest("the framework is set to pytest")
        texts = [str(target) for target in ([targets] if isinstance(targets, str) else targets)]
        # Nearly all that discovery makes stays alive, so collecting would be wasted time.
        collecting = gc.isenabled()
        gc.disable()
        try:
            return self._resolve(texts or [default_target()], selector or Selector(), list(search))
        finally:
            if collecting:
                gc.enable()

    def _resolve(self, texts: list[str], selector: Selector, search: list[str]) -> Parallel:
        targets = Targets(texts, self._guard)
        collection = Collection(self.configuration, selector, self._guard)
        collection.add(targets.sources)
        ids = targets.ids + collection.unresolved
        root = collection.root()
        if ids:
            root = self._with_ids(collection, targets, ids, search)
        selected: Parallel | None = root
        if selector.ids is not None:
            selected = prune_to_ids(root, selector.ids)
        if selected is not None and (selector.keyword or selector.asks_origin):
            selected = prune(selected, lambda id, test: _accepts(selector, id, test))
        return root.keeping({}) if selected is None else selected

    def _with_ids(
        self, collection: Collection, targets: Targets, ids: list[str], search: list[str]
    ) -> Parallel:
        """Widen the search step by step, since each step imports more that could be slow or broken."""
        steps = targets.places_for(ids, search)
        while missing := unknown_ids(root := collection.root(), ids):
            sources = next(steps, None)
            if sources is None:
                missing = [id for id in missing if not collection.settle_without_id(id)]
                if missing and not collection.has_deselected:
                    raise ResolverException(targets.not_found(missing[0]))
                root = collection.root()
                break
            collection.add(sources, wanted=False)
        return prune_to_ids(root, [*ids, *collection.wanted_ids]) or root.keeping({})


def _accepts(selector: Selector, id: str, test: Action) -> bool:
    if not selector.accepts_id(id):
        return False
    # A factory was judged by its origin before it was called.
    if not selector.asks_origin or not hasattr(test, "unittest_origin"):
        return True
    from paramixel.discovery.decorators import tags_of

    module, class_name, marked = test.unittest_origin()
    return selector.accepts_origin(module, class_name, tags_of(*marked))
