import json
import os
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import junitparser
import pytest
from made_up import ABORTED, FAILED, HOSTILE, SEGFAULT, SKIPPED, console, leaf, node, report_of, shop

import paramixel as px
from paramixel.listeners import json_report
from paramixel.listeners.loading import load_report
from paramixel.listeners.merge import merge_reports
from paramixel.listeners.reports import check_report_paths, write_reports
from paramixel.listeners.totals import totals

SCHEMA = json.loads((Path(__file__).parents[2] / "docs/report.schema.json").read_text())
SUFFIXES = (".txt", ".json", ".xml", ".html")


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def saved(report, name="r.json"):
    write_reports(report, [name])
    return Path(name)


def unusual():
    fields = dict.fromkeys(("message", "traceback", "stdout", "stderr"), HOSTILE)
    report = report_of(
        *shop().root.children,
        node("empty"),
        node(
            HOSTILE,
            leaf(HOSTILE, FAILED, **fields, timed_out=True),
            leaf("z", SKIPPED, role="after", lost=True),
        ),
        leaf("caller", children=[leaf("async", ABORTED), leaf("never", SKIPPED, ran=False)]),
        leaf("given up", ABORTED),
        shard=(1, 1),
        shuffle=7,
    )
    report.errors, report.warnings = [HOSTILE], [HOSTILE]
    return report


def test_json_follows_the_schema_and_has_no_undocumented_field():
    strict = json.loads(json.dumps(SCHEMA))
    strict["additionalProperties"] = strict["$defs"]["node"]["additionalProperties"] = False
    data = json.loads(saved(unusual()).read_bytes())
    jsonschema.validate(data, strict)
    assert (data["status"], data["shard"], data["errors"]) == ("failed", [1, 1], [HOSTILE])
    assert data["root"]["children"][1]["crash"] == {"signal": "SIGSEGV", "exit_code": None}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_loaded_report_is_the_one_that_was_written(encoding):
    report = unusual()
    text = saved(report).read_text()
    Path("again.json").write_text(text, encoding, newline="\r\n")
    loaded = load_report("again.json")
    assert saved(loaded).read_text() == text
    assert console(loaded) == console(report)


def test_junit_has_the_counts_and_is_read_by_another_parser():
    report = unusual()
    (suite,) = junitparser.JUnitXml.fromfile(str(saved(report, "r.xml")))
    declared = suite.tests, suite.failures, suite.errors, suite.skipped
    suite.update_statistics()
    assert declared == (suite.tests, suite.failures, suite.errors, suite.skipped)
    assert declared == (len(report.tests) + 1, 3, 2, 2)
    cases = {
        (case.get("classname"), case.get("name")): case
        for case in ElementTree.parse("r.xml").iter("testcase")
    }
    assert cases["cart", "discount"].findtext("system-out") == "applying SPRING\n"
    assert cases["paramixel", "resize"].find("failure").attrib == {
        "type": "crash",
        "message": "killed by SIGSEGV",
    }
    assert cases["pay", "charge"].findtext("flakyFailure/stackTrace") == "OSError: no answer\n"
    assert "]]></script>" in cases["paramixel", "error 1 outside any test"].findtext("error")


def test_an_abort_that_does_not_fail_the_run_is_a_junit_skip():
    suite = ElementTree.parse(saved(report_of(leaf("a", ABORTED), failure_on_abort=False), "r.xml")).find("*")
    assert (suite.get("errors"), suite.get("skipped"), suite[0][0].tag) == ("0", "1", "skipped")


def test_the_text_report_is_the_tree_and_the_summary():
    text = saved(unusual(), "r.txt").read_text("utf-8")
    assert text.startswith(px.TreeSummaryRenderer().render(unusual().root))
    assert text.endswith(totals(unusual()) + "\n")
    assert text.replace("\n", "").isprintable()


def test_a_tree_100_levels_deep():
    tree = leaf("bottom", FAILED)
    for _ in range(100):
        tree = node("level", tree)
    write_reports(report_of(tree), [f"r{suffix}" for suffix in SUFFIXES])
    assert load_report("r.json").tests[0].id == "level/" * 100 + "bottom"


@pytest.mark.parametrize(
    ("path", "cause"),
    [("r.pdf", "suffix must be one of"), ("folder.xml", "not a file"), ("file/r.xml", "Not a directory")],
)
def test_a_bad_path_is_refused_before_the_run(path, cause):
    Path("folder.xml").mkdir()
    Path("file").touch()
    with pytest.raises(px.ConfigurationException, match=f"{path}.*{cause}"):
        check_report_paths([path])


