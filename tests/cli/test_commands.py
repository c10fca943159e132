import json
import os
import sys
from xml.etree import ElementTree

import pytest

import paramixel
from paramixel.cli.commands import parse
from paramixel.model.configuration import SETTINGS

UNITTEST = """
    import unittest

    class Sums(unittest.TestCase):
        def test_add(self):
            self.assertEqual(1 + 1, 2)

        def test_wrong(self):
            self.assertEqual(1 + 1, 3)

    class Words(unittest.TestCase):
        @unittest.skip("not today")
        def test_skipped(self):
            pass
"""
SCRIPT = (os.path.join(os.path.dirname(sys.executable), "paramixel"),)
TWELVE = "px.Parallel('all', [px.Direct(f't{i:02}', lambda i=i: log(i)) for i in range(12)])"


@pytest.mark.parametrize(
    ("words", "code", "summary"),
    [
        ([], 1, "3 tests: 1 passed, 1 failed, 1 skipped"),
        (["-k", "add", "-k", "skipped"], 0, "2 tests: 1 passed, 1 skipped"),
        (["--class", "Words", "--failure-on-skip"], 1, "1 test: 1 skipped"),
        (["tests.test_sums.Sums.test_add", "-n0"], 0, "1 test: 1 passed"),
        (["-k", "nothing"], 5, "0 tests"),
    ],
)
def test_exit_codes_and_the_last_line(project, words, code, summary):
    project.write("tests/__init__.py", "")
    project.write("tests/test_sums.py", UNITTEST)
    done = project.run("run", *words, code=code)
    assert done.stdout.endswith(summary + "\n")
    assert done.stderr == ""


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--timeout", "soon"], "--timeout must be a number of seconds, 0 or more, not 'soon'"),
        (["--shard", "3/2"], "--shard must be K/N"),
        (["-D", "alone"], "-D must be KEY=VALUE, not 'alone'"),
        (["--proceses", "2"], "--processes"),
        (["--report", "out.pdf"], "suffix must be one of"),
        (["missing.py"], "missing.py"),
        (["--listener", "nowhere:It"], "there is no module 'nowhere'"),
        (["--listener", "test_it:Nothing"], "has no attribute 'Nothing'"),
        (["--listener", "test_it:suite"], "must be or make a paramixel.Listener"),
        (["--shard", "1/2", "--shard-durations", "none.json"], "none.json"),
    ],
)
def test_bad_input_exits_2_with_its_cause(project, words, message):
    project.factory(TWELVE)
    done = project.run("run", *words, code=2)
    assert message in done.stderr
    assert "paramixel/" not in done.stderr
    assert not (project.folder / "log").exists()


def test_every_setting_has_a_flag(capsys):
    with pytest.raises(SystemExit):
        parse(["run", "--help"])
    help = capsys.readouterr().out
    flags = {name: "--" + name.removesuffix("_").replace("_", "-") for name in SETTINGS}
    assert [flag for flag in (flags | {"keyword": "-k", "define": "-D"}).values() if flag not in help] == []


@pytest.mark.parametrize(
    ("words", "flags", "targets"),
    [
        ([], {}, ()),
        (["--shuffle", "tests"], {"shuffle": "true"}, ("tests",)),
        (["--shuffle", "12", "tests"], {"shuffle": "12"}, ("tests",)),
        (["tests", "--shuffle"], {"shuffle": "true"}, ("tests",)),
        (["--", "--shuffle"], {}, ("--shuffle",)),
        (["-sq", "--no-failure-on-abort"], {"capture": False, "quiet": True, "failure_on_abort": False}, ()),
    ],
)
def test_only_the_given_flags_are_passed_on(words, flags, targets):
    assert parse(["run", *words]) == ("run", targets, flags)


def test_version_help_and_completion(project):
    assert project.run("--version", program=SCRIPT).stdout == f"paramixel {paramixel.__version__}\n"
    assert "paramixel run --last-failed" in project.run("--help").stdout
    asking = {
        "_PARAMIXEL_COMPLETE": "bash_complete",
        "COMP_WORDS": "paramixel run --split f",
        "COMP_CWORD": "3",
    }
    assert project.run(env=asking).stdout == "plain,file\n"


def test_settings_reach_the_tests(project):
    project.write(
        "pyproject.toml", "[tool.paramixel]\nretries = 1\ndefine = {a = 'file', b = 'file', c = 'file'}"
    )
    project.factory(
        "px.Direct('it', lambda ctx: log([*map(ctx.configuration.get, ['a', 'b', 'c', 'retries'])]))"
    )
    project.run("run", "-D", "c=flag", env={"PARAMIXEL_DEFINE": "b=variable,c=variable"})
    assert project.take_log() == ["['file', 'variable', 'flag', 1]"]


