"""Section by section, what each action promises. Most run both in place and in workers."""

import asyncio
import contextlib
import functools
import sys
from unittest import mock

import pytest

import paramixel as px
from tests.helpers import by_name, run, shape, statuses

INDEPENDENT = px.Policy(dependent=False)


@pytest.fixture(params=[0, 2])
def go(request):
    return functools.partial(run, processes=request.param)


def boom():
    raise ValueError("boom")


def passes():
    pass


def test_each_way_to_end(go):
    deeds = {
        "returns": lambda: 3,
        "fails": lambda: px.fail("no"),
        "skips": lambda: px.skip("later"),
        "aborts": lambda: px.abort("no database"),
        "raises": boom,
        "exits": lambda: sys.exit(0),
    }
    report = go(px.Parallel("all", [px.Direct(name, deed) for name, deed in deeds.items()]))
    assert [(child.status.value, child.message) for child in report.root.children] == [
        ("passed", ""),
        ("failed", "no"),
        ("skipped", "later"),
        ("aborted", "no database"),
        ("failed", "ValueError: boom"),
        ("failed", "SystemExit: 0"),
    ]
    assert report.counts == {"passed": 1, "failed": 3, "skipped": 1, "aborted": 1}
    assert report.exit_code == 1


def test_a_callback_gets_the_context_only_if_it_requires_it(go):
    class Callable:
        def __call__(self, ctx):
            assert isinstance(ctx, px.Context)

        def method(self):
            pass

    @mock.patch("os.getlogin")
    def patched(getlogin):
        assert isinstance(getlogin, mock.Mock)

    def takes_two(number, ctx):
        assert (number, type(ctx)) == (1, px.Context)

    def defaulted(number=7):
        assert number == 7

    steps = [
        Callable(),
        Callable().method,
        patched,
        functools.partial(takes_two, 1),
        defaulted,
        px.Direct("native", dict),
    ]
    assert go(px.Parallel("all", steps)).counts["passed"] == 6


def test_work_that_is_returned_is_never_a_silent_pass(go):
    async def fails_later(ctx):
        await asyncio.sleep(0)
        px.fail("awaited")

    def generator():
        yield

    async def async_generator():
        yield

    steps = [fails_later, lambda ctx: fails_later(ctx), generator, async_generator, lambda: px.Noop("lost")]
    messages = [child.message for child in go(px.Parallel("all", steps)).root.children]
    assert messages[:2] == ["awaited", "awaited"]
    assert all("generator" in message for message in messages[2:4])
    assert "without running it" in messages[4]


def test_actions_are_immutable_and_reusable(go):
    step = px.Direct("step", passes)
    with pytest.raises(AttributeError):
        step.name = "other"
    report = go(px.Sequential("root", [step, step, px.Noop("step#2"), px.Repeat("twice", step, times=2)]))
    assert [result.id for result in report.tests] == [
        "root/step",
        "root/step#3",
        "root/step#2",
        "root/twice/step",
        "root/twice/step#2",
    ]


def test_a_slash_in_a_name_cannot_take_another_nodes_id(go):
    report = go(px.Parallel("r", [px.Sequential("a", [px.Noop("b")]), px.Noop("a/b"), px.Noop("x/y")]))
    assert [result.id for result in report.tests] == ["r/a/b", "r/a%2Fb", "r/x/y"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: px.Direct(" ", passes),
        lambda: px.Direct("name", 3),
        lambda: px.Sequential("name", passes),
        lambda: px.Sequential("name", ["text"]),
        lambda: px.Parallel("name", [], parallelism=0),
        lambda: px.Parallel("name", [], scheduler="threads"),
        lambda: px.Loop("name", passes, max_iterations=0),
        lambda: px.Loop("name", passes, max_iterations=1, delay=-1),
        lambda: px.Repeat("name", passes, times=1.5),
        lambda: px.Timeout("name", passes, seconds=float("nan")),
        lambda: px.Exclusive("name", passes, lock="", slots=1),
        lambda: px.Policy(dependent="yes"),
        lambda: px.ThreadPool(0),
    ],
)
def test_a_senseless_argument_is_refused_at_once(make):
    with pytest.raises(px.PolicyException):
        make()


