"""The set that puts Paramixel beside other runners."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from benchmarks import targets
from benchmarks.counts import Counts
from benchmarks.measuring import Bench, Trial
from benchmarks.runners import FORK_LOOP, Runner
from benchmarks.table import seconds, speedup, table
from benchmarks.workloads import WORKLOADS, Workload

TITLES = {name: workload.title for name, workload in WORKLOADS.items()}
RUNNERS = [runner.name for workload in WORKLOADS.values() for runner in workload.runners]


def report(bench: Bench, names: Sequence[str]) -> Iterator[str]:
    verdicts: list[list[str]] = []
    for name in names:
        workload = WORKLOADS[name]
        trials = bench.measure(name, [_trial(workload, runner) for runner in workload.runners])
        columns = "Runner", "Seconds", "Rounds", "Times as fast as the fastest peer"
        yield table(f"{workload.title} (`{name}`)", columns, _rows(trials))
        verdicts += [row for target in workload.targets for row in target.rows(name, trials)]
    yield table("Targets", targets.COLUMNS, verdicts)


def _trial(workload: Workload, runner: Runner) -> Trial:
    return Trial(
        runner,
        runner.arguments(workload.processes, (workload.isolated and runner.isolate) or ""),
        partial(workload.suite.write, runner.form),
        Counts(workload.suite.tests - workload.failures, workload.failures),
        workload.libraries,
        workload.limit,
    )


def _rows(trials: Mapping[str, Trial]) -> Iterator[list[str]]:
    fastest = targets.fastest_peer(trials)
    for trial in sorted(trials.values(), key=lambda trial: trial.median if trial.is_right else float("inf")):
        runner = trial.runner
        ratio = speedup(trial, fastest.seconds)[1] if fastest and trial.is_right else ""
        yield [
            runner.name if runner.is_peer or runner is FORK_LOOP else f"Paramixel: {runner.name}",
            seconds(trial),
            str(len(trial.seconds)),
            "the fastest peer" if trial is fastest else ratio,
        ]
