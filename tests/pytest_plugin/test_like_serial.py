"""What a serial run does, a run in workers does too."""

import re
import sys

import pytest

from tests.pytest_plugin.conftest import PYTEST

MIXED = """
import logging, unittest, warnings

@pytest.fixture
def broken():
    raise ValueError("in set-up")

@pytest.fixture
def breaks_later():
    yield
    raise ValueError("in teardown")

@pytest.fixture(scope="module")
def breaks_last():
    yield
    raise ValueError("in the module's teardown")

def test_passes(breaks_last):
    print("quiet")

def test_fails():
    print("to stdout")
    os.write(2, b"to stderr\\n")
    logging.getLogger("shop").warning("to the log")
    assert [1, 2] == [1, 3]

def test_setup_error(broken): pass
def test_teardown_error(breaks_later): pass
def test_unknown_fixture(nothing): pass
def test_skips(): pytest.skip("not today")

@pytest.mark.xfail(reason="known")
def test_xfails(): assert False

@pytest.mark.xfail
def test_xpasses(): pass

@pytest.mark.xfail(strict=True)
def test_strict(): pass

def test_warns():
    class Local(UserWarning): pass
    warnings.warn("plain", DeprecationWarning)
    warnings.warn(Local("cannot be pickled"))

def test_properties(record_property, record_testsuite_property):
    record_property("count", 3)
    record_property("generator", (n for n in ()))
    record_testsuite_property("machine", "test rig")

def test_capture(capsys):
    print("mine")
    assert capsys.readouterr().out == "mine\\n"

def test_descriptors(capfd):
    os.write(1, b"raw")
    assert capfd.readouterr().out == "raw"

def test_stdin():
    with pytest.raises(OSError):
        input()

def test_exits(): sys.exit(0)

@pytest.mark.parametrize("text", ["a::b", "\\x00<script>]]>", "é"])
def test_names(text): pass

class TestUnit(unittest.TestCase):
    def test_it(self): self.assertEqual(1, 2)

def test_ends_the_module(): pass

def double(n):
    '''
    >>> double(2)
    5
    '''
    return 2 * n
"""


def without_noise(outcome):
    return re.sub(r"0x[0-9a-f]+| in [\d.]+s|=+|.*(junit|serial)\.xml.*", "", outcome.output)


@pytest.mark.parametrize("flags", [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]])
def test_the_output_and_the_junit_file_are_the_same(suite, flags):
    suite.write(test_mixed=MIXED)
    common = "--doctest-modules", "-rA", "test_mixed.py"
    serial = suite.serial(*common, "--junitxml=serial.xml")
    ours = suite.run(*common, "--junitxml=junit.xml", "--split=file", *flags)
    assert serial.counts["failed"] >= 5
    assert without_noise(ours) == without_noise(serial)
    assert ours.code == serial.code == 1
    assert suite.junit() == suite.junit("serial.xml")
    text = (suite.folder / "junit.xml").read_text()
    assert '<property name="count" value="3"' in text
    assert '<property name="machine" value="test rig"' in text


def test_objects_whose_classes_only_a_worker_has_arrive_as_text(suite):
    suite.write(
        test_a="""
        import warnings
        def test_it(tmp_path, monkeypatch, record_property):
            (tmp_path / "made.py").write_text("class Made(UserWarning): pass")
            monkeypatch.syspath_prepend(tmp_path)
            from made import Made
            record_property("made", Made("property")); warnings.warn(Made("warning"))
        """
    )
    outcome = suite.run("--junitxml=junit.xml")
    assert outcome.code == 0
    assert "Made: warning" in outcome
    assert 'name="made" value="property"' in (suite.folder / "junit.xml").read_text()


def test_stepwise_stops_at_the_first_failure_and_goes_on_from_it(suite):
    suite.write(test_a="def test_a(): pass\ndef test_b(): assert False\ndef test_c(): assert False")
    assert suite.run("--sw").counts == {"passed": 1, "failed": 1}
    assert suite.run("--sw").counts == {"failed": 1, "deselected": 1}


