from collections import Counter

import pytest

from tests.engine.trees import build, reference_trees
from tests.helpers import Log, run, shape

TREES = reference_trees()


def calls(log):
    return dict(Counter(line for line in log.lines() if not line.startswith("?")))


def check(case, result, log):
    assert shape(result) == case["result"]
    assert calls(log) == {name: count for name, count in case["calls"].items() if count}


@pytest.mark.parametrize("processes", [0, 1, 2, 8])
def test_each_tree_as_its_own_run(processes, tmp_path):
    assert len(TREES) == 250
    for number, case in enumerate(TREES):
        log = Log(tmp_path / str(number))
        report = run(build(case["tree"], log), processes=processes, start_method="fork")
        check(case, report.root, log)
        assert not report.errors


@pytest.mark.parametrize("processes", [0, 1, 2, 8])
def test_all_trees_in_one_run(processes, start_method, tmp_path):
    import paramixel as px

    logs = [Log(tmp_path / str(number)) for number in range(len(TREES))]
    forest = px.Parallel("forest", [build(case["tree"], log) for case, log in zip(TREES, logs, strict=True)])
    report = run(forest, processes=processes, start_method=start_method)
    for case, result, log in zip(TREES, report.root.children, logs, strict=True):
        check(case, result, log)
    assert not report.errors
