"""How each runner is installed and started. Settings are the defaults, but for those given here."""

from dataclasses import dataclass, replace
from pathlib import Path

from benchmarks.environments import PARAMIXEL, Packages

PROGRAMS = Path(__file__).with_name("programs")


@dataclass(frozen=True)
class Runner:
    name: str
    packages: Packages
    form: str
    """Of the test files."""
    command: str
    """`{n}` stands for the number of processes, and `{programs}` for that folder."""
    isolate: str | None = None
    """What to add for a process for each test, if the runner can do that."""

    @property
    def is_peer(self) -> bool:
        return self.packages is not PARAMIXEL

    def arguments(self, processes: int, extra: str = "") -> list[str]:
        return [word.format(n=processes, programs=PROGRAMS) for word in f"{self.command} {extra}".split()]


def _peer(name: str, version: str, form: str, command: str, python: tuple[int, int] = (3, 11)) -> Runner:
    return Runner(name, Packages(name, (f"{name}=={version}",), python), form, command)


def _forking(name: str, plugin: str, flag: str) -> Runner:
    # On pytest 9.2.0 these plugins fail every test.
    packages = Packages(name, ("pytest==8.4.2", "pytest-xdist==3.9.0", plugin))
    return Runner(name, packages, "pytest", f"pytest -n {{n}} {flag} tests", isolate="")


ACTIONS = Runner("actions", PARAMIXEL, "actions", "paramixel run -n {n}", "--isolate")
UNITTEST = replace(ACTIONS, name="unittest", form="unittest")
PLUGIN = Runner("plugin", PARAMIXEL, "pytest", "pytest --processes {n} tests", "--isolate")
API = Runner("api", PARAMIXEL, "actions", "python {programs}/api.py {n}")
ONE_PROCESS = replace(ACTIONS, name="actions-1", command="paramixel run -n 1")
FORK_LOOP = Runner("fork-loop", PARAMIXEL, "pytest", "python {programs}/fork_loop.py {n}")

XDIST = Runner(
    "xdist",
    Packages("xdist", ("pytest==9.2.0", "pytest-xdist==3.9.0")),
    "pytest",
    # By default it gives up after four crashes for each worker.
    "pytest -n {n} --max-worker-restart 1000 tests",
)
FORKED = _forking("forked", "pytest-forked==1.7.5", "--forked")
ISOLATE = _forking("isolate", "pytest-isolate==0.0.17", "--isolate")
KARVA = _peer("karva", "0.0.1a13", "pytest", "karva test -n {n} tests")
# Its default, a message for each test, is slower on these workloads.
TRYKE = _peer("tryke", "0.0.30", "tryke", "tryke test -j {n} --dist file tests", python=(3, 12))
RUSTEST = _peer("rustest", "0.18.0", "pytest", "rustest -n {n} tests")
OXITEST = _peer("oxitest", "4.0.0", "pytest", "oxitest run -n {n} tests")
UNITTEST_PARALLEL = _peer("unittest-parallel", "1.8.6", "unittest", "unittest-parallel -j {n} -s tests")

OURS = (ACTIONS, UNITTEST, PLUGIN)
REUSING_WORKERS = (KARVA, TRYKE, RUSTEST, OXITEST, UNITTEST_PARALLEL, XDIST)
FORKING = (FORKED, ISOLATE)
