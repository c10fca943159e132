import dataclasses
import functools
import os
import threading
from contextlib import nullcontext

import numpy
import psutil
import pytest

import paramixel as px
from tests.helpers import by_name, hang, run, segfault, statuses, wait_until

INDEPENDENT = px.Policy(dependent=False)


def root(ctx):
    return ctx.get_ancestor("/").store


def shared(*children, before=None, after=None, scheduler=None):
    return px.Container("root", [px.Parallel("p", children, scheduler=scheduler)], before=before, after=after)


def put(**values):
    return px.Direct("put", lambda ctx: ctx.store.update({key: make() for key, make in values.items()}))


def expect(**values):
    def check(ctx):
        assert {key: ctx.store[key] for key in values} == values

    return check


def assert_passed(report):
    assert [(test.id, test.traceback or test.message) for test in report.tests if test.status.rank] == []
    assert report.exit_code == 0


def test_eight_workers_that_each_add_one_a_thousand_times_leave_eight_thousand(start_method):
    def add(ctx):
        for _ in range(1000):
            root(ctx).compute("n", lambda n: (n or 0) + 1)

    assert_passed(run(shared(*[add] * 8, after=expect(n=8000)), processes=8, start_method=start_method))


@pytest.mark.parametrize("scheduler", [None, px.ThreadPool(4), px.ProcessPool(inherit=True)])
def test_edit_setdefault_and_pop_are_atomic(scheduler, log):
    def work(ctx):
        log.add(f"first {root(ctx).setdefault('first', os.urandom(4))}")
        log.add(f"token {root(ctx).pop('token', None)}")
        for _ in range(50):
            with root(ctx).edit("items", []) as items:
                items.append(0)

    tree = shared(
        *[work] * 4, before=put(token=lambda: 1), after=expect(items=[0] * 200), scheduler=scheduler
    )
    assert_passed(run(tree, processes=4))
    assert len({line for line in log.lines() if line.startswith("first")}) == 1
    assert log.lines().count("token 1") == 1


def test_it_is_a_mapping_in_any_process():
    def use(ctx):
        store = root(ctx)
        store["b"] = 2
        del store["a"]
        assert (dict(store), len(store), "a" in store, store.get("a")) == ({"b": 2}, 1, False, None)
        with pytest.raises(KeyError):
            del store["a"]
        with pytest.raises(KeyError), store.edit("a"):
            pass

    for processes in (0, 2):
        assert_passed(run(shared(use, before=put(a=lambda: 1), after=expect(b=2)), processes=processes))


def test_the_manager_starts_only_when_it_is_needed():
    def alone(ctx):
        ctx.store["own"] = ctx.lookup("nothing", 1)
        assert len(psutil.Process().parent().children()) == 1

    assert_passed(run(px.Parallel("root", [alone, alone]), processes=1))


def test_an_unpicklable_value_stays_in_its_process_or_is_inherited():
    def use(ctx):
        with ctx.lookup("lock"):
            pass

    before = put(lock=threading.Lock)
    results = by_name(run(shared(use, before=before, after=px.Direct("home", use))))
    assert results["home"].status is px.Status.PASSED
    assert all(word in results["use"].message for word in ("'lock'", "_thread.lock", "inherit=True"))
    assert_passed(run(shared(use, use, before=before, scheduler=px.ProcessPool(inherit=True))))


@dataclasses.dataclass(slots=True)
class Box:
    items: list


@dataclasses.dataclass
class Tally:
    def __post_init__(self):
        self.seen = []

    @functools.cached_property
    def total(self):
        return len(self.seen)


def test_reading_a_cached_property_is_no_change():
    assert_passed(run(shared(lambda ctx: ctx.lookup("value").total, before=put(value=Tally))))


