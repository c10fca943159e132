import contextlib
import json
import os
import random
import signal
import threading
import time
from collections import Counter

import pytest

import paramixel as px
from tests.engine.trees import build, random_tree
from tests.helpers import Log, by_name, hang, run, segfault, shape, statuses, wait_until

INDEPENDENT = px.Policy(dependent=False)


def container(name, log, *children, before=None, after=None):
    hooks = {"before": log.step(f"+{name}", before), "after": log.step(f"-{name}", after)}
    return px.Container(name, children, policy=INDEPENDENT, **hooks)


@pytest.mark.parametrize("seed", range(120))
def test_a_crash_is_like_any_other_failure(seed, tmp_path):
    chance = random.Random(seed)
    tree = random_tree(
        chance, ["pass"] * 4 + ["crash"] * 2 + ["skip", "abort"], hook_deeds=["pass"] * 5 + ["crash"]
    )
    tame = json.loads(json.dumps(tree).replace('"crash"', '"fail"'))
    settings = {"processes": chance.choice([1, 2, 4]), "isolate": chance.random() < 0.2}
    crashing, failing = Log(tmp_path / "crashing"), Log(tmp_path / "failing")
    report = run(build(tree, crashing), start_method="spawn" if seed % 20 == 0 else "fork", **settings)
    expected = run(build(tame, failing), processes=0)

    assert not report.errors
    reruns = [attempt for result in report.root.walk() for attempt in result.attempts]
    calls = Counter(crashing.lines())
    if all(attempt.status is px.Status.PASSED for attempt in reruns):  # A failed rerun has no counterpart.
        assert shape(report.root) == shape(expected.root)
        assert {name: count for name, count in calls.items() if name[0] in "t?"} == {
            name: count for name, count in Counter(failing.lines()).items() if name[0] in "t?"
        }
    ran = Counter(
        result.name for result in report.root.walk() if result.ran and result.name[0] == "t" and result.leaf
    )
    assert ran == {name: count for name, count in calls.items() if name[0] == "t"}
    for number in {name[1:] for name in calls if name[0] in "ab"}:
        hooks = [name[0] for name in crashing.lines() if name in (f"b{number}", f"a{number}")]
        assert hooks == ["b", "a"] * (len(hooks) // 2)


def test_set_up_is_torn_down_inside_out_and_rebuilt_outside_in(log):
    inner = container("inner", log, log.step("crash", segfault), log.step("next"))
    report = run(container("outer", log, inner))
    rebuild = ["-inner", "-outer", "+outer", "+inner"]
    assert log.lines() == ["+outer", "+inner", "crash", *rebuild, "next", "-inner", "-outer"]
    assert [len(child.attempts) for child in by_name(report)["inner"].children] == [1, 0, 0, 1]


@pytest.mark.parametrize("start_method", ["fork", "spawn"])
def test_after_a_crash_teardown_stands_where_its_set_up_left_it(start_method, log, tmp_path, monkeypatch):
    (tmp_path / "outer" / "inner").mkdir(parents=True)
    monkeypatch.chdir(tmp_path)

    def entering(name, *children):
        def before():
            os.chdir(name)
            os.environ["ENTERED"] = f"{os.environ.get('ENTERED', '')}/{name}"

        return px.Container(name, children, before=before, after=where(f"-{name}"), policy=INDEPENDENT)

    def where(name):
        return px.Direct(
            name, lambda: log.add(f"{name} {os.path.basename(os.getcwd())} {os.environ['ENTERED']}")
        )

    bare = px.Container("bare", [segfault], after=where("-bare"))
    in_a_thread = px.Parallel("threads", [bare], scheduler=px.ThreadPool(1))
    tree = entering("outer", entering("inner", bare, where("next"), in_a_thread))
    assert run(tree, start_method=start_method).counts["failed"] == 2
    inside, teardown = "inner /outer/inner", ["-inner inner /outer/inner", "-outer outer /outer"]
    assert log.lines() == [f"-bare {inside}", *teardown, f"next {inside}", f"-bare {inside}", *teardown]


def test_the_rest_of_a_teardown_that_crashed_stands_where_its_set_up_left_it(log, tmp_path):
    where = px.Direct("where", lambda: log.add(os.getcwd()))
    after = px.Sequential("after", [segfault, where], dependent=False)
    container = px.Container("c", [px.Noop("test")], before=lambda: os.chdir(tmp_path), after=after)
    run(px.Sequential("root", [container, where], dependent=False))
    assert log.lines() == [str(tmp_path), os.getcwd()]


def test_the_directory_of_a_fixture_whose_exit_is_lost_reaches_no_later_test(log, tmp_path):
    fixture = px.Fixture("fixture", [segfault], resource=lambda: contextlib.chdir(tmp_path), key="key")
    run(px.Sequential("root", [fixture, lambda: log.add(os.getcwd())], dependent=False))
    assert log.lines() == [os.getcwd()]


@pytest.mark.parametrize("broken", [px.fail, segfault])
def test_a_before_that_fails_the_second_time_skips_the_rest(broken, log):
    def before():
        if log.lines().count("+outer") == 2:
            broken()

    inner = container("inner", log, segfault, px.Parallel("p", [log.step("next")]))
    report = run(container("outer", log, inner, log.step("last"), before=before))
    assert log.lines() == ["+outer", "+inner", "-inner", "-outer", "+outer", "-outer"]
    assert [statuses(report)[name] for name in ("next", "last", "-inner", "outer")] == ["skipped"] * 2 + [
        "passed",
        "failed",
    ]


def test_an_absorbed_crash_is_flaky_but_a_failed_rerun_of_after_is_not_absorbed(log):
    flaky = px.Until("until", lambda: log.count("try") % 2 and segfault(), max_iterations=2)
    report = run(container("c", log, flaky))
    assert (report.exit_code, [test.flaky for test in report.tests]) == (0, [True])
    report = run(container("d", log, flaky, after=lambda: log.lines().count("-d") == 1 and px.fail("first")))
    assert (report.exit_code, report.counts["failed"]) == (1, 1)


@pytest.mark.parametrize("isolate", [False, True])
def test_a_skip_on_retry_does_not_clear_a_crash(isolate, log):
    test = px.Direct("test", lambda: segfault() if log.count("try") == 1 else px.skip("gone"))
    report = run(test, retries=3, isolate=isolate)
    assert (report.exit_code, report.root.status, len(log.lines())) == (1, px.Status.FAILED, 2)
    assert report.root.attempts[0].crash.signal == "SIGSEGV"


def test_a_crash_is_not_retried_when_its_set_up_cannot_be_rebuilt(log):
    test = px.Direct("test", lambda: log.count("try") > 1 or segfault())
    tree = px.Container("c", [test], before=lambda: log.count("before") == 1 or px.fail("no"))
    result = by_name(run(tree, retries=3))["test"]
    assert log.lines() == ["before", "try", "before"]
    assert (result.status, result.attempts[0].crash.signal) == (px.Status.FAILED, "SIGSEGV")
    assert result.message == "it failed, and was not tried again because its set-up could not be rebuilt"


def test_a_crash_is_not_retried_without_its_set_up_once_the_run_has_stopped(log):
    def test():
        if log.count("try") == 1:
            wait_until(lambda: "stopped" in log.lines())
            segfault()

    def fails():
        wait_until(lambda: "try" in log.lines())
        px.fail("first")

    crashing = px.Container("crashing", [test], before=log.step("before"), after=log.step("after"))
    tree = px.Parallel("all", [crashing, px.Container("failing", [fails], after=log.step("stopped"))])
    assert by_name(run(tree, retries=1, fail_fast=True))["test"].status is px.Status.FAILED
    assert log.lines() == ["before", "try", "stopped", "after"]


def test_teardown_that_needs_the_dead_process_is_lost_and_no_second_failure(log):
    @contextlib.contextmanager
    def resource():
        log.add("enter")
        yield
        log.add("exit")

    holder = px.Container(
        "holder",
        [px.Fixture("fixture", [segfault], resource=resource, key="key")],
        before=lambda ctx: ctx.store.update(lock=threading.Lock()),
        after=px.Direct("reads", lambda ctx: ctx.store["lock"]),
    )
    report = run(holder)
    assert (by_name(report)["exit"].lost, by_name(report)["reads"].lost) == (True, True)
    assert (report.counts["failed"], log.lines()) == (1, ["enter"])


def test_a_custom_composite_is_not_entered_again_but_its_teardown_runs(log):
    class Custom(px.AbstractAction):
        def run(self, context):
            log.add("entered")
            context.store["mine"] = 1
            for child in self.children:
                context.child().run(child if log.count("child") == 1 else None)

    class Maker(px.AbstractAction):
        def run(self, context):
            context.run(container("made", log, segfault))

    inner = px.Container("c", [segfault], after=lambda ctx: log.add(ctx.lookup("mine")))
    report = run(
        px.Sequential("root", [Custom("custom", [inner, px.Noop("rest")]), Maker("maker")], dependent=False)
    )
    assert log.lines() == ["entered", "child", "1", "+made", "-made"]
    assert [statuses(report)[name] for name in ("custom", "rest", "maker")] == ["failed", "skipped", "failed"]


@pytest.mark.parametrize("scheduler", [None, px.ProcessPool(inherit=True)])
def test_a_worker_that_dies_while_waiting_on_a_parallel(scheduler, log, tmp_path):
    turns = Log(tmp_path / "turns")

    class Ticking(px.Listener):
        def run_waiting(self, runner):
            turns.add("turn")
            return 0.01

    def before(ctx):
        ctx.store["pid"] = os.getpid()
        log.add("before")

    def kills_the_waiter(ctx):
        import psutil

        waiter = psutil.Process(ctx.lookup("pid"))
        waiter.kill()
        wait_until(lambda: not waiter.is_running())
        # After a whole turn of its loop, the parent has heard of the death.
        seen = len(turns.lines())
        wait_until(lambda: len(turns.lines()) >= seen + 2)
        log.add("running child ends")

    cases = px.Parallel("p", [kills_the_waiter, log.step("unstarted")], scheduler=scheduler)
    report = run(
        px.Container("root", [cases], before=before, after=log.step("after")), Ticking(), processes=1
    )
    assert log.lines() == ["before", "running child ends", "after", "before", "unstarted", "after"]
    assert (by_name(report)["p"].crash.signal, report.counts["passed"], report.counts["failed"]) == (
        "SIGKILL",
        2,
        1,
    )


def test_a_crash_triggers_fail_fast(log):
    report = run(container("c", log, segfault, log.step("never")), fail_fast=True)
    assert (log.lines(), report.cancelled) == (["+c", "-c"], "fail-fast")


def test_a_timeout_inside_a_loop_is_tried_again(log):
    body = px.Timeout("limit", lambda: log.count("try") == 1 and hang(), seconds=1)
    assert run(px.Until("until", body, max_iterations=2)).exit_code == 0


AROUND_A_CRASH = {
    "sequential": lambda crash, last: px.Sequential("hook", [crash, last], dependent=False),
    "container": lambda crash, last: px.Container("hook", [crash], before=px.Noop("first"), after=last),
    "repeat": lambda crash, last: px.Repeat("hook", px.Container("c", [crash], after=last), times=1),
    "timeout": lambda crash, last: px.Timeout("hook", px.Container("c", [crash], after=last), seconds=60),
    "exclusive": lambda crash, last: px.Exclusive("hook", px.Container("c", [crash], after=last), lock="l"),
    "parallel": lambda crash, last: px.Parallel("hook", [crash, last]),
}


@pytest.mark.parametrize("composite", AROUND_A_CRASH.values(), ids=AROUND_A_CRASH)
@pytest.mark.parametrize("role", ["before", "after"])
def test_a_crash_inside_a_composite_hook_fails_its_container(composite, role, log):
    hooks = {"before": px.Noop("before"), "after": px.Noop("after")}
    hooks[role] = composite(log.step("crash", segfault), log.step("last"))
    report = run(px.Container("root", [px.Noop("test")], **hooks), processes=1)
    assert (report.exit_code, report.root.status, log.lines()) == (1, px.Status.FAILED, ["crash", "last"])


def test_the_death_of_the_process_that_forks_inheriting_workers_ends_their_parallel(log):
    def kills_its_parent():
        os.kill(os.getppid(), signal.SIGKILL)
        hang()

    steps = px.Sequential("steps", [kills_its_parent, px.Noop("rest")], dependent=False)
    cases = px.Parallel("p", [steps, px.Noop("unstarted")], scheduler=px.ProcessPool(inherit=True))
    report = run(container("root", log, cases, log.step("next")), processes=1)
    assert [statuses(report)[name] for name in ("kills_its_parent", "unstarted")] == ["failed", "skipped"]
    assert log.lines() == ["+root", "next", "-root"]
    assert "inherit=True" in report.errors[0]


def test_set_up_that_is_rebuilt_may_take_the_lock_that_the_crashed_test_holds(log):
    def locked(action):
        return px.Exclusive("locked", action, lock="database")

    steps = px.Sequential("steps", [segfault, log.step("next")], dependent=False)
    run(px.Container("root", [locked(steps)], before=locked(log.step("+")), after=locked(log.step("-"))))
    assert log.lines() == ["+", "-", "+", "next", "-"]


def test_a_lock_that_is_lent_to_rebuilt_set_up_still_has_one_holder(log):
    def holds():
        log.add("in")
        time.sleep(0.05)
        log.add("out")

    before = px.Parallel("before", [px.Exclusive("locked", holds, lock="database")] * 2)
    steps = px.Sequential("steps", [segfault, px.Noop("next")], dependent=False)
    run(px.Container("root", [px.Exclusive("locked", steps, lock="database")], before=before))
    assert log.lines() == ["in", "out"] * 4


@pytest.mark.parametrize(
    "wrap", [lambda crash: crash, lambda crash: px.Container("c", [crash], after=px.Noop("after"))]
)
def test_a_predicate_is_not_asked_again_when_what_it_ran_has_crashed(wrap, log):
    child = wrap(log.step("crash", segfault))
    report = run(px.Conditional("root", log.step("body"), condition=lambda ctx: ctx.run(child)))
    assert (report.root.status, log.lines()) == (px.Status.FAILED, ["crash"])
