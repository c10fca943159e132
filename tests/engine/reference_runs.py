"""Runs the reference trees, and checks their results and how often each leaf was called."""

import sys
from collections import Counter
from importlib import import_module

import paramixel as px
from tests.engine.trees import build, reference_trees
from tests.helpers import Log, run, shape

TREES = reference_trees()


def check_in_one_run(folder, **settings):
    trees, logs = _built(folder)
    report = run(px.Parallel("forest", trees), **settings)
    for case, result, log in zip(TREES, report.root.children, logs, strict=True):
        _check(case, result, log)
    assert not report.errors, report.errors
    return report


def _check_each_as_its_own_run(folder, **settings):
    for case, tree, log in zip(TREES, *_built(folder), strict=True):
        report = run(tree, **settings)
        _check(case, report.root, log)
        assert not report.errors, (case, report.errors)


def _built(folder):
    logs = [Log(f"{folder}/{number}") for number in range(len(TREES))]
    return [build(case["tree"], log) for case, log in zip(TREES, logs, strict=True)], logs


def _check(case, result, log):
    calls = Counter(line for line in log.lines() if not line.startswith("?"))
    assert shape(result) == case["result"], (case, shape(result))
    assert calls == Counter(case["calls"]), (case, calls)


if __name__ == "__main__":
    # Otherwise the workers of every run would import these anew, at their first failure.
    for name in ("ast", "heapq", "traceback"):
        import_module(name)
    _check_each_as_its_own_run(sys.argv[2], processes=int(sys.argv[1]), start_method="fork")
