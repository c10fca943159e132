"""What discovery raises, and how users' code is called so that it raises nothing else."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from typing import TypeVar

from paramixel.model.errors import ResolverException, SkipException

T = TypeVar("T")

_OUR_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class NeedsPytest(ResolverException):
    """The targets hold tests that only pytest runs as their author meant."""

    def __init__(self, reason: str, file: str | None = None) -> None:
        super().__init__(reason, file)
        self.reason = reason
        self.file = file

    def __str__(self) -> str:
        place = f"{shown(self.file)}: " if self.file else ""
        return f"{place}{self.reason}, which needs pytest"


class Guard:
    """Calls users' code, and tells `on_import` whose it is in case the process dies there."""

    def __init__(self, on_import: Callable[[str | None], object] | None = None) -> None:
        self._announce = on_import or (lambda file: None)

    def call(self, doing: str, file: str, function: Callable[..., T], *arguments: object) -> T:
        """A request to skip comes out as a SkipException, and a failure as a ResolverException."""
        self._announce(file)
        try:
            return function(*arguments)
        except (KeyboardInterrupt, SkipException):
            raise
        except BaseException as error:
            if "unittest" in sys.modules and isinstance(error, sys.modules["unittest"].SkipTest):
                raise SkipException(str(error)) from None
            raise ResolverException(_describe(doing, file, error)) from error
        finally:
            self._announce(None)


def shown(path: str) -> str:
    """The path as the user would type it."""
    return path.removeprefix(os.getcwd() + os.sep)


def _describe(doing: str, file: str, error: BaseException) -> str:
    import traceback

    summary = traceback.TracebackException.from_exception(error)
    frames = [frame for frame in summary.stack if not frame.filename.startswith((_OUR_FOLDER, "<frozen "))]
    summary.stack = traceback.StackSummary.from_list(frames)
    line = next((frame.lineno for frame in reversed(frames) if frame.filename == file), None)
    if isinstance(error, SyntaxError) and error.filename == file:
        line = error.lineno
    cause = next(text for text in summary.format_exception_only() if not text.startswith(" "))
    heading = f"{shown(file)}{f':{line}' if line else ''}: {doing} failed: {cause.splitlines()[0]}"
    return f"{heading}\n{''.join(summary.format()).rstrip()}"
