import json

import pytest

ALONE = """
def alone():
    os.mkdir("held"); time.sleep(0.02); os.rmdir("held")
"""


@pytest.mark.parametrize("with_xdist", [False, True])
def test_xdists_names_work(suite, with_xdist, start_method):
    suite.plugins += ["xdist"] * with_xdist
    test = """
    def test_it(worker_id, testrun_uid, request):
        assert worker_id == os.environ["PYTEST_XDIST_WORKER"] == request.config.workerinput["workerid"]
        assert os.environ["PYTEST_XDIST_WORKER_COUNT"] == "2"
        assert testrun_uid == os.environ["PYTEST_XDIST_TESTRUNUID"]
        log(worker_id); log(testrun_uid); wait_for("gw0"); wait_for("gw1")
    """
    suite.write(test_a=test, test_b=test)
    assert suite.run("--start-method", start_method).code == 0
    assert len(set(suite.log.lines())) == 3


def test_a_serial_run_is_the_master(suite):
    suite.write(test_a="def test_it(worker_id, testrun_uid): assert worker_id == 'master' and testrun_uid")
    assert suite.serial().code == suite.run(processes=0).code == 0


def test_a_workers_name_that_is_read_on_import_is_its_own(suite):
    suite.write(
        conftest="DATABASE = os.getenv('PYTEST_XDIST_WORKER', 'main')",
        test_a="from conftest import DATABASE\ndef test_it(worker_id): assert DATABASE == worker_id",
    )
    outcome = suite.run("-v")
    assert outcome.code == 0
    assert "by spawn, since PYTEST_XDIST_WORKER was read on import" in outcome


def test_plugins_can_add_to_the_worker_input(suite, start_method):
    suite.plugins.append("xdist")
    suite.write(
        conftest="def pytest_configure_node(node): node.workerinput['port'] = node.gateway.id + '-port'",
        test_a="def test_it(request): assert request.config.workerinput['port'] == 'gw0-port'",
    )
    assert suite.run("--start-method", start_method).code == 0


@pytest.mark.parametrize("split", ["auto", "test"])
def test_a_files_tail_does_not_wait_behind_a_slow_test(suite, split):
    suite.write(test_a="def test_slow(): wait_for('tail')\ndef test_tail(): log('tail')")
    assert suite.run(f"--split={split}").counts == {"passed": 2}


def test_split_file_runs_a_file_in_order_in_one_worker(suite):
    suite.write(
        test_a="""
        @pytest.mark.parametrize("n", range(4))
        def test_it(n, worker_id): log(f"{worker_id} {n}"); time.sleep(0.3)
        """
    )
    assert suite.run("--split=file").code == 0
    assert suite.log.lines() == [f"gw0 {n}" for n in range(4)]


def test_an_xdist_group_stays_in_one_worker(suite):
    tests = """
    @pytest.mark.xdist_group(name="db")
    @pytest.mark.parametrize("n", range(5))
    def test_it(n, worker_id): log(worker_id); time.sleep(0.01)
    """
    suite.write(test_a=tests, test_b=tests, test_c=tests)
    assert suite.run("--split=test", "--strict-markers").counts == {"passed": 15}
    assert len(set(suite.log.lines())) == 1


@pytest.mark.parametrize("flags", [[], ["--split=test", "--start-method=spawn"], ["--isolate"]])
def test_holders_of_a_lock_never_overlap(suite, flags):
    tests = """
@pytest.mark.exclusive("{}")
@pytest.mark.exclusive("{}")
@pytest.mark.parametrize("n", range(4))
def test_it(n): alone()
@pytest.mark.exclusive("disk")
def test_dies(): segfault()
"""
    suite.write(test_a=ALONE + tests.format("disk", "net"), test_b=ALONE + tests.format("net", "disk"))
    assert suite.run(*flags).counts == {"passed": 8, "failed": 2}


