"""The generated suites on which Paramixel meets its peers, and the targets for each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from benchmarks.environments import NUMERIC, Packages
from benchmarks.runners import (
    ACTIONS,
    API,
    FORK_LOOP,
    FORKED,
    FORKING,
    KARVA,
    ONE_PROCESS,
    OURS,
    PLUGIN,
    REUSING_WORKERS,
    TRYKE,
    UNITTEST,
    XDIST,
    Runner,
)
from benchmarks.sources import Suite
from benchmarks.targets import Target


@dataclass(frozen=True)
class Workload:
    title: str
    suite: Suite
    targets: Sequence[Target]
    runners: Sequence[Runner] = (*OURS, *REUSING_WORKERS)
    libraries: Sequence[Packages] = ()
    processes: int = 2
    failures: int = 0
    isolated: bool = False
    limit: float = 120


def _alone(suite: Suite) -> Suite:
    """These tests fail if one of their file has run in the same process."""
    return replace(
        suite,
        header=f"{suite.header}\nRAN = []",
        body=lambda number: f"assert not RAN\nRAN.append(1)\n{suite.body(number)}",
    )


_RUN = (ACTIONS, UNITTEST)
_IMPORTS = "import numpy\nimport scipy.linalg"
_SOLVE = "assert scipy.linalg.det(numpy.eye(3)) == 1"
_NUMERIC = Suite(20, 50, lambda number: _SOLVE, _IMPORTS)
_CRASHES = Suite(
    10, 20, lambda number: "ctypes.string_at(0)" if number % 10 == 5 else _SOLVE, f"import ctypes\n{_IMPORTS}"
)
_CPU_SECONDS = 0.055
# Counted in CPU time, so that the serial time is the same on any machine and any Python.
_SPIN = f"end = time.thread_time() + {_CPU_SECONDS}\nwhile time.thread_time() < end:\n    sum(range(1000))"
_CPU = Suite(8, 8, lambda number: _SPIN, "import time")

WORKLOADS = {
    "trivial": Workload(
        "10,000 trivial tests in 100 files",
        Suite(100, 100),
        [Target(_RUN, 2), Target([PLUGIN], 2, XDIST)],
        runners=(*OURS, API, *REUSING_WORKERS),
    ),
    "crashes": Workload(
        "200 tests that import numpy and scipy; 20 segfault",
        _CRASHES,
        [Target(_RUN, 3), Target([PLUGIN], 2)],
        runners=(*OURS, *REUSING_WORKERS, *FORKING),
        libraries=[NUMERIC],
        failures=20,
        limit=60,
    ),
    "isolated": Workload(
        "1,000 trivial tests, a process each",
        _alone(Suite(20, 50)),
        [Target(_RUN, 4), Target([PLUGIN], 2)],
        runners=(*OURS, FORK_LOOP, *FORKING),
        isolated=True,
    ),
    "numeric-isolated": Workload(
        "1,000 tests that import numpy and scipy, a process each",
        _alone(_NUMERIC),
        [Target(_RUN, 3), Target([PLUGIN], 1, FORKED, "ahead of xdist + forked")],
        runners=(*OURS, FORK_LOOP, *FORKING),
        libraries=[NUMERIC],
        isolated=True,
    ),
    "numeric": Workload(
        "1,000 tests that import numpy and scipy",
        _NUMERIC,
        [Target(_RUN, 1.3), Target([PLUGIN], 1.5, XDIST)],
        libraries=[NUMERIC],
    ),
    "numeric-8": Workload(
        "1,000 tests that import numpy and scipy, on 8 processes",
        _NUMERIC,
        [Target(_RUN, 4), Target([PLUGIN], 1, XDIST, "ahead of xdist")],
        libraries=[NUMERIC],
        processes=8,
    ),
    "cpu": Workload(
        "64 tests of 55 ms of CPU",
        _CPU,
        [
            Target(_RUN, 1 / 1.1, _CPU.tests * _CPU_SECONDS / 2, "within 10% of half the serial time"),
            Target([ACTIONS], 1.8, ONE_PROCESS, "1.8x one process"),
            Target([PLUGIN], 1, XDIST, "ahead of xdist"),
        ],
        runners=(*OURS, ONE_PROCESS, *REUSING_WORKERS),
    ),
    "one": Workload(
        "1 test",
        Suite(1, 1),
        [Target(_RUN, 1.3, KARVA), Target(_RUN, 1, TRYKE, "level with tryke"), Target([PLUGIN], 1.7, XDIST)],
    ),
}
