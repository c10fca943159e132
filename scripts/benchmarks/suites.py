"""The set of real suites: in series, under pytest-xdist and under Paramixel."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

from benchmarks import targets
from benchmarks.environments import NUMERIC, SUITES
from benchmarks.measuring import Bench, Trial
from benchmarks.runners import ACTIONS, XDIST, Runner
from benchmarks.sources import write_modules
from benchmarks.table import seconds, table

_PROCESSES = "2"
# In series a suite runs without our plugin installed, and with xdist's turned off.
_SERIAL = replace(XDIST, name="serial")
_PARAMIXEL = replace(ACTIONS, name="paramixel")
_TARGET = targets.Target([_PARAMIXEL], 1, XDIST, "no slower than xdist")


@dataclass(frozen=True)
class _RealSuite:
    pytest_arguments: Sequence[str]
    unittest_name: str = ""

    def trials(self) -> list[Trial]:
        selection = ["--pyargs", *self.pytest_arguments]
        if self.unittest_name:
            in_series = ["python", "-m", "unittest", self.unittest_name]
            ours = ["paramixel", "run", "-n", _PROCESSES, self.unittest_name]
        else:
            in_series = ["pytest", "-p", "no:xdist", *selection]
            ours = ["pytest", "--processes", _PROCESSES, *selection]
        serial = _trial(_SERIAL, in_series, None)
        xdist = _trial(XDIST, ["pytest", "-n", _PROCESSES, *selection], serial)
        # It runs only part of some unittest suites, and even that time is one to beat.
        xdist.is_timed_when_wrong = True
        return [serial, xdist, _trial(_PARAMIXEL, ours, serial)]


def _trial(runner: Runner, arguments: list[str], serial: Trial | None) -> Trial:
    return Trial(runner, arguments, partial(write_modules, []), serial, (NUMERIC, SUITES), limit=600)


_SUITES = {
    "simplejson": _RealSuite(["simplejson.tests"], "simplejson.tests.all_tests_suite"),
    "decimal": _RealSuite(["test.test_decimal"], "test.test_decimal"),
    "descr": _RealSuite(["test.test_descr"], "test.test_descr"),
    "cytoolz": _RealSuite(["cytoolz"]),
    "numpy": _RealSuite(["numpy.linalg", "-m", "not slow"]),
    "scipy": _RealSuite(["scipy.sparse.linalg._isolve.tests.test_iterative"]),
}
TITLES = {name: suite.unittest_name or suite.pytest_arguments[0] for name, suite in _SUITES.items()}
RUNNERS = [_SERIAL.name, XDIST.name, _PARAMIXEL.name]


def report(bench: Bench, names: Sequence[str]) -> Iterator[str]:
    """Without the serial run there are no counts to compare with, so it is never left out."""
    if bench.runners:
        bench = replace(bench, runners=[_SERIAL.name, *bench.runners])
    rows: list[list[str]] = []
    verdicts: list[list[str]] = []
    for name in names:
        trials = bench.measure(name, _SUITES[name].trials())
        rows += [[name, runner, str(t.counts or ""), seconds(t)] for runner, t in trials.items()]
        verdicts += _TARGET.rows(name, trials)
    yield table("Real suites", ("Suite", "Runner", "Counts", "Seconds"), rows)
    yield table("Targets", targets.COLUMNS, verdicts)