def test_pytests_own_plugins_may_be_turned_off(suite, start_method):
    suite.write(test_a="def test_a(): print('heard')\ndef test_b(): segfault()")
    names = "terminal", "capture", "cacheprovider", "tmpdir", "legacypath", "warnings", "logging", "junitxml"
    outcome = suite.run("--isolate", "--start-method", start_method, *(f"-pno:{name}" for name in names))
    assert (outcome.code, outcome.output) == (1, "heard\n")


def test_subtests(suite):
    suite.write(
        test_a="""
        import unittest
        class TestUnit(unittest.TestCase):
            def test_parts(self):
                for n in range(3):
                    with self.subTest(n=n): self.assertNotEqual(n, 1)
        """
    )
    if pytest.version_tuple >= (9,):
        suite.write(test_b="def test_it(subtests):\n    with subtests.test('part', n=1): assert False")
    serial, ours = suite.serial(), suite.run()
    assert (ours.code, ours.counts) == (1, serial.counts)
    assert without_noise(ours).partition("short test")[2] == without_noise(serial).partition("short test")[2]


def test_each_file_has_one_line(suite):
    tests = "@pytest.mark.parametrize('n', range(20))\ndef test_it(n): pass"
    suite.write(**{f"test_{n}": tests for n in range(6)})
    suite.write(conftest="from paramixel.adapters.pytest import feed\nfeed._PATIENCE = 600")
    lines = re.findall(r"^(test_\d\.py \.+)", suite.run().output, re.MULTILINE)
    assert sorted(lines) == [f"test_{n}.py {'.' * 20}" for n in range(6)]


def test_selection_and_last_failed(suite):
    suite.write(
        test_a="""
        def test_good(): pass
        def test_bad(): assert os.path.exists("fixed")
        def test_crash():
            if not os.path.exists("fixed"): segfault()
        @pytest.mark.skipif(False, reason="")
        def test_marked(): pass
        """
    )
    assert suite.run("-k", "good").counts == {"passed": 1, "deselected": 3}
    assert suite.run("-m", "skipif").counts == {"passed": 1, "deselected": 3}
    assert suite.run().counts == {"passed": 2, "failed": 2}
    assert suite.run("--lf", "--start-method=spawn").counts == {"failed": 2}
    (suite.folder / "fixed").touch()
    assert suite.run("--lf").counts == {"passed": 2}
    assert "s call     test_a.py::test_good" in suite.run("--durations=0", "-vv")


@pytest.mark.parametrize("failure", ["assert False", "segfault()"])
@pytest.mark.parametrize(("flag", "failures"), [("-x", 1), ("--maxfail=2", 2)])
def test_stopping_after_failures(suite, flag, failures, failure):
    suite.write(test_a=f"@pytest.mark.parametrize('n', range(5))\ndef test_it(n): {failure}")
    outcome = suite.run(flag, "--split=file")
    assert (outcome.code, outcome.counts) == (1, {"failed": failures})
    assert f"stopping after {failures} failures" in outcome


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"test_a": "def test_it(): pass"}, 0),
        ({"test_a": ""}, 5),
        ({"test_a": "import nothing_of_the_kind", "test_b": "def test_it(): log('ran')"}, 2),
        ({"test_a": "def test_it(): pytest.exit('enough', returncode=7)\ndef test_b(): log('ran')"}, 7),
        ({"test_a": "def test_it(): raise KeyboardInterrupt\ndef test_b(): log('ran')"}, 2),
        ({"test_a": "def test_it(): pass", "conftest": "def pytest_runtest_logreport(): 1 / 0"}, 3),
        ({"test_a": "def test_it(): pass", "conftest": "def pytest_runtest_makereport(): 1 / 0"}, 3),
    ],
)
def test_exit_codes(suite, files, code):
    suite.write(**files)
    assert suite.run("--split=file").code == code
    assert suite.log.lines() == []


