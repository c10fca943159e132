"""The command that a failure prints, pasted back."""

import shlex
import shutil

import pytest

from tests.cli.test_history import SWITCHED, TREE

CASE = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): assert {}"


def rerun_in(output):
    return shlex.split(output.partition("rerun: paramixel ")[2].partition("\n")[0])


def assert_reruns_one_failure(project, *words):
    """With no cache, as on another machine. Returns the command's words."""
    command = rerun_in(project.run("run", "--report", "out.json", *words, code=1).stdout)
    shutil.rmtree(project.folder / ".paramixel_cache")
    assert project.run(*command, code=1).stdout.endswith("1 test: 1 failed\n")
    return command


def test_a_step_comes_with_those_before_it(project):
    project.factory(TREE, SWITCHED)
    command = rerun_in(project.run("run", "--report", "out.json", env={"FAIL": "two"}, code=1).stdout)
    assert command == rerun_in(project.run("report", "out.json", code=1).stdout)
    project.take_log()
    project.run(*command)
    assert project.take_log() == ["one", "two"]


@pytest.mark.parametrize("file", ["tests/test_api.py", "tests/__init__.py tests/test_api.py"])
def test_an_id_that_can_mean_nothing_else_stands_alone(project, file):
    for name in file.split():
        project.write(name, CASE.format(0) if "api" in name else "")
    [_, id] = assert_reruns_one_failure(project)
    assert id.endswith("test_api.T.test_x")


@pytest.mark.parametrize("targets", [[], ["tests"]])
def test_a_module_of_the_same_name_is_not_run_instead(project, targets):
    project.write("test_api.py", CASE.format(1))
    project.write("tests/test_api.py", CASE.format(0))
    command = assert_reruns_one_failure(project, *targets)
    assert command == rerun_in(project.run("report", "out.json", code=1).stdout)


@pytest.mark.parametrize("name", ["library", "tests", "setup.py", "a/..", "-library"])
def test_an_action_may_have_the_name_of_a_module_or_a_path(project, name):
    project.write("library/__init__.py", "1 / 0")
    project.factory(f"px.Direct({name!r}, px.fail)", file="tests/test_it.py")
    project.factory("px.Noop('other')", file="tests/test_other.py")
    assert_reruns_one_failure(project)


def test_what_was_ignored_stays_ignored(project):
    project.factory("px.Parallel('shop', [px.Direct('bad', px.fail)])")
    project.write("test_gpu.py", "1 / 0")
    assert_reruns_one_failure(project, "--ignore", "test_gpu.py")


def test_a_pytest_id_that_counts_from_another_folder(project):
    project.write("part/pytest.ini", "[pytest]")
    project.write("part/tests/test_it.py", "def test_a(): assert 0\ndef test_b(): pass")
    project.write("tests/test_it.py", "def test_a(): pass")
    assert assert_reruns_one_failure(project, "part") == ["run", "--id", "tests/test_it.py::test_a", "part"]


def test_an_id_is_looked_for_in_the_latest_target_first(project):
    project.write("fast/test_api.py", CASE.format(1))
    project.write("wide/test_api.py", CASE.format(0))
    project.run("run", "fast")
    project.run("run", "wide", code=1)
    project.run("run", "test_api.T.test_x", code=1)


@pytest.mark.parametrize("shard", [[], ["--shard", "1/2"]])
def test_an_unknown_id_is_an_error(project, shard):
    project.factory("px.Noop('it')")
    assert "has the id 'other'" in project.run("run", "--id", "it", "--id", "other", *shard, code=2).stderr


def test_last_failed_looks_only_at_the_chosen_ids(project):
    project.factory(TREE, SWITCHED)
    project.run("run", env={"FAIL": "a"}, code=1)
    assert project.listed("--id", "r/b", "--last-failed") == ["r/b"]


@pytest.mark.parametrize("test", [CASE, "def test_x(): assert {}"], ids=["unittest", "pytest"])
def test_of_many_targets_only_the_tests_file_is_repeated(project, test):
    project.write("part/pytest.ini", "[pytest]")
    files = [f"part/tests/test_{number}.py" for number in range(12)]
    for number, file in enumerate(files):
        project.write(file, test.format(number != 1))
    assert assert_reruns_one_failure(project, *files)[3:] == ["part/tests/test_1.py"]


@pytest.mark.parametrize("framework", ["unittest", "pytest"])
def test_the_working_directory_may_be_left_and_deleted(project, framework):
    leave = "import os\ndef leave(): os.mkdir('gone'); os.chdir('gone'); os.rmdir('../gone')\n"
    project.write("tests/test_it.py", leave + CASE.format("leave()") + "\n    def test_y(self): pass")
    done = project.run("run", "-n0", "--framework", framework, code=1)
    assert rerun_in(done.stdout)[-1].endswith("test_x") and "Error" not in done.stderr
    assert [id[-6:] for id in project.listed("--last-failed", "--framework", framework)] == ["test_x"]
