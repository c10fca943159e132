"""Checks that real pytest suites give each test the same outcome in workers as in a serial run.

    python scripts/compare_suites.py [SUITE]... [-- FLAGS FOR THE PARALLEL RUN]

The suites' packages must be installed. The default flags are `--processes 2`.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

SUITES = {
    "cytoolz": ["cytoolz"],
    "numpy": ["numpy.linalg", "-m", "not slow"],
    "scipy": ["scipy.sparse.linalg._isolve.tests.test_iterative"],
    "pywavelets": ["pywt", "-m", "not slow"],
    "bottleneck": ["bottleneck"],
}
RECORDER = """
import json, os

outcomes = []

def pytest_runtest_logreport(report):
    outcomes.append([report.nodeid, report.when, report.outcome, hasattr(report, "wasxfail")])

def pytest_sessionfinish(session):
    if not hasattr(session.config, "workerinput"):
        with open(os.environ["OUTCOMES"], "w") as file:
            json.dump(outcomes, file)
"""


def run(arguments: list[str]) -> Counter[tuple[object, ...]]:
    """How often each phase of each test had each outcome, and the exit code."""
    with tempfile.TemporaryDirectory() as folder:
        outcomes = Path(folder, "outcomes.json")
        Path(folder, "record_outcomes.py").write_text(RECORDER)
        command = [sys.executable, "-m", "pytest", "-q", "-p", "record_outcomes", "--pyargs", *arguments]
        began = time.monotonic()
        done = subprocess.run(
            command, cwd=folder, env={**os.environ, "OUTCOMES": str(outcomes)}, capture_output=True, text=True
        )
        if done.returncode not in (0, 1):
            sys.exit(f"{' '.join(arguments)}: exit code {done.returncode}\n{done.stdout}{done.stderr}")
        summary = done.stdout.splitlines()[-1].rpartition(" in ")[0]
        print(f"  {time.monotonic() - began:6.1f} s  {summary}", flush=True)
        return Counter([("exit code", done.returncode), *map(tuple, json.loads(outcomes.read_text()))])


def main(arguments: list[str]) -> int:
    cut = arguments.index("--") if "--" in arguments else len(arguments)
    names, flags = arguments[:cut] or list(SUITES), arguments[cut + 1 :] or ["--processes", "2"]
    if unknown := set(names) - set(SUITES):
        sys.exit(f"unknown suite {', '.join(sorted(unknown))}; the suites are {', '.join(SUITES)}")
    differences = 0
    for name in names:
        print(f"{name}: serial, then {' '.join(flags)}", flush=True)
        serial, parallel = run(SUITES[name]), run([*SUITES[name], *flags])
        for side, extra in (("serial", serial - parallel), ("parallel", parallel - serial)):
            differences += extra.total()
            for outcome in extra.elements():
                print(f"  only {side}:", *outcome)
    print(f"{differences} differences")
    return int(differences > 0)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
