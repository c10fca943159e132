import subprocess
import sys
from pathlib import Path

import pytest

from tests.engine.reference_runs import TREES, check_in_one_run


@pytest.mark.parametrize("processes", [0, 1, 2, 8])
def test_each_tree_as_its_own_run(processes, tmp_path):
    assert len(TREES) == 250
    # In a small interpreter, since forking pytest's for each run would cost half as much again.
    command = [sys.executable, "-m", "tests.engine.reference_runs", str(processes), tmp_path]
    subprocess.run(command, cwd=Path(__file__).parents[2], check=True, timeout=600)


@pytest.mark.parametrize("processes", [0, 1, 2, 8])
def test_all_trees_in_one_run(processes, start_method, tmp_path):
    check_in_one_run(tmp_path, processes=processes, start_method=start_method)
