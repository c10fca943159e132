"""Puts measurements into words and Markdown."""

import os
import platform
import re
import statistics
from collections.abc import Iterable, Sequence
from pathlib import Path

from benchmarks.measuring import Trial


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Nothing, if there are no rows."""
    cells = [[cell.replace("|", r"\|") for cell in row] for row in (columns, *rows)]
    if len(cells) == 1:
        return ""
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    lines = ["| " + " | ".join(map(str.ljust, row, widths)) + " |" for row in cells]
    return "\n".join([f"### {title}", "", *lines, ""])


def seconds(trial: Trial) -> str:
    """The median, with the range."""
    if not trial.seconds:
        return trial.problem
    text = f"{trial.median:.3f}{_spread(trial.seconds, 3)}"
    return f"{text}; {trial.problem}" if trial.problem else text


def speedup(trial: Trial, baseline: Sequence[float]) -> tuple[float, str]:
    """The ratio of the medians, and as text with the range of the ratios in each round."""
    median = statistics.median(baseline)
    # A slow command misses rounds, which leaves nothing to pair.
    paired = baseline if len(baseline) == len(trial.seconds) else [median] * len(trial.seconds)
    ratios = [theirs / ours for theirs, ours in zip(paired, trial.seconds, strict=True)]
    ratio = median / trial.median
    return ratio, f"{ratio:.2f}x{_spread(ratios, 2)}"


def verdict(is_met: bool) -> str:
    return "met" if is_met else "MISSED"


def hardware() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory:.0f} GiB, {platform.system()} {platform.release()}, "
        f"{platform.python_implementation()} {platform.python_version()}; "
        f"load average {os.getloadavg()[0]:.1f} at the start"
    )


def _spread(values: Sequence[float], digits: int) -> str:
    return f" ({min(values):.{digits}f}-{max(values):.{digits}f})" if len(values) > 1 else ""
