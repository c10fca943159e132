import pytest

from paramixel import Result, Status
from paramixel.discovery.history import History

SWITCHED = """
    def test(name):
        def run():
            log(name)
            assert name not in os.environ.get("FAIL", "").split()
        return px.Direct(name, run)
"""
TREE = """px.Parallel("r", [
    px.Sequential("steps", [test("one"), test("two"), test("three")]),
    px.Container("db", [px.Parallel("p", [test("x"), test("y")])], before=test("start"), after=test("stop")),
    px.Repeat("again", test("twice"), times=2),
    test("a"),
    test("b"),
])"""


def result(id, duration=0.0, children=()):
    node = Result(id, id, "parallel" if children else "direct", None)
    node.status, node.duration, node.children, node.leaf = Status.PASSED, duration, children, not children
    return node


def run_of(**durations):
    return result(".", children=[result("file", 0.1, [result(*test) for test in durations.items()])])


def test_only_noticeable_work_is_kept(tmp_path):
    folder = tmp_path / "cache"
    History(folder).record(run_of(quick=0.0001))
    assert not folder.exists()
    History(folder).record(run_of(quick=0.001, slow=2, slower=3))
    assert History(folder).durations == {"file": 5.001, "slow": 2, "slower": 3}
    assert (folder / ".gitignore").read_text() == "*\n"
    History(folder).record(run_of(slow=0.001), partial=True)
    assert History(folder).durations == {"file": 5.001, "slower": 3}
    History(folder).record(run_of(slower=1))
    assert History(folder).durations == {"file": 1, "slower": 1}


def test_any_damage_reads_as_empty(tmp_path):
    History(tmp_path).record(run_of(slow=2))
    file = tmp_path / "history"
    sound = file.read_bytes()
    for at in range(len(sound)):
        for damaged in (sound[:at], sound[:at] + bytes([sound[at] ^ 0x55]) + sound[at + 1 :]):
            file.write_bytes(damaged)
            assert History(tmp_path).durations == {}


def test_a_folder_in_use_is_not_hidden_from_git(tmp_path):
    (tmp_path / "mine").touch()
    History(tmp_path).record(run_of(slow=2))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["history", "mine"]


def test_an_unwritable_cache_changes_no_result(project):
    project.factory("px.Direct('it', px.fail)")
    project.write(".paramixel_cache", "a file in the folder's place")
    assert project.run("run", code=1).stderr == ""


@pytest.mark.parametrize(
    ("failing", "rerun"),
    [
        ("a", "a"),
        ("two", "one two"),
        ("y", "start stop y"),
        ("start", "start stop x y"),
        ("stop", "start stop x y"),
        ("twice", "twice twice"),
    ],
)
def test_last_failed(project, failing, rerun):
    project.factory(TREE, SWITCHED)
    project.run("run", env={"FAIL": failing}, code=1)
    project.take_log()
    project.run("run", "--last-failed")
    assert sorted(project.take_log()) == rerun.split()
    assert History(project.folder / ".paramixel_cache").failed == set()


def test_last_failed_takes_all_when_nothing_failed(project):
    project.factory(TREE, SWITCHED)
    done = project.run("run", "--last-failed")
    assert "takes them all" in done.stderr
    assert done.stdout.endswith("9 passed\n")


def test_a_partial_run_keeps_the_other_failures(project):
    project.factory(TREE, SWITCHED)
    project.run("run", env={"FAIL": "a b"}, code=1)
    project.run("run", "r/a")
    assert project.listed("--last-failed") == ["r/b"]


def test_a_failure_stays_on_its_shard(project):
    project.factory("px.Parallel('r', map(test, 'abcd'))", SWITCHED)
    project.run("run", env={"FAIL": "b d"}, code=1)
    project.take_log()
    assert project.listed("--shard", "2/2") == ["r/b", "r/d"]
    assert project.run("run", "--last-failed", "--shard", "1/2").stdout.endswith("0 tests\n")
    project.run("run", "--last-failed", "--shard", "2/2")
    assert sorted(project.take_log()) == ["b", "d"]


