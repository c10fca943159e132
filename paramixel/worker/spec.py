"""What every worker of a run starts from."""

from __future__ import annotations

from typing import Any

from paramixel.model.configuration import Configuration
from paramixel.model.hooks import WorkerHooks
from paramixel.model.record import Record


class WorkerSpec(Record):
    configuration: Configuration
    hooks: WorkerHooks
    origin: float
    """What `clock()` read when the run began."""
    run_seed: int
    coverage: Any
    """The settings of coverage.py, when it is measuring the parent."""
