import concurrent.futures
import os
import random
import threading

import pytest

import paramixel as px
from paramixel.actions.parallel import Group
from paramixel.engine import stealing
from tests.engine.trees import build, random_tree
from tests.helpers import Log, by_name, run, segfault, statuses, wait_until


def passes():
    pass


def overlapping(log, name="work"):
    """Logs its start and end, around a moment that lets others start."""

    def work():
        log.add("+")
        threading.Event().wait(0.01)
        log.add("-")

    return px.Direct(name, work)


def most_at_once(log):
    level = peak = 0
    for line in log.lines():
        level += {"+": 1, "-": -1}.get(line, 0)
        peak = max(peak, level)
    return peak


def meeting(log, count, name="meets"):
    """Passes only if `count` of them run at the same time."""

    def meet():
        log.add(name)
        wait_until(lambda: log.lines().count(name) >= count)

    return px.Direct(name, meet)


def workers(report):
    return {result.pid for result in report.root.walk()} - {None}


def test_the_parent_runs_no_action_unless_processes_is_zero(start_method):
    def on_main_thread():
        assert threading.current_thread() is threading.main_thread()

    report = run(on_main_thread, start_method=start_method)
    assert report.root.status is px.Status.PASSED
    assert report.root.pid != os.getpid()
    assert run(passes, processes=0).root.pid == os.getpid()


def test_a_runner_can_be_used_again():
    def fresh(ctx):
        assert ctx.get_ancestor("/").store.compute("n", lambda n: (n or 0) + 1) == 1

    runner = px.Runner(px.Configuration(processes=2), px.Listener())
    for _ in range(3):
        assert runner.run(px.Parallel("root", [fresh])).status is px.Status.PASSED


def test_all_processes_are_used_and_no_more(log):
    assert run(px.Parallel("root", [meeting(log, 4)] * 4), processes=4).counts["passed"] == 4
    inner = px.Sequential("s", [px.Parallel("p", [overlapping(log)] * 3), overlapping(log)])
    assert run(px.Parallel("root", [inner] * 6), processes=3).counts["passed"] == 24
    assert most_at_once(log) <= 3


@pytest.mark.parametrize(
    "limited",
    [
        lambda children: px.Parallel("root", children, parallelism=2),
        lambda children: px.Parallel("root", [px.Parallel("p", children)] * 2, scheduler=px.ProcessPool(2)),
        lambda children: px.Parallel("root", [px.Parallel("p", children)] * 2, scheduler=px.ThreadPool(2)),
        lambda children: px.Parallel("root", children, parallelism=2, scheduler=px.ThreadPool(5)),
        lambda children: px.Parallel("root", [px.Exclusive("x", c, lock="l", slots=2) for c in children]),
    ],
)
def test_limits_below_the_runs_own(limited, log):
    assert run(limited([overlapping(log)] * 8), processes=6).exit_code == 0
    assert most_at_once(log) <= 2
    assert run(limited([meeting(log, 2)] * 2), processes=6).exit_code == 0


def test_workers_grow_with_depth_and_not_with_the_suite(log):
    def level(depth):
        children = [level(depth - 1) if depth else px.Noop("leaf")] * 4
        return px.Container(
            "c", [px.Parallel("p", children)], before=lambda: log.add("+"), after=lambda: log.add("-")
        )

    report = run(level(3), processes=1)
    assert report.counts["passed"] == 256
    assert len(workers(report)) == 5
    assert most_at_once(log) == 4


@pytest.mark.parametrize("begins_with_lock", [True, False])
def test_waiting_for_a_lock_does_not_multiply_workers(begins_with_lock, log):
    unit = px.Exclusive("x", overlapping(log), lock="database")
    report = run(px.Parallel("root", [unit if begins_with_lock else px.Sequential("s", [passes, unit])] * 30))
    assert (report.exit_code, most_at_once(log)) == (0, 1)
    assert len(workers(report)) <= (2 if begins_with_lock else 5)


