"""Names for tests that, unlike their ids, do not depend on a run's targets or framework."""

from __future__ import annotations

import os
import sys


class LastingIds:
    """A unittest or pytest test is named like a pytest node, from the `folder` where the run began."""

    def __init__(self, folder: str, pytest_root: str | None = None) -> None:
        self._folder = folder
        self._pytest_root = pytest_root
        self._files: dict[str, str] = {}

    def __call__(self, id: str) -> str:
        if self._pytest_root is not None:
            place, separator, names = id.partition("::")
            is_test = bool(separator)
        else:
            place, *rest = id.rsplit(".", 2)
            is_test, names = len(rest) == 2, "::".join(rest)
        if is_test and place not in self._files:
            self._files[place] = self._file_of(place)
        return f"{self._files[place]}::{names}" if is_test and self._files[place] else id

    def _file_of(self, place: str) -> str:
        if self._pytest_root is not None:
            file = os.path.join(self._pytest_root, place)
        else:
            file = getattr(sys.modules.get(place), "__dict__", {}).get("__file__") or ""
        return os.path.relpath(file, self._folder) if os.path.isabs(file) and os.path.isfile(file) else ""
