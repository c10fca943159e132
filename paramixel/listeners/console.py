"""The stream that the built-in listeners write to."""

from __future__ import annotations

import os
import sys
from typing import TextIO

from paramixel.listeners.lines import Layout


class Console:
    """Bound to one stream for a whole run. When its reader has gone, writing does nothing."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self.stream = stream or sys.stdout
        self._open = self.stream is not None and not self.stream.closed
        self.is_terminal = self._open and self.stream.isatty() and os.environ.get("TERM") != "dumb"
        color = (self.is_terminal or os.environ.get("FORCE_COLOR")) and not os.environ.get("NO_COLOR")
        self.layout = Layout(bool(color), getattr(self.stream, "encoding", None) or "utf-8")

    def write(self, text: str) -> None:
        if not self._open:
            return
        if not text.isascii():
            text = text.encode(self.layout.encoding, "backslashreplace").decode(self.layout.encoding)
        try:
            self.stream.write(text)
            self.stream.flush()
        except BrokenPipeError:
            self._open = False
            # Python flushes what is left when it exits, and a failure then changes the exit code.
            with open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self.stream.fileno())