def test_a_lock_is_reentrant_down_the_tree():
    inner = px.Parallel("p", [px.Exclusive("inner", passes, lock="l")] * 3)
    assert (
        run(px.Parallel("root", [px.Exclusive("outer", inner, lock="l")] * 2), processes=1).counts["passed"]
        == 6
    )


def test_a_deadlock_fails_one_node_and_names_the_locks(log):
    def crossing(first, second):
        body = px.Sequential("s", [meeting(log, 2), px.Exclusive("inner", passes, lock=second)])
        return px.Exclusive("outer", body, lock=first)

    report = run(px.Parallel("root", [crossing("left", "right"), crossing("right", "left")]))
    [failed] = [test for test in report.tests if test.status is px.Status.FAILED]
    assert all(word in failed.message for word in ("deadlock", "'left'", "'right'"))


def test_a_lock_is_held_across_a_crash(log):
    body = px.Sequential("s", [lambda: log.add("+"), segfault, lambda: log.add("-")], dependent=False)
    report = run(px.Parallel("root", [px.Exclusive("x", body, lock="l")] * 4), processes=3)
    assert (report.counts["passed"], most_at_once(log)) == (8, 1)


def test_a_quick_test_does_not_wait_behind_a_slow_one(log):
    slow = px.Direct("slow", lambda: wait_until(lambda: len(log.lines()) == 600))
    quick = [log.step("quick")] * 300
    assert run(px.Parallel("root", [*quick, slow, *quick])).counts["passed"] == 601


def test_a_quick_file_is_never_split_and_a_slow_one_is(log, monkeypatch):
    quick = [Group(f"file{number}", [px.Noop("t")] * 50, ordered=True) for number in range(6)]
    with monkeypatch.context() as patch:
        # Or a worker that a busy machine holds up would make its file a slow one.
        patch.setattr(stealing, "FILE_PATIENCE", 600)
        report = run(px.Parallel("root", quick), processes=4)
    for file in report.root.children:
        assert len({test.pid for test in file.children}) == 1
    assert run(Group("file", [meeting(log, 2)] * 2, ordered=True)).counts["passed"] == 2


def test_slow_units_start_first_within_equal_priority(log):
    urgent = log.step("urgent").replace(start_priority=1)
    tree = px.Parallel("root", [log.step("a"), px.Parallel("p", [log.step("b"), log.step("slow")]), urgent])
    px.Runner(px.Configuration(processes=1), px.Listener()).run(tree, durations={"root/p/slow": 9.0})
    assert log.lines() == ["urgent", "slow", "a", "b"]


def test_the_environment_and_directory_cross_a_parallel_but_globals_do_not(start_method, tmp_path):
    state = []

    def before():
        os.environ["CROSSES"] = "yes"
        os.chdir(tmp_path)
        state.append(1)

    def inside():
        assert (os.environ["CROSSES"], os.getcwd(), state) == ("yes", str(tmp_path), [])
        os.environ["CROSSES"] = "changed"
        os.chdir("/")

    def outside():
        assert "CROSSES" not in os.environ
        assert os.getcwd() not in ("/", str(tmp_path))

    first = px.Container("c", [px.Parallel("p", [inside] * 3)], before=before)
    report = run(px.Parallel("root", [first, *[outside] * 3]), processes=1, start_method=start_method)
    assert report.counts["passed"] == 6


def test_inherit_gives_workers_what_before_loaded(start_method):
    model = []

    def uses():
        assert model == ["loaded"]

    cases = px.Parallel(
        "p", [uses, segfault, uses, px.Parallel("q", [uses])], scheduler=px.ProcessPool(inherit=True)
    )
    tree = px.Container("root", [cases], before=lambda: model.append("loaded"))
    assert run(tree, start_method=start_method).counts == {
        "passed": 3,
        "failed": 1,
        "skipped": 0,
        "aborted": 0,
    }


