"""Promises of the manual that no test of one feature covers."""

import contextlib
import functools
import os
import threading
from collections.abc import Generator

import pytest

import paramixel as px
from tests.helpers import by_name, run, segfault, statuses

INDEPENDENT = px.Policy(dependent=False)


def passes():
    pass


def test_a_run_method_that_would_not_be_called_is_refused():
    with pytest.raises(px.PolicyException, match=r"Mine\.run would never be called"):

        class Mine(px.Sequential):
            def run(self, context):
                px.fail()

    with pytest.raises(px.PolicyException, match="no method named execute"):

        class Query(px.AbstractAction):
            def run(self, context):
                assert self.execute("select 1")

            def execute(self, statement):
                pass


def test_a_built_in_action_can_be_run_through_its_own_run_method():
    class Delegates(px.AbstractAction):
        def run(self, context):
            return self.children[0].run(context)

    assert statuses(run(Delegates("root", [px.abort]))) == {"root": "aborted", "abort": "aborted"}


def test_a_custom_action_with_no_run_method_fails():
    assert "must define run" in run(px.AbstractAction("root")).root.message


def test_a_parameter_that_needs_a_keyword_gets_the_context():
    def by_keyword(*, ctx):
        assert isinstance(ctx, px.Context)

    def second(number, ctx):
        by_keyword(ctx=ctx)

    def defaulted(*, ctx=None):
        assert ctx is None

    steps = [by_keyword, functools.partial(second, number=1), defaulted]
    assert run(px.Parallel("root", steps)).counts["passed"] == 3


def test_a_generator_in_any_guise_is_no_pass():
    @contextlib.contextmanager
    def managed():
        yield

    @contextlib.asynccontextmanager
    async def managed_async():
        yield

    class Compiled(Generator):
        """As Cython's are, it is a generator only by its interface."""

        send = throw = None

    report = run(px.Parallel("root", [managed, managed_async, lambda: Compiled()]))
    assert ["returned a generator" in test.message for test in report.tests] == [True] * 3


@pytest.mark.parametrize("raises", [px.skip, px.abort, px.fail, {}.popitem])
def test_a_predicate_that_raises_anything_fails_its_node(raises):
    loop = px.Loop("loop", px.fail, max_iterations=2, until=raises)
    report = run(px.Parallel("root", [loop, px.Conditional("if", passes, condition=raises)]))
    assert [statuses(report)[name] for name in ("loop", "if")] == ["failed", "failed"]


def test_a_loop_waits_by_a_backoff_and_a_predicate_may_be_async():
    async def third_time(ctx):
        return ctx.store.compute("asked", lambda count: (count or 0) + 1) == 3

    loop = px.Loop("loop", passes, max_iterations=4, until=third_time, delay=px.Backoff.linear(0.01))
    first, second, third, unused = run(loop).root.children
    assert second.started - first.started >= 0.01 and third.started - second.started >= 0.02
    assert not unused.ran


@pytest.mark.parametrize(
    ("wrap", "shares"),
    [
        (lambda body: px.Repeat("w", body, times=1), True),
        (lambda body: px.Until("w", body, max_iterations=1), True),
        (lambda body: px.Conditional("w", body, condition=lambda: True), True),
        (lambda body: px.Timeout("w", body, seconds=600), True),
        (lambda body: px.Isolated("w", body), True),
        (lambda body: px.Exclusive("w", body, lock="l"), True),
        (lambda body: px.Sequential("w", [body]), False),
        (lambda body: px.Parallel("w", [body]), False),
        (lambda body: px.Container("w", [body]), False),
        (lambda body: px.Fixture("w", [body], resource=contextlib.nullcontext, key="k"), False),
    ],
)
def test_which_actions_give_their_body_their_own_context(wrap, shares):
    def body(ctx):
        assert (ctx.find_ancestor("..") is None) == shares

    assert run(wrap(body)).exit_code == 0


def test_workers_are_reused():
    assert len({test.pid for test in run(px.Parallel("root", [passes] * 20), processes=1).tests}) == 1


def test_a_test_may_run_a_tree_of_its_own(start_method):
    def nested():
        assert run(px.Parallel("inner", [passes, segfault])).counts["passed"] == 1

    assert run(nested, start_method=start_method).exit_code == 0


def test_a_runner_works_off_the_main_thread():
    reports = []
    thread = threading.Thread(target=lambda: reports.append(run(px.Parallel("root", [passes, segfault]))))
    thread.start()
    thread.join()
    assert statuses(reports[0]) == {"root": "failed", "passes": "passed", "segfault": "failed"}


def test_the_environment_reaches_isolated_and_async_actions(start_method):
    def checks():
        assert os.environ["CROSSES"] == "yes"

    steps = [px.Isolated("apart", checks), px.Direct("caller", lambda ctx: ctx.run_async(checks))]
    tree = px.Container("root", steps, before=lambda: os.environ.update(CROSSES="yes"))
    assert run(tree, start_method=start_method).exit_code == 0


def test_a_fixture_is_entered_again_for_the_children_after_a_crash(log):
    @contextlib.contextmanager
    def resource():
        log.add("enter")
        yield
        log.add("exit")

    steps = px.Sequential("steps", [segfault, log.step("next")], dependent=False)
    report = run(px.Fixture("root", [steps], resource=resource, key="key"))
    assert (log.lines(), report.counts["failed"]) == (["enter", "enter", "next", "exit"], 1)


def test_a_shuffled_container_runs_each_child_once_across_a_crash(log):
    steps = [log.step(str(number), segfault if number % 3 == 0 else None) for number in range(8)]
    run(px.Container("root", steps, policy=px.Policy(dependent=False, shuffle=True)))
    assert sorted(log.lines()) == list("01234567")


def test_what_a_failed_action_stored_survives_a_crash():
    def fails(ctx):
        ctx.get_ancestor("..").store["key"] = 1
        px.fail()

    after = px.Direct("reads", lambda ctx: ctx.store["key"])
    report = run(px.Container("root", [fails, segfault], after=after, policy=INDEPENDENT))
    assert by_name(report)["reads"].status is px.Status.PASSED
