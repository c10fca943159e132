import json
import sys

import pytest

MIXED = """
import unittest
import paramixel as px

def test_passes(answer): assert answer == 42
def test_fails(answer): print("some output"); assert answer == 41
def test_crashes(): segfault()
@pytest.mark.xfail
def test_expected(): assert False
@pytest.mark.skipif(True, reason="not today")
def test_skips(): pass

class TestUnit(unittest.TestCase):
    @px.tag("unit")
    def test_it(self): pass

@px.action_factory
def codec(): return px.Sequential("codec", [px.Noop("decodes"), px.Noop("encodes")])
"""
CASE = "import unittest\nclass {}(unittest.TestCase):\n    def test_it(self): pass"
STATUSES = {
    "tests/test_a.py::test_passes": "passed",
    "tests/test_a.py::test_fails": "failed",
    "tests/test_a.py::test_crashes": "failed",
    "tests/test_a.py::test_expected": "passed",
    "tests/test_a.py::test_skips": "skipped",
    "tests/test_a.py::TestUnit::test_it": "passed",
    "codec/decodes": "passed",
    "codec/encodes": "passed",
}


@pytest.fixture
def mixed(suite):
    suite.plugins = []
    suite.write(**{"tests/test_a": MIXED, "conftest": "@pytest.fixture\ndef answer(): return 42"})
    return suite


def run(suite, *arguments):
    """The outcome, and the status of each test."""
    outcome = suite.paramixel("run", "--report", "report.json", *arguments)
    nodes = [json.loads((suite.folder / "report.json").read_text())["root"]]
    for node in nodes:
        nodes += node.get("children", [])
    return outcome, {node["id"]: node["status"] for node in nodes[1:] if not node.get("children")}


@pytest.mark.parametrize("flags", [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]])
def test_everything_runs_through_pytest_with_our_console(mixed, flags):
    outcome, statuses = run(mixed, *flags)
    assert (outcome.code, statuses) == (1, STATUSES)
    assert outcome.output.rstrip().endswith("8 tests: 5 passed, 2 failed (1 crashed), 1 skipped")
    assert "assert 42 == 41" in outcome and "some output" in outcome and "not today" in outcome
    assert "test session starts" not in outcome


@pytest.mark.parametrize(
    ("arguments", "names"),
    [
        (["tests/test_a.py::test_passes"], ["test_passes"]),
        (["codec/encodes"], ["encodes"]),
        (["codec/encodes", "tests/test_a.py::TestUnit"], ["encodes", "test_it"]),
        (["tests.test_a.test_passes"], ["test_passes"]),
        (["-k", "decodes or expected"], ["decodes", "test_expected"]),
        (["--tag", "unit|xfail"], ["test_expected", "test_it"]),
        (["--class", "Unit", "-n0"], ["test_it"]),
    ],
)
def test_selection(mixed, arguments, names):
    mixed.environment["PYTHONPATH"] = str(mixed.folder)
    outcome, statuses = run(mixed, *arguments)
    assert sorted(id.replace("::", "/").rpartition("/")[2] for id in statuses) == names, outcome
    assert outcome.code == 0


@pytest.mark.parametrize(
    ("arguments", "others"),
    [
        (["tests/smoke.py", "tests"], [*STATUSES]),
        (["tests/smoke.py", "codec/encodes", "--start-method=spawn"], ["codec/encodes"]),
        (["tests/smoke.py::test_it", "codec/encodes"], ["codec/encodes"]),
    ],
)
def test_a_named_file_runs_whatever_its_name_and_the_other_targets(mixed, arguments, others):
    mixed.write(**{"tests/smoke": "def test_it(): assert False"})
    expected = {"tests/smoke.py::test_it": "failed"} | {id: STATUSES[id] for id in others}
    assert run(mixed, *arguments)[1] == expected


