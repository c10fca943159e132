"""The set that looks for shapes and sizes on which Paramixel is slow."""

from collections.abc import Iterator, Sequence
from functools import partial

from benchmarks import scale
from benchmarks.measuring import Bench, Trial
from benchmarks.runners import ACTIONS, UNITTEST, Runner
from benchmarks.shapes import SHAPES, Shape
from benchmarks.table import seconds, table, verdict

TITLES = {
    **{name: shape.title for name, shape in SHAPES.items()},
    **{name: f"{tests:,} trivial tests" for name, tests in scale.SIZES.items()},
}
RUNNERS = [ACTIONS.name, UNITTEST.name]
_IDLE = 0.001
"""The share of a core that counts as no CPU."""


def report(bench: Bench, names: Sequence[str]) -> Iterator[str]:
    rows = []
    for name in names:
        if shape := SHAPES.get(name):
            trials = bench.measure(name, [_trial(shape, runner) for runner in shape.runners])
            for runner, trial in trials.items():
                rows.append([name, shape.title, runner, seconds(trial), _meaning(shape, trial)])
    yield table("Shapes", ("Workload", "Shape", "Runner", "Seconds", "That is"), rows)
    yield table("Scale", scale.COLUMNS, scale.rows(bench, [name for name in names if name in scale.SIZES]))


def _trial(shape: Shape, runner: Runner) -> Trial:
    arguments = runner.arguments(shape.processes, shape.flags)
    write = partial(shape.write, runner.form)
    return Trial(runner, arguments, write, shape.expected, forgets_history=shape.forgets_history)


def _meaning(shape: Shape, trial: Trial) -> str:
    if not trial.is_right:
        return ""
    if trial.figures:
        share = trial.figure("waiting_cpu")
        return f"{share * 1000:.2f} ms of CPU a second of waiting (under 1), {verdict(share < _IDLE)}"
    if shape.ideal is None:
        return f"{trial.median / sum(shape.expected) * 1e6:,.0f} µs a test"
    ratio = trial.median / shape.ideal
    target = f" (at most {shape.allowance}x), {verdict(ratio <= shape.allowance)}" if shape.allowance else ""
    return f"{ratio:.2f}x the ideal {shape.ideal:.2f} s{target}"
