import json

import pytest

from tests.unittest_suites.conftest import Run

TELLING_ITS_PID = """
import os, runpy
os.environ["RUN_PID"] = str(os.getpid())
runpy.run_module("paramixel", None, "__main__")
"""

CRASHING_CLASS = """
    class A(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            log("up")
            cls.pid = os.getpid()
        @classmethod
        def tearDownClass(cls): log("down")
        def test_1(self): log("1")
        def test_2(self): crash()
        def test_3(self): log(f"3 {self.pid == os.getpid()}")
"""


@pytest.mark.parametrize(
    "mode", [(), ("--start-method", "spawn"), ("--split", "test", "-n", "1")], ids=" ".join
)
def test_a_crash_costs_one_test_and_set_up_is_rebuilt(suite, mode):
    suite.write(CRASHING_CLASS)
    run = suite.run(*mode)
    assert run.by_name() == {"test_1": "passed", "test_2": "failed", "test_3": "passed"}
    assert run["test_it.A.test_2"]["crash"]["signal"] == "SIGSEGV"
    assert suite.take_log() == ["up", "1", "up", "3 True", "down"]
    assert "3 tests: 2 passed, 1 " in run.output


def test_under_isolation_set_up_survives_a_crash(suite):
    suite.write(CRASHING_CLASS)
    assert suite.run("--isolate").by_name() == {"test_1": "passed", "test_2": "failed", "test_3": "passed"}
    assert suite.take_log() == ["up", "1", "3 False", "down"]


@pytest.mark.parametrize("mode", [(), ("--isolate",)], ids=" ".join)
def test_a_failure_is_shown_with_the_crash_that_follows_it(suite, mode):
    suite.write("""
        class A(unittest.TestCase):
            def test_1(self):
                self.addCleanup(crash)
                self.assertEqual(4, 5)
            def test_2(self): self.assertEqual(6, 7)
            def test_3(self): crash()
    """)
    run = suite.run(*mode)
    first, last = (run[f"test_it.A.test_{number}"]["traceback"] for number in (1, 3))
    assert "4 != 5" in first and "Segmentation fault" in first
    assert "!=" not in last


def test_an_isolated_test_sees_nothing_of_another(suite):
    suite.write("""
        SEEN = []
        class A(unittest.TestCase):
            def test_1(self):
                SEEN.append(1)
                self.assertEqual(SEEN, [1])
            test_2 = test_1
    """)
    assert suite.run("--isolate").code == 0
    assert suite.run().code == 1


def test_a_crash_in_a_class_fixture_spares_the_other_classes(suite):
    suite.write("""
        def setUpModule(): log("module up")
        class A(unittest.TestCase):
            @classmethod
            def setUpClass(cls): crash()
            def test_a(self): pass
        class B(unittest.TestCase):
            def test_b(self): pass
    """)
    run = suite.run()
    assert run["test_it.A/setUpClass"]["crash"]["signal"] == "SIGSEGV"
    assert run.by_name() == {"test_a": "skipped", "test_b": "passed"}
    assert suite.take_log() == ["module up"] * 2


@pytest.mark.parametrize("mode", [(), ("--start-method", "spawn"), ("--isolate",)], ids=" ".join)
def test_a_suite_of_its_own_is_resumed(suite, mode):
    suite.write("""
        class A(unittest.TestCase):
            def test_1(self): log(f"1 {MODE}")
            def test_2(self): crash()
            def test_3(self): time.sleep(60)
            def test_4(self): log(f"4 {MODE}")
        class Special(unittest.TestSuite):
            def run(self, result):
                global MODE
                MODE = "special"
                return super().run(result)
        def load_tests(loader, tests, pattern): return Special(tests)
    """)
    run = suite.run("--timeout", "1", *mode)
    assert list(run.tests.values()) == ["passed", "failed", "failed", "passed"]
    assert run["test_it.A.test_3"]["timed_out"]
    assert suite.take_log() == ["1 special", "4 special"]


