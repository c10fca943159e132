"""Which files hold tests."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from paramixel.discovery.errors import shown
from paramixel.model.errors import ResolverException

INIT = "__init__.py"
CONFTEST = "conftest.py"
LOAD_TESTS_PATTERN = "test*.py"
"""unittest's default."""
DOCTEST_SUFFIXES = (".txt", ".rst")
"""Of the files that pytest takes for doctests when they are named."""
TESTS = "tests"
"""The usual folder. An installed package of this name is a packaging slip, and gives way to it."""

NEVER_SEARCHED = ("__pycache__", "node_modules", "site-packages")
_BUILD_OUTPUT = ("build", "dist")
ENVIRONMENT_MARKERS = ("pyvenv.cfg", "conda-meta", "CACHEDIR.TAG")
_SIGNS_OF_TESTS = (b"load_tests", b"TestCase", b"action_factory")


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


def holds_doctests(file: str) -> bool:
    """By its start, since a `test_input.txt` may be huge."""
    return bool(re.search(rb"(?m)^(\xef\xbb\xbf)?[ \t]*>>> ", read(file, 2**20)))


def read(file: str, most: int = -1) -> bytes:
    try:
        with open(file, "rb", buffering=0) as stream:
            return stream.read(most)
    except OSError as error:
        raise ResolverException(f"cannot read {shown(file)}: {error.strerror}") from None


class Contents:
    """What a folder holds, at any depth."""

    def __init__(self, folder: str) -> None:
        self.conftests: list[str] = []
        self.texts: list[str] = []
        """Each `test*.txt`, which pytest would take for doctests."""
        self.test_files = list(_search(folder, set(), self, is_target=True))
        """Each after the `__init__.py` of the packages that it lies in."""


def _search(
    folder: str, visited: set[tuple[int, int]], contents: Contents, *, is_target: bool = False
) -> Iterator[str]:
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
    if not is_target and (is_output or any(marker in entries for marker in ENVIRONMENT_MARKERS)):
        return
    if CONFTEST in entries and entries[CONFTEST].is_file():
        contents.conftests.append(entries[CONFTEST].path)
    found: list[str] = []
    for name, entry in sorted(entries.items()):
        if name.startswith("."):
            continue
        if not entry.is_dir():
            if is_test_file(name):
                found.append(entry.path)
            elif name.endswith(".txt") and name.startswith("test") and entry.is_file():
                contents.texts.append(entry.path)
        elif name not in NEVER_SEARCHED and not name.endswith((".egg", ".egg-info")):
            found += _search(entry.path, visited, contents)
    if INIT in entries and (found or may_hold_tests(entries[INIT].path)):
        yield entries[INIT].path
    yield from found


def may_hold_tests(package_file: str) -> bool:
    """Whether an `__init__.py` has tests, or imports some from its package. Most have only library code."""
    files, seen = [package_file], {package_file}
    for file in files:  # Grows, as each `__init__.py` leads further down.
        text = read(file)
        if any(word in text for word in _SIGNS_OF_TESTS) or _has_test_methods(file, text):
            return True
        if os.path.basename(file) == INIT:
            folder = os.path.dirname(file)
            for dotted in re.findall(rb"from[ \t]+([\w.]+)[ \t]+import", text):
                for path in _files_below(folder, os.fsdecode(dotted).split(".")):
                    if path not in seen:
                        seen.add(path)
                        files.append(path)
    return False


def _has_test_methods(file: str, text: bytes) -> bool:
    """A library's own `test_connection` is no reason to import it, which may need an optional package."""
    if b"    def test" not in text:
        return False
    return "test" in os.path.basename(os.path.dirname(file)) or bool(re.search(rb"assert|Test|Case", text))


def _files_below(folder: str, parts: list[str]) -> Iterator[str]:
    """The module in `folder` that a dotted name may stand for, whether it is relative or absolute."""
    for start, part in enumerate(parts[:-1], 1):
        if part in ("", os.path.basename(folder)) and parts[start]:
            stem = os.path.join(folder, *parts[start:])
            yield from filter(os.path.isfile, (f"{stem}.py", os.path.join(stem, INIT)))
