"""The least that a process for each test can cost: `fork_loop.py PROCESSES`.

It imports the generated tests, and forks for each. It captures nothing, and reads only exit codes.
"""

import gc
import os
import sys
from collections.abc import Callable, Iterable
from functools import partial
from importlib import import_module


def _in_a_fork(work: Callable[[], int | None]) -> int:
    if pid := os.fork():
        return pid
    code = 1
    try:
        code = work() or 0
    finally:
        os._exit(code)


def _failures(pids: Iterable[int]) -> int:
    return sum(bool(os.waitpid(pid, 0)[1]) for pid in pids)


def _run(tests: Iterable[Callable[[], None]]) -> int:
    return min(_failures(map(_in_a_fork, tests)), 1)


def main(processes: int) -> int:
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    sys.path.insert(0, "tests")
    modules = [import_module(name[:-3]) for name in sorted(os.listdir("tests")) if name.endswith(".py")]
    tests = [test for module in modules for name, test in vars(module).items() if name.startswith("test")]
    gc.freeze()
    shares = [tests[number::processes] for number in range(processes)]
    workers = [_in_a_fork(partial(_run, share)) for share in shares]
    if _failures(workers):
        return 1
    print(f"{len(tests)} passed")
    return 0


if __name__ == "__main__":
    sys.exit(main(int(sys.argv[1])))