def test_scopes(go):
    def put(ctx):
        ctx.store["mine"] = "container"

    def child(ctx):
        assert dict(ctx.store) == {}
        assert ctx.lookup("mine") == "container"
        assert ctx.lookup("absent", None) is None
        ctx.store["mine"] = "child"
        assert ctx.lookup("mine") == "child"
        assert ctx.get_ancestor("../..").store["mine"] == "container"
        assert ctx.get_ancestor("/") == ctx.get_ancestor("../..")
        assert ctx.find_ancestor("../../..") is None
        assert ctx.configuration["colour"] == "blue"
        with pytest.raises(LookupError):
            ctx.get_ancestor("../../..")
        with pytest.raises(KeyError):
            ctx.lookup("absent")
        for path in ("", ".", "name", "/..", "../name"):
            with pytest.raises(ValueError):
                ctx.find_ancestor(path)

    def check(ctx):
        assert dict(ctx.store) == {"mine": "container"}

    tree = px.Container("root", [px.Parallel("cases", [child, child])], before=put, after=check)
    assert go(tree, define={"colour": "blue"}).root.status is px.Status.PASSED


def test_a_loop_shares_its_context_with_its_body_and_predicate(go, log):
    def delay(iterations):
        log.add(f"delay {iterations}")
        return 0

    count = px.Direct("count", lambda ctx: ctx.store.compute("n", lambda n: (n or 0) + 1))
    report = go(px.Loop("loop", count, max_iterations=5, until=lambda ctx: ctx.store["n"] == 3, delay=delay))
    assert [child.status.value for child in report.root.children] == ["passed"] * 3 + ["skipped"] * 2
    assert log.lines() == ["delay 1", "delay 2"]
    assert report.counts == {"passed": 3, "failed": 0, "skipped": 0, "aborted": 0}


def test_counts_name_the_cause(go, log):
    flaky = px.Direct("try", lambda: log.count("try") > 2 or px.fail())
    report = go(
        px.Parallel(
            "root",
            [
                px.Until("absorbs", flaky, max_iterations=4),
                px.Conditional("off", passes, condition=lambda: False),
                px.Conditional("raises", passes, condition=boom),
                px.Loop("never", passes, max_iterations=1, until=lambda: False),
                px.Container("unready", [passes], before=boom, after=passes),
            ],
        )
    )
    assert [(test.id, test.status.value) for test in report.tests] == [
        ("root/absorbs/try#3", "passed"),
        ("root/raises/passes", "skipped"),
        ("root/raises", "failed"),
        ("root/never/passes", "passed"),
        ("root/never", "failed"),
        ("root/unready/boom", "failed"),
        ("root/unready/passes", "skipped"),
    ]


def test_a_seeded_shuffle_repeats_and_keeps_results_in_declared_order(go, log):
    names = [str(number) for number in range(12)]
    tree = px.Container("root", [log.step(name) for name in names], policy=px.Policy(shuffle=True, seed=5))
    assert [child.name for child in go(tree).root.children] == names
    go(tree)
    first, second = log.lines()[:12], log.lines()[12:]
    assert first == second != names


def test_fixture(go, log):
    @contextlib.contextmanager
    def resource():
        log.add("enter")
        yield "value"
        log.add("exit")

    use = px.Direct("use", lambda ctx: log.add(ctx.lookup("key")) or px.fail())
    report = go(px.Fixture("root", [use], resource=resource, key="key"))
    assert log.lines() == ["enter", "value", "exit"]
    assert [child.role for child in report.root.children] == ["before", "body", "after"]


class Backwards(px.AbstractAction):
    def __init__(self, name, children, log=None):
        super().__init__(name, children)
        self.log = log

    def run(self, context):
        for child in reversed(self.children[1:]):
            result = context.child().run(child)
            assert result.name == child.name

    def skip(self, context):
        self.log.add("told")
        super().skip(context)


def test_a_custom_action_keeps_declared_order_and_its_unrun_children_are_skipped(go, log):
    report = go(Backwards("root", [log.step("a"), log.step("b"), px.Sequential("c", [log.step("d")])]))
    assert log.lines() == ["d", "b"]
    assert shape(report.root) == [
        "root",
        "passed",
        [["a", "skipped", []], ["b", "passed", []], ["c", "passed", [["d", "passed", []]]]],
    ]


