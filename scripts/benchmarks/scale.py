"""How the cost of a test changes with the size of the suite."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks.counts import Counts
from benchmarks.measuring import Bench, Trial
from benchmarks.runners import ACTIONS, UNITTEST, Runner
from benchmarks.sources import write_modules
from benchmarks.table import seconds, verdict

SIZES = {"scale-10k": 10_000, "scale-100k": 100_000, "scale-1m": 1_000_000}
COLUMNS = (
    "Tests",
    "Runner",
    "Seconds",
    "µs a test",
    "Growth (at most 1.5x)",
    "Parent's CPU, µs a test (under 10)",
    "Parent's memory, bytes a test (under 1,024)",
)
_PER_FILE = 1000
# Built in a loop, so that compiling a million functions does not hide the runner's share.
_MODULES = {
    "actions": f"""\
import paramixel as px

def check():
    assert 1 + 1 == 2

@px.action_factory
def cases():
    return px.Parallel(__name__, [px.Direct(f"t{{n}}", check) for n in range({_PER_FILE})])
""",
    "unittest": f"""\
import unittest

class Tests(unittest.TestCase):
    pass

def check(self):
    assert 1 + 1 == 2

for n in range({_PER_FILE}):
    setattr(Tests, f"test_{{n}}", check)
""",
}


def rows(bench: Bench, names: Sequence[str]) -> Iterator[list[str]]:
    """Growth is from the smallest size that was chosen."""
    for runner in ACTIONS, UNITTEST:
        probe = replace(runner, command=f"python {{programs}}/probe.py {{n}} {runner.form}")
        smallest = None
        for name in sorted(names, key=SIZES.__getitem__):
            tests = SIZES[name]
            if not (timed := bench.measure(name, [_trial(runner, tests)]).get(runner.name)):
                continue
            cost = growth = ""
            if timed.is_right:
                each = timed.median / tests
                cost = f"{each * 1e6:.1f}"
                if smallest:
                    growth = f"{each / smallest:.2f}x, {verdict(each / smallest <= 1.5)}"
                smallest = smallest or each
            probed = bench.measure(f"{name}-probe", [_trial(probe, tests)])[runner.name]
            yield [f"{tests:,}", runner.name, seconds(timed), cost, growth, *_parent(probed, tests)]


def _parent(probed: Trial, tests: int) -> list[str]:
    if not probed.is_right:
        return [probed.problem, ""]
    cpu, memory = probed.figure("cpu") / tests * 1e6, probed.figure("memory") / tests
    return [f"{cpu:.1f}, {verdict(cpu < 10)}", f"{memory:,.0f}, {verdict(memory < 1024)}"]


def _trial(runner: Runner, tests: int) -> Trial:
    return Trial(runner, runner.arguments(2), partial(_write, runner.form, tests), Counts(tests), limit=600)


def _write(form: str, tests: int, folder: Path) -> None:
    write_modules([_MODULES[form]] * (tests // _PER_FILE), folder)