@pytest.mark.parametrize(
    ("make", "change"),
    [
        (list, lambda value: value.append(1)),
        (dict, lambda value: value.update(a=1)),
        (set, lambda value: value.add(1)),
        (lambda: ({"deep": [[0]]},), lambda value: value[0]["deep"][0].__setitem__(0, 1)),
        (lambda: Box([]), lambda value: value.items.append(1)),
        (lambda: Box([]), lambda value: setattr(value, "items", None)),
        (Tally, lambda value: value.seen.append(1)),
        (Tally, lambda value: setattr(value, "new", 1)),
    ],
)
def test_a_change_in_place_to_a_fetched_value_is_never_silently_lost(make, change):
    def changes(ctx):
        change(ctx.lookup("value"))

    def reads(ctx):
        assert ctx.lookup("value") == make()

    results = by_name(
        run(shared(changes, reads, before=put(value=make), after=expect(value=make())), processes=1)
    )
    assert "store.edit('value')" in results["changes"].message
    assert (results["reads"].status, results["check"].status) == (px.Status.PASSED, px.Status.PASSED)


@pytest.mark.parametrize(
    ("make", "new"),
    [
        (numpy.zeros, 1),
        (numpy.ma.zeros, 1),
        (lambda size: numpy.ma.array([0] * size, mask=False), numpy.ma.masked),
    ],
)
def test_a_change_in_place_to_an_array_is_noticed(make, new):
    def changes(ctx):
        ctx.lookup("value")[0] = new

    def reads(ctx):
        repr(ctx.lookup("value"))

    results = by_name(run(shared(changes, reads, before=put(value=lambda: make(3)))))
    assert "store.edit('value')" in results["changes"].message
    assert results["reads"].status is px.Status.PASSED


def test_clear_needs_no_value():
    def clears(ctx):
        root(ctx).clear()
        assert not root(ctx)

    assert_passed(run(shared(clears, before=put(lock=threading.Lock, number=int))))


def test_read_change_and_store_again_is_allowed():
    def work(ctx):
        items = root(ctx)["items"]
        items.append(1)
        root(ctx)["items"] = items

    assert_passed(run(shared(work, before=put(items=list), after=expect(items=[1]))))


def test_a_class_keeps_its_identity_across_processes(start_method):
    @dataclasses.dataclass
    class Point:
        x: int

    def check(ctx):
        assert ctx.lookup("point") == Point(1)

    assert_passed(run(shared(check, check, before=put(point=lambda: Point(1))), start_method=start_method))


def test_what_a_finished_action_wrote_survives_a_crash(start_method):
    def write(ctx):
        root(ctx).update(number=1, items=[], gone=1, big=bytes(2**21), lock=threading.Lock())

    def change(ctx):
        root(ctx)["items"].append(2)
        del root(ctx)["gone"]

    def read(ctx):
        assert (ctx.lookup("number"), ctx.lookup("items"), "gone" in root(ctx)) == (1, [2], False)
        for key in ("big", "lock"):
            with pytest.raises(px.LostException, match=f"'{key}' was lost"):
                ctx.lookup(key)

    report = run(
        px.Sequential("root", [write, change, segfault, read], dependent=False), start_method=start_method
    )
    assert by_name(report)["read"].status is px.Status.PASSED, by_name(report)["read"].traceback


def test_a_large_value_crosses_a_parallel():
    def check(ctx):
        assert len(ctx.lookup("big")) == 5 * 2**20

    assert_passed(run(shared(check, check, check, before=put(big=lambda: [0] * 5 * 2**20))))


@pytest.mark.parametrize("settings", [{"isolate": True}, {}])
def test_writes_survive_isolation_but_must_be_picklable(settings, start_method):
    def writes(ctx):
        root(ctx)["number"] = 1
        root(ctx)["items"].append(1)

    def unpicklable(ctx):
        root(ctx)["lock"] = threading.Lock()

    steps = [step if settings else px.Isolated("apart", step) for step in (writes, unpicklable)]
    before = px.Direct("put", lambda ctx: ctx.store.setdefault("items", []))
    tree = px.Container("root", steps, before=before, after=expect(number=1, items=[1]))
    report = run(tree, start_method=start_method, **settings)
    assert [statuses(report)[name] for name in ("writes", "unpicklable", "check")] == [
        "passed",
        "failed",
        "passed",
    ]
    assert "'lock'" in by_name(report)["unpicklable"].message


