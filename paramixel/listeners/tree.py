"""The whole Result tree, a line for each node."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TextIO

from paramixel.listeners.console import Console
from paramixel.listeners.lines import PLAIN, Layout, reason_for
from paramixel.model.listener import Listener, Run

if TYPE_CHECKING:
    from paramixel.model.result import Result


class TreeSummaryRenderer(Listener):
    """As a listener it prints the tree when the run completes. `render` returns it as text."""

    def __init__(self, stream: TextIO | None = None) -> None:
        self._stream = stream

    def render(self, result: Result) -> str:
        return "".join(tree_lines(result, PLAIN))

    def run_started(self, runner: Run) -> None:
        self._console = Console(self._stream)

    def run_completed(self, runner: Run, result: Result) -> None:
        self._console.write("".join(tree_lines(result, self._console.layout)))


def tree_lines(root: Result, layout: Layout) -> Iterator[str]:
    stack = [(root, "")]
    while stack:
        result, indent = stack.pop()
        note = "" if result.role == "body" else f" ({result.role})"
        if result.message:
            note += f": {reason_for(result)}"
        yield layout.result(result, note, title=indent + result.name)
        if result.children:
            indent += "  "
            stack.extend((child, indent) for child in reversed(result.children))
