"""Real runs, with real crashes: every output must tell the same story."""

import io
import json
import os
import random
import re
import signal
import sys
from collections import Counter
from xml.etree import ElementTree

import pytest
from made_up import HOSTILE, Terminal

import paramixel as px
from paramixel.listeners.loading import load_report
from paramixel.listeners.merge import merge_reports


def passes():
    os.write(1, HOSTILE.encode(errors="surrogatepass"))


def raises():
    passes()
    raise ValueError(HOSTILE)


LEAVES = [passes] * 7 + [
    raises,
    lambda: px.fail(HOSTILE),
    lambda: px.skip(HOSTILE),
    lambda: px.abort(HOSTILE),
    lambda: os._exit(0),
    lambda: os.kill(os.getpid(), signal.SIGKILL),
]


def random_tree(rng, depth):
    name = rng.choice(["a", "b", HOSTILE, "new\nline"])
    if depth == 0:
        return px.Direct(name, rng.choice(LEAVES))

    def one():
        return random_tree(rng, rng.randrange(depth))

    def some():
        return [one() for _ in range(rng.randint(1, 3))]

    makers = [
        lambda: px.Parallel(name, some()),
        lambda: px.Sequential(name, some(), dependent=rng.random() < 0.5),
        lambda: px.Container(name, some(), before=random_tree(rng, 0), after=random_tree(rng, 0)),
        lambda: px.Container(name, some(), before=passes, after=passes, policy=px.Policy(dependent=False)),
        lambda: px.Repeat(name, one(), times=2),
        lambda: px.Until(name, one(), max_iterations=2),
        lambda: px.Loop(name, one(), max_iterations=2, until=lambda done=rng.random() < 0.5: done),  # noqa: B008
        lambda: px.Conditional(name, one(), condition=lambda holds=rng.random() < 0.5: holds),  # noqa: B008
    ]
    return rng.choice(makers)()


def counted_nodes(node):
    yield from [node] * node.get("counted", False)
    for child in node.get("children", ()):
        yield from counted_nodes(child)


@pytest.mark.parametrize("seed", range(60))
def test_console_reports_and_exit_code_agree(seed, tmp_path):
    rng = random.Random(seed)
    tree = px.Parallel("root", [random_tree(rng, 3) for _ in range(rng.randint(1, 2))])
    paths = {suffix: tmp_path / f"r.{suffix}" for suffix in ("json", "xml", "txt", "html")}
    settings = px.Configuration(processes=2, retries=rng.randrange(2), report=list(map(str, paths.values())))
    stream = io.StringIO()
    runner = px.Runner(settings, px.default_listener(stream))
    runner.run(tree)
    assert (runner.report.errors, runner.report.warnings) == ([], [])

    data = json.loads(paths["json"].read_bytes())
    counts = +Counter(data["counts"])
    assert Counter(node["status"] for node in counted_nodes(data["root"])) == counts
    assert load_report(paths["json"]).counts == data["counts"]
    assert runner.report.exit_code == data["exit_code"] == bool(counts["failed"] + counts["aborted"])

    for text in (stream.getvalue(), paths["txt"].read_text("utf-8")):
        assert text.replace("\n", "").isprintable()
        total, told = re.fullmatch(r"  Summary \[.*\] (\d+) tests?:?(.*)", text.splitlines()[-1]).groups()
        assert int(total) == counts.total()
        assert {
            word: int(n) for n, word in re.findall(r"(\d+) (\w+)", re.sub(r"\(.*?\)", "", told))
        } == counts
    assert (
        len(re.findall(r"^--- .*(?<!\)) ---$", stream.getvalue(), re.M))
        == counts["failed"] + counts["aborted"]
    )

    suite = ElementTree.parse(paths["xml"]).find("testsuite")
    assert int(suite.get("tests")) == len(suite.findall("testcase")) == counts.total()
    for status, tag, total in (
        ("failed", "failure", "failures"),
        ("aborted", "error", "errors"),
        ("skipped", "skipped", "skipped"),
    ):
        assert int(suite.get(total)) == len(suite.findall(f"testcase/{tag}")) == counts[status]
    assert "<script>window.hacked" not in paths["html"].read_text("utf-8")


def test_only_counted_skips_get_a_line():
    never = px.Sequential("inner", [passes])
    tree = px.Sequential(
        "root",
        [
            px.Until("first", never, max_iterations=3),
            px.Conditional("off", never, condition=lambda: False),
            raises,
            px.Until("unreached", never, max_iterations=3),
        ],
    )
    stream = io.StringIO()
    px.Runner(px.Configuration(processes=1), px.default_listener(stream)).run(tree)
    assert re.findall(r"SKIP \[ +\] (\S+)", stream.getvalue()) == ["root/unreached/inner/passes"]
    assert stream.getvalue().endswith("3 tests: 1 passed, 1 failed, 1 skipped\n")


@pytest.mark.parametrize("awaited", ["SLOW", "worker 0"])
def test_a_running_test_is_named_while_it_runs(awaited):
    read, write = os.pipe()

    class Watched(Terminal):
        def write(self, text):
            if awaited in text and "stuck" in text:
                os.write(write, b"x")
            return super().write(text)

    settings = px.Configuration(processes=1, slow=0.05, timeout=30, start_method="fork")
    result = px.Runner(settings, px.default_listener(Watched())).run(
        px.Direct("stuck", lambda: os.read(read, 1))
    )
    os.close(read)
    os.close(write)
    assert result.status is px.Status.PASSED


def test_a_test_in_this_process_cannot_take_the_console(capfd):
    def swaps_stdout():
        sys.stdout = io.StringIO()

    original = sys.stdout
    try:
        px.Runner(px.Configuration(processes=0)).run(px.Sequential("root", [swaps_stdout, raises]))
    finally:
        sys.stdout = original
    text = capfd.readouterr().out
    assert "root/swaps_stdout" in text
    assert text.endswith("2 tests: 1 passed, 1 failed\n")


@pytest.mark.parametrize("seed", range(15))
def test_merged_shards_count_what_one_run_counts(seed, tmp_path):
    rng = random.Random(seed)
    cases = px.Parallel("cases", [random_tree(rng, 2) for _ in range(3)])
    hooked = px.Container("hooked", [cases], before=random_tree(rng, 0), after=random_tree(rng, 0))
    tree = px.Parallel("root", [hooked, random_tree(rng, 3)])

    def run(name, **settings):
        path = str(tmp_path / f"{name}.json")
        px.Runner(px.Configuration(processes=2, report=[path], **settings), px.Listener()).run(tree)
        return path

    whole = load_report(run("whole"))
    merged = merge_reports([run(number, shard=(number, 3)) for number in (1, 2, 3)])
    assert {test.id: test.status for test in merged.tests} == {test.id: test.status for test in whole.tests}
    assert merged.exit_code == whole.exit_code
