"""`paramixel run` and `paramixel list`, for targets that need pytest."""

from __future__ import annotations

import gc
import io
import os
import re
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.actions.direct import Direct
from paramixel.adapters.pytest.conductor import Conductor
from paramixel.adapters.pytest.invocation import Invocation, OwnSession
from paramixel.adapters.pytest.load_tests import LoadTests
from paramixel.adapters.pytest.private import output
from paramixel.adapters.pytest.verdict import skip_reason
from paramixel.adapters.pytest.xdist_names import XdistNames
from paramixel.discovery.decorators import tags_of
from paramixel.discovery.errors import Guard, shown
from paramixel.discovery.prune import prune, prune_to_ids, unknown_ids
from paramixel.discovery.targets import Targets, default_target, not_found
from paramixel.model.errors import ResolverException, skip
from paramixel.model.report import EXIT_FAILED
from paramixel.process.native import process_count

if TYPE_CHECKING:
    from warnings import WarningMessage

    from paramixel.actions.parallel import Parallel
    from paramixel.discovery.selector import Selector
    from paramixel.model.action import Action
    from paramixel.model.configuration import Configuration

Use = Callable[["Parallel", Conductor], int]
"""Given the selected tests while the session is open. Returns the exit code."""

# Looking for tests may have imported a plugin's package already.
_OPTIONS = ("-W", "ignore:Module already imported:pytest.PytestAssertRewriteWarning")
_WARNINGS_SHOWN = 20


def through_pytest(
    targets: Sequence[str],
    search: Sequence[str],
    selector: Selector,
    configuration: Configuration,
    on_import: Callable[[str | None], object],
    use: Use,
) -> int:
    """A target that is neither a path nor a module is a result id, looked for in `search` and the default."""
    wanted, ids = _arguments_for(targets or [default_target()], Guard(on_import), configuration.ignore)
    arguments = [*_OPTIONS, *(_widest([*wanted, *search, default_target()]) if ids else wanted)]
    ignored = map(os.path.abspath, configuration.ignore)
    arguments += [f"--ignore{kind}={path}" for path in ignored for kind in ("", "-glob")]
    if configuration.pdb or not configuration.capture:
        arguments += ["-s", "--pdb"] if configuration.pdb else ["-s"]
    invocation = Invocation(os.getcwd(), tuple(arguments), (_OurFiles(), LoadTests()), is_silent=True)
    session = _CommandSession(invocation, configuration, on_import, selector, wanted, ids, use)
    status = invocation.run(session)
    if session.exit_code is None:
        raise ResolverException("\n".join(session.errors) or "pytest could not collect the tests")
    if session.exit_code == 0 and status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        cause = "".join(f"\n{error}" for error in [*session.errors, *session.last_words()])
        print(f"paramixel: a pytest plugin or hook failed the run{cause}", file=sys.stderr)
        return EXIT_FAILED
    return session.exit_code


