"""Undoing the import of test files, which pytest must do itself: under its names, with asserts rewritten."""

from __future__ import annotations

import os
import sys
from collections.abc import Collection

from paramixel.discovery.module_names import loaded_files
from paramixel.discovery.sources import INIT, may_hold_tests


def forget_imports(files: Collection[str]) -> None:
    """A package stays or goes whole, since a new one would not learn of submodules that stayed."""
    loaded = loaded_files()
    for name, file in loaded.items():
        if file not in files:
            continue
        if os.path.basename(file) != INIT:
            _forget(name)
        elif may_hold_tests(file):
            members = [each for each in loaded if f"{each}.".startswith(f"{name}.")]
            # Native code cannot be loaded a second time.
            if all(loaded[each].endswith(".py") or not loaded[each] for each in members):
                for each in members:
                    _forget(each)


def _forget(name: str) -> None:
    package, _, child = name.rpartition(".")
    module, siblings = sys.modules.pop(name, None), getattr(sys.modules.get(package), "__dict__", {})
    if module is not None and siblings.get(child) is module:
        del siblings[child]
