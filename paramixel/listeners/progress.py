"""The live display at the foot of a terminal. Importing this imports rich."""

from __future__ import annotations

from typing import TYPE_CHECKING

from rich.cells import cell_len
from rich.console import Console as RichConsole
from rich.progress_bar import ProgressBar
from rich.table import Column, Table
from rich.text import Text

from paramixel.listeners.slow import busy_since
from paramixel.listeners.text import safe_line

if TYPE_CHECKING:
    from paramixel.listeners.console import Console
    from paramixel.model.listener import Run

_MOST_WORKERS = 16
_BAR = 24


class Progress:
    """Only renders. rich's own `Live` would hide the cursor and lay out every result line."""

    def __init__(self, console: Console) -> None:
        self._rich = RichConsole(file=console.stream, no_color=not console.layout.color, highlight=False)

    def frame(self, runner: Run, finished: int, failed: int) -> str:
        """Text that draws the display and leaves the cursor at its top, ready to erase it."""
        width, height = self._rich.size
        now, running = runner.elapsed(), sorted(runner.running(), key=lambda result: result.worker or 0)
        planned = max(runner.report.planned, finished)
        totals = Text(f"{finished}/{planned}", no_wrap=True)
        if failed:
            totals.append(f", {failed} failed", "bold red")
        totals.append(f", {len(running)} running")
        head = Table.grid(padding=(0, 1))
        bar = [ProgressBar(planned or 1, finished, _BAR, complete_style="red" if failed else "green")]
        label = Text.assemble((f"{'Running':>9}", "bold cyan"), f" [{now:7.1f}s]")
        spare = width - len(totals) - len(label) - 1
        head.add_row(*([label] if spare >= 0 else []), *(bar if spare > _BAR else []), totals)

        room = max(0, min(_MOST_WORKERS, height // 2 - 2))
        rows = []
        for result in running[:room]:
            lead = f"{f'worker {result.worker}':>9} [{max(0, now - busy_since(result)):7.1f}s] "
            rows.append(Text.assemble((lead, "dim"), _tail(safe_line(result.id), width - len(lead) - 1)))
        if len(running) > room:
            rows.append(Text(f"{'':>9} and {len(running) - room} more", "dim"))
        body = Table.grid(Column(no_wrap=True, overflow="crop"))
        for row in rows:
            body.add_row(row)
        with self._rich.capture() as capture:
            self._rich.print(head, body)
        text = capture.get()
        line_count = text.count("\n")
        return f"{text}\x1b[{line_count}A"


def _tail(text: str, width: int) -> str:
    """The end of an id says the most."""
    if cell_len(text) <= width:
        return text
    text = text[-max(1, width) :]
    while text and cell_len(text) > width - 3:
        text = text[1:]
    return f"...{text}"
