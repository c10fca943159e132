"""What pytest-cov does around each test, done on the worker's own measurement."""

from __future__ import annotations

from collections.abc import Generator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from paramixel.worker.state import Worker


class PytestCov:
    def __init__(self, config: pytest.Config, worker: Worker) -> None:
        self._worker = worker
        self._has_contexts = config.option.cov_context == "test"
        manager = config.pluginmanager
        for name in filter(manager.has_plugin, ("_cov", "_cov_contexts")):
            manager.unregister(name=name)
        manager.register(self)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self, item: pytest.Item) -> None:
        self._switch(item, "setup")

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Generator[None, None, None]:
        self._switch(item, "run")
        if not (item.get_closest_marker("no_cover") or "no_cover" in getattr(item, "fixturenames", ())):
            return (yield)
        self._worker.covering.stop()
        try:
            return (yield)
        finally:
            self._worker.covering.start()

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_teardown(self, item: pytest.Item) -> None:
        self._switch(item, "teardown")

    def _switch(self, item: pytest.Item, phase: str) -> None:
        if self._has_contexts:
            self._worker.covering.switch_context(f"{item.nodeid}|{phase}")