def test_teardown_follows_a_time_limit(suite):
    suite.write("""
        import asyncio
        def reached():
            with open("hangs", "a") as file: file.write("x")
        class A(unittest.TestCase):
            def setUp(self): self.addCleanup(log, "cleanup")
            def tearDown(self): log("down")
            @unittest.expectedFailure
            def test_hangs(self):
                with self.subTest():
                    reached()
                    time.sleep(60)
        class B(unittest.TestCase):
            def setUp(self):
                self.addCleanup(log, "set-up cleanup")
                reached()
                time.sleep(60)
            def tearDown(self): log("never")
            def test_set_up_hangs(self): log("never")
        class C(unittest.IsolatedAsyncioTestCase):
            async def asyncTearDown(self): log("async down")
            async def note(self): log("async cleanup")
            async def test_awaits(self):
                self.addAsyncCleanup(self.note)
                reached()
                await asyncio.sleep(60)
        class D(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                cls.addClassCleanup(log, "class cleanup")
                reached()
                time.sleep(60)
            def test_never(self): log("never")
    """)
    # Again with a longer limit if a busy machine kept a test from reaching its hang.
    for limit in ("0.5", "3", "12"):
        for name in ("log", "hangs"):
            (suite.folder / name).write_text("")
        run = suite.run("--timeout", limit, "--split", "file")
        if (suite.folder / "hangs").read_text() == "xxxx":
            break
    assert suite.take_log() == [
        "down",
        "cleanup",
        "set-up cleanup",
        "async down",
        "async cleanup",
        "class cleanup",
    ]
    hung = ["A.test_hangs", "B.test_set_up_hangs", "C.test_awaits", "D/setUpClass"]
    assert [run[f"test_it.{id}"].get("timed_out") for id in hung] == [True] * 4
    assert "time.sleep(60)" in run["test_it.A.test_hangs"]["traceback"]


def test_a_test_that_raises_keyboard_interrupt_fails_alone(suite):
    suite.write("""
        class A(unittest.TestCase):
            def tearDown(self): log("down")
            def test_1(self): raise KeyboardInterrupt
            def test_2(self): os._exit(0)
            def test_3(self): pass
    """)
    run = suite.run()
    assert list(run.tests.values()) == ["failed", "failed", "passed"]
    assert (run.code, suite.take_log()) == (1, ["down", "down"])


def test_teardown_follows_ctrl_c(suite):
    suite.write("""
        def tearDownModule(): log("module down")
        class A(unittest.TestCase):
            @classmethod
            def tearDownClass(cls): log("class down")
            def tearDown(self): log("down")
            def test_1(self):
                os.kill(int(os.environ["RUN_PID"]), signal.SIGINT)
                wait_for_a_signal()
            def test_2(self): log("never")
    """)
    assert suite.python("-c", TELLING_ITS_PID, "run").returncode == 130
    assert suite.take_log() == ["down", "class down", "module down"]


def test_a_signal_runs_the_class_cleanups_that_a_test_has_added(suite):
    suite.write("""
        class T(unittest.TestCase):
            def test_1(self):
                self.addClassCleanup(log, "cleaned")
                os.kill(int(os.environ["RUN_PID"]), signal.SIGINT)
                wait_for_a_signal()
    """)
    assert suite.python("-c", TELLING_ITS_PID, "run").returncode == 130
    assert suite.take_log() == ["cleaned"]


def test_a_class_cleanup_that_crashes_after_a_stop_is_not_blamed_on_a_test(suite):
    suite.write("""
        class T(unittest.TestCase):
            def test_1(self):
                self.addClassCleanup(crash)
                os.kill(int(os.environ["RUN_PID"]), signal.SIGINT)
                wait_for_a_signal()
    """)
    done = suite.python("-c", TELLING_ITS_PID, "run", "--report", "report.json")
    run = Run(json.loads((suite.folder / "report.json").read_text()), done)
    assert "crash" not in run["test_it.T.test_1"]
    assert run["test_it.T"]["crash"]["signal"] == "SIGSEGV"