@pytest.mark.parametrize("other", ["tests", "tests/test_a.py", "codec/encodes"])
def test_an_unknown_node_id_is_named_beside_any_other_target(mixed, other):
    outcome = mixed.paramixel("run", other, "tests/test_a.py::test_pass")
    assert outcome.code == 2
    assert "cannot find 'tests/test_a.py::test_pass'" in outcome


@pytest.mark.parametrize(
    ("arguments", "added"),
    [
        (["tests/smoke.py::test_one", "."], ["smoke.py::test_one[1]"]),
        (["tests/smoke.py::test_one[1]", "--start-method=spawn"], ["smoke.py::test_one[1]"]),
        (["tests/slow/test_b.py::test_two"], ["slow/test_b.py::test_two"]),
        (["tests/slow/test_c.py"], ["slow/test_c.py::test_it"]),
        (["tests/slow/deep"], ["slow/deep/tests.py::test_it"]),
        (["tests/test_gpu.py::test_it", "tests/test_a.py::test_deselected", "tests/test_a.py"], []),
    ],
)
def test_a_target_inside_another_adds_just_what_it_names(suite, arguments, added):
    one = "def test_it(): pass"
    two = "@pytest.mark.parametrize('n', [1])\ndef test_one(n): pass\ndef test_two(): pass"
    files = {
        "test_a": f"{one}\ndef test_deselected(): pass",
        "test_gpu": "pytest.importorskip('nothing_of_the_kind')",
        "smoke": two,
        "slow/test_b": two,
        "slow/test_c": one,
        "slow/test_broken": "not Python",
        "slow/deep/tests": one,
    }
    suite.write(**{f"tests/{name}": text for name, text in files.items()})
    settings = "[pytest]\npythonpath = .\nnorecursedirs = slow\naddopts = -k 'not deselected'"
    (suite.folder / "pytest.ini").write_text(settings)
    outcome, statuses = run(suite, "--framework=pytest", "tests", *arguments)
    expected = ["test_a.py::test_it", "test_gpu.py", *added]
    assert sorted(statuses) == sorted(f"tests/{id}" for id in expected), outcome


def test_a_target_inside_a_folder_that_addopts_names_is_run(mixed):
    mixed.write(**{"tests/smoke": "def test_it(): assert False"})
    (mixed.folder / "pytest.ini").write_text("[pytest]\npythonpath = .\naddopts = tests")
    assert run(mixed, "tests/smoke.py")[1]["tests/smoke.py::test_it"] == "failed"


def test_a_gathered_test_is_run_when_its_home_is_only_searched_for_an_id(mixed):
    mixed.write(**{"tests/test_b": CASE.format("Unit"), "tests/more/tests": "from tests.test_b import *"})
    mixed.write(**{"tests/__init__": "", "tests/more/__init__": ""})
    assert set(run(mixed, "--framework=pytest", "tests/more", "codec/encodes")[1]) == {
        "tests/more/tests.py::Unit::test_it",
        "codec/encodes",
    }


def test_last_failed_shards_and_list(mixed):
    run(mixed)
    assert set(run(mixed, "--last-failed")[1]) == {id for id in STATUSES if STATUSES[id] == "failed"}
    shards = [id for number in (1, 2) for id in run(mixed, f"--shard={number}/2")[1]]
    assert sorted(shards) == sorted(STATUSES)
    assert set(mixed.paramixel("list").output.split()) > set(STATUSES)
    assert mixed.paramixel("run", "-k", "nothing").code == 5
    assert mixed.paramixel("run", "codec/nothing").code == 2
    assert mixed.paramixel("run", "tests/test_a.py::nothing").code == 2


@pytest.mark.parametrize("package", ["", CASE.format("TestInPackage")])
@pytest.mark.parametrize("target", ["shop", "shop.checks.test_a"])
def test_a_package_keeps_its_submodules_when_the_run_turns_to_pytest(suite, package, target):
    test = "import shop.prices\nPRICE = shop.prices.PRICE\nclass TestA:\n    def test_it(self): assert PRICE"
    suite.write(**{"shop/__init__": package, "shop/prices": "PRICE = 1", "shop/checks/test_a": test})
    outcome, statuses = run(suite, target)
    assert (outcome.code, statuses["shop/checks/test_a.py::TestA::test_it"]) == (0, "passed")


