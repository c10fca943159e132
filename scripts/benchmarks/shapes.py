"""Suites of many shapes, for Paramixel alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from textwrap import dedent

from benchmarks.counts import Counts
from benchmarks.runners import ACTIONS, UNITTEST, Runner
from benchmarks.sources import Suite, write_modules


@dataclass(frozen=True)
class Shape:
    title: str
    write: Callable[[str, Path], None]
    expected: Counts
    runners: Sequence[Runner]
    flags: str = ""
    processes: int = 2
    ideal: float | None = None
    """The seconds of the best schedule, where tests only sleep."""
    allowance: float | None = None
    """The target, as a multiple of `ideal`."""
    forgets_history: bool = False


def _flat(title: str, suite: Suite, failures: int = 0) -> Shape:
    return Shape(title, suite.write, Counts(suite.tests - failures, failures), (ACTIONS, UNITTEST))


def _tree(title: str, tests: int, factory_body: str) -> Shape:
    def write(module: str, form: str, folder: Path) -> None:
        write_modules([module], folder)

    module = _TREE_MODULE + "".join(f"    {line}\n" for line in dedent(factory_body).splitlines())
    return Shape(title, partial(write, module), Counts(tests), [ACTIONS])


_TREE_MODULE = """\
import paramixel as px

def check():
    assert 1 + 1 == 2

def leaves(count, callback=check):
    return [px.Direct(f"t{n}", callback) for n in range(count)]

@px.action_factory
def tree():
"""

_DEEP = """
    def chain(name, depth):
        below = [chain("down", depth - 1)] if depth > 1 else []
        return (px.Parallel if depth % 2 else px.Sequential)(name, leaves(2) + below)
    return px.Parallel("deep", [chain(f"c{n}", 80) for n in range(25)])
"""
_NESTED = """
    def level(name, depth):
        return px.Parallel(name, [level(f"p{n}", depth - 1) for n in range(3)] if depth > 1 else leaves(3))
    return level("nested", 8)
"""
_CONTAINERS = """
    def start(ctx):
        ctx.store["value"] = 1
    def read(ctx):
        assert ctx.lookup("value") == 1
    def container(n):
        return px.Container(f"c{n}", BODY, before=start, after=check)
    return px.Parallel("containers", [container(n) for n in range(COUNT)])
"""
_BUSY_STORE = """
    def start(ctx):
        ctx.store["count"] = 0
    def add(ctx):
        for _ in range(10):
            ctx.get_ancestor("../..").store.compute("count", lambda count: count + 1)
    def verify(ctx):
        assert ctx.store["count"] == 20_000
    return px.Container("busy", [px.Parallel("adds", leaves(2000, add))], before=start, after=verify)
"""
_LARGE_VALUE = """
    def start(ctx):
        ctx.store["value"] = b"x" * 100_000_000
    def read(ctx):
        assert len(ctx.lookup("value")) == 100_000_000
    return px.Container("large", [px.Parallel("reads", leaves(200, read))], before=start)
"""
_WAITING = """
    import json, os, time
    import psutil
    def cpu_above():
        # The worker's ancestors below the benchmark are the runner's own processes.
        above = [process.pid for process in psutil.Process().parents()]
        ours = above[: above.index(int(os.environ["BENCHMARK_PID"]))]
        stats = [f"/proc/{pid}/task/{id}/schedstat" for pid in ours for id in os.listdir(f"/proc/{pid}/task")]
        return sum(int(open(path).read().split()[0]) for path in stats) / 1e9
    def wait():
        time.sleep(0.5)
        before = cpu_above()
        time.sleep(2)
        with open("figures.json", "w") as file:
            json.dump({"waiting_cpu": (cpu_above() - before) / 2}, file)
    return px.Parallel("waiting", [wait])
"""


def _containers(title: str, count: int, body: str) -> Shape:
    return _tree(title, count * 3, _CONTAINERS.replace("COUNT", str(count)).replace("BODY", body))


def _sleep(seconds: Callable[[int], float], files: int, tests_per_file: int) -> Suite:
    return Suite(files, tests_per_file, lambda number: f"time.sleep({seconds(number)})", "import time")


# The longest comes last, where an order that knows no durations does worst.
_LONG = {100: 0.5, 200: 0.5, 399: 2.0}
_UNEVEN = replace(
    _flat("3 long tests among 397 short ones", _sleep(lambda number: _LONG.get(number, 0.005), 40, 10)),
    ideal=(sum(_LONG.values()) + 397 * 0.005) / 2,
)
_PLAIN = _flat("10,000 trivial tests", Suite(100, 100))
_NOISE = "for line in range(100):\n    print('x' * 99)\nos.write(2, b'y' * 1000)"

SHAPES = {
    "waiting": _tree("1 test that sleeps", 1, _WAITING),
    "sleepers": replace(
        _flat("6,400 sleeps of 50 ms on 64 processes", _sleep(lambda number: 0.05, 128, 50)),
        processes=64,
        ideal=5.0,
        allowance=1.15,
    ),
    "deep": _tree("25 chains of 80 levels", 4000, _DEEP),
    "nested": _tree("Parallels of 3, 8 levels deep", 3**8, _NESTED),
    "containers": _containers("3,000 Containers of 3 tests", 3000, "leaves(3, read)"),
    "containers-parallel": _containers(
        "1,000 Containers, each with a Parallel of 3", 1000, '[px.Parallel("p", leaves(3, read))]'
    ),
    "uneven-first": replace(_UNEVEN, title=f"{_UNEVEN.title}, first run", forgets_history=True),
    "uneven-second": replace(_UNEVEN, title=f"{_UNEVEN.title}, later run"),
    "failures": _flat("5,000 failures", Suite(50, 100, lambda number: f"assert [{number}] == [-1]"), 5000),
    "noisy": _flat("5,000 tests that write 11 KB each", Suite(50, 100, lambda number: _NOISE, "import os")),
    "busy-store": _tree("20,000 updates of one Store key", 2000, _BUSY_STORE),
    "large-value": _tree("200 tests that read a Store value of 100 MB", 200, _LARGE_VALUE),
    "plain": _PLAIN,
    "spawn": replace(_PLAIN, title=f"{_PLAIN.title}, spawned", flags="--start-method spawn"),
    **{
        f"report-{kind}": replace(_PLAIN, title=f"{_PLAIN.title}, .{kind}", flags=f"--report report.{kind}")
        for kind in ("txt", "json", "xml", "html")
    },
}
