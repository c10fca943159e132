import os
import signal

from tests.dask_cluster.conftest import leftovers
from tests.helpers import is_gone, wait_until

FATAL = """
    def fatal():
        log("fatal")
        os.kill(dask_worker(), signal.SIGKILL)
        hang()
    def step(name):
        return px.Direct(str(name), lambda: log(name))
    """


def test_a_lost_worker_fails_its_running_action_and_the_rest_go_on(own_cluster, suite, log):
    cluster = own_cluster()
    sequence = "px.Sequential('s', [step('first'), fatal, step('last')], dependent=False)"
    suite.tree(f"px.Parallel('p', [*map(step, range(100)), {sequence}, *map(step, range(100, 200))])", FATAL)
    done = suite.on(cluster, code=1)
    assert "203 tests: 202 passed, 1 failed (1 crashed)" in done.stdout
    assert "the Dask worker tcp://127.0.0.1:" in suite.results()["fatal"]["message"]
    assert suite.results()["fatal"]["message"].endswith("was lost")
    assert sorted(log.lines()) == sorted(["first", "fatal", "last", *map(str, range(200))])
    assert not suite.report().get("errors")
    wait_until(lambda: not leftovers(cluster))


def test_losing_an_idle_worker_fails_nothing(own_cluster, suite, log):
    cluster = own_cluster()
    suite.tree("px.Parallel('p', [lambda: (log(dask_worker()), wait_for('go')), px.Noop('quick')])")
    process = suite.start("run", "-v", "--dask", cluster.address)
    next(line for line in process.stdout if "quick" in line)
    (busy,) = wait_until(log.lines)
    (idle,) = set(cluster.workers().values()) - {int(busy)}
    os.kill(idle, signal.SIGKILL)
    wait_until(lambda: is_gone(idle) and idle not in cluster.workers().values())
    log.add("go")
    done = suite.finish(process)
    assert done.returncode == 0
    assert "was lost, so the run went on without it" in done.stdout + done.stderr


def test_with_no_worker_left_the_run_ends_and_local_teardown_runs(own_cluster, suite, log):
    cluster = own_cluster(1)
    inner = "px.Container('inner', [px.Parallel('q', [fatal, step('never')])], after=step('lost'))"
    remote = f"px.Parallel('p', [{inner}, step('nor')], scheduler=px.DaskScheduler({cluster.address!r}))"
    suite.tree(f"px.Container('c', [{remote}], after=step('after'))", FATAL)
    suite.run("run", "--report", "out.json", code=1)
    assert suite.statuses("fatal", "inner", "never", "nor") == ["failed", "failed", "skipped", "skipped"]
    assert log.lines() == ["fatal", "after"]
    (error,) = suite.report()["errors"]
    assert "no worker is left" in str(error)


def test_the_loss_of_the_scheduler_ends_the_run(own_cluster, suite, log):
    cluster = own_cluster()
    suite.tree("px.Parallel('p', [stuck, stuck, px.Noop('never')])", "def stuck(): log('stuck'); hang()")
    process = suite.start(
        "run", "--dask", cluster.address, "--report", "out.json", env={"PARAMIXEL_SLOW": "0.2"}
    )
    # A test is named again each time its age doubles, so two lines may be about the same one.
    slow = (line.split()[-1] for line in process.stdout if "SLOW" in line)
    first = next(slow)
    assert any(name != first for name in slow)
    scheduler, *others = cluster.processes()
    scheduler.kill()
    assert suite.finish(process).returncode == 1
    assert [test["status"] for test in suite.results()["p"]["children"]] == ["failed", "failed", "skipped"]
    assert suite.report()["counts"]["passed"] == 0
    assert "the Dask scheduler was lost and no worker is left" in str(suite.report()["errors"])
    wait_until(lambda: all(is_gone(each.pid) for each in others) and not leftovers(cluster))


def test_when_one_connection_breaks_nothing_is_given_to_another_worker(cluster, suite, log):
    """The scheduler may have taken news of starts with it, so an action could run twice."""
    suite.tree("px.Parallel('p', [stuck] * 4)", "def stuck(): log('stuck'); hang()")
    process = suite.start("run", "--dask", cluster.address, "--report", "out.json")
    wait_until(lambda: len(log.lines()) == 2)
    cluster.cut_one_connection()
    assert suite.finish(process).returncode == 1
    assert log.lines() == ["stuck"] * 2
    assert "the connection to the Dask scheduler was lost" in str(suite.report()["errors"])


def test_a_frozen_worker_is_lost_when_the_scheduler_gives_up_on_it(own_cluster, suite, log):
    cluster = own_cluster()
    suite.tree("px.Parallel('p', [stuck, px.Noop('other')])", "def stuck(): log(dask_worker()); hang()")
    process = suite.start("run", "--dask", cluster.address, "--report", "out.json")
    (frozen,) = map(int, wait_until(log.lines))
    (address,) = (address for address, pid in cluster.workers().items() if pid == frozen)
    os.kill(frozen, signal.SIGSTOP)
    try:
        cluster.give_up_on(address)
        assert suite.finish(process).returncode == 1
    finally:
        os.kill(frozen, signal.SIGKILL)
    assert suite.results()["stuck"]["message"] == f"the Dask worker {address} was lost"
