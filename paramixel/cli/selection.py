"""From targets and settings to the tree that `run` runs and `list` prints."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from paramixel.actions.parallel import Parallel
from paramixel.discovery.errors import NeedsPytest
from paramixel.discovery.history import History
from paramixel.discovery.lasting_ids import LastingIds
from paramixel.discovery.resolver import Resolver
from paramixel.discovery.selector import Selector
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ResolverException
from paramixel.process.native import prepare_imports
from paramixel.supervision.output import complain

if TYPE_CHECKING:
    from paramixel.adapters.pytest.conductor import Conductor


def prepare_to_import(configuration: Configuration) -> None:
    """Comes before any of the user's code. The working directory is importable, as under `python -m`."""
    if not sys.flags.safe_path and sys.path[0] != os.getcwd():
        sys.path.insert(0, os.getcwd())
    prepare_imports(configuration)


def discover(
    targets: Sequence[str],
    configuration: Configuration,
    history: History,
    on_import: Callable[[str | None], object],
    use: Callable[[Parallel, Conductor | None], int],
) -> int:
    """Call `use` with the selected tests. Those that need pytest come with its open session."""
    keywords = configuration.keyword
    either = " or ".join(f"({each})" if len(keywords) > 1 else each for each in keywords)
    selector = Selector(either, configuration.tag, configuration.package, configuration.class_)
    folder, path, imported = os.getcwd(), sys.path[:], set[str]()

    def note_import(file: str | None) -> None:
        if file:
            imported.add(file)
        on_import(file)

    try:
        resolver = Resolver(configuration, on_import=note_import, on_note=complain)
        found = resolver.resolve(targets, selector, search=history.targets)
    except NeedsPytest as need:
        if configuration.framework == "unittest":
            raise
        reason = str(need)
    else:
        history.lasting_id = LastingIds(folder)
        return use(found, None)
    from importlib.util import find_spec

    if find_spec("pytest") is None:
        raise ResolverException(
            f"{reason}; install it with: pip install 'paramixel[pytest]'\n"
            "To run only the unittest tests and factories, pass --framework unittest."
        )
    from paramixel.adapters.pytest.command import through_pytest
    from paramixel.discovery.forgetting import forget_imports

    def use_with_pytest(found: Parallel, conductor: Conductor) -> int:
        history.lasting_id = LastingIds(folder, str(conductor.session.config.rootpath))
        return use(found.replace(discovered_in=(folder, targets)), conductor)

    sys.path[:] = path
    forget_imports(imported)
    return through_pytest(targets, history.targets, selector, configuration, on_import, use_with_pytest)


def narrow(root: Parallel, configuration: Configuration, history: History) -> Parallel:
    """Take the shard before the last failures: those differ from machine to machine."""
    if configuration.id:
        root = _with_ids(root, configuration.id)
    rerun = []
    if configuration.last_failed:
        from paramixel.discovery.last_failed import ids_to_rerun

        if not (rerun := ids_to_rerun(root, history.has_failed)):
            complain("none of these tests failed last time, so --last-failed takes them all")
    if configuration.shard is not None:
        from paramixel.discovery.shard import shard_durations, sharded

        shard = sharded(root, configuration.shard, shard_durations(configuration))
        assert isinstance(shard, Parallel)
        root = shard
    if not rerun:
        return root
    from paramixel.discovery.prune import prune_to_ids

    return prune_to_ids(root, rerun) or root.keeping({})


def _with_ids(root: Parallel, ids: Sequence[str]) -> Parallel:
    from paramixel.discovery.prune import prune_to_ids, unknown_ids

    # pytest's tree is one shard's already, and the id may be in another.
    if not getattr(root, "taken_shard", None) and (missing := unknown_ids(root, ids)):
        raise ResolverException(f"none of the chosen tests has the id {missing[0]!r}")
    return prune_to_ids(root, ids) or root.keeping({})
