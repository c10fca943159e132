import os
import re
import shlex
import signal
import sys

import pytest

from tests.helpers import wait_until
from tests.pytest_plugin.conftest import PYTEST

DEATHS = {
    "segfault()": "killed by SIGSEGV",
    "os.abort()": "killed by SIGABRT",
    "os.kill(os.getpid(), 9)": "killed by SIGKILL",
    "os._exit(0)": "exited with code 0",
    "ctypes.CDLL(None).exit(0)": "exited with code 0",
}


@pytest.mark.parametrize("flags", [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]])
def test_a_death_costs_one_test_and_keeps_its_output(suite, flags):
    tests = "".join(
        f"""
        def test_dies_{n}(noisy):
            print("from Python", {n}, end="")
            ctypes.CDLL(None).puts(b" and from C")
            {death}
        def test_lives_{n}(): pass
        """
        for n, death in enumerate(DEATHS)
    )
    suite.write(conftest="@pytest.fixture\ndef noisy(): print('from set-up')", test_a=tests)
    outcome = suite.run("--junitxml=junit.xml", *flags)
    assert (outcome.code, outcome.counts) == (1, {"passed": 5, "failed": 5})
    for n, message in enumerate(DEATHS.values()):
        assert f"from set-up\nfrom Python {n} and from C\n" in outcome
        assert ("test_a", f"test_dies_{n}", [("failure", message)]) in suite.junit()
    assert "in test_dies_0\n    segfault()" in outcome
    assert "pluggy/" not in outcome


def test_a_crash_in_a_fixture_is_blamed_on_its_test_and_loses_that_workers_teardown(suite):
    suite.write(
        test_a="""
        @pytest.fixture(scope="session")
        def db():
            log("up"); yield; log("down")
        @pytest.fixture
        def early(): segfault()
        @pytest.fixture
        def late():
            yield; segfault()
        def test_early(db, early): pass
        def test_late(db, late): pass
        def test_fine(db): pass
        """
    )
    outcome = suite.run(processes=1)
    assert outcome.counts == {"passed": 1, "failed": 2}
    assert "in early" in outcome and "in late" in outcome
    assert suite.take_log() == ["up", "up", "up", "down"]
    assert suite.run("--isolate", processes=1).counts == {"passed": 1, "failed": 2}
    assert suite.take_log() == ["up", "down"]


FAILS_FIRST = """
@pytest.fixture
def crashes():
    yield; segfault()
@pytest.fixture
def exits():
    yield; os._exit(3)
@pytest.fixture
def broken(crashes): raise KeyError("in " + "set-up")

def test_only_fails(): assert 1 + 1 == 3
def test_only_crashes(): segfault()
def test_crashes(crashes): assert 2 + 2 == 5
def test_exits(exits): assert 3 + 3 == 7
def test_set_up(broken): pass
"""
FAILS_LAST = """
@pytest.fixture(scope="module")
def crashes_last():
    yield; segfault()
def test_last(crashes_last): assert 4 + 4 == 9
"""


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_failure_is_not_lost_when_its_teardown_then_crashes(suite, flags):
    suite.write(test_a=FAILS_FIRST, test_b=FAILS_LAST)
    outcome = suite.run(*flags, processes=1)
    assert outcome.counts == {"failed": 6}
    parts = re.split(r"_+ (test_\w+) _+\n", outcome.output.partition("short test summary")[0])
    shown = dict(zip(parts[1::2], parts[2::2], strict=True))
    for name, failure, death in [
        ("test_crashes", "assert (2 + 2) == 5", "in crashes"),
        ("test_exits", "assert (3 + 3) == 7", "exited with code 3"),
        ("test_set_up", "KeyError: 'in set-up'", "in crashes"),
        ("test_last", "assert (4 + 4) == 9", "in crashes_last"),
    ]:
        assert failure in shown[name] and death in shown[name]
    assert "assert" not in shown["test_only_crashes"]


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_failure_is_not_lost_when_its_teardown_then_hangs(suite, flags):
    test = """
    @pytest.fixture
    def stuck():
        now = time.monotonic(); yield; {}(now)
    def test_it(stuck): assert 2 + 2 == {}
    """
    suite.write(test_a=test.format("hang", 5), test_b=test.format("hang_in_c", 6))
    outcome, _ = suite.with_enough_time(
        lambda limit: suite.paramixel("run", "-n2", f"--timeout={limit}", "--grace=1", *flags),
        hangs=2,
        first=1,
    )
    assert "assert (2 + 2) == 5" in outcome and "assert (2 + 2) == 6" in outcome
    assert outcome.output.count("in stuck") == 2


