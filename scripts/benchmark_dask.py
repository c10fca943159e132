"""Times 10,000 empty tests on a loopback Dask cluster, and exits 1 unless each costs under 2 ms.

    python scripts/benchmark_dask.py [--tests N] [--repeats N]

The time is the whole `paramixel run --dask` command's, start-up and shipping included.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from tests.dask_cluster.loopback import running

LIMIT = 0.002
TESTS_IN_A_FILE = 100


def write_unittest(folder: Path, tests: int) -> None:
    for first in range(0, tests, TESTS_IN_A_FILE):
        numbers = range(first, min(first + TESTS_IN_A_FILE, tests))
        methods = "".join(f"    def test_{number}(self): pass\n" for number in numbers)
        (folder / f"test_{first}.py").write_text(
            f"import unittest\nclass Empty(unittest.TestCase):\n{methods}"
        )


def write_closures(folder: Path, tests: int) -> None:
    (folder / "test_closures.py").write_text(
        "import paramixel as px\n"
        "@px.action_factory\n"
        "def empty():\n"
        f"    return px.Parallel('empty', [px.Direct(f't{{i}}', lambda i=i: i) for i in range({tests})])\n"
    )


def seconds_for(folder: Path, address: str, tests: int) -> float:
    hidden = ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "PARAMIXEL_")
    environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
    command = [sys.executable, "-m", "paramixel", "run", "-q", "--dask", address]
    began = time.perf_counter()
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    seconds = time.perf_counter() - began
    if done.returncode or f"{tests} passed" not in done.stdout.replace(",", ""):
        sys.exit(done.stdout + done.stderr)
    return seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tests", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    slowest = 0.0
    with tempfile.TemporaryDirectory() as scratch, running(scratch) as cluster:
        for name, write in ("unittest", write_unittest), ("closures", write_closures):
            medians = {}
            for tests in 1, options.tests:
                with tempfile.TemporaryDirectory() as folder:
                    write(Path(folder), tests)
                    times = [
                        seconds_for(Path(folder), cluster.address, tests) for _ in range(options.repeats)
                    ]
                medians[tests] = statistics.median(times)
            each = medians[options.tests] / options.tests
            slowest = max(slowest, each)
            print(
                f"{name}: 1 test in {medians[1]:.2f} s; {options.tests} in {medians[options.tests]:.2f} s "
                f"({min(times):.2f} to {max(times):.2f}), {each * 1000:.2f} ms a test"
            )
    return int(slowest >= LIMIT)


if __name__ == "__main__":
    sys.exit(main())