def test_each_hook_is_called_once(suite):
    suite.write(
        conftest="""
        def pytest_sessionstart(): log("start")
        def pytest_runtest_setup(item): log(f"setup {item.name}")
        def pytest_runtest_teardown(item): log(f"teardown {item.name}")
        def pytest_runtest_logstart(nodeid): log(f"logstart {nodeid}")
        def pytest_runtest_logreport(report): log(f"{report.when} {report.note} {'extra' in report.keywords}")
        def pytest_sessionfinish(): log("finish")

        @pytest.hookimpl(wrapper=True)
        def pytest_runtest_makereport(item):
            report = yield
            report.note = item.name
            return report
        """,
        test_a="log('import')\ndef test_a(request): request.keywords['extra'] = True",
        test_b="def test_b(): pass",
    )
    suite.serial()
    expected = sorted(suite.take_log())
    assert suite.run().code == 0
    assert sorted(suite.take_log()) == expected


@pytest.mark.parametrize(
    "flags",
    [[], ["--split=test"], ["--split=test", "--processes=1"], ["--isolate"], ["--start-method=spawn"]],
)
def test_wider_fixtures_are_set_up_once_in_each_worker_and_torn_down(suite, flags):
    tests = """
    class TestIt:
        @pytest.mark.parametrize("n", range(4))
        def test_it(self, n, of_session, of_module, of_class, of_function): pass
    """
    fixture = """
    @pytest.fixture(scope="{0}")
    def of_{0}(request, worker_id):
        log(f"up {0} {{worker_id}} {{request.node.nodeid}}")
        yield
        log(f"down {0} {{worker_id}} {{request.node.nodeid}}")
    """
    conftest = "".join(map(fixture.format, ("session", "module", "class", "function")))
    suite.write(conftest=conftest, test_a=tests, test_b=tests, test_c=tests)
    assert suite.run("--split=file", *flags).counts == {"passed": 12}
    lines = suite.log.lines()
    ups = sorted(line[3:] for line in lines if line.startswith("up"))
    assert ups == sorted(line[5:] for line in lines if line.startswith("down"))
    # A worker that takes tests from another may come back to a file.
    once = [up for up in ups if flags != ["--split=test"] or up.startswith(("session", "function"))]
    assert len(once) == len(set(once))
    assert sum(line.startswith("function") for line in ups) == 12


def test_an_error_in_the_last_teardown_of_a_worker_fails_the_run(suite):
    suite.write(
        conftest="@pytest.fixture(scope='session')\ndef db():\n    yield\n    print('closing'); 1 / 0",
        test_a="def test_a(db): log('a'); wait_for('b')",
        test_b="def test_b(): log('b'); wait_for('a')",
    )
    outcome = suite.run("--junitxml=junit.xml")
    assert (outcome.code, outcome.counts) == (1, {"passed": 2, "error": 1})
    assert [(name, [tag for tag, _ in parts]) for _, name, parts in suite.junit()] == [
        ("test_a", ["error"]),
        ("test_b", []),
    ]
    assert 'tests="2"' in (suite.folder / "junit.xml").read_text()
    assert "ERROR at teardown of test_a" in outcome
    assert "closing" in outcome


def test_hooks_and_fixtures_see_only_the_real_tests_when_many_are_isolated(suite):
    suite.write(
        conftest="""
        @pytest.fixture(autouse=True)
        def each(request): log(request.node.name)
        @pytest.fixture(autouse=True, scope="session")
        def once(): log("up"); yield; log("down")
        def pytest_runtest_setup(item): log(item.name)
        """,
        test_a="@pytest.mark.parametrize('n', range(6))\ndef test_it(n): print(f'<{n}>')",
    )
    outcome = suite.run("--isolate", "-rP", processes=1)
    assert outcome.counts == {"passed": 6}
    assert [outcome.output.count(f"<{n}>") for n in range(6)] == [1] * 6
    assert suite.log.lines() == ["up", *sorted([f"test_it[{n}]" for n in range(6)] * 2), "down"]


