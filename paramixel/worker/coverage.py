"""Under coverage.py, hands a worker's measurements to the parent's, so no set-up is needed."""

from __future__ import annotations

import atexit
import sys
from typing import TYPE_CHECKING, Any

from paramixel.model.events import Covered
from paramixel.process.clock import clock

if TYPE_CHECKING:
    from paramixel.worker.state import Worker

_CHECKPOINT_SHARE = 30
"""Checkpoints may take one part in this many of a worker's time."""
_next_checkpoint = 0.0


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
    # Its exit handler would close the database, and so empty it, before the last data is sent.
    atexit.unregister(own._atexit)
    worker.covering = own


def checkpoint(worker: Worker) -> None:
    """After a test, so that a later crash loses the lines of only the last few quick ones."""
    global _next_checkpoint
    began = clock()
    if began >= _next_checkpoint:
        _send(worker)
        _next_checkpoint = began + _CHECKPOINT_SHARE * (clock() - began)


def finish(worker: Worker) -> None:
    worker.covering.stop()
    _send(worker)


def _send(worker: Worker) -> None:
    # `get_data` would also search the disk for files that never ran, which the parent does once.
    worker.covering._collector.flush_data()
    worker.journal.ring(Covered(worker.covering._data.dumps()))


def merge(data: bytes) -> None:
    """In the parent."""
    import coverage

    theirs = coverage.CoverageData(no_disk=True)
    theirs.loads(data)
    ours = current()
    ours._init_data(suffix=None)
    ours._data.update(theirs)
    if theirs.measured_files():
        ours._warn_no_data = ours._warn_unimported_source = False