def test_an_id_is_found_among_earlier_targets(project):
    project.factory("px.Noop('other')", file="tests/test_other.py")
    project.factory("px.Parallel('far', [px.Direct('it', px.fail)])", file="checks/test_far.py")
    project.factory("px.Noop('gone')", file="test_gone.py")
    project.run("run", "checks", code=1)
    project.run("run", "test_gone.py")
    (project.folder / "test_gone.py").unlink()
    assert project.run("run", "far/it", code=1).stdout.endswith("1 test: 1 failed\n")
    assert History(project.folder / ".paramixel_cache").targets == ["test_gone.py", "checks"]


def test_the_second_run_starts_the_long_test_first(project):
    setup = "def long():\n    log('long')\n    time.sleep(0.01)"
    project.factory("px.Parallel('r', [*(lambda: log('short') for _ in range(5)), long])", setup)
    project.run("run", "-n1")
    assert project.take_log().index("long") == 5
    history = History(project.folder / ".paramixel_cache")
    assert history.durations["r/long"] >= 0.01
    # On a busy machine a short one may have taken longer.
    history.record(run_of(**{"r/long": 600}))
    project.run("run", "-n1")
    assert project.take_log().index("long") == 0


def test_bytecode_is_kept_in_the_cache_when_python_writes_none(project):
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    project.factory("px.Direct('a', check)", "def check():\n    assert abs(1) == 1")
    project.run("run", env=env)
    (saved,) = (project.folder / ".paramixel_cache/bytecode").iterdir()
    inode = saved.stat().st_ino
    project.run("run", env=env)
    assert saved.stat().st_ino == inode
    assert not (project.folder / "__pycache__").exists()
    assert project.read(".paramixel_cache/.gitignore") == "*\n"

    project.factory("px.Direct('a', check)", "def check():\n    assert abs(2) == 1")
    assert "assert 2 == 1" in project.run("run", env=env, code=1).stdout
    saved.write_bytes(saved.read_bytes()[:-9])
    assert "assert 2 == 1" in project.run("run", env=env, code=1).stdout


def test_a_run_of_part_of_a_loop_does_not_clear_its_failure(project):
    loop = "px.Repeat('loop', px.Parallel('p', [test('good'), test('bad')]), times=2)"
    project.factory(f"px.Parallel('r', [{loop}, test('other')])", SWITCHED)
    project.run("run", env={"FAIL": "bad other"}, code=1)
    project.run("run", "-k", "good")
    assert "r/loop/p/bad" in project.listed("--last-failed")
    project.run("run", "r/loop")
    assert project.listed("--last-failed") == ["r/other"]


def test_last_failed_takes_all_that_shared_a_time_limit(project):
    steps = "px.Sequential('s', [test('quick'), px.Direct('slow', lambda: time.sleep(60))], dependent=False)"
    project.factory(f"px.Parallel('r', [px.Timeout('t', {steps}, seconds=0.3), test('other')])", SWITCHED)
    assert "rerun: paramixel run r/t\n" in project.run("run", code=1).stdout
    assert project.listed("--last-failed") == ["r/t/s/quick", "r/t/s/slow"]


CASE = """
    import os, unittest
    class T(unittest.TestCase):
        def test_x(self): assert not any(part in __file__ for part in os.environ.get("FAIL", "").split())
        def test_y(self): pass
"""


def test_a_failure_is_remembered_under_either_framework(project):
    project.write("tests/test_case.py", CASE)
    project.write("tests/test_plain.py", "def test_it(): pass")
    project.run("run", "tests/test_case.py", env={"FAIL": "case.py"}, code=1)
    assert project.listed("--last-failed") == ["tests/test_case.py::T::test_x"]
    project.run("run")
    assert History(project.folder / ".paramixel_cache").failed == set()


def test_a_pass_does_not_clear_the_failure_of_a_namesake(project):
    project.write("tests/fast/test_api.py", CASE)
    project.write("tests/wide/test_api.py", CASE)
    project.run("run", "tests/wide", env={"FAIL": "/wide/"}, code=1)
    project.run("run", "tests/fast")
    assert project.listed("--last-failed") == ["tests.wide.test_api.T.test_x"]