def test_workers_never_share_a_temporary_folder(suite, start_method):
    test = """
    def test_it(tmp_path, tmp_path_factory):
        log(tmp_path); log(tmp_path_factory.getbasetemp().parent)
        log({!r}); wait_for({!r})
    """
    suite.write(test_a=test.format("a", "b"), test_b=test.format("b", "a"))
    assert suite.run("--start-method", start_method).code == 0
    assert len({line for line in suite.log.lines() if line.startswith("/")}) == 3


@pytest.mark.parametrize(
    ("mode", "shown"),
    [("fd", ["disabled"]), ("sys", ["raw", "disabled"]), ("no", ["python", "raw", "disabled"])],
)
def test_capture_modes(suite, mode, shown, start_method):
    suite.write(
        test_a="""
        def test_it():
            print("<python>")
            os.write(1, b"<raw>")
        def test_other(capsys):
            with capsys.disabled():
                print("<disabled>")
        """
    )
    outcome = suite.run(f"--capture={mode}", "--split=file", "--start-method", start_method)
    assert (outcome.code, re.findall(r"<(\w+)>", outcome.output)) == (0, shown)


def test_a_stream_that_was_taken_on_import_is_captured_for_its_test(suite):
    suite.write(test_a="stream = sys.stderr\ndef test_it(): print('<'+'kept>', file=stream); assert False")
    assert re.search(r"Captured stderr call -+\n<kept>", suite.run().output)


@pytest.mark.parametrize(
    "flag", ["--start-method=fork", "--start-method=spawn", "--isolate", "--capture=sys"]
)
def test_only_a_debugger_reads_the_keyboard(suite, flag):
    suite.write(
        test_a="""
        def test_reads(): assert os.read(0, 1) == b""
        def test_stops():
            answer = 6
            breakpoint()
            log(answer)
        """
    )
    (suite.folder / "keys").write_text("p f'<{answer * 7}>'\ncontinue\n")
    with (suite.folder / "keys").open() as keys:
        outcome = suite.finish(suite.start(*PYTEST, "--processes=1", flag, stdin=keys))
    assert outcome.counts == {"passed": 2}
    assert "<42>" in outcome


def test_tests_are_located_and_given_their_arguments_as_in_a_serial_run(suite):
    suite.write(
        **{"inner/conftest": "def pytest_runtest_setup(item): log(f'inner {item.name}')"},
        **{"inner/test_b": "def test_first(): pass\ndef test_second(): pass"},
        conftest="""
        @pytest.fixture
        def row(): pass
        def pytest_runtest_call(item): log((item.location, item.fixturenames))
        """,
        base="class Base:\n    def test_inherited(self, row): pass\n    def test_too(self): pass",
        test_a="""
        import functools
        from unittest import mock
        from base import Base
        def wrapped(function): return functools.wraps(function)(lambda **given: function(**given))
        def test_plain(row): local = 1
        def test_default(row, size=3): pass
        def test_keyword(*others, row): pass
        @wrapped
        def test_wrapped(row): pass
        @mock.patch("os.getcwd")
        def test_patched(getcwd, row): pass
        @pytest.mark.parametrize("n", "ab")
        def test_marked(n, row): pass
        class TestIt(Base):
            @staticmethod
            def test_static(row): pass
        """,
    )
    assert suite.serial().counts == {"passed": 12}
    expected = sorted(suite.take_log())
    for flags in [], ["--isolate"]:
        assert suite.run(*flags, processes=1).counts == {"passed": 12}
        assert sorted(suite.take_log()) == expected


