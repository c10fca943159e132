"""`--shard K/N` for a pytest session."""

from __future__ import annotations

import pytest

from paramixel.adapters.pytest.private import plugins
from paramixel.adapters.pytest.tree import build_tree, by_id, ids_by_group
from paramixel.discovery.shard import shard_durations, sharded
from paramixel.model.configuration import Configuration
from paramixel.model.errors import ParamixelException


class Shards:
    """The deal comes before `--lf` has its say, since each machine has a cache of its own."""

    def __init__(self, configuration: Configuration) -> None:
        self._configuration = configuration
        self._suite_has_tests = False

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        if getattr(session.config.option, "stepwise", False):
            raise pytest.UsageError("--shard cannot be combined with --stepwise")
        plugins.collect_all_despite_last_failed(session.config)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, config: pytest.Config, items: list[pytest.Item]) -> None:
        settings, known = self._configuration, by_id(items)
        assert settings.shard is not None
        self._suite_has_tests = bool(items)
        try:
            root = build_tree(known, settings.split, keep_order=False)
            shard = sharded(root, settings.shard, shard_durations(settings))
        except ParamixelException as error:
            raise pytest.UsageError(str(error)) from None
        mine = {id for group in ids_by_group(shard) for id in group}
        items[:] = [item for id, item in known.items() if id in mine]
        config.hook.pytest_deselected(items=[item for id, item in known.items() if id not in mine])

    def pytest_sessionfinish(self, session: pytest.Session) -> None:
        if self._suite_has_tests and session.exitstatus == pytest.ExitCode.NO_TESTS_COLLECTED:
            session.exitstatus = pytest.ExitCode.OK
