"""From targets to the tree of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Parallel
from paramixel.discovery.collection import Collection
from paramixel.discovery.decorators import tags_of
from paramixel.discovery.errors import Guard, NeedsPytest
from paramixel.discovery.loader import Loader
from paramixel.discovery.pytest_style import PytestCheck
from paramixel.discovery.selector import Selector
from paramixel.discovery.sources import TESTS, Source
from paramixel.discovery.targets import Targets, default_targets, not_found
from paramixel.model.action import Action
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ResolverException
from paramixel.support.garbage import rare_garbage_collection

if TYPE_CHECKING:
    from os import PathLike

__all__ = ["NeedsPytest", "Resolver"]


class Resolver:
    """Finds action factories and unittest tests.

    `on_import` is given each file just before code of it runs, and None just after. `on_note` is
    told of what is passed over though it might matter.
    """

    def __init__(
        self,
        configuration: Configuration | None = None,
        *,
        on_import: Callable[[str | None], object] | None = None,
        on_note: Callable[[str], object] = lambda note: None,
    ) -> None:
        self.configuration = Configuration() if configuration is None else configuration
        self._guard = Guard(on_import)
        self._on_note = on_note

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
        selector, place = selector or Selector(), (os.getcwd(), texts)
        with rare_garbage_collection():
            root = self._tree_of(texts, selector, list(search))
            return (_selected(root, selector) or root.keeping({})).replace(discovered_in=place)

    def _tree_of(self, texts: list[str], selector: Selector, search: list[str]) -> Parallel:
        settings = self.configuration
        wanted = texts or default_targets(with_testpaths=settings.framework != "unittest")
        pytest = PytestCheck(wanted, self._on_note) if settings.framework == "auto" else None
        if pytest:
            pytest.settings()
        targets = Targets(wanted, self._guard, settings.ignore)
        if pytest:
            pytest.collectors(targets.folders, targets.conftests)
        collection = Collection(Loader(self._guard, pytest), self._guard, selector, settings.split)
        found = list(zip(targets.sources, collection.add(targets.sources, wanted=True), strict=True))
        if pytest and not any(finding.is_arranged for _, finding in found):
            pytest.doctests(targets.texts)
        ids = targets.ids + [source.target for source, finding in found if finding.is_unresolved]
        # The id of an action or a doctest can also be the name of a folder or module with no tests.
        fruitful = {source.target for source, finding in found if not finding.is_empty}
        guesses = [text for text in texts if text not in fruitful and text not in ids and _may_be_id(text)]
        if not ids and not guesses:
            return collection.root()
        return self._with_ids(collection, ids, guesses, targets.places_for(ids + guesses, search))

    def _with_ids(
        self, collection: Collection, ids: list[str], guesses: list[str], places: Iterator[list[Source]]
    ) -> Parallel:
        """Look in one place after another, since each imports more that could be slow or broken."""
        from paramixel.discovery.prune import prune_to_ids, unknown_ids

        root = collection.root()
        while missing := unknown_ids(root, ids + guesses):
            required = [id for id in missing if id in ids]
            try:
                sources = next(places, None)
                if sources is not None:
                    collection.add(sources, wanted=False)
            except ResolverException as error:
                if not required:
                    break
                if isinstance(error, NeedsPytest):
                    raise
                raise ResolverException(f"{not_found(required[0])}\nThe search ended at {error}") from error
            if sources is None:
                if required and not collection.has_deselected:
                    raise ResolverException(not_found(required[0]))
                for id in required:
                    self._on_note(f"{id!r} is not among the tests that --tag, --package and --class select")
                break
            root = collection.root()
        return prune_to_ids(root, ids + guesses + collection.wanted_ids()) or root.keeping({})


def _selected(root: Parallel, selector: Selector) -> Parallel | None:
    asks_each_test = selector.keyword or selector.asks_origin
    if selector.ids is None and not asks_each_test:
        return root
    from paramixel.discovery.prune import prune, prune_to_ids

    selected = root if selector.ids is None else prune_to_ids(root, selector.ids)
    if selected is None or not asks_each_test:
        return selected
    return prune(selected, lambda id, test: _accepts(selector, id, test))


def _may_be_id(text: str) -> bool:
    return not (text.endswith((".py", "/")) or text.startswith((".", "/")) or text == TESTS)


def _accepts(selector: Selector, id: str, test: Action) -> bool:
    if not selector.accepts_id(id):
        return False
    # A factory was judged by its origin before it was called.
    if not selector.asks_origin or not hasattr(test, "unittest_origin"):
        return True
    module, class_name, marked = test.unittest_origin()
    return selector.accepts_origin(module, class_name, tags_of(*marked))