def test_an_action_that_cannot_travel_fails_alone():
    lock = threading.Lock()
    stuck = px.Direct("stuck", lambda: lock)
    tree = px.Container(
        "root", [px.Parallel("p", [passes, stuck]), passes], policy=px.Policy(dependent=False)
    )
    report = run(tree, start_method="spawn")
    assert (report.counts["passed"], report.counts["failed"]) == (2, 1)
    assert "_thread.lock" in by_name(report)["stuck"].message
    assert run(tree, start_method="fork").counts["passed"] == 3


def test_a_crash_while_a_unit_is_unpickled_fails_that_unit():
    class Bomb:
        def __call__(self):
            pass

        def __reduce__(self):
            return segfault, ()

    report = run(
        px.Parallel("root", [passes, px.Direct("bomb", Bomb()), px.Noop("last")]), start_method="spawn"
    )
    assert [child.status.value for child in report.root.children] == ["passed", "failed", "passed"]
    assert by_name(report)["bomb"].crash.signal == "SIGSEGV"


def _polled(futures):
    wait_until(lambda: all(future.done() for future in futures))


@pytest.mark.parametrize("processes", [0, 1, 3])
@pytest.mark.parametrize(
    "wait",
    [
        lambda futures: None,
        lambda futures: [future.result() for future in futures],
        concurrent.futures.wait,
        lambda futures: list(concurrent.futures.as_completed(futures)),
        _polled,
    ],
)
def test_run_async_results_follow_in_call_order_and_aggregate(wait, processes):
    def caller(ctx):
        ctx.store["given"] = 1
        wait(
            [
                ctx.run_async(px.Direct("x", lambda ctx: ctx.store["given"])),
                ctx.run_async(px.Parallel("x", [passes, px.abort])),
                ctx.run_async(passes),
            ]
        )

    root = run(caller, processes=processes).root
    assert [(child.id, child.status.value) for child in root.children] == [
        ("caller/x", "passed"),
        ("caller/x#2", "aborted"),
        ("caller/passes", "passed"),
    ]
    assert root.status is px.Status.ABORTED


def test_a_crash_of_an_async_action_or_of_its_caller(log):
    def outlives(ctx):
        assert ctx.run_async(segfault).result().crash.signal == "SIGSEGV"

    def dies(ctx):
        ctx.run_async(log.step("child", lambda: wait_until(lambda: "dying" in log.lines())))
        wait_until(log.lines)
        log.add("dying")
        segfault()

    results = by_name(run(px.Parallel("root", [outlives, dies]), processes=3))
    assert (results["outlives"].status.value, results["outlives"].traceback) == ("failed", "")
    assert (results["dies"].crash.signal, results["child"].status.value) == ("SIGSEGV", "passed")


def test_threads_share_a_process_and_nest_without_deadlock():
    def spawns(ctx):
        assert ctx.run_async(passes).result().pid == os.getpid()

    inner = px.Parallel("inner", [spawns, px.Exclusive("x", passes, lock="l")])
    report = run(px.Parallel("root", [inner] * 3, scheduler=px.ThreadPool(1)))
    assert (report.exit_code, len(workers(report))) == (0, 1)


def test_a_crash_under_threads_fails_the_running_siblings_only(log):
    def crashes():
        wait_until(log.lines)
        segfault()

    sibling = log.step("sibling", threading.Event().wait)
    report = run(px.Parallel("root", [crashes, sibling, passes], scheduler=px.ThreadPool(2)))
    assert [child.status.value for child in report.root.children] == ["failed", "failed", "passed"]


class OwnThreads(px.AsyncScheduler):
    def __init__(self, log):
        self.log = log

    def run_async(self, action, context):
        self.log.add(action.name)
        executor = concurrent.futures.ThreadPoolExecutor(1)
        future = executor.submit(context.run, action)
        executor.shutdown(wait=False)
        return future


def test_a_parallel_with_the_users_own_scheduler_goes_on_after_a_crash(log):
    report = run(px.Parallel("root", [segfault, passes], parallelism=1, scheduler=OwnThreads(log)))
    assert [child.status.value for child in report.root.children] == ["failed", "passed"]


