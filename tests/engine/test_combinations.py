"""Where two features meet."""

import array
import collections
import concurrent.futures
import os
import shutil
import signal
import threading
import time

import numpy
import pytest

import paramixel as px
from tests.helpers import by_name, hang, is_gone, run, segfault, statuses, wait_until

INDEPENDENT = px.Policy(dependent=False)


def passes():
    pass


def root(ctx):
    return ctx.get_ancestor("/").store


def threads(*children, count=2):
    return px.Parallel("threads", children, scheduler=px.ThreadPool(count))


@pytest.mark.parametrize("processes", [0, 1])
def test_threads_pass_a_lock_on(processes):
    assert run(threads(*[px.Exclusive("x", passes, lock="l")] * 4), processes=processes).counts["passed"] == 4


def test_a_thread_that_has_finished_is_not_blamed_for_a_later_crash(log):
    class Hears(px.Listener):
        live = True

        def after_action(self, result):
            log.add(result.name)

    def crashes():
        wait_until(log.lines)
        segfault()

    assert statuses(run(threads(passes, crashes), Hears()))["passes"] == "passed"


@pytest.mark.parametrize("scheduler", [px.ProcessPool(inherit=True), None])
def test_a_fork_of_a_pool_thread_does_not_run_its_queue(scheduler, log):
    locks = px.Direct("locks", lambda ctx: ctx.run(px.Exclusive("x", passes, lock="l")) and None)
    first = px.Parallel("p", [locks], scheduler=scheduler)
    assert run(threads(first, log.step("once"), count=1), isolate=scheduler is None).exit_code == 0
    assert log.lines() == ["once"]


def test_a_test_that_forks_under_threads_has_one_result():
    def forks():
        if child := os.fork():
            os.waitpid(child, 0)

    assert run(threads(forks, passes)).counts["passed"] == 2


def test_live_listeners_stay_on_one_thread_with_no_processes():
    class Hears(px.Listener):
        live = True
        heard = collections.Counter()  # noqa: RUF012

        def after_action(self, result):
            self.heard[threading.get_ident()] += 1

    run(threads(*[passes] * 6), Hears(), processes=0)
    assert Hears.heard == {threading.get_ident(): 7}


@pytest.mark.parametrize("wait", [concurrent.futures.wait, lambda futures: wait_until(futures[0].done)])
def test_a_limit_still_holds_after_waiting_for_futures(wait):
    def caller(ctx):
        wait([ctx.run_async(passes)])
        hang()

    assert run(caller, processes=1, timeout=1).root.timed_out


def test_many_futures_and_few_processes():
    def caller(ctx):
        futures = [ctx.run_async(px.Noop("n")) for _ in range(1500)]
        assert all(future.result().status is px.Status.PASSED for future in futures)

    def inherits(ctx):
        import psutil

        for _ in range(30):
            ctx.run_async(px.Noop("n"), scheduler=px.ProcessPool(inherit=True))
            assert len(psutil.Process().children()) <= 6

    assert run(px.Parallel("root", [caller, inherits])).counts["passed"] == 1530


def test_a_crash_inside_a_lock_that_its_own_future_wants(log):
    def caller(ctx):
        def crashes():
            ctx.run_async(px.Sequential("s", [log.step("wants"), px.Exclusive("x", passes, lock="l")]))
            wait_until(log.lines)
            segfault()

        ctx.run(px.Exclusive("holds", crashes, lock="l"))

    assert statuses(run(caller))["passes"] == "passed"


def test_waiting_for_a_future_inside_edit_with_one_process():
    def edits(ctx):
        with root(ctx).edit("items", []) as items:
            items.append(ctx.run_async(passes).result().status)

    assert run(px.Parallel("root", [edits, edits]), processes=1).exit_code == 0


def test_the_root_store_with_no_processes():
    def counts(ctx):
        root(ctx).compute("n", lambda n: (n or 0) + 1)
        ctx.get_ancestor("..").store["mine"] = 1

    def checks(ctx):
        assert root(ctx)["n"] == 3

    assert (
        run(px.Parallel("root", [counts, px.Parallel("p", [counts] * 2), checks]), processes=0).exit_code == 0
    )


