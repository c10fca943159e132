"""Keeps a test's failure where it outlives the process, since the teardown that follows may crash."""

from __future__ import annotations

from typing import TYPE_CHECKING

from paramixel.process.capture import KEPT

if TYPE_CHECKING:
    from paramixel.worker.frame import Frame

_HEADING = "The test had already failed:\n"


class LastWord:
    def __init__(self) -> None:
        self._text = ""

    def add(self, frame: Frame, failure: str) -> None:
        # After an interrupt, the file has the stack that is to be shown.
        if frame.worker.files is not None and frame.interruption is None and len(self._text) < KEPT:
            self._text = f"{self._text or _HEADING}{failure}\n"
            frame.worker.files.leave_word(self._text)

    def withdraw(self, frame: Frame) -> None:
        """The process has lived through the teardown."""
        if not self._text:
            return
        if frame.interruption is not None:
            frame.note(traceback=self._text)
        elif frame.worker.files is not None:
            frame.worker.files.leave_word("")
        self._text = ""
