"""Builds actions from the descriptions in `reference_trees.jsonl`, and makes random ones like them.

Each line there is a tree, the result that the Java original (Paramixel 6.2.3) gave for it, and how
often each leaf was called. Call k of a leaf does entry k of `does`, and the last entry repeats.
"""

import json
from pathlib import Path

import paramixel as px
from tests.helpers import quiet_segfault


def reference_trees():
    return [
        json.loads(line)
        for line in (Path(__file__).parent / "reference_trees.jsonl").read_text().splitlines()
    ]


def _error():
    raise ValueError("unexpected")


DEEDS = {
    "pass": lambda: None,
    "fail": px.fail,
    "skip": px.skip,
    "abort": px.abort,
    "error": _error,
    "crash": quiet_segfault,
}


def build(node, log):
    kind, name = node["kind"], node["name"]
    if kind == "direct":
        does = node["does"]
        return px.Direct(name, lambda: DEEDS[does[min(log.count(name), len(does)) - 1]]())
    if "body" in node:
        return _wrapper(node, build(node["body"], log), log)
    children = [build(child, log) for child in node["children"]]
    if kind == "sequential":
        return px.Sequential(name, children, dependent=node["dependent"])
    if kind == "parallel":
        return px.Parallel(name, children)
    before, after = (node[role] and build(node[role], log) for role in ("before", "after"))
    return px.Container(
        name, children, before=before, after=after, policy=px.Policy(dependent=node["dependent"])
    )


def _wrapper(node, body, log):
    kind, name = node["kind"], node["name"]
    if kind == "repeat":
        return px.Repeat(name, body, times=node["times"])
    if kind == "conditional":
        return px.Conditional(name, body, condition=lambda: log.count(f"?{name}") and node["holds"])
    if kind == "timeout":
        return px.Timeout(name, body, seconds=600)
    if kind == "isolated":
        return px.Isolated(name, body)
    if kind == "exclusive":
        return px.Exclusive(name, body, lock="one")
    until = node["until"] and (lambda: log.count(f"?{name}") % node["until"] == 0)
    loop = px.Loop if kind == "loop" else px.Until
    return loop(name, body, max_iterations=node["max_iterations"], until=until)


def random_tree(random, deeds, depth=4, hook_deeds=None):
    """Names say what a node is: `t` a test, `b` a before and `a` an after of the container `c`."""
    numbers = iter(range(10**6))

    def leaf(name, choices, most):
        return {"kind": "direct", "name": name, "does": random.choices(choices, k=random.randint(1, most))}

    def node(levels):
        number = next(numbers)
        if levels == 0 or random.random() < 0.15:
            return leaf(f"t{number}", deeds, 3)
        kind = random.choice(
            ["sequential", "parallel", "container"] * 3
            + ["loop", "until", "repeat", "conditional", "timeout", "isolated", "exclusive"]
        )
        made = {"kind": kind, "name": f"{kind}{number}", "dependent": random.random() < 0.4}
        if kind in ("sequential", "parallel", "container"):
            made["children"] = [node(levels - 1) for _ in range(random.randint(1, 3))]
            for role in ("before", "after"):
                hook = made[role] = leaf(f"{role[0]}{number}", hook_deeds or deeds, 1)
                if random.random() < 0.3:
                    around = random.choice(["repeat", "timeout"])
                    made[role] = {"kind": around, "name": f"{role}-{around}", "body": hook, "times": 1}
            return made
        iterations = random.randint(1, 3)
        return made | {
            "body": node(levels - 1),
            "times": iterations,
            "max_iterations": iterations,
            "until": random.choice([None, 2]),
            "holds": random.random() < 0.8,
        }

    return node(depth)
