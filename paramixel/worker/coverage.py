"""Under coverage.py, hands a worker's measurements to the parent's, so no set-up is needed."""

from __future__ import annotations

import sys
from typing import TYPE_CHECKING, Any

from paramixel.model.events import Covered

if TYPE_CHECKING:
    from paramixel.worker.state import Worker


def current() -> Any:
    """The Coverage object that is measuring this process, if any."""
    module = sys.modules.get("coverage")
    return getattr(module, "Coverage", None) and module.Coverage.current()  # type: ignore[union-attr]


def start(worker: Worker) -> None:
    """Measure into memory. The inherited object would write to the parent's data file."""
    import coverage

    inherited = current()
    config = worker.spec.coverage
    if inherited is not None:
        inherited.stop()
        inherited._auto_save = False
    own = coverage.Coverage(data_file=None, config_file=False)
    own.config = config.copy()
    own.config.parallel, own.config.patch, own.config.sigterm = False, [], False
    own._warn_no_data = own._warn_unimported_source = own._warn_preimported_source = False
    own.start()
    worker.covering = own


def finish(worker: Worker) -> None:
    worker.covering.stop()
    worker.journal.ring(Covered(worker.covering.get_data().dumps()))


def merge(data: bytes) -> None:
    """In the parent."""
    import coverage

    theirs = coverage.CoverageData(no_disk=True)
    theirs.loads(data)
    current().get_data().update(theirs)