def test_pytests_faulthandler_timeout_still_dumps_the_stack(suite):
    suite.write(
        test_a="""
        import faulthandler
        dump_later = faulthandler.dump_traceback_later
        def dump_at_rest(*arguments, **options):
            # CPython's watchdog can crash on frames that change, so only C functions are called meanwhile.
            dump_later(*arguments, **options)
            while not os.access("seen", os.F_OK): time.sleep(0.005)
            faulthandler.cancel_dump_traceback_later()
        faulthandler.dump_traceback_later = dump_at_rest
        def test_it(): pass
        """
    )
    process = suite.start(*PYTEST, "--processes=1", "-o", "faulthandler_timeout=0.01")
    assert any("Timeout (0:00:00.010000)!" in line for line in process.stdout)
    (suite.folder / "seen").touch()
    assert suite.finish(process).code == 0


def test_live_logs_are_shown(suite):
    suite.write(test_a="import logging\ndef test_it(): logging.warning('as it happens')")
    assert "as it happens" in suite.run("--log-cli-level=INFO")


def test_hypothesis_and_asyncio(suite, start_method):
    suite.plugins += ["hypothesispytest", "asyncio"]
    suite.write(
        test_a="""
        import asyncio, pytest_asyncio
        from hypothesis import HealthCheck, given, settings, strategies

        @settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
        @given(strategies.integers())
        def test_shrinks(n): assert n < 10

        @pytest_asyncio.fixture
        async def value():
            yield await asyncio.sleep(0, 3)

        @pytest.mark.asyncio
        async def test_awaits(value): assert value == 3
        """
    )
    outcome = suite.run("--start-method", start_method, "--hypothesis-show-statistics")
    assert (outcome.counts["passed"], outcome.counts["failed"]) == (1, 1)
    assert "n=10" in outcome
    assert "during generate phase" in outcome


def test_spawned_workers_may_collect_in_another_order_but_not_other_tests(suite):
    shuffled = "import random\n@pytest.mark.parametrize('n', random.sample(range(30), 30))\n"
    suite.write(
        test_a=shuffled + "def test_it(n, request): assert request.node.name == f'test_it[{n}]'; log(n)"
    )
    assert suite.run("--start-method=spawn", "--split=test").counts == {"passed": 30}
    assert sorted(map(int, suite.log.lines())) == list(range(30))
    suite.write(test_a="@pytest.mark.parametrize('n', [os.getpid()])\ndef test_it(n): pass")
    outcome = suite.run("--start-method=spawn")
    assert outcome.code == 4
    assert "a different set of tests" in outcome


def test_a_file_that_is_given_twice_runs_twice(suite):
    suite.write(test_a="def test_it(): log('ran')")
    serial = suite.serial("--keep-duplicates", "test_a.py", "test_a.py")
    assert suite.run("--keep-duplicates", "test_a.py", "test_a.py").counts == serial.counts == {"passed": 2}


def test_without_its_flags_the_plugin_imports_nothing_else(suite):
    suite.write(test_a="def test_it(): log(sorted(n for n in sys.modules if n.startswith('paramixel')))")
    assert suite.serial().code == 0
    names = [
        "paramixel",
        "paramixel.adapters",
        "paramixel.adapters.pytest",
        "paramixel.adapters.pytest.plugin",
        "paramixel.adapters.pytest.xdist_fixtures",
    ]
    assert suite.log.lines() == [str(names)]


def test_it_can_be_called_from_a_program(suite):
    suite.write(
        test_a="def test_it(): segfault()",
        main="""
        pid, before = os.getpid(), set(os.environ)
        codes = [int(pytest.main(["--processes=1"])) for _ in range(2)]
        log((codes, pid == os.getpid(), set(os.environ) - before, type(os.environ) is os._Environ))
        """,
    )
    suite.command(sys.executable, "main.py")
    assert suite.log.lines() == ["([1, 1], True, set(), True)"]
