"""The module name that each test file gets."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable
from importlib.machinery import PathFinder
from types import ModuleType

from paramixel.discovery.errors import shown
from paramixel.discovery.sources import INIT, TESTS, Source
from paramixel.model.errors import ResolverException


def import_base(file: str) -> str:
    """The nearest folder above `file` that is not a package."""
    folder = os.path.dirname(file)
    while os.path.isfile(os.path.join(folder, INIT)) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder


def loaded_files() -> dict[str, str]:
    """By module name, and "" where there is none. Stand-ins for modules might run code if asked."""
    modules = list(sys.modules.items())
    return {name: vars(each).get("__file__") or "" for name, each in modules if type(each) is ModuleType}


def real_place(path: str) -> str:
    """The same however its folder was reached. A link to a test file is a test file of its own."""
    folder, name = os.path.split(path)
    try:
        status = os.stat(folder)
    except OSError:  # It is in a zip file.
        return path
    return f"{status.st_dev}:{status.st_ino}:{name}"


def steps_from(root: str, file: str) -> list[str]:
    """The folders from `root` down, and the file unless it is an `__init__.py`."""
    return [step for step in file[len(root) :].split(os.sep) if step and step != INIT]


def module_name(steps: Iterable[str]) -> str:
    return ".".join(step.removesuffix(".py").replace(".", "_") for step in steps)


def with_names(sources: list[Source]) -> list[Source]:
    """Name each as Python would. Where two would share a name, both are named by their longer paths."""
    bases = {folder: import_base(folder + os.sep) for folder in {os.path.dirname(s.file) for s in sources}}
    tops = {}
    for source in sources:
        if not source.name:
            base = bases[os.path.dirname(source.file)]
            tops[source.file] = os.path.join(base, steps_from(base, source.file)[0])
    claims: dict[str, set[str]] = {}
    for top in set(tops.values()):
        claims.setdefault(_top_name(top), set()).add(real_place(top))
    named = []
    for source in sources:
        if not source.name:
            top = tops[source.file]
            is_free = len(claims[_top_name(top)]) == 1 and _is_free(top)
            root = os.path.dirname(top if is_free else _wider_top(top, claims))
            source = source._replace(name=module_name(steps_from(root, source.file)), root=root)
        named.append(source)
    return named


def _top_name(top: str) -> str:
    return module_name([os.path.basename(top)])


def _wider_top(top: str, claims: dict[str, set[str]]) -> str:
    """A folder above `top` to start the name from: one in the current folder if it can be."""
    here = os.getcwd()
    folder = os.path.dirname(top)
    if folder.startswith(here + os.sep):
        folder = os.path.join(here, steps_from(here, folder)[0])
    while folder != os.path.dirname(folder):
        name, real = _top_name(folder), real_place(folder)
        installed = None if name == TESTS else PathFinder.find_spec(name)
        shadows = installed and installed.origin and os.path.dirname(installed.origin) != folder
        if not shadows and _is_free(folder) and claims.setdefault(name, {real}) == {real}:
            return folder
        folder = os.path.dirname(folder)
    raise ResolverException(f"cannot find a module name for {shown(top)} that is not in use")


def _is_free(top: str) -> bool:
    """Whether no other module has been imported under the name of this file or folder."""
    module = sys.modules.get(_top_name(top))
    if module is None:
        return True
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None) or ""]
    return os.path.realpath(top) in map(os.path.realpath, places)
