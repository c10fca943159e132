import pytest

FACTORIES = """
import paramixel as px

def decodes(): log("decodes")
def crashes(): segfault()
def alone(): os.mkdir("held"); time.sleep(0.05); os.rmdir("held")

@px.action_factory
@px.tag("native")
def test_codec():
    return px.Parallel("codec", [decodes, crashes, px.Exclusive("lock", alone, lock="disk")])

class Shop:
    @staticmethod
    @px.action_factory
    def build():
        return px.Exclusive("shop", alone, lock="disk")

@px.action_factory
def later(): px.skip("not today")

@px.action_factory
@px.disabled
def old(): log("old")

def test_plain(): pass
"""


@pytest.mark.parametrize("flags", [[], ["--processes=2"], ["--processes=2", "--start-method=spawn"]])
def test_a_factory_is_an_item_that_shows_each_outcome(suite, flags):
    suite.write(test_a=FACTORIES, test_b="from test_a import test_codec")
    outcome = suite.serial(*flags)
    assert (outcome.code, outcome.counts) == (1, {"failed": 1, "passed": 2, "skipped": 1})
    shown = [line.split() for line in outcome.output.partition("= actions =")[2].splitlines()]
    words = {line[3].rstrip(":"): line[0] for line in shown if len(line) > 3 and line[1] == "["}
    assert words == {
        "codec/decodes": "PASS",
        "codec/crashes": "CRASH",
        "codec/lock/alone": "PASS",
        "shop/alone": "PASS",
    }
    assert "in crashes" in outcome
    assert suite.log.lines() == ["decodes"]


def test_factories_start_by_priority_and_then_by_name(suite):
    factory = "@px.action_factory\n{2}\ndef {0}(): return px.Direct('{1}', lambda: log('{1}'))\n"
    factories = [("one", "c", ""), ("two", "b", ""), ("three", "z", "@px.priority(1)"), ("four", "a", "")]
    suite.write(test_a="import paramixel as px\n" + "".join(factory.format(*each) for each in factories))
    assert suite.run(processes=1).code == 0
    assert suite.log.lines() == ["z", "a", "b", "c"]


def test_a_factory_is_selected_by_its_node_id_or_tag(suite):
    suite.write(test_a=FACTORIES)
    assert suite.serial("test_a.py::Shop.build").counts == {"passed": 1}
    assert suite.run("-k", "native").counts == {"failed": 1, "deselected": 3}


@pytest.mark.parametrize("flags", [[], ["--processes=2"]])
def test_bad_and_skipped_factories(suite, flags):
    factory = "import paramixel as px\n{}\n@px.action_factory\ndef tree({}): return {}"
    suite.write(
        test_a=factory.format("", "", "3"),
        test_b=factory.format("pytestmark = pytest.mark.skip", "", "lambda: log('ran')"),
    )
    outcome = suite.serial(*flags)
    assert outcome.counts == {"failed": 1, "skipped": 1}
    assert "must return an action, not 3" in outcome
    suite.write(test_a=factory.format("", "parameter", "3"))
    outcome = suite.serial(*flags)
    assert outcome.code == 2
    assert "must take no parameters" in outcome
    assert suite.log.lines() == []


def test_a_text_file_of_doctests_is_collected_beside_a_factory(suite):
    suite.write(test_a="import paramixel as px\n@px.action_factory\ndef make(): return px.Noop('one')")
    (suite.folder / "test_guide.txt").write_text(">>> 1 + 1\n3\n")
    outcome = suite.serial()
    assert (outcome.code, outcome.counts) == (1, {"failed": 1, "passed": 1})