def test_a_crash_when_a_worker_exits_fails_the_run(suite):
    suite.write(test_a="import atexit\ndef test_it(): atexit.register(segfault)")
    outcome = suite.run("--junitxml=junit.xml")
    assert (outcome.code, outcome.counts) == (1, {"passed": 1, "error": 1})
    assert "died while shutting down: killed by SIGSEGV, after running test_a.py::test_it" in outcome
    assert len(suite.junit()) == 2


@pytest.mark.parametrize("death", ["segfault()", "os._exit(0)"])
def test_a_crash_on_import_names_the_file(suite, death):
    suite.write(test_a="def test_it(): pass", test_b=death)
    outcome = suite.run()
    assert outcome.code == 2
    assert f"test_b.py: {DEATHS[death]} on import" in outcome


@pytest.mark.parametrize("flags", [["--isolate"], ["--isolate", "--start-method=spawn"], ["-m", "isolated"]])
def test_isolated_tests_do_not_see_each_other(suite, flags):
    suite.write(
        test_a="""
        seen = []
        @pytest.fixture(scope="module")
        def shared(): return []
        @pytest.mark.isolated
        @pytest.mark.parametrize("n", range(3))
        def test_it(n, shared, tmp_path):
            assert not (seen or shared or os.listdir(tmp_path))
            seen.append(n); shared.append(n); (tmp_path / "left").touch()
        """
    )
    assert suite.run(*flags, processes=1).counts == {"passed": 3}


def test_isolation_sets_nothing_up_for_a_skipped_test_and_reports_wider_errors(suite):
    suite.write(
        test_a="""
        @pytest.fixture(scope="module")
        def gpu(): log("set up")
        @pytest.fixture(scope="module")
        def broken(): log("tried"); 1 / 0
        @pytest.mark.skip
        def test_skipped(gpu): pass
        def test_a(broken): pass
        def test_b(broken): pass
        """
    )
    assert suite.serial("--isolate").counts == {"skipped": 1, "error": 2}
    assert suite.log.lines() == ["tried"]


def test_isolation_loses_no_error_log_or_finalizer_of_a_wider_fixture(suite):
    suite.write(
        test_a="""
        @pytest.fixture(scope="module", params=[1, 2])
        def version(request):
            yield
            assert request.param == 2, "no clean end"
        def test_version(version): pass
        """,
        test_b="""
        import logging
        @pytest.fixture(scope="module")
        def make(request):
            logging.warning("factory %s", "ready")
            yield lambda name: request.addfinalizer(lambda: log(name))
            log("down")
        def test_one(make): make("one")
        def test_two(make): make("two")
        """,
    )
    outcome = suite.run("--isolate", "-rPE", processes=1)
    assert outcome.counts == {"passed": 3, "error": 1}
    assert "test_version[2] - AssertionError: no clean end" in outcome
    assert outcome.output.count("factory ready") == 1
    assert suite.log.lines() == ["one", "two", "down"]