@pytest.mark.parametrize(
    "make",
    [
        lambda: numpy.zeros(3),
        lambda: numpy.zeros(2**18),
        lambda: numpy.zeros(6)[::2],
        lambda: array.array("i", [0]),
        lambda: type("Table", (collections.UserDict,), {})({0: 0}),
    ],
)
def test_a_change_to_an_array_or_a_users_container_fails_or_is_kept(make):
    def changes(ctx):
        ctx.lookup("value")[0] += 1

    def edits(ctx):
        ctx.lookup("value")
        with root(ctx).edit("value") as value:
            value[0] += 10

    def checks(ctx):
        assert ctx.store["value"][0] == 11

    steps = [px.Parallel("p", [px.Direct("refused", changes), edits]), px.Isolated("i", changes)]
    before = px.Direct("put", lambda ctx: ctx.store.update(value=make()))
    report = run(px.Container("root", steps, before=before, after=checks, policy=INDEPENDENT), processes=1)
    assert [test.name for test in report.tests if test.status is not px.Status.PASSED] == ["refused"]


def test_a_change_to_an_unpicklable_container_cannot_leave_isolation():
    steps = [
        lambda ctx: root(ctx).update(value={"lock": threading.Lock()}),
        px.Isolated("i", px.Direct("changes", lambda ctx: ctx.lookup("value").update(n=1))),
        px.Isolated(
            "j", px.Parallel("p", [px.Direct("puts", lambda ctx: root(ctx).update(n=threading.Lock()))])
        ),
    ]
    results = by_name(run(px.Sequential("root", steps, dependent=False)))
    assert all("cannot leave this isolated process" in results[name].message for name in ("changes", "puts"))


def test_a_value_filled_in_through_a_kept_reference_crosses_a_parallel():
    kept = {}

    def reads(ctx):
        assert ctx.lookup("value") == {"filled": True}

    steps = [lambda: kept.update(filled=True), px.Parallel("p", [reads])]
    assert run(px.Container("root", steps, before=lambda ctx: ctx.store.update(value=kept))).exit_code == 0


def test_before_can_rebuild_a_lost_value_with_setdefault():
    before = px.Direct("before", lambda ctx: ctx.store.setdefault("lock", threading.Lock()))
    uses = px.Direct("uses", lambda ctx: ctx.lookup("lock"))
    assert (
        statuses(run(px.Container("root", [segfault, uses], before=before, policy=INDEPENDENT)))["uses"]
        == "passed"
    )


def test_a_directory_that_is_made_again_for_each_round(tmp_path):
    folder = tmp_path / "again"

    def before():
        folder.mkdir()
        os.chdir(folder)

    def after():
        os.chdir(tmp_path)
        shutil.rmtree(folder)

    round = px.Container("c", [px.Parallel("p", [lambda: os.getcwd()])], before=before, after=after)
    assert run(px.Repeat("root", round, times=2), processes=1).counts["passed"] == 2


def test_isolated_starts_clean_and_ends_with_its_process(start_method, log):
    def dirties():
        os.dirty = True

    def clean():
        assert not hasattr(os, "dirty")
        log.add(os.getpid())

    def follows():
        assert is_gone(int(log.lines()[0]))

    tree = px.Parallel("root", [dirties, px.Sequential("s", [px.Isolated("i", clean), follows])])
    assert run(tree, processes=1, start_method=start_method).exit_code == 0


def test_isolate_with_sigchld_ignored_and_a_leaked_thread():
    def leaks():
        threading.Thread(target=hang, name="straggler").start()

    tree = px.Container("root", [leaks], before=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    report = run(tree, isolate=True, grace=0.1)
    assert report.exit_code == 0 and "straggler" in report.warnings[0]


def test_a_worker_that_is_stuck_between_tests_is_killed(log):
    def before(ctx):
        ctx.store["pid"] = os.getpid()

    def stops_the_waiter(ctx):
        os.kill(ctx.lookup("pid"), signal.SIGSTOP)

    tree = px.Container(
        "root", [px.Parallel("p", [stops_the_waiter])], before=before, after=log.step("after")
    )
    report = run(tree, timeout=1, grace=0.1)
    assert "stuck between tests" in by_name(report)["p"].message and log.lines() == ["after"]


def test_a_slow_listener_times_no_test_out():
    class Slow(px.Listener):
        def after_action(self, result):
            if result.id == "root/noisy#3":
                time.sleep(3)

    noisy = px.Direct("noisy", lambda: print("x" * 20_000))
    assert run(px.Sequential("root", [noisy] * 60), Slow(), timeout=2).exit_code == 0
