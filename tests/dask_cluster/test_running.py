import signal
import sys
import threading

import psutil
import pytest

from tests.dask_cluster.conftest import leftovers
from tests.engine.reference_runs import check_in_one_run
from tests.helpers import is_gone, wait_until
from tests.unittest_suites.conftest import Suite as UnittestSuite


def test_the_reference_trees(cluster, tmp_path):
    threads = threading.enumerate()
    report = check_in_one_run(tmp_path, dask=cluster.address)
    assert not leftovers(cluster)
    assert threading.enumerate() == threads
    assert not report.warnings


def test_a_real_unittest_suite_has_the_serial_runs_outcomes(cluster, tmp_path):
    suite, target = UnittestSuite(tmp_path), "simplejson.tests.all_tests_suite"
    expected = suite.serial(target)
    assert list(expected.values()).count("passed") > 100
    assert suite.run(target, "--dask", cluster.address).tests == expected


def test_a_pytest_suite(cluster, suite):
    suite.write("tests/conftest.py", "import pytest\n@pytest.fixture(scope='session')\ndef db(): return 3")
    suite.write(".pytest.ini", "[pytest]\nxfail_strict = true")
    suite.module(
        """
        def test_shipped(db): assert db == 3 and "mirror" in __file__
        def test_settings(pytestconfig): assert pytestconfig.getini("xfail_strict")
        def test_crashes(): ctypes.string_at(0)
        def test_afterwards(tmp_path): tmp_path.joinpath("file").touch()
        """,
        "tests/test_it.py",
    )
    assert "3 passed, 1 failed (1 crashed)" in suite.on(cluster, code=1).stdout


def test_pytest_workers_have_small_numbers_and_temporary_folders_that_are_removed(cluster, suite):
    suite.write("tests/conftest.py", "import os\nassert len(os.environ.get('PARAMIXEL_WORKER', '')) < 3")
    suite.module(
        f"""
        def test_crashes(tmp_path, worker_id):
            assert tmp_path.is_relative_to({str(cluster.folder.resolve())!r})
            ctypes.string_at(0)
        """,
        "tests/test_it.py",
    )
    assert "1 failed (1 crashed)" in suite.on(cluster, code=1).stdout
    assert not list(cluster.folder.rglob("popen-*"))


def test_both_dask_workers_run_actions_at_once_and_no_port_is_opened(cluster, suite, log):
    def ports():
        connections = [each for process in cluster.processes() for each in process.net_connections()]
        return {each.laddr for each in connections if each.status == psutil.CONN_LISTEN}

    before = ports()
    assert {address.ip for address in before} == {"127.0.0.1"}
    suite.tree("px.Parallel('p', [lambda: (log(dask_worker()), wait_for('go'))] * 2)")
    process = suite.start("run", "--dask", cluster.address)
    wait_until(lambda: len(log.lines()) == 2)
    assert set(map(int, log.lines())) == set(cluster.workers().values())
    assert ports() == before
    for each in psutil.Process(process.pid).children(recursive=True):
        assert psutil.CONN_LISTEN not in [connection.status for connection in each.net_connections()]
    log.add("go")
    assert suite.finish(process).returncode == 0


def test_a_segfault_costs_one_action_which_is_not_rerun(cluster, suite, log):
    suite.tree(
        "px.Sequential('s', [first, crash, last], dependent=False)",
        """
        def first(): log("first")
        def last(): log("last")
        def crash():
            log("crash")
            print("last words")
            ctypes.string_at(0)
        """,
    )
    suite.on(cluster, code=1)
    crash = suite.results()["crash"]
    assert (crash["crash"]["signal"], crash["stdout"]) == ("SIGSEGV", "last words\n")
    assert f'File "{suite.folder}/test_it.py"' in crash["traceback"]
    assert suite.statuses("first", "last") == ["passed", "passed"]
    assert log.lines() == ["first", "crash", "last"]


def test_a_time_limit_interrupts_and_then_kills(cluster, suite):
    suite.tree(
        "px.Parallel('p', [px.Timeout('a', hang, seconds=1), px.Timeout('b', deaf, seconds=1), fine])",
        """
        def fine(): pass
        def deaf():
            while True:
                try:
                    hang()
                except BaseException:
                    pass
        """,
    )
    suite.on(cluster, "--grace", "1", code=1)
    results = suite.results()
    assert results["hang"]["timed_out"] and "in hang" in results["hang"]["traceback"]
    assert results["deaf"]["timed_out"] and "killed" in results["deaf"]["message"]
    assert results["fine"]["status"] == "passed"
    assert 0 < results["hang"]["started"] < suite.report()["duration"] - 0.9


def test_max_memory(cluster, suite):
    suite.tree("px.Direct('hog', lambda: (b'x' * 200_000_000, hang()))")
    suite.on(cluster, "--max-memory", "150M", code=1)
    assert "max-memory" in suite.results()["hog"]["message"]


def test_isolate(cluster, suite):
    methods = "".join(f"    def test_{n}(self): self.assertEqual(seen.pop(), 1)\n" for n in range(4))
    suite.module(f"seen = [1]\nclass T(unittest.TestCase):\n{methods}")
    assert "4 passed" in suite.on(cluster, "--isolate").stdout


