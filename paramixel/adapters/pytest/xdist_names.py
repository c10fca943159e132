"""The variables by which suites that were written for pytest-xdist tell workers and runs apart."""

from __future__ import annotations

import os
import sys
from typing import Any

import pytest

_WORKER = "PYTEST_XDIST_WORKER"


class XdistNames:
    """Made before any conftest is imported."""

    def __init__(self, config: pytest.Config, processes: int) -> None:
        self.worker_name_was_read = False
        """If so, a fork would share what its imports made of it, such as the name of a database."""
        uid = getattr(config.known_args_namespace, "testrunuid", None) or os.urandom(16).hex()
        self.shared_input = {"workercount": processes, "testrunuid": uid, "mainargv": sys.argv}
        self._environ_class = type(os.environ)
        if not processes:
            return
        patch = pytest.MonkeyPatch()
        config.add_cleanup(patch.undo)
        config.add_cleanup(self.stop_watching)
        patch.setenv("PYTEST_XDIST_WORKER_COUNT", str(processes))
        patch.setenv("PYTEST_XDIST_TESTRUNUID", uid)
        patch.delenv(_WORKER, raising=False)
        self._watch()

    def stop_watching(self) -> None:
        os.environ.__class__ = self._environ_class

    def _watch(self) -> None:
        get = self._environ_class.__getitem__

        def watched(environ: Any, name: Any) -> Any:
            if name == _WORKER and not _is_a_librarys_question():
                self.worker_name_was_read = True
            return get(environ, name)

        os.environ.__class__ = type("_Environ", (self._environ_class,), {"__getitem__": watched})


def _is_a_librarys_question() -> bool:
    """Installed plugins ask only whether this is the controller, and the answer is right."""
    frame: Any = sys._getframe(2)
    while frame.f_code.co_filename.startswith("<frozen ") or frame.f_globals is vars(os):
        frame = frame.f_back
    is_installed = f"-packages{os.sep}" in frame.f_code.co_filename
    return is_installed and frame.f_code.co_name != "<module>"
