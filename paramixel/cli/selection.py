"""From targets and settings to the tree that `run` runs and `list` prints."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Sequence

from paramixel.actions.parallel import Parallel
from paramixel.cli.output import complain
from paramixel.discovery.history import History
from paramixel.discovery.prune import prune_to_ids
from paramixel.discovery.resolver import Resolver
from paramixel.discovery.selector import Selector
from paramixel.model.configuration import Configuration
from paramixel.process.native import prepare_imports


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
) -> Parallel:
    keywords = configuration.keyword
    either = " or ".join(f"({each})" if len(keywords) > 1 else each for each in keywords)
    selector = Selector(either, configuration.tag, configuration.package, configuration.class_)
    earlier = [target for target in history.targets if not _is_gone(target)]
    return Resolver(configuration, on_import=on_import).resolve(targets, selector, search=earlier)


def _is_gone(target: str) -> bool:
    return (target.endswith(".py") or os.sep in target) and not os.path.exists(target)


def narrow(root: Parallel, configuration: Configuration, history: History) -> Parallel:
    """Take the shard, and only then the last failures: those differ from machine to machine."""
    rerun = []
    if configuration.last_failed:
        from paramixel.discovery.last_failed import ids_to_rerun

        if not (rerun := ids_to_rerun(root, history.failed)):
            complain("none of these tests failed last time, so --last-failed takes them all")
    if configuration.shard is not None:
        from paramixel.discovery.shard import shard_durations, sharded

        shard = sharded(root, configuration.shard, shard_durations(configuration))
        assert isinstance(shard, Parallel)
        root = shard
    return (prune_to_ids(root, rerun) or root.keeping({})) if rerun else root