def test_the_memory_limit_fails_one_test(suite):
    suite.write(
        test_a="""
        def test_greedy(): hoard = b"x" * 250 * 10**6; hang()
        def test_modest(): pass
        """
    )
    outcome = suite.run("--max-memory=200M")
    assert outcome.counts == {"passed": 1, "failed": 1}
    assert "past the max-memory limit of 200 MB" in outcome


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_time_limit_fails_one_test_and_teardown_runs(suite, flags):
    suite.write(
        test_a="""
        import unittest
        pytestmark = pytest.mark.time_limit(LIMIT)

        @pytest.fixture
        def outer(request):
            yield; log(request.node.name)
        @pytest.fixture(scope="module")
        def slow_once():
            if not os.path.exists("log.tried"):
                open("log.tried", "w").close(); hang()
        @pytest.fixture
        def stuck(outer):
            now = time.monotonic(); yield; hang(now)

        def test_call(outer): hang()
        def test_teardown(stuck): pass
        def test_setup(slow_once): pass
        @pytest.mark.xfail
        def test_xfail(outer): hang()
        @pytest.mark.time_limit(0)
        def test_fine(slow_once, outer): pass

        class TestUnit(unittest.TestCase):
            def tearDown(self): log("tearDown")
            def test_it(self):
                self.addCleanup(log, "cleanup"); hang()
        """
    )
    outcome, _ = suite.with_enough_time(lambda _: suite.run("-rA", *flags, processes=1), hangs=5)
    bad = {
        line.split()[1].rpartition("::")[2]
        for line in outcome.output.splitlines()
        if "timed out" in line and "::" in line
    }
    assert bad == {"test_call", "test_teardown", "test_setup", "test_xfail", "test_it"}
    assert "PASSED test_a.py::test_fine" in outcome
    assert "paramixel/worker" not in outcome
    assert suite.log.lines() == [
        "test_call",
        "test_teardown",
        "test_xfail",
        "test_fine",
        "tearDown",
        "cleanup",
    ]


def test_a_test_that_cannot_be_interrupted_is_killed(suite):
    suite.write(
        test_a="""
        @pytest.mark.time_limit(LIMIT)
        def test_in_c(): print("entering"); hang_in_c()
        def test_fine(): pass
        """
    )
    outcome, limit = suite.with_enough_time(lambda _: suite.run("--grace=1"), hangs=1)
    assert outcome.counts == {"passed": 1, "failed": 1}
    assert f"timed out after {limit}s; it was killed" in outcome
    assert "in test_in_c" in outcome and "\nentering\n" in outcome


HANGING = """
@pytest.fixture(scope="session")
def db():
    yield; log("session down")
@pytest.fixture
def row(db):
    yield; log("row down")
def test_first(): pass
def test_hangs(row): log(f"pid {os.getpid()}"); log("stuck"); wait_for("never")
def test_never(): log("never")
"""


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGTERM)]
)
def test_a_signal_runs_the_teardown_and_writes_the_reports(suite, send, number):
    suite.write(test_a=HANGING)
    process = suite.start(*PYTEST, "--processes=1", "--junitxml=junit.xml")
    wait_until(lambda: "stuck" in suite.log.lines())
    send(process.pid, number)
    outcome = suite.finish(process)
    assert (outcome.code, outcome.counts) == (2, {"passed": 1})
    assert suite.log.lines()[2:] == ["row down", "session down"]
    assert suite.junit() == [("test_a", "test_first", [])]
    assert "test_a.py::test_hangs was interrupted" in outcome and "in test_hangs" in outcome


def test_no_worker_outlives_a_killed_run(suite):
    suite.write(test_a=HANGING)
    process = suite.start(*PYTEST, "--processes=1")
    wait_until(lambda: "stuck" in suite.log.lines())
    process.kill()
    suite.finish(process)
    suite.assert_logged_processes_are_gone()


def test_leaks_are_reported_and_ended(suite):
    suite.write(
        test_a="""
        import subprocess, threading
        def test_process():
            child = subprocess.Popen(["sleep", "600"], start_new_session=True)
            log(f"pid {child.pid}"); child.returncode = 0
        def test_thread(): threading.Thread(target=time.sleep, args=[600], name="sleeper").start()
        """
    )
    outcome = suite.run("--grace=0.2")
    assert outcome.code == 0
    assert "test_a.py::test_process leaked the process" in outcome
    assert "leaked the thread 'sleeper'" in outcome
    suite.assert_logged_processes_are_gone()