def test_the_marks_of_timeout_and_forked_work_without_those_plugins(suite):
    suite.write(
        test_a="""
        seen = []
        @pytest.mark.timeout(LIMIT, method="thread")
        def test_hangs(): hang()
        @pytest.mark.forked
        def test_dirties(): seen.append(1)
        def test_clean(): assert not seen
        """
    )
    outcome, _ = suite.with_enough_time(lambda _: suite.run("--strict-markers", processes=1), hangs=1)
    assert outcome.counts == {"passed": 2, "failed": 1}


@pytest.mark.parametrize("method", ["signal", "thread"])
def test_pytest_timeout_works_beside_it(suite, method):
    suite.plugins += ["timeout", "xdist"]
    suite.write(test_a="@pytest.mark.timeout(LIMIT)\ndef test_hangs(): hang()\ndef test_fine(): pass")
    flags = "--time-limit=60", "--timeout=50", f"--timeout-method={method}"
    outcome, _ = suite.with_enough_time(lambda _: suite.run(*flags), hangs=1)
    assert outcome.counts == {"passed": 1, "failed": 1}


@pytest.mark.parametrize("plugins", [[], ["timeout"]])
def test_timeout_ends_a_test_that_is_stuck_in_native_code(suite, plugins):
    suite.plugins += plugins
    suite.write(
        test_a="""
        def test_stuck(): hang_in_c()
        @pytest.mark.timeout(LIMIT)
        def test_marked(): hang_in_c()
        @pytest.mark.timeout(0)
        def test_unlimited(): time.sleep(LIMIT + 1.2)
        """
    )
    outcome, limit = suite.with_enough_time(
        lambda limit: suite.run("--timeout", str(limit + 1), "--grace=0.1", "--split=test"), hangs=2
    )
    assert outcome.counts == {"passed": 1, "failed": 2}
    assert f"test_stuck - timed out after {limit + 1}s" in outcome
    assert f"test_marked - timed out after {limit}s" in outcome


def test_pytest_timeouts_limit_bounds_the_last_teardown_and_func_only_stays_its_own(suite):
    suite.plugins.append("timeout")
    suite.write(
        test_a="""
        @pytest.fixture(scope="session")
        def stuck(): yield; hang_in_c()
        @pytest.fixture
        def slow(): time.sleep(LIMIT + 1.2)
        @pytest.mark.timeout(0)
        def test_a(stuck): log("a"); wait_for("b")
        @pytest.mark.timeout(LIMIT, func_only=True)
        def test_call_only(slow): log("called"); hang()
        """,
        test_b="@pytest.mark.timeout(0)\ndef test_b(): log('b'); wait_for('a')",
    )
    outcome, _ = suite.with_enough_time(
        lambda limit: suite.run(f"--timeout={limit + 1}", "--grace=0.1", "--split=file"), hangs=2
    )
    assert outcome.counts == {"passed": 2, "failed": 1, "error": 1}
    assert "from pytest-timeout" in outcome
    assert "called" in suite.log.lines()


def test_the_values_of_flags_are_not_taken_for_paths(suite):
    (suite.folder / "pytest.ini").write_text("[pytest]\npythonpath = .\ntestpaths = src/checks\n")
    suite.write(**{"src/checks/conftest": "def pytest_addoption(parser): parser.addoption('--db')"})
    suite.write(**{"src/checks/test_a": "def test_it(): pass"})
    for _ in range(2):
        assert suite.run("--timeout", "60", "--report", "r.json", "--db=x").counts == {"passed": 1}
        assert (suite.folder / "r.json").exists()


