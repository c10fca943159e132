"""Runs many tests while killing their workers at random moments, and checks that nothing is lost.

Usage: python scripts/soak.py [--tests 20000] [--processes 8] [--kills 1000] [--seed N]
"""

from __future__ import annotations

import argparse
import os
import random
import sys
import tempfile
import threading
import time
from collections import Counter
from functools import partial

import psutil

import paramixel as px


def note(path: str, line: str) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, f"{line}\n".encode())
    os.close(descriptor)


def test(path: str, name: str, seconds: float, context: px.Context) -> None:
    note(path, name)
    print(name)
    if name.endswith("0"):
        context.get_ancestor("..").store.compute("count", lambda count: (count or 0) + 1)
    time.sleep(seconds)


def build(tests: int, path: str, chance: random.Random) -> px.Action:
    """Plain units, Containers with set-up, Parallels inside those, and locks."""
    leaves = [
        px.Direct(f"t{number}", partial(test, path, f"t{number}", chance.uniform(0, 0.02)))
        for number in range(tests)
    ]
    units: list[px.Action] = []
    for start in range(0, tests, 20):
        some: list[px.Action] = list(leaves[start : start + 20])
        shape = chance.choice(["plain", "container", "nested", "locked"])
        if shape == "plain":
            units += some
            continue
        if shape == "nested":
            some = [*some[:5], px.Parallel("inner", some[5:])]
        if shape == "locked":
            some[0] = px.Exclusive("locked", some[0], lock="one")
        before, after = (px.Direct(hook, partial(note, path, hook)) for hook in ("before", "after"))
        units.append(px.Container(f"c{start}", some, before=before, after=after, policy=px.Policy(False)))
    return px.Parallel("soak", units)


class Killer(px.Listener):
    """Kills the run's own workers from a thread, at a pace that spreads the kills over the run."""

    live = True

    def __init__(self, tests: int, kills: int, chance: random.Random) -> None:
        self.killed = 0
        self._tests, self._kills, self._chance = tests, kills, chance
        self._finished = 0
        self._pids: set[int] = set()
        self._over = threading.Event()
        self._thread = threading.Thread(target=self._kill)

    def run_started(self, runner: object) -> None:
        self._thread.start()

    def after_action(self, result: px.Result) -> None:
        self._finished += result.name.startswith("t")
        if result.pid is not None:
            self._pids.add(result.pid)

    def run_completed(self, runner: object, result: px.Result) -> None:
        self._over.set()
        self._thread.join()

    def _kill(self) -> None:
        dead: set[psutil.Process] = set()
        while self.killed < self._kills and not self._over.wait(self._chance.uniform(0, 0.02)):
            if self.killed >= self._kills * self._finished / (0.9 * self._tests):
                continue
            family = psutil.Process().children(recursive=True)
            workers = [process for process in family if process.pid in self._pids and process not in dead]
            if workers:
                victim = self._chance.choice(workers)
                try:
                    victim.kill()
                except psutil.NoSuchProcess:
                    continue
                dead.add(victim)
                self.killed += 1


def resources(folder: str) -> dict[str, int]:
    me = psutil.Process()
    return {
        "descriptors": me.num_fds(),
        "temporary files": len(os.listdir(folder)),
        "processes": len(me.children(recursive=True)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    for flag, default in (("tests", 20_000), ("processes", 8), ("kills", 1000), ("seed", 1)):
        parser.add_argument(f"--{flag}", type=int, default=default)
    options = parser.parse_args()
    chance = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as work, tempfile.TemporaryDirectory() as scratch:
        os.environ["TMPDIR"] = tempfile.tempdir = scratch
        path = os.path.join(work, "calls")
        killer = Killer(options.tests, options.kills, chance)
        runner = px.Runner(px.Configuration(processes=options.processes), killer)
        before = resources(scratch)
        root = runner.run(build(options.tests, path, chance))
        after = resources(scratch)
        with open(path) as file:
            calls = Counter(file.read().split())

    tests = [result for result in root.walk() if result.name.startswith("t")]
    crashes = [run for result in root.walk() for run in (result, *result.attempts) if run.crash]
    checks = {
        "every test has exactly one result": sorted(result.name for result in tests)
        == sorted(f"t{number}" for number in range(options.tests)),
        "no test ran twice": all(calls[result.name] <= 1 for result in tests),
        "every pass really ran": all(
            calls[result.name] for result in tests if result.status is px.Status.PASSED
        ),
        "no skipped test ran": not any(calls[result.name] for result in tests if not result.ran),
        "every failed test was killed": all(
            result.crash for result in tests if result.status is px.Status.FAILED
        ),
        "every kill was made": killer.killed == options.kills,
        "resources are back where they began": before == after,
    }
    report = runner.report
    print(f"{options.tests} tests, {options.processes} processes, {killer.killed} kills")
    print(f"{report.duration:.1f} s")
    print("tests:", dict(Counter(result.status.value for result in tests)))
    print(f"kills blamed on a node: {len(crashes)}; reported as between tests: {len(report.errors)}")
    print(f"before: {before}\nafter:  {after}")
    for name, holds in checks.items():
        print("ok    " if holds else "FAILED", name)
    return 0 if all(checks.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
