"""Importing test files."""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_file_location
from types import ModuleType

from paramixel.discovery.module_names import import_base, module_name, steps_from
from paramixel.discovery.sources import INIT, TESTS, Source, is_test_file
from paramixel.support.assert_rewrite import RewritingLoader, rewriting_asserts


def put_first_on_path(folder: str) -> None:
    if sys.path[:1] != [folder]:
        if folder in sys.path:
            sys.path.remove(folder)
        sys.path.insert(0, folder)


def prefer_local_tests() -> None:
    """Python would take any installed `tests` package over a `tests` folder with no `__init__.py`."""
    if TESTS not in sys.modules and os.path.isdir(TESTS) and not os.path.exists(os.path.join(TESTS, INIT)):
        _load(TESTS, os.path.abspath(TESTS))


class Importer:
    def __init__(self) -> None:
        self._bases: set[str] = set()
        self._base = ""
        self._test_modules: set[str] = set()

    def import_source(self, source: Source) -> ModuleType:
        self._test_modules.add(source.name)
        with rewriting_asserts(lambda file: file == source.file or is_test_file(os.path.basename(file))):
            if source.root is None:
                __import__(source.name)
            else:
                self._use_base(import_base(source.file))
                steps = steps_from(source.root, source.file)
                for count in range(1, len(steps) + 1):
                    if (name := module_name(steps[:count])) not in sys.modules:
                        _load(name, os.path.join(source.root, *steps[:count]))
        return sys.modules[source.name]

    def _use_base(self, base: str) -> None:
        """Let a file import what lies beside it, and not the `helpers` of a folder that came earlier."""
        if base == self._base:
            return
        self._base = base
        put_first_on_path(base)
        # Under `python -m unittest discover -s tests` the files of that package import each other directly.
        package = os.path.join(base, TESTS)
        if package not in sys.path and os.path.isfile(os.path.join(package, INIT)):
            sys.path.append(package)
        others = self._bases - {base}
        self._bases.add(base)
        for entry in os.listdir(base) if others else ():
            name = entry.removesuffix(".py")
            is_module = name != entry or os.path.isfile(os.path.join(base, entry, INIT))
            file = getattr(sys.modules.get(name), "__file__", None) if is_module else None
            if file and name not in self._test_modules and import_base(file) in others:
                for loaded in [key for key in sys.modules if key.partition(".")[0] == name]:
                    del sys.modules[loaded]


def _load(name: str, path: str) -> None:
    """By location, so that an installed package of the same name cannot stand in for it."""
    file = os.path.join(path, INIT) if os.path.isdir(path) else path
    if os.path.exists(file):
        spec = spec_from_file_location(name, file, loader=RewritingLoader(name, file))
        assert spec is not None
    else:
        spec = ModuleSpec(name, None, is_package=True)
        spec.submodule_search_locations = [path]
    module = sys.modules[name] = module_from_spec(spec)
    try:
        if spec.loader is not None:
            spec.loader.exec_module(module)
    except BaseException:
        sys.modules.pop(name, None)
        raise
    parent, _, child = name.rpartition(".")
    if parent:
        setattr(sys.modules[parent], child, sys.modules[name])