def test_a_conftest_or_plugin_keeps_a_flag_of_the_same_name(suite):
    suite.plugins.append("rival")
    suite.write(
        rival="def pytest_addoption(parser): parser.addoption('--isolate', action='store_true')",
        conftest="""
        def pytest_addoption(parser):
            parser.addoption("--split", default="train")
            parser.addoption("--timeout", type=float)
        """,
        test_a="""
        def test_it(pytestconfig, worker_id):
            time.sleep(0.1)
            log([worker_id, *map(pytestconfig.getoption, ("split", "timeout", "isolate"))])
        """,
    )
    assert suite.serial("--isolate").code == suite.run("--timeout=0.01").code == 0
    assert suite.log.lines() == ["['master', 'train', None, True]", "['gw0', 'train', 0.01, False]"]
    assert "--max-memory" in suite.serial("--help")


@pytest.mark.parametrize(
    ("flags", "test", "message"),
    [
        (["--processes=2", "-n2"], "", "--processes and pytest-xdist's -n both start workers"),
        (["--processes=many"], "", "--processes must be 'auto' or a whole number"),
        (["--time-limit=soon"], "", "--time-limit must be a number of seconds"),
        (["--shard=3/2"], "", "--shard must be K/N"),
        (
            ["--isolate"],
            "@pytest.mark.time_limit('x')",
            "test_a.py::test_it: the time_limit mark needs a number",
        ),
        (["--isolate"], "@pytest.mark.exclusive", "test_a.py::test_it: in the exclusive mark"),
    ],
)
def test_bad_input_gets_one_clear_error(suite, flags, test, message):
    suite.plugins.append("xdist")
    suite.write(test_a=f"{test}\ndef test_it(): pass")
    outcome = suite.serial(*flags)
    assert outcome.code == 4
    assert message in outcome and "Traceback" not in outcome


def test_limits_come_from_pyproject_too(suite):
    (suite.folder / "pyproject.toml").write_text("[tool.paramixel]\ntimeout = 0.2\n")
    suite.write(test_a="def test_it(): time.sleep(600)")
    assert "timed out after 0.2s" in suite.run()


def test_shards_run_each_test_once_whatever_the_order_and_the_cache(suite):
    tests = """
    import random
    @pytest.mark.parametrize("n", random.sample(range({0}), {0}))
    def test_it(n, request): log(request.node.nodeid); assert n
    """
    suite.write(test_a=tests.format(30), test_b=tests.format(3), test_c=tests.format(4))
    shards = []
    for number, flags in enumerate([[], ["--processes=2"], ["--processes=2", "--start-method=spawn"]], 1):
        suite.serial(f"--shard={number}/3", *flags)
        shards.append(suite.take_log())
    everything = [id for shard in shards for id in shard]
    assert len(everything) == len(set(everything)) == 37
    assert all(shards)
    for number, shard in enumerate(shards, 1):
        suite.serial(f"--shard={number}/3", "--lf")
        assert set(suite.take_log()) <= set(shard)


def test_shards_are_balanced_by_a_report_and_their_reports_merge(suite):
    suite.write(test_slow="def test_it(): log('slow')")
    suite.write(**{f"test_{n}": "def test_it(): log('quick')" for n in range(4)})
    suite.run("--paramixel-report=earlier.json")
    suite.take_log()
    report = json.loads((suite.folder / "earlier.json").read_text())
    for file in report["root"]["children"]:
        for node in (file, *file["children"]):
            node["duration"] = 10.0 if "slow" in node["id"] else 0.1
    (suite.folder / "earlier.json").write_text(json.dumps(report))
    shards = []
    for number in (1, 2):
        suite.run(
            f"--shard={number}/2", "--shard-durations=earlier.json", f"--paramixel-report={number}.json"
        )
        shards.append(suite.take_log())
    assert sorted(shards) == [["quick"] * 4, ["slow"]]
    assert suite.paramixel("report", "1.json", "2.json", "--report", "all.json").code == 0
    assert json.loads((suite.folder / "all.json").read_text())["counts"]["passed"] == 5


def test_an_empty_shard_passes(suite):
    suite.write(test_a="def test_it(): pass")
    assert [suite.run(f"--shard={number}/2").code for number in (1, 2)] == [0, 0]
