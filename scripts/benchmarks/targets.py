"""Says whether Paramixel is as fast as it aims to be."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from benchmarks.measuring import Trial
from benchmarks.runners import Runner
from benchmarks.table import speedup, verdict

COLUMNS = ("Workload", "Runner", "Target", "Against", "Times as fast", "Verdict")


@dataclass(frozen=True)
class Target:
    """Each of `runners` is `factor` times as fast as a runner, as so many seconds, or as the fastest peer."""

    runners: Sequence[Runner]
    factor: float
    against: Runner | float | None = None
    words: str = ""

    def rows(self, workload: str, trials: Mapping[str, Trial]) -> Iterator[list[str]]:
        rival = self.against.name if isinstance(self.against, Runner) else "the fastest peer"
        words = self.words or f"{self.factor:g}x {rival}"
        name, baseline = self._baseline(trials)
        for runner in self.runners:
            if (trial := trials.get(runner.name)) is None:
                continue
            if not trial.is_right:
                outcome = [trial.problem, verdict(False)]
            elif not baseline:
                outcome = ["", "not measured"]
            else:
                ratio, text = speedup(trial, baseline)
                outcome = [text, verdict(ratio >= self.factor)]
            yield [workload, runner.name, words, name, *outcome]

    def _baseline(self, trials: Mapping[str, Trial]) -> tuple[str, Sequence[float]]:
        if isinstance(self.against, float):
            return f"{self.against:.3f} s", [self.against]
        rival = fastest_peer(trials) if self.against is None else trials.get(self.against.name)
        if rival is None or (rival.problem and not rival.is_timed_when_wrong):
            return "", []
        return rival.runner.name + (" (wrong counts)" if rival.problem else ""), rival.seconds


def fastest_peer(trials: Mapping[str, Trial]) -> Trial | None:
    """Of those that got it right."""
    right = [trial for trial in trials.values() if trial.runner.is_peer and trial.is_right]
    return min(right, key=lambda trial: trial.median, default=None)
