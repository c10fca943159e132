import pytest

MODES = [
    (),
    ("--start-method", "spawn"),
    ("--isolate",),
    ("--split", "test"),
    ("--split", "test", "--start-method", "spawn"),
    ("--split", "test", "--isolate"),
    ("-n", "0"),
]

EVERY_KIND = """
    import asyncio, doctest, warnings

    def double(x):
        '''
        >>> double(2)
        4
        '''
        return 2 * x

    def wrong():
        '''
        >>> 1
        2
        '''

    def setUpModule():
        global READY
        READY = True

    class Plain(unittest.TestCase):
        test_data = [1]
        @classmethod
        def setUpClass(cls): cls.ready = READY
        def test_passes(self): self.assertTrue(self.ready)
        def test_fails(self): self.assertEqual(1, 2)
        def test_errs(self): {}["key"]
        def test_exits(self): sys.exit(0)
        def test_skips(self): self.skipTest("not today")
        @unittest.skip("never")
        def test_skipped(self): crash()
        @unittest.expectedFailure
        def test_expected(self): self.fail()
        @unittest.expectedFailure
        def test_unexpected(self): pass
        def test_bad_cleanup(self): self.addCleanup(lambda: 1 / 0)
        def test_subtests(self):
            for i in range(4):
                with self.subTest(i=i):
                    if i == 0: self.skipTest("zero")
                    self.assertEqual(i, 2)
        def test_skipped_subtest(self):
            with self.subTest("inner"): self.skipTest("no")
        def test_warning_filter(self):
            with warnings.catch_warnings(record=True) as seen:
                warnings.warn("old", PendingDeprecationWarning)
            self.assertEqual(len(seen), 1)
        def test_result_is_usual(self):
            self.assertIsInstance(self._outcome.result.failures, list)

    @unittest.skip("whole class")
    class Skipped(unittest.TestCase):
        @classmethod
        def setUpClass(cls): crash()
        def test_it(self): crash()

    class Async(unittest.IsolatedAsyncioTestCase):
        async def asyncSetUp(self): self.loop = asyncio.get_running_loop()
        async def test_passes(self): self.assertIs(self.loop, asyncio.get_running_loop())
        async def test_fails(self): self.fail()

    class Single(unittest.TestCase):
        def runTest(self): pass

    class Overrides(unittest.TestCase):
        def id(self): return "own id"
        def __call__(self, result):
            self.called = True
            return super().__call__(result)
        def run(self, result):
            self.ran = True
            return super().run(result)
        def test_it(self): self.assertTrue(self.called and self.ran)

    MODE = "plain"
    class Mode(unittest.TestCase):
        def test_is_special(self): self.assertEqual(MODE, "special")

    class Special(unittest.TestSuite):
        def run(self, result):
            global MODE
            MODE = "special"
            try: return super().run(result)
            finally: MODE = "plain"

    def load_tests(loader, tests, pattern):
        tests.addTest(Special([Mode("test_is_special")]))
        tests.addTests([doctest.DocTestSuite(sys.modules[__name__]), unittest.FunctionTestCase(lambda: None)])
        return tests
"""


@pytest.mark.parametrize("mode", MODES, ids=" ".join)
def test_every_kind_of_test_has_its_serial_outcome(suite, mode):
    suite.write(EVERY_KIND)
    expected = suite.serial("test_it")
    assert len(expected) == 23
    assert suite.run(*mode).tests == expected


def test_each_of_many_long_subtest_tracebacks_is_shown_once(suite):
    suite.write(
        """
        class A(unittest.TestCase):
            def test_it(self):
                for i in range(100):
                    with self.subTest(i=i): self.fail("x" * 10_000)
        """
    )
    test = suite.run()["test_it.A.test_it"]
    assert test["message"].startswith("subTest (i=0): AssertionError")
    assert [test["traceback"].count(f"subTest (i={i}):\nTraceback") for i in range(100)] == [1] * 100


def test_details(suite):
    suite.write(EVERY_KIND)
    run = suite.run()
    subtests = run["test_it.Plain.test_subtests"]
    assert subtests["message"].startswith("subTest (i=1): ")
    assert subtests["traceback"].count("Traceback") == 2
    assert "subTest (i=3):\nTraceback" in subtests["traceback"]
    assert "unittest/case.py" not in subtests["traceback"] + run["test_it.Plain.test_fails"]["traceback"]
    assert "adapters" not in run["test_it.Plain.test_errs"]["traceback"]
    assert run["test_it.Plain.test_skips"]["message"] == "not today"
    assert "unexpected success" in run["test_it.Plain.test_unexpected"]["message"]


FIXTURES = """
    unittest.addModuleCleanup(log, "import cleanup")
    def setUpModule():
        log("module up")
        unittest.addModuleCleanup(log, "module cleanup")
    def tearDownModule(): log("module down")
    class A(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            log("A up")
            cls.addClassCleanup(log, "A cleanup")
        @classmethod
        def tearDownClass(cls): log("A down")
        def test_1(self): log("A 1")
        def test_2(self): log("A 2")
    class B(unittest.TestCase):
        def test_1(self): self.addClassCleanup(log, "B cleanup")
    class Broken(unittest.TestCase):
        @classmethod
        def setUpClass(cls):
            cls.addClassCleanup(log, "Broken cleanup")
            raise ValueError("no database")
        @classmethod
        def tearDownClass(cls): log("Broken down")
        def test_1(self): log("Broken 1")
    class Skips(unittest.TestCase):
        @classmethod
        def setUpClass(cls): raise unittest.SkipTest("no GPU")
        def test_1(self): log("Skips 1")
    class Suite(unittest.TestSuite):
        def run(self, result): return super().run(result)
    def load_tests(loader, tests, pattern):
        return unittest.TestSuite([tests, Suite([A("test_1")]), B("test_1")])
"""