def test_a_custom_action_is_told_when_it_is_skipped(go, log):
    report = go(px.Sequential("root", [boom, px.Sequential("inner", [Backwards("custom", [passes], log)])]))
    assert log.lines() == ["told"]
    assert statuses(report)["passes"] == "skipped"


def test_a_custom_action_may_retry_and_make_actions(go, log):
    class TwoTries(px.Action):
        name = "two"
        children = (px.Direct("try", lambda: log.count("try") == 2 or boom()),)

        def run(self, context):
            first = context.run(self.children[0])
            assert isinstance(first.exception, ValueError)
            made = context.run(px.Parallel("made", [passes, px.Parallel("deeper", [passes])]))
            assert [child.name for child in made.children] == ["passes", "deeper"]
            assert context.skip(px.Noop("unwanted")).status is px.Status.SKIPPED
            return context.run(self.children[0]).status

    report = go(TwoTries())
    assert [child.id for child in report.root.children] == [
        "two/try",
        "two/made",
        "two/unwanted",
        "two/try#2",
    ]
    assert (report.root.status, report.exit_code) == (px.Status.PASSED, 0)


def test_a_custom_action_must_return_a_status(go):
    class Truthy(px.AbstractAction):
        def run(self, context):
            return False

    assert "must return a Status" in go(Truthy("root")).root.message


def test_a_cycle_is_refused_with_its_path(log):
    loop = Backwards("loop", [])
    root = px.Sequential("root", [log.step("first"), loop])
    loop.children = (px.Parallel("inner", [root]),)
    with pytest.raises(px.CycleDetectedException, match="root -> loop -> inner -> root"):
        run(root)
    assert log.lines() == []


def nested(levels, kind=px.Sequential):
    tree = px.Direct("leaf", passes)
    for _ in range(levels - 1):
        tree = kind("level", [tree])
    return tree


def test_the_deepest_tree_runs_and_a_deeper_one_is_refused(start_method):
    assert run(nested(100), start_method=start_method).counts["passed"] == 1
    for levels in (101, 100_000):
        with pytest.raises(px.PolicyException, match="depth limit of 100"):
            run(nested(levels))


def test_a_tree_that_would_have_too_many_results_is_refused():
    tree = px.Noop("leaf")
    for _ in range(60):
        tree = px.Sequential("twice", [tree, tree])
    with pytest.raises(px.PolicyException, match="the limit is 10,000,000"):
        run(tree)


def test_retries(go, log):
    flaky = px.Direct("flaky", lambda ctx: (ctx.store.setdefault("fresh", log.count("f")) == 2) or px.fail())
    report = go(px.Container("root", [flaky, boom], after=log.step("after", boom)), retries=2)
    results = by_name(report)
    assert (results["flaky"].flaky, len(results["flaky"].attempts)) == (True, 1)
    assert (results["boom"].status.value, len(results["boom"].attempts)) == ("failed", 2)
    assert log.lines().count("after") == 1


@pytest.mark.parametrize("give_up", [px.skip, px.abort])
def test_a_skip_or_an_abort_on_retry_does_not_clear_a_failure(go, log, give_up):
    test = px.Direct("test", lambda: px.fail("broken") if log.count("try") == 1 else give_up("gone"))
    report = go(px.Sequential("root", [test]), retries=3, failure_on_abort=False)
    assert (report.exit_code, report.root.status, len(log.lines())) == (1, px.Status.FAILED, 2)
    assert by_name(report)["test"].message == "broken"


def test_fail_fast_starts_nothing_more_but_tears_down(log):
    absorbed = px.Until("absorbed", lambda: log.count("try") == 2 or boom(), max_iterations=2)
    inner = px.Container("c", [absorbed, boom, log.step("late")], after=log.step("after"), policy=INDEPENDENT)
    for processes in (0, 1):
        report = run(px.Parallel("root", [inner, log.step("never")]), fail_fast=True, processes=processes)
        assert report.cancelled == "fail-fast"
        assert (statuses(report)["late"], statuses(report)["never"]) == ("skipped", "skipped")
        if not processes:
            assert log.lines() == ["try", "try", "after"]
