"""Keeps a test's failure where it outlives the process, since the teardown that follows may crash."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.process.capture import KEPT

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_HEADING = "The test had already failed:\n"


def add(frame: Frame, failure: str) -> None:
    # After an interrupt the file has the stack that is to be shown, and threads share one file.
    files = frame.worker.files
    if files is not None and frame.interruption is None and not frame.threaded and len(frame.word) < KEPT:
        frame.word = f"{frame.word or _HEADING}{failure}\n"
        files.leave_word(frame.word)


def withdraw(frame: Frame) -> str:
    word, frame.word = frame.word, ""
    if word and frame.interruption is None and frame.worker.files is not None:
        frame.worker.files.leave_word("")
    return word
