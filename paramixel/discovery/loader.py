"""Importing sources, and taking the unittest tests and the factories out of them."""

from __future__ import annotations

import os
import sys
from types import ModuleType
from typing import TYPE_CHECKING

from paramixel.discovery.decorators import unwrapped
from paramixel.discovery.errors import Guard, NeedsPytest
from paramixel.discovery.factories import Factory, find_factories, is_factory
from paramixel.discovery.importer import Importer
from paramixel.discovery.module_names import import_base, loaded_files, real_place
from paramixel.discovery.pytest_style import PytestCheck, is_plain_test
from paramixel.discovery.sources import Source, read
from paramixel.model.errors import ResolverException, SkipException

if TYPE_CHECKING:
    from paramixel.adapters.unittest.loading import Item


class Finding:
    """What one source gave."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.module: ModuleType | None = None
        self.items: list[Item] = []
        self.factories: list[Factory] = []
        self.is_arranged = False
        """Whether the user's own code put its tests in order."""
        self.is_left_to_load_tests = False
        self.skip_reason: str | None = None
        self.is_unresolved = False
        """Whether its member is not a test, though it may be the id of one."""

    @property
    def is_empty(self) -> bool:
        return not self.items and not self.factories and self.skip_reason is None


class Loader:
    """Loads each source once, however often and under whatever name it is asked for."""

    def __init__(self, guard: Guard, pytest: PytestCheck | None = None) -> None:
        self._guard = guard
        self._pytest = pytest
        self._importer = Importer()
        self._first: dict[str, Source] = {}
        self._taken_over: tuple[str, ...] = ()
        """Folders of packages whose load_tests, or whose skip, stands for all unittest tests in them."""
        self._skipped: tuple[str, ...] = ()
        self._imported_by_packages: set[object] = set()
        """Names, and also files, since load_tests may give a module another name."""
        self._named: set[str] = set()
        """Modules that a target names, as opposed to those that the search of a folder found."""
        self.findings: dict[tuple[str, tuple[str, ...]], Finding] = {}

    def load(self, sources: list[Source]) -> list[Finding]:
        """A Finding for each source, in their order."""
        keys = []
        new: dict[tuple[str, tuple[str, ...]], Finding] = {}
        for source in sources:
            first = self._first.setdefault(real_place(source.file), source)
            if source.pattern is None and not source.member:
                self._named.add(first.name)
            keys.append(key := (first.file, source.member))
            if key not in self.findings and key not in new:
                new[key] = Finding(source._replace(file=first.file, name=first.name, root=first.root))
                if self._pytest:
                    self._pytest.before_import(source)
        for finding in sorted(new.values(), key=_packages_first):
            try:
                self._fill(finding)
            except SkipException as skip:
                finding.skip_reason = str(skip)
                self._skipped += self._take_over(finding.source)
        if self._pytest:
            for finding in new.values():
                _check_for_pytest(finding, self._pytest)
        self.findings.update(new)
        return [self.findings[key] for key in keys]

    def _fill(self, finding: Finding) -> None:
        source = finding.source
        is_covered = self._is_covered(source)
        if is_covered and b"action_factory" not in read(source.file):
            finding.module = sys.modules.get(source.name)
            # A package that skipped itself is not among the modules.
            finding.is_left_to_load_tests = source.name.rpartition(".")[0] in sys.modules
            return
        module = finding.module = self._import(source)
        finding.factories = find_factories(module)
        if source.member:
            self._fill_from_member(finding, module)
        # A suite of factories alone should not pay for importing unittest.
        elif not is_covered and ("unittest" in sys.modules or "load_tests" in vars(module)):
            from paramixel.adapters.unittest.loading import load_module

            finding.is_arranged = "load_tests" in vars(module)
            doing = f"loading the tests of {source.name}"
            finding.items = self._guard.call(doing, source.file, load_module, module, source.pattern)
            if finding.is_arranged:
                self._take_over(source)

    def _is_covered(self, source: Source) -> bool:
        """Whether its package stands for it.

        Unless load_tests has imported it, a module runs if it is named, or if unittest's search could not
        have found it: its name is not `test*.py`, or a plain folder lies on the way.
        """
        file = source.file
        if source.member or not file.startswith(self._taken_over):
            return False
        if file.startswith(self._skipped) or not self._imported_by_packages.isdisjoint((source.name, file)):
            return True
        if source.name in self._named or not (source.is_package or os.path.basename(file).startswith("test")):
            return False
        top = os.path.join(import_base(file), "")
        return any(file.startswith(folder) and len(folder) > len(top) for folder in self._taken_over)

    def _import(self, source: Source) -> ModuleType:
        try:
            module = self._guard.call(
                f"importing {source.name}", source.file, self._importer.import_source, source
            )
        except ResolverException:
            if self._pytest:
                self._pytest.after_failed_import(source)
            raise
        if "unittest" in sys.modules:
            from paramixel.adapters.unittest.scopes import claim_import_cleanups

            claim_import_cleanups(source.name)
        return module

    def _fill_from_member(self, finding: Finding, module: ModuleType) -> None:
        from paramixel.adapters.unittest.loading import is_case_class, is_test, load_member

        source = finding.source
        name = ".".join(source.member)
        full_name = f"{source.name}.{name}"
        factories, finding.factories = finding.factories, []
        chain: list[object] = [module]
        for part in source.member:
            if not hasattr(chain[-1], part):
                finding.is_unresolved = True
                return
            chain.append(getattr(chain[-1], part))
        owner, value = chain[-2:]
        finding.factories = [f for f in factories if f.function is unwrapped(value) or f.class_name == name]
        if is_factory(value) or (finding.factories and not is_case_class(value)):
            return
        is_declared = is_case_class(owner) or is_case_class(value) or is_test(value)
        if not is_declared and (not callable(value) or ">>>" in (value.__doc__ or "")):
            finding.is_unresolved = True  # It may name a doctest, and must not be called.
            return
        if self._pytest and "suite" not in name.lower() and is_plain_test(source.member[0], chain[1]):
            raise NeedsPytest(f"{name} is a plain test", source.file)
        items = self._guard.call(f"loading {full_name}", source.file, load_member, owner, source.member[-1])
        finding.is_unresolved = items is None
        finding.items = items or []
        finding.is_arranged = not (is_case_class(owner) or is_case_class(value))

    def _take_over(self, source: Source) -> tuple[str, ...]:
        """Returns its folder, if it is a package."""
        if not source.is_package:
            return ()
        folder = os.path.dirname(source.file) + os.sep
        self._taken_over += (folder,)
        self._imported_by_packages.update(sys.modules, loaded_files().values())
        return (folder,)


def _check_for_pytest(finding: Finding, check: PytestCheck) -> None:
    source = finding.source
    if finding.module and not source.member:
        check.after_imports(source, finding.module, bool(finding.items or finding.factories))
    elif finding.is_left_to_load_tests:
        check.never_imported(source)
    if finding.items:
        check.conftests(source)


def _packages_first(finding: Finding) -> int:
    """Outer packages, then inner ones, then modules in the order given."""
    return finding.source.file.count(os.sep) if finding.source.is_package else sys.maxsize