def test_fail_fast(cluster, suite):
    suite.tree("px.Parallel('p', [px.Direct('bad', px.fail)] + [lambda: time.sleep(0.1)] * 1000)")
    suite.on(cluster, "--fail-fast", code=1)
    counts = suite.report()["counts"]
    assert counts["failed"] == 1 and counts["skipped"] > 500


def test_units_behind_a_slow_one_are_given_to_the_other_worker(cluster, suite):
    suite.module(
        """
        class A(unittest.TestCase):
            def test_waits(self): wait_for("b ran")
        class B(unittest.TestCase):
            def test_frees_it(self): log("b ran")
        """
    )
    assert "2 passed" in suite.on(cluster, "--timeout", "30").stdout


def test_exclusive_holds_across_workers(cluster, suite, log):
    suite.tree(
        "px.Parallel('p', [px.Exclusive('x', use, lock='db')] * 8)",
        "def use(): log('in'); time.sleep(0.02); log('out')",
    )
    suite.on(cluster)
    assert log.lines() == ["in", "out"] * 8


COUNTING = """
    def start(ctx):
        ctx.store["count"] = 0
        os.environ["SET_UP"] = "yes"
        log(f"before {'mirror' in __file__}")
    def add(ctx):
        assert os.environ["SET_UP"] == "yes"
        for _ in range(10):
            ctx.get_ancestor("../..").store.compute("count", lambda count: count + 1)
    def remote_add(ctx):
        assert "mirror" in __file__
        add(ctx)
    def die_editing(ctx):
        with ctx.get_ancestor("../..").store.edit("count"):
            ctx.get_ancestor("../..").store.compute("other", lambda _: os._exit(3))
    def total(ctx):
        log(ctx.store["count"])
    """


def test_the_store_is_atomic_across_workers_and_a_dead_holder_frees_its_lock(cluster, suite, log):
    suite.tree(
        "px.Container('c', [px.Parallel('p', [die_editing] + [remote_add] * 10)], before=start, after=total)",
        COUNTING,
    )
    suite.on(cluster, "--timeout", "60", code=1)
    assert suite.report()["counts"]["failed"] == 1
    assert log.lines() == ["before True", "100"]


def test_local_and_remote_workers_share_one_store(cluster, suite, log, start_method):
    remote = f"px.Parallel('there', [remote_add] * 5, scheduler=px.DaskScheduler({cluster.address!r}))"
    both = f"px.Parallel('both', [px.Parallel('here', [add] * 5), {remote}])"
    suite.tree(
        f"px.Container('c', [{both}], before=start, after=total)", COUNTING.replace("../..", "../../..")
    )
    suite.run("run", "--start-method", start_method)
    assert log.lines() == ["before False", "100"]


def test_a_script_with_a_client_of_its_own(cluster, suite):
    suite.write("words.txt", "shipped")
    suite.module(
        f"""
        import pathlib
        from distributed import Client
        WORDS = pathlib.Path(__file__).parent / "words.txt"

        def reads(ctx):
            assert "mirror" in str(WORDS) and WORDS.read_text() == "shipped"

        with Client({cluster.address!r}) as client:
            tree = px.Container("c", [px.Parallel("p", [reads] * 3, scheduler=px.DaskScheduler(client))])
            runner = px.Runner()
            for _ in range(2):
                assert runner.run(tree).status is px.Status.PASSED
            assert runner.report.start_method == "spawn"
            assert client.submit(abs, -1).result() == 1
        """,
        "script.py",
    )
    assert suite.run("script.py", program=[sys.executable]).stdout.count("3 passed") == 2


def test_ctrl_c_aborts_what_runs_and_tears_down(cluster, suite, log):
    suite.tree(
        "px.Container('c', [px.Parallel('p', [stuck] * 2 + [px.Noop('never')])], after=lambda: log('after'))",
        "def stuck(): log('stuck'); hang()",
    )
    process = suite.start("run", "--dask", cluster.address, "--report", "out.json")
    wait_until(lambda: log.lines() == ["stuck"] * 2)
    process.send_signal(signal.SIGINT)
    assert suite.finish(process).returncode == 130
    assert suite.statuses("stuck", "never") == ["aborted", "skipped"]
    assert log.lines()[2:] == ["after"]
    assert not leftovers(cluster)


@pytest.mark.parametrize("ending", [signal.SIGKILL, signal.SIGINT])
def test_nothing_is_left_when_the_client_is_killed(cluster, suite, log, ending):
    suite.tree(
        "px.Direct('stuck', stuck)",
        """
        import subprocess
        def stuck():
            log(subprocess.Popen(["sleep", "600"], start_new_session=True).pid)
            try:
                log(os.getpid())
                hang()
            finally:
                log("interrupted")
                hang()
        """,
    )
    process = suite.start("run", "--dask", cluster.address, "--grace", "600")
    wait_until(lambda: len(log.lines()) == 2)
    pids = list(map(int, log.lines()))
    assert leftovers(cluster)
    process.send_signal(ending)
    if ending == signal.SIGINT:
        wait_until(lambda: "interrupted" in log.lines())
        process.send_signal(signal.SIGTERM)
    suite.finish(process)
    wait_until(lambda: all(map(is_gone, pids)) and not leftovers(cluster))
