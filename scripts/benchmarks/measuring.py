"""Times commands in turn, and checks what each one reports."""

import json
import os
import shlex
import shutil
import signal
import statistics
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.counts import Counts, read_counts
from benchmarks.environments import HOME, Packages, Unavailable, say, variables
from benchmarks.runners import Runner

SLOW_SECONDS = 5
_TAIL_BYTES = 20_000


@dataclass
class Trial:
    """One runner on one workload."""

    runner: Runner
    arguments: list[str]
    write: Callable[[Path], None]
    expected: "Counts | Trial | None"
    """An earlier trial stands for the counts that it reported, and None for any that pass."""
    libraries: Sequence[Packages] = ()
    limit: float = 120
    forgets_history: bool = False
    is_timed_when_wrong: bool = False

    seconds: list[float] = field(default_factory=list)
    figures: list[dict[str, float]] = field(default_factory=list)
    """What the workload measured for itself, and left in figures.json."""
    counts: Counts | None = None
    problem: str = ""

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    @property
    def is_right(self) -> bool:
        return bool(self.seconds) and not self.problem

    def figure(self, name: str) -> float:
        return statistics.median(figures[name] for figures in self.figures)


@dataclass(frozen=True)
class Bench:
    """What the user asked for, and the means to measure it."""

    folder: Path
    rounds: int
    runners: Sequence[str]
    """Names. Empty means all."""
    limit: float | None
    measured: list[Trial] = field(default_factory=list)

    def measure(self, workload: str, trials: Sequence[Trial]) -> dict[str, Trial]:
        """Run the chosen trials once to warm the caches, then in rounds. Return them by runner."""
        chosen = {t.runner.name: t for t in trials if not self.runners or t.runner.name in self.runners}
        self.measured.extend(chosen.values())
        running = []
        for name, trial in chosen.items():
            try:
                environment = variables(trial.runner.packages, trial.libraries)
            except Unavailable as reason:
                trial.problem = f"not installed: {reason}"
                continue
            running.append(_Command(trial, self.folder / f"{workload}.{name}", environment, self.limit))
        for command in running:
            command.warm_up()
        for number in range(self.rounds):
            # Each round starts with another runner, so that none always follows the same one.
            start = number % max(len(running), 1)
            for command in running[start:] + running[:start]:
                if command.is_due(number):
                    command.time()
        return chosen


class _Command:
    def __init__(self, trial: Trial, folder: Path, environment: dict[str, str], limit: float | None) -> None:
        self._trial, self._folder, self._limit = trial, folder, limit or trial.limit
        self._environment = {**environment, "BENCHMARK_PID": str(os.getpid())}
        self._output = folder / "output.txt"
        self._has_dropped_out = False

    def warm_up(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._trial.write(self._folder)
        seconds = self._run()
        say(f"{self._folder.name}: {shlex.join(self._trial.arguments)}: warmed up in {seconds:.2f} s")

    def is_due(self, number: int) -> bool:
        """A slow command runs in every third round."""
        seconds = self._trial.seconds
        return not self._has_dropped_out and (number % 3 == 0 or min(seconds) < SLOW_SECONDS)

    def time(self) -> None:
        self._trial.seconds.append(self._run())
        if (figures := self._folder / "figures.json").exists():
            self._trial.figures.append(json.loads(figures.read_text()))

    def _run(self) -> float:
        trial = self._trial
        if trial.forgets_history:
            shutil.rmtree(self._folder / ".paramixel_cache", ignore_errors=True)
        seconds, code = self._execute()
        with open(self._output, "rb") as output:
            output.seek(max(0, self._output.stat().st_size - _TAIL_BYTES))
            trial.counts = read_counts(output.read().decode(errors="replace"))
        if problem := self._judge(seconds, code):
            trial.problem = f"wrong: {problem}"
            self._has_dropped_out = not (trial.is_timed_when_wrong and trial.counts and seconds < self._limit)
            (HOME / "wrong").mkdir(exist_ok=True)
            shutil.copy(self._output, HOME / "wrong" / f"{self._folder.name}.txt")
        return seconds

    def _judge(self, seconds: float, code: int) -> str:
        counts, expected = self._trial.counts, self._trial.expected
        if isinstance(expected, Trial):
            expected = expected.counts
        if seconds >= self._limit:
            return f"still running after {self._limit:g} s"
        ending = f"killed by {signal.Signals(-code).name}" if code < 0 else f"exit code {code}"
        if counts is None:
            return f"no counts, {ending}"
        if expected and counts != expected:
            return f"reported {counts} for {expected}"
        if code < 0 or bool(code) != bool(expected and expected.failed):
            return f"{counts}, with {ending}"
        return ""

    def _execute(self) -> tuple[float, int]:
        program, *arguments = self._trial.arguments
        with open(self._output, "wb") as output:
            started = time.perf_counter()
            process = subprocess.Popen(
                [f"{self._environment['VIRTUAL_ENV']}/bin/{program}", *arguments],
                cwd=self._folder,
                env=self._environment,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        # Popen.wait(timeout) polls, and would add up to 50 ms.
        deadline = threading.Timer(self._limit, os.killpg, (process.pid, signal.SIGKILL))
        try:
            deadline.start()
            # Until it is reaped, the id of its group cannot pass to a stranger.
            os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
            seconds = time.perf_counter() - started
        finally:
            deadline.cancel()
            deadline.join()
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        return seconds, process.returncode