@pytest.mark.parametrize("test", [CASE.format("TestIt"), "def test_it(): pass"])
def test_the_default_targets_take_in_testpaths(suite, test):
    suite.write(**{"tests/test_a": test, "plugins/one/checks/test_b": test, "examples/test_c": test})
    (suite.folder / "NOTES.rst").write_text("No examples here.")
    (suite.folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests plugins/*/checks gone NOTES.rst")
    outcome, statuses = run(suite)
    assert outcome.code == 0
    assert [any(name in id for id in statuses) for name in ("test_a", "test_b", "test_c")] == [
        True,
        True,
        False,
    ]


@pytest.mark.parametrize("file", ["tests/test_usage.txt", "README.rst"])
def test_a_text_file_of_doctests_is_not_left_out(suite, file):
    suite.write(**{"tests/test_a": CASE.format("TestIt")})
    (suite.folder / file).write_text(">>> 1 + 1\n3\n")
    (suite.folder / "tests/test_data.txt").write_text("plain data")
    (suite.folder / "pytest.ini").write_text("[pytest]\ntestpaths = tests README.rst")
    outcome, statuses = run(suite)
    assert (outcome.code, sorted(statuses.values())) == (1, ["failed", "passed"])
    assert list(run(suite, "--framework=unittest")[1].values()) == ["passed"]


def test_a_skip_on_retry_does_not_clear_a_failure(suite):
    suite.write(
        test_a="""
        def once(name, deed):
            if os.path.exists(name): pytest.skip("gone")
            open(name, "w").close()
            deed()
        def test_fails(): once("failed", lambda: 1 / 0)
        def test_crashes(): once("crashed", segfault)
        """
    )
    outcome, statuses = run(suite, "--retries=1")
    assert (outcome.code, list(statuses.values())) == (1, ["failed", "failed"])
    assert "ZeroDivisionError" in outcome
    assert "SIGSEGV" in outcome


def test_retries_limits_and_fail_fast(suite):
    suite.write(
        test_a="""
        @pytest.fixture
        def row():
            yield; log("down")
        def test_flaky(row):
            if not os.path.exists("log.hangs"): hang()
        def test_fails(): assert False
        def test_never(): log("never")
        """
    )
    (outcome, statuses), _ = suite.with_enough_time(
        lambda limit: run(suite, "--retries=1", f"--timeout={limit + 1}", "--fail-fast", "-n1"), hangs=1
    )
    assert list(statuses.values()) == ["passed", "failed", "skipped"]
    assert "1 flaky" in outcome
    assert suite.log.lines() == ["down", "down"]


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("test_b", "import nothing_of_the_kind"),
        ("test_b", "segfault()"),
        ("conftest", "import nothing_of_the_kind"),
    ],
)
def test_a_collection_error_exits_2_and_names_the_file(suite, file, text):
    suite.write(test_a="def test_it(): log('ran')", **{file: text})
    outcome = suite.paramixel("run")
    assert outcome.code == 2
    assert f"{file}.py" in outcome
    assert suite.log.lines() == []


def test_nothing_is_left_out(suite):
    suite.write(
        test_a="def test_it(): pass",
        test_gpu="pytest.importorskip('nothing_of_the_kind')\ndef test_it(): pass",
        base=CASE.format("Base"),
        tests_more="import base\nclass Old(base.Base): pass",
        tests_named="from cases import (\n    CartTests,\n)",
        cases=CASE.format("CartTests"),
        testplain="def test_it(): pass",
        **{
            "shop/__init__": CASE.format("Inside") + "\ndef test(): raise SystemExit('runs the suite')",
            "build/__init__": "",
            "build/test_b": "def test_it(): pass",
            "dist/test_a": "not Python",
            "shop/venv/__init__": "",
            "shop/venv/test_c": "def test_it(): pass",
            "testdata/test1": "not Python",
        },
    )
    expected = {
        "test_a.py::test_it": "passed",
        "test_gpu.py": "skipped",
        "tests_more.py::Old::test_it": "passed",
        "tests_named.py::CartTests::test_it": "passed",
        "testplain.py::test_it": "passed",
        "shop/__init__.py::Inside::test_it": "passed",
        "build/test_b.py::test_it": "passed",
        "shop/venv/test_c.py::test_it": "passed",
    }
    assert run(suite)[1] == run(suite, "--start-method=spawn")[1] == expected


@pytest.mark.parametrize("flags", [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]])
def test_what_load_tests_adds_is_run(suite, flags):
    suite.write(
        test_a="def test_it(): pass",
        test_old="""
        import doctest, unittest
        def double(n):
            '''
            >>> double(2)
            5
            '''
            return 2 * n
        def setUpModule(): log("up")
        class Sized(unittest.TestCase):
            size = 1
            def test_it(self): log(self.size)
            def extra(self): self.skipTest("later")
        def load_tests(loader, tests, pattern):
            large = Sized("test_it")
            large.size = 9
            tests.addTests([large, Sized("extra"), doctest.DocTestSuite(__name__)])
            return tests
        """,
    )
    assert run(suite, "-n1", *flags)[1] == {
        "test_a.py::test_it": "passed",
        "test_old.py::Sized::test_it": "passed",
        "test_old.py::Sized.test_it": "passed",
        "test_old.py::Sized.extra": "skipped",
        "test_old.py::double": "failed",
    }
    assert suite.log.lines() == ["up", "1", "9"]
    assert run(suite, "test_old.py::double")[1] == {"test_old.py::double": "failed"}


PACKAGE = """
import doctest
def double(n):
    '''
    >>> double(2)
    5
    '''
    return 2 * n
def load_tests(loader, tests, pattern):
    here = os.path.dirname(__file__)
    tests.addTests([loader.discover(here, pattern), loader.discover(here, "check_*.py")])
    tests.addTest(doctest.DocTestSuite(__name__))
    return tests
"""


@pytest.mark.parametrize("arguments", [[], ["--start-method=spawn"], ["--framework=pytest", "lib.old"]])
def test_what_a_packages_load_tests_adds_is_run_once(suite, arguments):
    adds_one = "\ndef load_tests(loader, tests, pattern): return loader.suiteClass([tests, Usual('test_it')])"
    files = {
        "__init__": PACKAGE,
        "test_plain": "def test_it(): pass",
        "test_usual": CASE.format("Usual") + adds_one,
        "test_gpu": "pytest.importorskip('nothing_of_the_kind')",
        "check_more": CASE.format("More"),
    }
    suite.write(**{"lib/__init__": ""}, **{f"lib/old/{name}": text for name, text in files.items()})
    outcome, statuses = run(suite, *arguments)
    assert statuses == {
        "lib/old/test_plain.py::test_it": "passed",
        "lib/old/test_usual.py::Usual::test_it": "passed",
        "lib/old/test_usual.py::Usual.test_it": "passed",
        "lib/old/test_gpu.py": "skipped",
        "lib/old/__init__.py::check_more.More.test_it": "passed",
        "lib/old/__init__.py::double": "failed",
    }, outcome
    assert run(suite, "lib/old/__init__.py::double")[1] == {"lib/old/__init__.py::double": "failed"}


@pytest.mark.parametrize("flags", [[], ["--start-method=spawn"]])
def test_naming_one_test_does_not_hide_the_others_that_a_packages_load_tests_adds(suite, flags):
    check = CASE.format("More") + "\n    def test_other(self): assert False"
    suite.write(**{"old/__init__": PACKAGE, "old/check_more": check})
    assert run(suite, "old", "old/check_more.py::More::test_it", *flags)[1] == {
        "old/check_more.py::More::test_it": "passed",
        "old/__init__.py::check_more.More.test_other": "failed",
        "old/__init__.py::double": "failed",
    }


def test_a_case_that_load_tests_has_configured_is_run(suite):
    suite.write(
        test_a="def test_it(): pass",
        test_old="""
        import unittest
        class Sized(unittest.TestCase):
            size = 1
            def test_it(self): assert self.size == 1
        def load_tests(loader, tests, pattern):
            case = Sized("test_it"); case.size = 9
            return unittest.TestSuite([case])
        """,
    )
    assert run(suite)[1]["test_old.py::Sized.test_it"] == "failed"


@pytest.mark.parametrize(
    "size", ["n", "[n]", "{'n': n}", "date(2020, 1, n)", "partial(max, n)", "lambda: n", "Slotted(n)"]
)
def test_each_case_that_load_tests_makes_with_an_argument_is_run_once(suite, size):
    suite.write(
        test_a="def test_it(): pass",
        test_old=f"""
        import unittest
        from datetime import date
        from functools import partial
        class Slotted:
            __slots__ = ("n",)
            def __init__(self, n): self.n = n
        SIZES = list(map(lambda n: {size}, (1, 2, 3)))
        class Sized(unittest.TestCase):
            def __init__(self, name, size=SIZES[0]):
                super().__init__(name); self.size, self.token = size, object()
            def test_it(self): log(SIZES.index(self.size))
        class Usual(Sized): pass
        def load_tests(loader, tests, pattern):
            return unittest.TestSuite([Usual("test_it"), *(Sized("test_it", n) for n in SIZES[1:])])
        """,
    )
    assert suite.paramixel("run").code == 0
    assert sorted(suite.log.lines()) == ["0", "0", "1", "2"]


@pytest.mark.parametrize(
    ("value", "extra"), [("Mock()", True), ("MagicMock()", True), ("Lock()", True), ("uuid4()", False)]
)
def test_a_case_that_makes_new_objects_runs_once_under_a_packages_load_tests(suite, value, extra):
    files = {
        "__init__": "def load_tests(loader, tests, pattern): return loader.discover(__path__[0], pattern)",
        "test_old": f"""
        import unittest
        from threading import Lock
        from unittest.mock import MagicMock, Mock
        from uuid import uuid4
        class Own(unittest.TestCase):
            size = 1
            def __init__(self, name):
                super().__init__(name); self.value = {value}
            def test_it(self): log(self.size)
            def extra(self): log("extra")
        def load_tests(loader, tests, pattern):
            usual, = unittest.defaultTestLoader.loadTestsFromTestCase(Own)
            if not {extra}: return unittest.TestSuite([usual])
            usual.size = 9
            return unittest.TestSuite([tests, usual, Own("extra")])
        """,
    }
    suite.write(**{f"old/{name}": text for name, text in files.items()})
    assert suite.paramixel("run", "--framework=pytest").code == 0
    assert sorted(suite.log.lines()) == (["1", "9", "extra"] if extra else ["1"])


@pytest.mark.parametrize("target", [".", "lib.shop"])
def test_a_file_that_gathers_the_tests_of_others_does_not_repeat_them(suite, target):
    files = {
        "__init__": "from .test_unit import *\nfrom .cases import *\ndef test(): raise SystemExit",
        "tests": "from .test_plain import *\ndef test_own(): pass",
        "cases": CASE.format("Hidden"),
        "test_unit": CASE.format("Unit"),
        "test_plain": "@pytest.mark.parametrize('n', [1])\ndef test_it(n): pass",
    }
    suite.write(**{"lib/__init__": ""}, **{f"lib/shop/{name}": text for name, text in files.items()})
    assert set(run(suite, target)[1]) == {
        "lib/shop/__init__.py::Hidden::test_it",
        "lib/shop/tests.py::test_own",
        "lib/shop/test_unit.py::Unit::test_it",
        "lib/shop/test_plain.py::test_it[1]",
    }


def test_a_gathered_test_that_pytest_does_not_find_at_home_is_run(suite):
    files = {
        "__init__": "from .test_unit import *\nclass TestShared:\n    def test_it(self): pass",
        "tests": "from . import TestShared",
        "test_unit": CASE.format("Unit"),
    }
    suite.write(**{f"shop/{name}": text for name, text in files.items()})
    (suite.folder / "pytest.ini").write_text("[pytest]\npythonpath = .\npython_files = check_*.py")
    assert set(run(suite)[1]) == {"shop/test_unit.py::Unit::test_it", "shop/tests.py::TestShared::test_it"}


def test_python_files_does_not_hide_test_cases(suite):
    suite.write(
        check_a="def test_it(): pass",
        test_old=CASE.format("Old") + "\ndef test_helper(): assert False",
        test_sample="def test_it(): pass\nnot Python",
    )
    (suite.folder / "pytest.ini").write_text("[pytest]\npythonpath = .\npython_files = check_*.py")
    assert run(suite)[1] == {"check_a.py::test_it": "passed", "test_old.py::Old::test_it": "passed"}


@pytest.mark.parametrize("test", ["def test_it(): pass", CASE.format("Unit")])
def test_a_library_is_not_imported_for_a_method_that_is_named_like_a_test(suite, test):
    connection = "import an_optional_driver\nclass Connection:\n    def test_link(self): return True"
    suite.write(test_a=test)
    (suite.folder / "database").mkdir()
    (suite.folder / "database/__init__.py").write_text("from .connection import Connection")
    (suite.folder / "database/connection.py").write_text(connection)
    assert list(run(suite)[1].values()) == ["passed"]


def test_a_load_tests_that_fails_is_named(suite):
    suite.write(test_a="def test_it(): pass")
    suite.write(**{"old/__init__": "def load_tests(*arguments): 1 / 0"})
    outcome = suite.paramixel("run")
    assert outcome.code != 0
    assert "old/__init__.py" in outcome and "ZeroDivisionError" in outcome
    suite.write(test_b="def load_tests(*arguments): 1 / 0")
    outcome = suite.paramixel("run")
    assert outcome.code == 2
    assert "test_b.py: collection failed" in outcome


def test_warnings_are_listed(suite):
    suite.write(
        test_a="import warnings\n@pytest.mark.parametrize('n', 'ab')\ndef test_it(n): warnings.warn('old')"
    )
    assert "test_a.py:6: UserWarning: old (2 times)" in suite.paramixel("run")


def test_a_late_teardown_error_or_a_hook_can_fail_the_run(suite):
    suite.write(
        conftest="@pytest.fixture(scope='session')\ndef db():\n    yield\n    1 / 0",
        test_a="def test_a(db): log('a'); wait_for('b')",
        test_b="def test_b(): log('b'); wait_for('a')",
    )
    outcome = suite.paramixel("run", "-n2")
    assert outcome.code == 1
    assert "a teardown after test_a.py::test_a failed" in outcome
    suite.write(conftest="def pytest_sessionfinish(session): session.exitstatus = 1", test_a="")
    assert suite.paramixel("run").code == 1


def test_the_projects_own_pytest_flags_do_not_get_in_the_way(suite):
    suite.plugins += ["xdist"]
    (suite.folder / "pytest.ini").write_text("[pytest]\npythonpath = .\naddopts = -n 2 --processes 2\n")
    suite.write(test_a="def test_it(): log('ran')")
    assert suite.paramixel("run").code == 0
    assert suite.log.lines() == ["ran"]


def test_without_pytest_it_says_to_install_it(suite):
    (suite.folder / "test_a.py").write_text("def test_it(): pass")
    program = "import sys; sys.modules['pytest'] = None; from paramixel.__main__ import main; main()"
    outcome = suite.command(sys.executable, "-c", program, "run")
    assert outcome.code == 2
    assert "test_a.py" in outcome and "pip install 'paramixel[pytest]'" in outcome