def test_tests_may_abuse_their_process(suite):
    suite.write(
        test_a="""
        import multiprocessing
        @pytest.fixture
        def once():
            yield; log("teardown")
        def test_forks(once):
            if pid := os.fork(): os.waitpid(pid, 0)
        def test_closes(): os.close(1); os.close(2)
        def test_closes_streams(): sys.stdout.close()
        def test_replaces(): sys.stdout = None
        def test_moves(): os.chdir("/")
        def test_patches(monkeypatch):
            for name in ("time", "monotonic", "perf_counter"): monkeypatch.setattr(time, name, None)
        def test_pool():
            with multiprocessing.Pool(1) as pool: assert pool.map(abs, [-1]) == [1]
        def test_signals():
            signal.signal(signal.SIGALRM, lambda *_: log("alarm")); signal.raise_signal(signal.SIGALRM)
        def test_last(): print("still" + " heard"); assert False
        """
    )
    outcome = suite.run("--junitxml=junit.xml", processes=1)
    assert (outcome.counts["passed"], outcome.counts["failed"]) == (8, 1)
    assert "still heard" in outcome
    assert suite.log.lines() == ["teardown", "alarm"]
    assert len(suite.junit()) == 9


def test_a_flood_keeps_its_start_and_its_end(suite):
    suite.write(
        test_a="""
        def test_it():
            print("<" + "start>")
            for _ in range(40): os.write(1, b"x" * 2**20)
            print("<" + "end>"); assert False
        """
    )
    outcome = suite.run()
    assert "<start>" in outcome and "<end>" in outcome and "bytes dropped" in outcome
    assert len(outcome.output) < 2**20 and "\0" not in outcome


def test_odd_exceptions_and_text_travel(suite):
    suite.write(
        test_a="""
        class Odd(Exception):
            def __init__(self, a, b): super().__init__(lambda: 0)
            def __str__(self): raise ValueError
        def test_odd(): raise Odd(1, 2)
        def test_group(): raise ExceptionGroup("both", [KeyError("left"), OSError("right")])
        def test_deep(): test_deep()
        def test_text(): os.write(1, b"\\xff\\0"); raise ValueError("\\ud800 \\0 \\x1b[31m ]]>")
        def test_text_then_crash(): os.write(1, b"\\xff\\0]]>"); segfault()
        """
    )
    outcome = suite.run("--junitxml=junit.xml", "-o", "junit_logging=all")
    assert outcome.counts == {"failed": 5}
    assert "RecursionError" in outcome and "OSError: right" in outcome
    assert len(suite.junit()) == 5


def test_threads_from_an_import_make_auto_spawn(suite):
    suite.write(
        test_a="""
        import threading
        thread = threading.Thread(target=time.sleep, args=[600], daemon=True); thread.start()
        def test_it(): assert thread.is_alive()
        """
    )
    outcome = suite.run("-v")
    assert outcome.code == 0
    assert "by spawn, since 1 other thread is running" in outcome


def test_workers_get_their_share_of_threads_and_their_own_random_numbers(suite):
    test = """
    import random
    limit = os.environ["OMP_NUM_THREADS"]
    def test_it(): log(random.random()); log({!r}); wait_for({!r})
    """
    suite.write(test_a=test.format("a", "b"), test_b=test.format("b", "a"))
    assert suite.run().code == 0
    assert len(set(suite.log.lines())) == 4


def test_strict_interpreter_flags_find_nothing_of_ours(suite, start_method):
    suite.write(test_a="def test_it(): assert sys.flags.dev_mode")
    outcome = suite.command(
        sys.executable, "-Xdev", "-Werror", "-m", "pytest", "--isolate", "--start-method", start_method
    )
    assert (outcome.code, outcome.counts) == (0, {"passed": 1})
    assert "Warning" not in outcome


def test_a_closed_pipe_ends_the_run_without_a_traceback_of_ours(suite):
    suite.write(test_a="def test_it(): log(f'pid {os.getpid()}'); wait_for('closed')")
    reader = "head -1; while [ ! -s log ]; do sleep 0.01; done; exec <&-; echo closed >> log"
    script = f"{shlex.join(PYTEST)} --processes=1 -v | {{ {reader}; }}"
    outcome = suite.command("sh", "-c", script)
    assert "paramixel" not in outcome
    suite.assert_logged_processes_are_gone()
