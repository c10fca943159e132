"""Processes that outlive the main process, such as a server that a test module started on import."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from psutil import Process

_SECONDS_TO_END = 1.0


class Leftovers:
    """Made before the main process is started."""

    def __init__(self) -> None:
        # A shell hands over children of its own with `exec`, or as in `paramixel run > >(tee log)`.
        self._inherited = _children()

    def adopt(self) -> None:
        """Become the parent of orphaned descendants, where the system allows."""
        from paramixel.process.linux import adopt_orphans

        adopt_orphans()

    def end(self) -> None:
        # Each round ends one generation, whose orphans come to us for the next.
        while strays := _children() - self._inherited:
            import psutil

            for stray in strays:
                with suppress(psutil.Error):
                    stray.terminate()
            for stray in psutil.wait_procs(strays, _SECONDS_TO_END)[1]:
                try:
                    stray.kill()
                    stray.wait()
                except psutil.Error:  # It runs as another user.
                    self._inherited.add(stray)


def _children() -> set[Process]:
    try:
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    except ChildProcessError:
        return set()
    import psutil

    return set(psutil.Process().children())