def test_a_death_inside_edit_blocks_nobody_and_keeps_the_old_value(log):
    def dies(ctx):
        with root(ctx).edit("items") as items:
            items.append("half")
            log.add("inside")
            wait_until(lambda: "waiting" in log.lines())
            segfault()

    def follows(ctx):
        wait_until(lambda: "inside" in log.lines())
        log.add("waiting")
        with root(ctx).edit("items") as items:
            items.append("whole")

    report = run(shared(dies, follows, before=put(items=list), after=expect(items=["whole"])))
    assert [statuses(report)[name] for name in ("dies", "follows", "check")] == ["failed", "passed", "passed"]


def test_edits_that_wait_for_each_other_fail_instead_of_hanging(log):
    def crossing(first, second):
        def edit(ctx):
            with root(ctx).edit(first, []):
                log.add(first)
                wait_until(lambda: second in log.lines())
                with root(ctx).edit(second, []):
                    pass

        return edit

    report = run(shared(crossing("a", "b"), crossing("b", "a")))
    assert sorted("deadlock" in test.message for test in report.tests) == [False, True]


def adds(key, item):
    return px.Direct("adds", lambda ctx: root(ctx).compute(key, lambda items: [*(items or ()), item]))


ELSEWHERE = {
    "future": lambda ctx, action: ctx.run_async(action).result(),
    "thread": lambda ctx, action: ctx.run_async(action, scheduler=px.ThreadPool(2)).result(),
    "parallel": lambda ctx, action: ctx.run(px.Parallel("inner", [action])),
    "isolated": lambda ctx, action: ctx.run(px.Isolated("inner", action)),
}


@pytest.mark.parametrize("wait_for", ELSEWHERE.values(), ids=ELSEWHERE)
@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.parametrize("key", ["held", "other"])
def test_an_edit_may_wait_for_an_action_unless_that_needs_its_key(wait_for, is_shared, key):
    def edits(ctx):
        with root(ctx).edit("held", []):
            wait_for(ctx, adds(key, 1))

    result = by_name(run(shared(edits) if is_shared else edits))["adds"]
    assert (result.status.value, "deadlock: 'held'" in result.message) == (
        ("failed", True) if key == "held" else ("passed", False)
    )


def test_an_edit_keeps_its_key_when_the_store_becomes_shared(log):
    def starts_and_adds(ctx):
        log.add("started")
        adds("items", "inner").fn(ctx)

    def edits(ctx):
        with ctx.store.edit("items", []) as items:
            future = ctx.run_async(starts_and_adds)
            wait_until(log.lines)
            with pytest.raises(TimeoutError):
                future.result(timeout=0.2)
            items.append("outer")
        future.result()
        assert ctx.store["items"] == ["outer", "inner"]

    assert_passed(run(edits))


@pytest.mark.parametrize("is_shared", [False, True])
def test_an_edit_inside_an_edit_of_the_same_key_is_refused(is_shared):
    def edits(ctx):
        with root(ctx).edit("items", []) as items:
            items.append(1)
            with pytest.raises(px.StoreException, match="'items' is already being edited"):
                root(ctx).compute("items", list)
            items.append(2)
        assert root(ctx)["items"] == [1, 2]

    assert_passed(run(shared(edits) if is_shared else edits))


def test_a_refused_change_to_an_inherited_value_reaches_no_other_test():
    def changes(ctx):
        ctx.lookup("big").append(1)

    def half_edits(ctx):
        with root(ctx).edit("big") as big:
            big.append(1)
            px.fail()

    def reads(ctx):
        assert len(ctx.lookup("big")) == 1

    before, scheduler = put(big=lambda: [bytes(2**21)]), px.ProcessPool(inherit=True)
    report = run(shared(changes, reads, half_edits, reads, before=before, scheduler=scheduler), processes=1)
    assert [test.status.value for test in report.tests] == ["failed", "passed"] * 2


@pytest.mark.parametrize("wait_for", [lambda ctx, action: ctx.run(action), *ELSEWHERE.values()])
def test_a_value_is_watched_for_as_long_as_its_action_runs(wait_for):
    def changes(ctx):
        items = root(ctx)["items"]
        wait_for(ctx, px.Noop("meanwhile"))
        items.append(1)

    refused = by_name(run(shared(changes, before=put(items=list))))["changes"]
    assert "store.edit('items')" in refused.message
    steps = px.Sequential("steps", [changes, segfault], dependent=False)
    report = run(px.Container("root", [steps], before=put(items=list), after=expect(items=[1])))
    assert (statuses(report)["changes"], statuses(report)["check"]) == ("passed", "passed")


