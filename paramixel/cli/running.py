"""`paramixel run`."""

from __future__ import annotations

import os
from functools import partial
from typing import TYPE_CHECKING

from paramixel.cli.selection import discover, narrow, prepare_to_import
from paramixel.discovery.history import History
from paramixel.discovery.targets import default_targets
from paramixel.listeners.combining import CompositeListener
from paramixel.listeners.default import default_listener
from paramixel.model.report import EXIT_NO_TESTS, EXIT_OK
from paramixel.runner import Runner
from paramixel.support.assert_rewrite import RewritingLoader

if TYPE_CHECKING:
    from paramixel.actions.parallel import Parallel
    from paramixel.adapters.pytest.conductor import Conductor
    from paramixel.cli.main_process import MainProcess
    from paramixel.cli.order import Order
    from paramixel.model.configuration import Configuration
    from paramixel.model.listener import Listener
    from paramixel.model.result import Result


def perform(order: Order, process: MainProcess) -> int:
    configuration, targets = order.configuration(), order.arguments
    process.shutdown.grace = configuration.grace
    # In these cases the user's code runs in this process, and may leave anything behind.
    if configuration.listener or configuration.processes == 0 or configuration.pdb:
        process.shutdown.needs_teardown = True
    if configuration.report:
        from paramixel.listeners.reports import check_report_paths

        check_report_paths(configuration.report)
    history = History(configuration.cache_dir)
    RewritingLoader.spare_cache = history.cache
    # Now, since an import may change the directory.
    targets_are_paths = all(map(os.path.exists, targets))
    places = targets or tuple(default_targets(with_testpaths=False))
    prepare_to_import(configuration)
    listener = _listener(configuration, process)
    run = partial(_run, places, targets_are_paths, configuration, history, listener, process)
    return discover(targets, configuration, history, process.note_import, run)


def _run(
    targets: tuple[str, ...],
    targets_are_paths: bool,
    configuration: Configuration,
    history: History,
    listener: Listener,
    process: MainProcess,
    found: Parallel,
    pytest: Conductor | None,
) -> int:
    root = narrow(found, configuration, history)
    runner = Runner(configuration, listener) if pytest is None else pytest.runner(listener)
    process.hand_over_to(runner)
    # Starting the slowest first would undo a shuffle, and make its order depend on the cache.
    durations = history.durations if configuration.shuffle is None else None
    if pytest is None:
        result = runner.run(root, hooks=getattr(found, "worker_hooks", None), durations=durations)
    else:
        result = pytest.run(root, durations)

    report = runner.report
    is_whole = targets_are_paths and root is found and not (report.cancelled or _selects(configuration))
    places = targets if targets_are_paths else _without_ids(targets, result)
    cut: set[str] = set()
    if not is_whole:
        from paramixel.discovery.prune import cut_ids

        cut.update(cut_ids(root, result.id))
    history.record(result, partial=not is_whole, cut=cut, targets=places)
    is_empty = not (found.children or pytest) or not (report.planned or report.tests or configuration.shard)
    return EXIT_NO_TESTS if is_empty and report.exit_code == EXIT_OK else report.exit_code


def _listener(configuration: Configuration, process: MainProcess) -> Listener:
    if not configuration.listener:
        return default_listener()
    from paramixel.cli.user_listeners import load_listener

    # The console comes last, so that the summary is the last line.
    own = [load_listener(name, process.note_import) for name in configuration.listener]
    return CompositeListener(*own, default_listener())


def _without_ids(targets: tuple[str, ...], root: Result) -> tuple[str, ...]:
    """Reruns by id must not push the place where those ids are found out of the history."""
    ids = {result.id for result in root.walk() if result.parent is not root}
    return tuple(target for target in targets if target not in ids)


def _selects(configuration: Configuration) -> bool:
    return bool(configuration.keyword or configuration.tag or configuration.package or configuration.class_)
