"""The text report: the tree, then the console's summary."""

from collections.abc import Iterator

from paramixel.listeners.lines import PLAIN
from paramixel.listeners.summary import summary_text
from paramixel.listeners.tree import tree_lines
from paramixel.model.report import Report


def render(report: Report) -> Iterator[str]:
    yield from tree_lines(report.root, PLAIN)
    yield from summary_text(report, PLAIN)
