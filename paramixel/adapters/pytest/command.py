"""`paramixel run` and `paramixel list`, for targets that need pytest."""

from __future__ import annotations

import gc
import io
import os
import sys
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import pytest

from paramixel.actions.direct import Direct
from paramixel.adapters.pytest.conductor import Conductor
from paramixel.adapters.pytest.invocation import Invocation, OwnSession
from paramixel.adapters.pytest.load_tests import LoadTests
from paramixel.adapters.pytest.missed_files import MissedFiles
from paramixel.adapters.pytest.private import output
from paramixel.adapters.pytest.selection import Selection
from paramixel.adapters.pytest.verdict import skip_reason
from paramixel.adapters.pytest.xdist_names import XdistNames
from paramixel.discovery.errors import Guard, shown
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
    selection = Selection(targets, search, selector, configuration, Guard(on_import))
    arguments = [*_OPTIONS, *selection.arguments]
    ignored = map(os.path.abspath, configuration.ignore)
    arguments += [f"--ignore{kind}={path}" for path in ignored for kind in ("", "-glob")]
    if configuration.pdb or not configuration.capture:
        arguments += ["-s", "--pdb"] if configuration.pdb else ["-s"]
    # The last one's hooks wrap those of the others.
    plugins = MissedFiles(selection.wanted), LoadTests(selection.inner), selection.inner
    invocation = Invocation(os.getcwd(), tuple(arguments), plugins, is_silent=True)
    session = _CommandSession(invocation, configuration, on_import, selection, use)
    status = invocation.run(session)
    if session.exit_code is None:
        raise ResolverException("\n".join(session.errors) or "pytest could not collect the tests")
    if session.exit_code == 0 and status not in (pytest.ExitCode.OK, pytest.ExitCode.NO_TESTS_COLLECTED):
        cause = "".join(f"\n{error}" for error in [*session.errors, *session.last_words()])
        print(f"paramixel: a pytest plugin or hook failed the run{cause}", file=sys.stderr)
        return EXIT_FAILED
    return session.exit_code


class _CommandSession(OwnSession):
    def __init__(
        self,
        invocation: Invocation,
        configuration: Configuration,
        on_import: Callable[[str | None], object],
        selection: Selection,
        use: Use,
    ) -> None:
        super().__init__(is_silent=True, on_import=on_import)
        self._invocation = invocation
        self._configuration = configuration
        self._selection = selection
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
        if report.skipped and not self._selection.selector.asks_origin and (shard is None or shard[0] == 1):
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
        root = conductor.tree(self._skipped)
        root = self._selection.of(root, {**conductor.items, **conductor.factories})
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
        if config.getoption("disable_warnings", False):
            return []
        texts = [text + (f" ({n} times)" if n > 1 else "") for text, n in sorted(self._warned.items())]
        if rest := texts[_WARNINGS_SHOWN:]:
            texts[_WARNINGS_SHOWN:] = [f"and {len(rest)} more, which pytest --processes lists"]
        return texts

    def last_words(self) -> list[str]:
        """What plugins wrote after the tests, such as pytest-cov's reason for failing the run."""
        return self._epilogue.getvalue().strip().splitlines()
