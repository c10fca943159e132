"""Before anything runs, one worker on each machine shows that the tests can be loaded there."""

from __future__ import annotations

import io
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from types import FunctionType, ModuleType
from typing import TYPE_CHECKING, Any

import cloudpickle

from paramixel.model.errors import ConfigurationException
from paramixel.model.hooks import Worker, WorkerHooks
from paramixel.process.serialization import is_importable

if TYPE_CHECKING:
    from paramixel.model.action import Action

TRIAL = 2**31 - 1
"""That worker's number, which the engine never reaches."""


class TrialHooks(WorkerHooks):
    """The run's own hooks, and then the imports that unpickling the units will need."""

    shown_number = 0
    """Plugins make ports and names of a worker's number, so they are given a small one that is not in use."""

    def __init__(self, hooks: WorkerHooks, units: list[Action]) -> None:
        self._hooks = hooks
        recorder = _ImportRecorder()
        for unit in units:
            with suppress(Exception):  # It will fail alone, with the reason.
                recorder.dump(unit)
        by_value = tuple(f"{name}." for name in cloudpickle.list_registry_pickle_by_value())
        self._modules = sorted(name for name in recorder.modules if not f"{name}.".startswith(by_value))

    def serve(self, worker: Worker, work: Callable[[], None]) -> None:
        def import_and_work() -> None:
            for name in self._modules:
                try:
                    import_module(name)
                except ImportError as error:
                    raise ConfigurationException(f"importing {name} failed: {error}") from error
            work()

        if worker.number != TRIAL:
            self._hooks.serve(worker, work)
            return
        vars(worker)["number"] = self.shown_number
        os.environ["PARAMIXEL_WORKER"] = str(self.shown_number)
        self._hooks.serve(worker, import_and_work)


class _ImportRecorder(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(io.BytesIO())
        self.modules: set[str] = set()

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, ModuleType) and value.__name__ in sys.modules:
            self.modules.add(value.__name__)
        elif isinstance(value, type | FunctionType) and is_importable(value):
            self.modules.add(value.__module__)
        return super().reducer_override(value)
