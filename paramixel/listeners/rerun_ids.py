"""Whether an id can be a target by itself, or would be taken for something else."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib.machinery import PathFinder


def stands_alone(id: str, targets: Sequence[str], folder: str) -> bool:
    """`targets` and `folder` are those of the run that gave it. When in doubt, the answer is no."""
    if id in targets:
        return True
    file, separator, _ = id.partition("::")
    if separator:
        # pytest counts from its rootdir, which may be another folder than this.
        places = [_from(folder, target.partition("::")[0]) for target in targets or ["."]]
        path = _from(folder, file)
        return os.path.isfile(path) and any(os.path.commonpath([path, each]) == each for each in places)
    if targets or id.endswith(".py") or os.path.lexists(_from(folder, id)):
        return False
    return "/" in id or "#" in id or not _names_another_module(id, folder)


def _from(folder: str, path: str) -> str:
    return os.path.normpath(os.path.join(folder, path))


def _names_another_module(id: str, folder: str) -> bool:
    top, dot, _ = id.partition(".")
    found = PathFinder.find_spec(top, [folder, *filter(os.path.isabs, sys.path)]) if top else None
    if found is None:
        return top in sys.builtin_module_names
    # A unittest id starts with the name of its own module.
    loaded = getattr(sys.modules.get(top), "__spec__", None)
    return not (dot and loaded and loaded.origin == found.origin)