def test_a_change_is_noticed_although_a_sibling_thread_has_ended_since_the_fetch(log):
    def changes(ctx):
        items = root(ctx)["items"]
        log.add("fetched")
        wait_until(lambda: "ended" in log.lines())
        items.append(1)

    sibling = px.Sequential("sibling", [lambda: wait_until(log.lines), log.step("ended")])
    threads = px.Parallel("threads", [changes, sibling], scheduler=px.ThreadPool(2))
    assert "store.edit('items')" in by_name(run(shared(threads, before=put(items=list))))["changes"].message


def test_a_value_that_cannot_be_unpickled_is_not_a_missing_key():
    class Broken:
        def __reduce__(self):
            return {}.__getitem__, ("missing",)

    result = by_name(
        run(shared(px.Direct("reads", lambda ctx: root(ctx).get("value")), before=put(value=Broken)))
    )
    assert "'value' cannot be unpickled" in result["reads"].message


def test_a_fork_of_a_dead_editor_does_not_hold_its_key():
    def dies(ctx):
        with root(ctx).edit("items"):
            if not os.fork():
                hang()
            segfault()

    report = run(shared(dies, adds("items", 1), before=put(items=list), after=expect(items=[1])), processes=1)
    assert statuses(report)["check"] == "passed"


def test_an_isolated_fixture_may_hold_what_cannot_be_pickled():
    def uses(ctx):
        assert not ctx.lookup("handle").locked()

    def isolated(*steps):
        fixture = px.Fixture("f", steps, resource=lambda: nullcontext(threading.Lock()), key="handle")
        return px.Sequential("root", [px.Isolated("apart", fixture)])

    assert_passed(run(isolated(uses)))
    holder = px.Container(
        "c", [segfault], before=put(lock=threading.Lock), after=lambda ctx: ctx.store["lock"]
    )
    assert [test.name for test in run(px.Isolated("apart", holder)).tests] == ["segfault"]


@pytest.mark.parametrize("wait_for", [*ELSEWHERE.values(), lambda ctx, action: ctx.run(action)])
@pytest.mark.parametrize("isolate", [False, True])
def test_each_child_sees_what_its_caller_has_changed_in_place(wait_for, isolate, log):
    class Caller(px.AbstractAction):
        def run(self, context):
            items = context.store["items"] = []
            for number in range(3):
                items.append(number)
                wait_for(context, px.Direct("reads", lambda ctx: log.add(ctx.lookup("items"))))

    run(Caller("caller", [px.Noop("unused")]), isolate=isolate)
    assert log.lines() == ["[0]", "[0, 1]", "[0, 1, 2]"]


def test_a_change_in_place_is_kept_after_a_child_has_edited_the_same_value():
    def edits(ctx):
        with root(ctx).edit("items") as items:
            items.append("child")

    def changes(ctx):
        items = ctx.lookup("items")
        ctx.run(edits)
        items.append("caller")

    assert_passed(run(shared(changes, before=put(items=list), after=expect(items=["child", "caller"]))))


def test_a_deadlock_is_seen_after_an_inner_wait_has_ended():
    steps = [lambda ctx: ctx.run(px.Noop("inner")), px.Parallel("p", [adds("held", 1)])]

    def edits(ctx):
        with root(ctx).edit("held", []):
            ctx.run(px.Sequential("steps", steps))

    assert "deadlock" in by_name(run(edits))["adds"].message


def test_a_worker_that_has_spoiled_a_value_can_still_be_inherited_from():
    inherit = px.ProcessPool(inherit=True)
    inner = px.Parallel("inner", [px.Noop("last")], scheduler=inherit)
    steps = px.Sequential("steps", [lambda ctx: ctx.lookup("locks").append(1), inner], dependent=False)
    report = run(shared(steps, before=put(locks=lambda: [threading.Lock()]), scheduler=inherit))
    assert statuses(report)["last"] == "passed"