def test_checking_makes_the_folder_and_no_file():
    assert check_report_paths(["a/b/R.XML"]) == [os.path.abspath("a/b/R.XML")]
    assert os.listdir("a/b") == []


def test_a_failed_write_keeps_the_old_file_and_fails_the_other_reports_too(monkeypatch):
    def fill_the_disk(report):
        yield "{"
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(json_report, "render", fill_the_disk)
    Path("r.json").write_text("old")
    report = report_of(leaf("a"))
    write_reports(report, ["r.xml", "r.json"])
    assert report.errors == ["cannot write the report 'r.json': No space left on device"]
    assert (Path("r.json").read_text(), sorted(os.listdir())) == ("old", ["r.json", "r.xml"])
    assert ElementTree.parse("r.xml").getroot().get("errors") == "1"


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('{"schema"', "<xml", "not JSON"),
        ('"schema"', '"other"', "not a Paramixel JSON report"),
        ('"schema": 1', '"schema": 2', "schema 2"),
        ('"root"', '"stem"', "'root' is missing"),
        ('"shard": null', '"shard": [3, 2]', "shard"),
        ('"processes": 2', '"processes": -2', "processes"),
        ('"status": "skipped"', '"status": "odd"', "'pay' has an unknown status"),
        ('"duration": 0.200000', '"duration": NaN', "'duration' cannot be nan"),
        ('"name": "add"', '"name": 3', "below 'cart', 'name' cannot be 3"),
        ('"attempts": [', '"attempts": [4, ', "an object is expected"),
        ('"failed": 2', '"failed": 0', "its counts are"),
    ],
)
def test_what_is_not_a_report_is_refused(old, new, cause):
    Path("bad.json").write_text(saved(shop()).read_text().replace(old, new))
    with pytest.raises(px.ConfigurationException, match=f"'bad.json'.*{cause}"):
        load_report("bad.json")


def shard(number, of, *children):
    return saved(report_of(*children, shard=(number, of)), f"{number}-{of}.json")


def test_shards_merge_into_one_tree_and_a_failed_hook_stays_a_failure():
    def db(test, stop):
        return node("db", leaf("start", role="before"), test, leaf("stop", stop, role="after"))

    merged = merge_reports(
        [
            shard(2, 3, db(leaf("b"), FAILED), leaf("c", FAILED, **SEGFAULT)),
            shard(3, 3),
            shard(1, 3, db(leaf("a"), px.Status.PASSED)),
        ]
    )
    assert [one.id for one in merged.root.walk()] == [".", "db", "db/start", "db/a", "db/b", "db/stop", "c"]
    assert (totals(merged), merged.exit_code) == ("4 tests: 2 passed, 2 failed (1 crashed)", 1)
    start, a, b, stop = merged.root.children[0].children
    assert (len(start.attempts), len(stop.attempts), stop.status, stop.counted) == (1, 1, FAILED, True)
    assert a.worker != b.worker
    assert load_report(saved(merged)).counts == merged.counts


def test_a_node_that_failed_by_itself_in_one_shard_stays_counted():
    own_fault = node("pool", leaf("b"), status=FAILED, **SEGFAULT)
    merged = merge_reports([shard(1, 2, node("pool", leaf("a", FAILED))), shard(2, 2, own_fault)])
    assert totals(merged) == "3 tests: 1 passed, 2 failed (1 crashed)"


def test_errors_and_cancellation_of_a_shard_reach_the_merged_report():
    report = report_of(shard=(2, 2))
    report.errors, report.cancelled, report.signal = ["died"], "SIGTERM", 15
    merged = merge_reports([shard(1, 2, leaf("a")), saved(report)])
    assert (merged.errors, merged.exit_code) == (["r.json: died"], 143)


@pytest.mark.parametrize(
    ("shards", "cause"),
    [
        ([(2, 3)], "missing shard 1/3, 3/3"),
        ([(1, 2), (1, 2), (2, 2)], "shard 1/2 is repeated"),
        ([(1, 2), (2, 3)], "one of 2 shards, but '2-3.json' is one of 3"),
        ([(1, 2), (2, 2)], "the test 'a' is in both"),
    ],
)
def test_shards_that_do_not_add_up_are_refused(shards, cause):
    with pytest.raises(px.ConfigurationException, match=cause):
        merge_reports([shard(*place, leaf("a")) for place in shards])


def test_reports_of_different_suites_merge():
    paths = [saved(report_of(leaf("a"), root=name), f"{name}.json") for name in ("one", "two")]
    assert [test.id for test in merge_reports(paths).tests] == ["one/a", "two/a"]