@pytest.mark.parametrize("processes", [0, 2])
def test_a_users_scheduler_serves_the_whole_subtree(processes, log):
    tree = px.Parallel(
        "root", [px.Noop("a"), px.Parallel("b", [px.Direct("c", px.fail)])], scheduler=OwnThreads(log)
    )
    assert statuses(run(tree, processes=processes)) == {
        "root": "failed",
        "a": "passed",
        "b": "failed",
        "c": "failed",
    }
    assert sorted(log.lines()) == ["a", "b", "c"]


def test_a_scheduler_that_does_not_run_its_action_is_no_pass():
    class Lazy(px.AsyncScheduler):
        def run_async(self, action, context):
            future = concurrent.futures.Future()
            future.set_result(None)
            return future

    assert run(px.Parallel("root", [passes], scheduler=Lazy())).exit_code == 1


class Recorder(px.Listener):
    def __init__(self):
        self.calls = []
        self.threads = set()

    def note(self, *call):
        self.calls.append(call)
        self.threads.add((os.getpid(), threading.get_ident()))

    def run_started(self, runner):
        self.note("started")

    def before_action(self, result):
        self.note("before", result.id)

    def action_throwable(self, result, exception):
        self.note("throwable", result.id, type(exception).__name__)

    def after_action(self, result):
        self.note("after", result.id, result.status.value)

    def skip_action(self, result):
        self.note("skip", result.id)

    def run_completed(self, runner, result):
        self.note("completed", result.status.value)


def test_listener_calls():
    recorder = Recorder()
    steps = [px.Direct("skips", px.skip), px.Sequential("rest", [passes])]
    run(px.Parallel("r", [px.Sequential("s", steps), px.Direct("raises", {}.popitem), segfault]), recorder)
    assert recorder.calls == [
        ("started",),
        ("before", "r"),
        ("before", "r/s"),
        ("before", "r/s/skips"),
        ("after", "r/s/skips", "skipped"),
        ("skip", "r/s/rest/passes"),
        ("skip", "r/s/rest"),
        ("after", "r/s", "skipped"),
        ("before", "r/raises"),
        ("throwable", "r/raises", "KeyError"),
        ("after", "r/raises", "failed"),
        ("before", "r/segfault"),
        ("throwable", "r/segfault", "CrashException"),
        ("after", "r/segfault", "failed"),
        ("after", "r", "failed"),
        ("completed", "failed"),
    ]
    assert recorder.threads == {(os.getpid(), threading.get_ident())}


@pytest.mark.parametrize("seed", range(25))
def test_listeners_get_the_same_calls_for_any_number_of_processes(seed, tmp_path):
    tree = random_tree(random.Random(seed), ["pass"] * 6 + ["fail", "error", "skip", "abort"])
    sequences = []
    for processes in (0, 1, 2, 8):
        ordered, live = Recorder(), Recorder()
        live.live = True
        run(
            build(tree, Log(tmp_path / str(processes))),
            px.CompositeListener(ordered, live),
            processes=processes,
        )
        assert sorted(live.calls) == sorted(ordered.calls)
        sequences.append(ordered.calls)
    assert all(sequence == sequences[0] for sequence in sequences)


def test_a_listener_that_raises_is_reported_once_and_changes_nothing(capsys):
    class Broken(px.Listener):
        def after_action(self, result):
            raise RuntimeError("broken")

    report = run(px.Parallel("root", [passes] * 3), Broken())
    assert (report.exit_code, report.counts["passed"], len(report.warnings)) == (0, 3, 1)
    assert "RuntimeError: broken" in capsys.readouterr().err


def test_a_misspelt_hook_is_an_error():
    class Typo(px.Listener):
        def afterAction(self, result):
            pass

    with pytest.raises(px.ConfigurationException, match=r"afterAction.*after_action"):
        run(passes, Typo())
