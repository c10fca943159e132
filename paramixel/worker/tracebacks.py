"""An exception as Python would show it, less the frames of the test machinery."""

from __future__ import annotations

import os
import traceback
from collections.abc import Iterator

from paramixel.model.errors import OutcomeException
from paramixel.process.exceptions import text_of
from paramixel.process.stack_dump import PACKAGE_FOLDER

_MAX_TEXT = 2**20
_UNITTEST_FOLDER = os.path.join(os.path.dirname(os.__file__), "unittest") + os.sep
_CONTEXTLIB = os.path.join(os.path.dirname(os.__file__), "contextlib.py")
_ASYNCIO_FOLDER = os.path.join(os.path.dirname(os.__file__), "asyncio") + os.sep


def describe(error: BaseException) -> tuple[str, str]:
    """The message and the traceback."""
    message = text_of(error)
    if not isinstance(error, OutcomeException):
        message = f"{type(error).__name__}: {message}" if message else type(error).__name__
    text = render(error)
    if isinstance(error, AssertionError):
        from paramixel.worker.assertion import explain_assertion

        if explanation := explain_assertion(error):
            message += f"{': ' if message == type(error).__name__ else '; '}{explanation.splitlines()[0]}"
            joint = ": " if text.endswith("\nAssertionError\n") else "\n"
            text = text.removesuffix("\n") + joint + explanation.rstrip("\n") + "\n"
    return _bounded(message), _bounded(text)


def render(error: BaseException) -> str:
    try:
        shown = traceback.TracebackException.from_exception(error, compact=True)
        for each in _linked(shown):
            each.stack[:] = _users_frames(each.stack)
        return "".join(line.removeprefix("paramixel.model.errors.") for line in shown.format())
    except Exception as failure:  # The test may have broken anything, `open` included.
        return f"{type(error).__name__}: {text_of(error)}\n(no traceback: {text_of(failure)})\n"


def _linked(first: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    pending = [first]
    for shown in pending:
        yield shown
        pending += filter(None, [shown.__cause__, shown.__context__, *(shown.exceptions or ())])


def _users_frames(stack: list[traceback.FrameSummary]) -> list[traceback.FrameSummary]:
    frames = [frame for frame in stack if not frame.filename.startswith(PACKAGE_FOLDER)]
    while frames and frames[0].filename.startswith((_UNITTEST_FOLDER, _ASYNCIO_FOLDER, _CONTEXTLIB)):
        del frames[0]
    while frames and frames[-1].filename == _UNITTEST_FOLDER + "case.py":
        frames.pop()
    return frames


def _bounded(text: str) -> str:
    if len(text) <= _MAX_TEXT:
        return text
    half = _MAX_TEXT // 2
    return f"{text[:half]}\n[... {len(text) - _MAX_TEXT} characters dropped ...]\n{text[-half:]}"
