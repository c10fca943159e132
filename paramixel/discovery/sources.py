"""Which files hold tests, and the module name that each one gets."""

from __future__ import annotations

import os
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import PathFinder
from typing import NamedTuple

from paramixel.discovery.errors import shown
from paramixel.model.errors import ResolverException

INIT = "__init__.py"
TESTS = "tests"
"""The usual folder. An installed package of this name is a packaging slip, and gives way to it."""

_NEVER_SEARCHED = ("__pycache__", "node_modules", "site-packages")
_BUILD_OUTPUT = ("build", "dist")
_ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")


class Source(NamedTuple):
    """A module to take tests from. It is plain data, so that a spawned worker can load it again."""

    file: str
    name: str = ""
    root: str | None = None
    """The folder that `name` starts from, or None to leave finding it to Python."""
    member: tuple[str, ...] = ()
    """A dotted name inside it, in place of all its tests."""
    pattern: str | None = None
    """What `load_tests` is given."""
    target: str = ""

    @property
    def is_package(self) -> bool:
        return os.path.basename(self.file) == INIT


def is_test_file(name: str) -> bool:
    return name.endswith("_test.py") or (name.startswith("test") and name.endswith(".py"))


def read(file: str) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read()
    except OSError as error:
        raise ResolverException(f"cannot read {shown(file)}: {error.strerror}") from None


def search_folder(folder: str) -> list[str]:
    """Test files, each after the `__init__.py` of the packages that it lies in."""
    return list(_search(folder, set(), is_target=True))


def _search(folder: str, visited: set[tuple[int, int]], *, is_target: bool = False) -> Iterator[str]:
    try:
        status = os.stat(folder)
        with os.scandir(folder) as scan:
            entries = {entry.name: entry for entry in scan}
    except OSError as error:
        raise ResolverException(f"cannot search {shown(folder)}: {error.strerror}") from None
    if (status.st_dev, status.st_ino) in visited:
        return
    visited.add((status.st_dev, status.st_ino))
    is_output = os.path.basename(folder) in _BUILD_OUTPUT and INIT not in entries
    if not is_target and (is_output or any(marker in entries for marker in _ENVIRONMENT_MARKERS)):
        return
    found: list[str] = []
    for name, entry in sorted(entries.items()):
        if name.startswith("."):
            continue
        if not entry.is_dir():
            if is_test_file(name):
                found.append(entry.path)
        elif name not in _NEVER_SEARCHED and not name.endswith((".egg", ".egg-info")):
            found += _search(entry.path, visited)
    if INIT in entries and (found or _may_hold_tests(entries[INIT].path)):
        yield entries[INIT].path
    yield from found


def _may_hold_tests(file: str) -> bool:
    text = read(file)
    return b"load_tests" in text or b"TestCase" in text or b"action_factory" in text


def import_base(file: str) -> str:
    """The nearest folder above `file` that is not a package."""
    folder = os.path.dirname(file)
    while os.path.isfile(os.path.join(folder, INIT)) and folder != os.path.dirname(folder):
        folder = os.path.dirname(folder)
    return folder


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
