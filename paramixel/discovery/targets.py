"""What each target on the command line stands for."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from importlib.util import find_spec

from paramixel.discovery.errors import Guard, NeedsPytest
from paramixel.discovery.importer import prefer_local_tests, put_first_on_path
from paramixel.discovery.module_names import module_name, steps_from, with_names
from paramixel.discovery.pytest_settings import configured_paths
from paramixel.discovery.sources import (
    DOCTEST_SUFFIXES,
    LOAD_TESTS_PATTERN,
    TESTS,
    Contents,
    Source,
    holds_doctests,
    is_test_file,
)
from paramixel.model.errors import ResolverException, SkipException


def default_targets(*, with_testpaths: bool = True) -> list[str]:
    """With what pytest's `testpaths` adds, so that a project which switches loses no folder of tests."""
    if not os.path.isdir(TESTS):
        return ["."]
    configured = configured_paths() if with_testpaths else []
    others = (path for path in configured if path.partition(os.sep)[0] != TESTS)
    return [
        TESTS,
        *(path for path in others if os.path.isdir(path) or path.endswith(".py") or holds_doctests(path)),
    ]


class Targets:
    """Paths and dotted names become `sources`. What is neither may be a result id."""

    def __init__(self, texts: list[str], guard: Guard, ignore: Iterable[str] = ()) -> None:
        self._guard = guard
        self._ignore = [os.path.abspath(path) for path in ignore]
        self.ids: list[str] = []
        self.folders: list[str] = []
        """Those that the targets stand for."""
        self.conftests: list[str] = []
        self.texts: list[str] = []
        """Like the conftests, the files in these folders that only pytest would read."""
        here = os.getcwd()
        if here not in sys.path:
            put_first_on_path(here)
        found: list[Source] = []
        for text in dict.fromkeys(texts):
            sources = self._sources_of(text)
            if sources is None:
                self.ids.append(text)
            else:
                found += (source._replace(target=text) for source in sources)
        self.sources = with_names(found)

    def places_for(self, ids: list[str], search: list[str]) -> Iterator[list[Source]]:
        """Ever more sources in which these ids might be."""
        names = [re.split("[/#]", id)[0] for id in ids if not id.endswith(".py")]
        own = [
            source
            for name in names
            for source in self._named(name) or ()
            if source.member or (source.name == name and name not in ids)
        ]
        # Any other module may be the library that an action is named after, so it comes last.
        likely = [source for source in own if source.member or is_test_file(os.path.basename(source.file))]
        yield with_names([source._replace(member=()) for source in likely])
        search = [text for text in search if not text.endswith(".py") or os.path.exists(text)]
        # The latest by itself first: beside others, its modules and actions may be named otherwise.
        default = default_targets()
        for texts in search[:1], search, default:
            try:
                sources = Targets(texts, self._guard, self._ignore).sources
            except ResolverException:
                if texts is not default:  # What an earlier run was given may be gone.
                    continue
                raise
            yield [s for s in sources if any(f"{name}.".startswith(f"{s.name}.") for name in names)]
            yield sources
        yield with_names([source for source in own if source not in likely])

    def _sources_of(self, text: str) -> list[Source] | None:
        path = os.path.abspath(text)
        if not text.strip():
            raise ResolverException("a target cannot be blank")
        if os.path.isdir(path):
            return [Source(file, pattern=LOAD_TESTS_PATTERN) for file in self._files_in(path)]
        if text.endswith(".py"):
            if os.path.exists(path):
                return [Source(path)]
            if os.path.isdir(os.path.dirname(path)):
                raise ResolverException(not_found(text))
        file, separator, _ = text.partition("::")
        if separator and os.path.exists(file):
            raise NeedsPytest(f"{text} is a pytest node id")
        if text.endswith(DOCTEST_SUFFIXES) and os.path.isfile(path) and holds_doctests(path):
            raise NeedsPytest("it holds doctests", path)
        return None if "/" in text or "#" in text else self._named(text)

    def _files_in(self, folder: str) -> list[str]:
        self.folders.append(folder)
        contents = Contents(folder)
        self.conftests += self._not_ignored(contents.conftests)
        self.texts += self._not_ignored(contents.texts)
        return self._not_ignored(contents.test_files)

    def _not_ignored(self, files: list[str]) -> list[str]:
        for path in self._ignore:
            files = [file for file in files if not _covers(path, file)]
        return files

    def _named(self, text: str) -> list[Source] | None:
        """By the longest part of a dotted name that is a module."""
        parts = text.split(".")
        if parts[0] == TESTS:
            prefer_local_tests()
        module = None
        for count in range(1, len(parts) + 1):
            name = ".".join(parts[:count])
            if not parts[count - 1] or (module and module.submodule_search_locations is None):
                break
            try:
                # Finding a module imports its package.
                doing = f"importing {name.rpartition('.')[0]}"
                spec = self._guard.call(doing, (module and module.origin) or text, _spec_of, name)
            except SkipException:
                assert module is not None
                return [_source_of(module)]
            if spec is None:
                break
            module = spec
        if module is None:
            return None
        member = tuple(parts[module.name.count(".") + 1 :])
        if member or module.submodule_search_locations is None:
            return [_source_of(module)._replace(member=member)] if module.has_location else None
        return [
            _source_in_package(module, folder, file)
            for folder in map(os.path.abspath, module.submodule_search_locations)
            if os.path.isdir(folder)
            for file in self._files_in(folder)
        ]


def not_found(target: str) -> str:
    if target.endswith(".py"):
        return f"no such file: {target}"
    if os.path.isfile(target):
        return f"{target} is not a Python file"
    return f"cannot find {target!r}: it is not a folder, a file, a module, a name in one, or the id of a test"


def _covers(path: str, file: str) -> bool:
    """Whether `path`, as it stands or as a glob, is the file or a folder above it."""
    from fnmatch import fnmatchcase

    return f"{file}{os.sep}".startswith(path + os.sep) or fnmatchcase(file + os.sep, f"{path}{os.sep}*")


def _spec_of(name: str) -> ModuleSpec | None:
    try:
        spec = find_spec(name)
    except ValueError:
        if name not in sys.modules:
            raise
        return None  # Imported, but from nowhere, as `__main__` can be.
    return spec if spec is None or spec.name == name else None


def _source_of(spec: ModuleSpec) -> Source:
    return _in_namespace(Source(os.path.abspath(spec.origin or spec.name), spec.name))


def _source_in_package(package: ModuleSpec, folder: str, file: str) -> Source:
    name = module_name([*package.name.split("."), *steps_from(folder, file)])
    return _in_namespace(Source(file, name, pattern=None if name == package.name else LOAD_TESTS_PATTERN))


def _in_namespace(source: Source) -> Source:
    """`tests.test_cart` imports what lies beside it just as `tests/test_cart.py` does."""
    here = os.getcwd()
    is_local = (
        source.file.startswith(here + os.sep) and module_name(steps_from(here, source.file)) == source.name
    )
    return source._replace(root=here) if is_local and source.file.endswith(".py") else source