@pytest.mark.parametrize("mode", [(), ("--isolate",), ("-n", "0"), ("-n", "0", "--isolate")], ids=" ".join)
def test_fixtures_run_in_the_serial_order(suite, mode):
    suite.write(FIXTURES)
    suite.serial("test_it")
    expected = suite.take_log()
    run = suite.run(*mode)
    assert suite.take_log() == expected
    assert "no database" in run["test_it.Broken/setUpClass"]["message"]
    assert run.tests["test_it.Broken.test_1"] == "skipped"
    assert run["test_it.Skips.test_1"]["message"] == "no GPU"
    assert run.code == 1


def test_a_selected_test_keeps_its_fixtures_and_its_suite(suite):
    suite.write(FIXTURES)
    for mode in "fork", "spawn":
        run = suite.run("test_it.A.test_1#2", "--start-method", mode)
        assert run.tests == {"test_it.A.test_1#2": "passed"}
        assert suite.take_log()[:5] == ["module up", "A up", "A 1", "A down", "A cleanup"]


def test_late_cleanups_run_and_can_fail_the_run(suite):
    suite.write("""
        class A(unittest.TestCase):
            def test_class(self): self.addClassCleanup(lambda: 1 / 0)
            def test_module(self): unittest.addModuleCleanup(lambda: [][0])
    """)
    run = suite.run()
    assert set(run.tests.values()) == {"passed"}
    assert "ZeroDivisionError" in run["test_it.A"]["traceback"]
    assert "IndexError" in run.errors[0]
    assert run.code == 1


def test_split_tests_set_up_once_in_each_worker(suite):
    suite.write("""
        def setUpModule(): log(f"{os.getpid()} module up")
        def tearDownModule(): log(f"{os.getpid()} module down")
        class A(unittest.TestCase):
            @classmethod
            def setUpClass(cls): log(f"{os.getpid()} up")
            @classmethod
            def tearDownClass(cls): log(f"{os.getpid()} down")
            def meet(self):
                while open("log").read().count("module up") < 2: time.sleep(0.01)
            test_1 = test_2 = test_3 = test_4 = meet
    """)
    assert suite.run("--split", "test", "--timeout", "30").code == 0
    by_worker = {}
    for line in suite.take_log():
        pid, _, event = line.partition(" ")
        by_worker.setdefault(pid, []).append(event)
    assert list(by_worker.values()) == [["module up", "up", "down", "module down"]] * 2


def test_a_suite_that_runs_its_tests_twice_can_fail_the_second_time(suite):
    suite.write("""
        class A(unittest.TestCase):
            runs = 0
            def test_it(self):
                A.runs += 1
                self.assertEqual(A.runs, 1)
        class Twice(unittest.TestSuite):
            _cleanup = False
            def run(self, result):
                super().run(result)
                return super().run(result)
        def load_tests(loader, tests, pattern): return Twice([A("test_it")])
    """)
    run = suite.run()
    assert "2 != 1" in run["test_it/Twice"]["message"]
    assert run.code == 1


def test_a_retry_gets_a_fresh_instance(suite):
    suite.write("""
        class A(unittest.TestCase):
            def test_it(self):
                self.assertFalse(hasattr(self, "used"))
                self.used = True
                log(self.id())
                self.assertEqual(open("log").read().count(self.id()), 2)
        class B(A):
            def __init__(self, name): super().__init__(name)
    """)
    run = suite.run("--retries", "1")
    assert run.code == 0
    assert [len(run[id]["attempts"]) for id in run.tests] == [1, 1]


def test_a_skip_on_import_is_a_skip(suite):
    suite.write("raise unittest.SkipTest('no GPU')")
    run = suite.run()
    assert (run.code, run["test_it"]["status"], run["test_it"]["message"]) == (0, "skipped", "no GPU")


def test_files_of_one_name_run_in_spawned_workers(suite):
    for name in "a", "b":
        (suite.folder / name).mkdir()
        suite.write(
            f"""
            import paramixel as px
            class A(unittest.TestCase):
                def test_it(self): log("test {name}")
            def step(): log("step {name}")
            @px.action_factory
            def make():
                log("factory {name}")
                return step
            """,
            f"{name}/test_same.py",
        )
    assert suite.run("--start-method", "spawn").code == 0
    assert sorted(suite.take_log()) == [
        f"{what} {name}" for what in ("factory", "step", "test") for name in "ab"
    ]


def test_spawned_workers_must_find_the_same_tests(suite):
    suite.write("""
        class A(unittest.TestCase): pass
        setattr(A, f"test_{os.getpid()}", lambda self: None)
    """)
    done = suite.python("-m", "paramixel", "run", "--start-method", "spawn")
    assert done.returncode == 2
    assert "different set of tests in test_it" in done.stderr


def test_the_runner_needs_no_hooks_from_its_caller(suite):
    suite.write("class A(unittest.TestCase):\n    def test_it(self): log('ran')")
    code = "from paramixel import Configuration, Resolver, Runner"
    code += "; Runner(Configuration(start_method='spawn')).run(Resolver().resolve())"
    assert suite.python("-c", code).returncode == 0
    assert suite.take_log() == ["ran"]
