import random
from collections import Counter

import pytest

import paramixel as px
from paramixel.actions.parallel import Group
from paramixel.discovery.last_failed import ids_to_rerun
from paramixel.discovery.prune import prune_to_ids
from paramixel.discovery.shard import sharded
from paramixel.discovery.shuffle import shuffled
from paramixel.model.ids import child_ids, root_id

INDEPENDENT = px.Policy(dependent=False)


class Custom(px.AbstractAction):
    def run(self, context):
        for child in self.children:
            context.run(child)


def leaf(name):
    return px.Direct(name, lambda: None)


def leaves(count, prefix="t"):
    return [leaf(f"{prefix}{number:02}") for number in range(count)]


def walk(action, id=None, in_hook=False):
    id = id or root_id(action)
    yield id, action, in_hook
    for slot, child_id in enumerate(child_ids(id, action)):
        child = action.children[slot % len(action.children)]
        yield from walk(child, child_id, in_hook or action.role_at(slot) != "body")


def declared(root):
    """Each test's id, with the function that it stands for."""
    return [(id, node.fn) for id, node, in_hook in walk(root) if node.is_leaf() and not in_hook]


def ids(root):
    return [id for id, _ in declared(root)]


def shards(root, total, durations=None):
    return [sharded(root, (number, total), durations) for number in range(1, total + 1)]


NAMES = ["a", "b", "c", "a/b"]
COMPOSITES = [
    px.Parallel,
    px.Sequential,
    Custom,
    lambda name, children: px.Sequential(name, children, dependent=False),
    lambda name, children: px.Container(name, children, before=leaf("a"), after=leaf("b")),
    lambda name, children: px.Container(
        name, children, before=leaf("a"), after=leaf("b"), policy=INDEPENDENT
    ),
    lambda name, children: Group(name, children, ordered=True),
    lambda name, children: px.Repeat(name, px.Parallel(name, children), times=2),
    lambda name, children: px.Timeout(name, px.Parallel(name, children), seconds=1),
]


def random_tree(rng, depth=4):
    if rng.random() > depth / 4:
        return leaf(rng.choice(NAMES))
    children = [random_tree(rng, depth - 1) for _ in range(rng.randint(1, 3))]
    return rng.choice(COMPOSITES)(rng.choice(NAMES), children)


def test_shards_hold_each_test_once_with_its_set_up():
    for seed in range(200):
        check_shards(random_tree(random.Random(seed)), total=seed % 5 + 1)


def check_shards(root, total):
    parts = shards(root, total)
    assert Counter(test for part in parts for test in declared(part)) == Counter(declared(root))
    whole = {id: node for id, node, _ in walk(root)}
    for part in filter(declared, parts):
        for id, node, _ in walk(part):
            original = whole[id]
            if isinstance(original, px.Container):
                assert (node.before.fn, node.after.fn) == (original.before.fn, original.after.fn)
            dependent = getattr(getattr(original, "policy", original), "dependent", False)
            steps = len(getattr(original, "body_slots", original.children))
            if isinstance(original, Custom | px.Repeat) or (dependent and steps > 1):
                assert [fn for _, fn in declared(node)] == [fn for _, fn in declared(original)]


def test_steps_that_share_a_time_limit_stay_on_one_shard():
    steps = px.Timeout("t", px.Sequential("s", leaves(4), dependent=False), seconds=1)
    assert sorted(len(ids(part)) for part in shards(px.Parallel("r", [steps]), 2)) == [0, 4]
    units = px.Timeout("t", px.Parallel("p", leaves(4)), seconds=1)
    assert [len(ids(part)) for part in shards(px.Parallel("r", [units]), 2)] == [2, 2]


def test_a_shuffle_keeps_each_tests_id():
    for seed in range(200):
        root = random_tree(random.Random(seed))
        tests = declared(shuffled(root, seed))
        assert Counter(tests) == Counter(declared(root)), seed
        assert tests == declared(shuffled(root, seed)), seed


@pytest.mark.parametrize("make", [px.Parallel, lambda name, tests: Group(name, tests, ordered=True)])
def test_the_deal_ignores_the_declared_order(make):
    tests = leaves(21)
    forwards, backwards = shards(make("r", tests), 4), shards(make("r", tests[::-1]), 4)
    assert [sorted(ids(part)) for part in forwards] == [sorted(ids(part)) for part in backwards]
    assert sorted(len(ids(part)) for part in forwards) == [5, 5, 5, 6]


def test_shards_are_balanced_by_duration():
    root = px.Parallel("r", leaves(11))
    durations = dict.fromkeys(ids(root), 1.0) | {"r/t07": 10.0}
    assert ids(sharded(root, (1, 2), durations)) == ["r/t07"]


def test_a_parallel_inside_set_up_is_cut():
    root = px.Container("r", [px.Parallel("p", leaves(8))], before=leaf("start"))
    assert [len(ids(part)) for part in shards(root, 4)] == [2, 2, 2, 2]


def test_files_stay_whole_where_they_can():
    files = [Group(name, leaves(count), ordered=True) for name, count in (("x", 11), ("y", 9))]
    assert [len(part.children) for part in shards(px.Parallel("r", files), 2)] == [1, 1]
    whole = px.Parallel("r", [Group("x", leaves(9), ordered=True, whole=True)])
    assert [len(ids(part)) for part in shards(whole, 2)] == [9, 0]


def test_a_shard_is_not_dealt_again():
    shard = sharded(px.Parallel("r", leaves(8)), (2, 2))
    narrowed = prune_to_ids(shard, ids(shard)[:2])
    assert ids(sharded(narrowed, (2, 2))) == ids(shard)[:2]


@pytest.mark.parametrize(("make", "moves"), list(zip(COMPOSITES, [1, 0, 0, 1, 0, 1, 1, 1, 1], strict=True)))
def test_what_a_shuffle_reorders(make, moves):
    root = make("r", leaves(12))
    orders = {tuple(ids(tree)) for tree in (root, shuffled(root, 1), shuffled(root, 2))}
    assert len(orders) == (3 if moves else 1)


def test_a_shuffle_leaves_hooks_and_priority_alone():
    first = leaf("first").replace(start_priority=1)
    root = px.Container("r", [*leaves(9), first], before=px.Parallel("set", leaves(9)), policy=INDEPENDENT)
    assert shuffled(root, 1).children[:2] == (root.before, first)


def test_a_seed_keeps_the_order_of_a_selection():
    root = px.Parallel("r", leaves(12))
    some = ids(root)[::2]
    assert ids(shuffled(prune_to_ids(root, some), 5)) == [id for id in ids(shuffled(root, 5)) if id in some]


def test_a_failed_step_is_rerun_with_those_before_it():
    steps = px.Sequential("s", [leaf("a"), px.Parallel("p", leaves(2)), leaf("z")])
    root = px.Parallel("r", [steps, leaf("other")])
    assert ids_to_rerun(root, {"r/s/p/t01", "r/gone"}.__contains__) == ["r/s/a", "r/s/p/t01"]