def _arguments_for(
    targets: Sequence[str], guard: Guard, ignore: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Absolute paths, with `::` and names where a target has them; and the ids."""
    arguments, ids = [], []
    for target in targets:
        path, separator, names = target.partition("::")
        if os.path.exists(target):
            arguments.append(os.path.abspath(target))
        elif separator and os.path.isfile(path):
            arguments.append(os.path.abspath(path) + separator + re.sub("#[0-9]+$", "", names))
        elif not separator and (sources := Targets([target], guard, ignore).sources):
            arguments += ["::".join((source.file, *source.member)) for source in sources]
        else:
            ids.append(target)
    return arguments, ids


def _widest(places: list[str]) -> list[str]:
    """The paths that lie in no other. Given both, pytest 8 may collect only the inner one."""
    paths = {os.path.abspath(place.partition("::")[0]) for place in places}
    inside = tuple(path + os.sep for path in paths)
    return sorted(path for path in paths if os.path.exists(path) and not path.startswith(inside))


class _OurFiles:
    """pytest looks in `test_*.py`. unittest tests and factories may also be in `tests.py` and the like."""

    @pytest.hookimpl(wrapper=True)
    def pytest_collect_file(self, file_path: Path, parent: pytest.Collector) -> Any:
        found = yield
        is_missed = file_path.match("test*.py") and not file_path.match("test_*.py")
        if is_missed and not any(type(node) is pytest.Module for node in found):
            text = file_path.read_bytes()
            if b"TestCase" in text or b"load_tests" in text or b"action_factory" in text:
                found.append(pytest.Module.from_parent(parent, path=file_path))
        return found


class _CommandSession(OwnSession):
    def __init__(
        self,
        invocation: Invocation,
        configuration: Configuration,
        on_import: Callable[[str | None], object],
        selector: Selector,
        wanted: list[str],
        ids: list[str],
        use: Use,
    ) -> None:
        super().__init__(is_silent=True, on_import=on_import)
        self._invocation = invocation
        self._configuration = configuration
        self._selector = selector
        self._wanted = wanted
        self._ids = ids
        self._use = use
        self._skipped: list[Action] = []
        self._warned = Counter[str]()
        self._epilogue = io.StringIO()
        self.exit_code: int | None = None

    @pytest.hookimpl(wrapper=True)
    def pytest_load_initial_conftests(self, early_config: pytest.Config) -> Any:
        self._names = XdistNames(early_config, process_count(self._configuration))
        if self._configuration.shard is not None:
            from paramixel.adapters.pytest.shards import Shards

            early_config.pluginmanager.register(Shards(self._configuration))
        self._on_import("a conftest.py")
        result = yield
        self._on_import(None)
        return result

    @pytest.hookimpl(specname="pytest_collectreport")
    def pytest_note_skipped_file(self, report: pytest.CollectReport) -> None:
        shard = self._configuration.shard
        if report.skipped and not self._selector.asks_origin and (shard is None or shard[0] == 1):
            id = report.nodeid or "skipped file"
            self._skipped.append(Direct(id, partial(skip, skip_reason(report))))

    def run(self, session: pytest.Session) -> None:
        self._names.stop_watching()
        if self.errors:
            return
        conductor = Conductor(session, self._configuration, self._invocation, self._names, self.collected)
        conductor.warnings = partial(self._warnings, session.config)
        if self._configuration.pdb:
            output.redirect_terminal(session.config, sys.stdout)
        root = self._selected(conductor.tree(self._skipped), conductor)
        self.exit_code = self._use(root, conductor)
        output.redirect_terminal(session.config, self._epilogue)
        gc.freeze()  # Spares pytest's last search for garbage.
        if conductor.replay.stop is not None:
            self.errors.append(f"{type(conductor.replay.stop).__name__}: {conductor.replay.stop}")
            session.testsfailed += 1
        elif self.exit_code == 0:
            session.testsfailed = 0

    def pytest_warning_recorded(self, warning_message: WarningMessage) -> None:
        message = warning_message
        self._warned[
            f"{shown(message.filename)}:{message.lineno}: {message.category.__name__}: {message.message}"
        ] += 1

    def _warnings(self, config: pytest.Config) -> list[str]:
        packages = (
            file for each in self._invocation.plugins if isinstance(each, LoadTests) for file in each.packages
        )
        texts = [
            f"load_tests in {shown(file)} is not called under pytest; --framework unittest calls it"
            for file in packages
        ]
        if not config.getoption("disable_warnings", False):
            for text, count in sorted(self._warned.items())[:_WARNINGS_SHOWN]:
                texts.append(text + (f" ({count} times)" if count > 1 else ""))
            if len(self._warned) > _WARNINGS_SHOWN:
                texts.append(
                    f"and {len(self._warned) - _WARNINGS_SHOWN} more, which pytest --processes lists"
                )
        return texts

    def last_words(self) -> list[str]:
        """What plugins wrote after the tests, such as pytest-cov's reason for failing the run."""
        return self._epilogue.getvalue().strip().splitlines()

    def _selected(self, root: Parallel, conductor: Conductor) -> Parallel:
        selector, selected = self._selector, root
        if self._ids and not self._configuration.shard and (missing := unknown_ids(root, self._ids)):
            raise ResolverException(not_found(missing[0]))
        items = {**conductor.items, **conductor.factories}
        narrowings: list[Callable[[Parallel], Parallel | None]] = []
        if self._ids:
            ids = self._ids + [id for id, item in items.items() if self._is_wanted(item)]
            narrowings.append(lambda tree: prune_to_ids(tree, ids))
        if selector.asks_origin:
            origins = [id for id, item in items.items() if selector.accepts_origin(*_origin(item))]
            narrowings.append(lambda tree: prune_to_ids(tree, origins))
        if selector.keyword:
            narrowings.append(lambda tree: prune(tree, lambda id, _: selector.accepts_id(id)))
        for narrowed in narrowings:
            selected = narrowed(selected) or root.keeping({})
        return selected

    def _is_wanted(self, item: pytest.Item) -> bool:
        address = f"{item.path}::{item.nodeid.partition('::')[2]}"
        return any(
            address == each or address.startswith((f"{each}{os.sep}", f"{each}::", f"{each}["))
            for each in self._wanted
        )


def _origin(item: Any) -> tuple[str, str, tuple[str, ...]]:
    """Its module, its class and its tags. A pytest mark counts as a tag."""
    if factory := getattr(item, "factory", None):
        return factory.module, factory.class_name, factory.tags
    module, owner = getattr(item, "module", None), getattr(item, "cls", None)
    marks = tuple(mark.name for mark in item.iter_markers())
    tags = tags_of(owner, getattr(item, "function", None))
    return getattr(module, "__name__", ""), getattr(owner, "__qualname__", ""), tags + marks