@pytest.mark.parametrize("name", ["Counter", "instance", "make"])
def test_a_listener_in_the_working_directory(project, name):
    project.factory(TWELVE, file="tests/test_it.py")
    project.write(
        "mine.py",
        """
        import paramixel as px

        never_closed = open("heard", "w")

        class Counter(px.Listener):
            def run_completed(self, runner, result):
                never_closed.write(str(len(runner.report.tests)))

        instance = Counter()
        make = lambda: instance
        """,
    )
    assert project.run("run", "--listener", f"mine:{name}", program=SCRIPT).stdout.endswith("12 passed\n")
    assert project.read("heard") == "12"


def test_an_import_that_changes_directory_moves_no_file(project):
    project.factory("px.Direct('it', px.fail)", setup="os.mkdir('sub'); os.chdir('sub')")
    project.run("run", "--report", "out.json", code=1)
    assert json.loads(project.read("out.json"))["status"] == "failed"
    assert (project.folder / ".paramixel_cache").exists()


def test_list_runs_nothing_and_keeps_stdout_for_itself(project):
    tree = "px.Container('db', [px.Repeat('twice', px.Direct('a\\x1b', log), times=2)], before=log)"
    project.factory(tree, setup="print('noise')")
    done = project.run("list")
    assert done.stdout.splitlines() == [
        "db  (container)",
        "  db/log  (before)",
        "  db/twice  (repeat)",
        "    db/twice/a\\x1b",
        "2 tests",
    ]
    assert done.stderr == "noise\n"
    assert project.listed() == ["db/twice/a\x1b"]
    assert not (project.folder / "log").exists()
    assert project.run("list", "-k", "nothing", code=5).stdout == "0 tests\n"


def test_a_seed_brings_back_the_order(project):
    project.factory(TWELVE)
    listed = [str(int(id[-2:])) for id in project.listed("--shuffle", "7")]
    assert listed != sorted(listed, key=int)
    project.run("run", "-n1", "--shuffle", "7")
    assert project.take_log() == listed


def test_shards_merge_into_the_whole_run(project):
    project.factory("px.Parallel('all', [px.Direct(name, lambda n=name: log(n)) for name in set('abcdef')])")
    project.write("test_sums.py", UNITTEST)
    codes = []
    for number in (1, 2, 3):
        words = ("run", "--shard", f"{number}/3", "-n", str(number), "--report", f"{number}.json")
        codes.append(project.finish(project.start(*words, env={"PYTHONHASHSEED": str(number)})).returncode)
    assert sorted(codes) == [0, 0, 1]
    assert sorted(project.take_log()) == list("abcdef")
    merged = project.run("report", "3.json", "1.json", "2.json", "--report", "all.xml", code=1)
    assert merged.stdout.endswith("9 tests: 7 passed, 1 failed, 1 skipped\n")
    assert len(list(ElementTree.parse(project.folder / "all.xml").iter("testcase"))) == 9
    assert "missing shard 3/3" in project.run("report", "1.json", "2.json", code=2).stderr
    assert "repeated" in project.run("report", "1.json", "1.json", "2.json", "3.json", code=2).stderr


def test_an_empty_shard_passes_and_reports(project):
    project.factory("px.Noop('only')")
    for number in (1, 2):
        project.run("run", "--shard", f"{number}/2", "--report", f"{number}.json")
    assert project.run("report", "1.json", "2.json").stdout.endswith("1 test: 1 passed\n")
    project.run("run", "--shard", "2/2", "-k", "nothing", code=5)


def test_shards_follow_a_shared_report(project):
    project.factory(TWELVE)
    project.run("run", "--report", "all.json")
    report = json.loads(project.read("all.json"))
    for test in report["root"]["children"][0]["children"]:
        test["duration"] = 11 if test["name"] == "t05" else 1
    project.write("all.json", json.dumps(report))
    assert project.listed("--shard", "1/2", "--shard-durations", "all.json") == ["all/t05"]


def test_pytest_style_tests_are_not_left_out_silently(project):
    project.write("test_plain.py", "def test_it():\n    assert False\n")
    assert "test_plain.py::test_it" in project.run("list").stdout


@pytest.mark.parametrize("path", ["tests/gpu", "tests/gpu/", "tests/gpu/test_cuda.py", "*cuda.py"])
@pytest.mark.parametrize("framework", ["auto", "pytest"])
def test_an_ignored_file_is_not_imported(project, path, framework):
    project.write("tests/gpu/test_cuda.py", "1 / 0")
    project.factory("px.Noop('a')", file="tests/gpu_free/test_a.py")
    assert project.listed("--ignore", path, "--framework", framework) == ["a"]


def test_an_ignored_file_still_runs_when_it_is_named(project):
    project.write("pyproject.toml", "[tool.paramixel]\nignore = ['test_it.py']")
    project.factory("px.Noop('a')")
    project.run("run", code=5)
    assert project.listed("test_it.py") == ["a"]
