import pytest

import paramixel as px
from paramixel.discovery.prune import prune, prune_to_ids


@pytest.mark.parametrize(
    ("expression", "matches"),
    [
        ("CART", True),
        ("add item", True),
        ("cart and not add", False),
        ("pay or cart and add", True),
        ("(pay or cart) and not (x or y)", True),
        ("not not pay", False),
        ("  ", True),
    ],
)
def test_keywords(expression, matches):
    assert px.Selector(expression).accepts_id("shop/Cart/add item") is matches


@pytest.mark.parametrize(
    "criteria",
    [{"keyword": "a and"}, {"keyword": "(a"}, {"keyword": "a)"}, {"tags": ["("]}, {"classes": ["*"]}],
)
def test_a_bad_criterion_is_refused(criteria):
    with pytest.raises(px.ConfigurationException):
        px.Selector(**criteria)


@pytest.mark.parametrize(
    ("criteria", "expected"),
    [
        ({"tags": ["^slow$"]}, ["cart", "shop.test_unit.U.test_tagged"]),
        ({"tags": ["slow", "native"]}, ["cart", "pay", "shop.test_unit.U.test_tagged"]),
        ({"tags": ["slow"], "classes": ["^Cart$"]}, ["cart"]),
        ({"classes": [r"test_unit\.T"]}, ["shop.test_unit.T.test_it"]),
        ({"packages": ["^shop$"], "keyword": "not unit"}, ["cart", "pay"]),
        ({"packages": ["other"]}, ["other"]),
        ({"ids": ["pay", "gone", "shop.test_unit.U"]}, ["pay", "shop.test_unit.U.test_tagged"]),
        ({"ids": []}, []),
    ],
)
def test_criteria(folder, criteria, expected):
    folder.write("shop/__init__.py")
    folder.factories(
        """
        @px.tag("slow")
        class Cart:
            @px.tag("db")
            @staticmethod
            @px.action_factory
            def make(): return px.Noop("cart")
        @px.action_factory
        @px.tag("native")
        def pay(): return px.Noop("pay")
        """,
        "shop/test_actions.py",
    )
    folder.case(
        "shop/test_unit.py",
        """
        import paramixel as px
        class U(unittest.TestCase):
            @px.tag("slow")
            def test_tagged(self): pass
        """,
    )
    folder.factories("@px.action_factory\ndef f(): return px.Noop('other')", "test_other.py")
    assert folder.ids(selector=px.Selector(**criteria)) == expected


def test_pruning_keeps_set_up_and_ids(folder):
    x = px.Noop("x")
    tree = px.Container("c", [x, x, px.Parallel("p", [x, px.Noop("y")])], before=px.Noop("up"), after=x)
    kept = prune(tree, lambda id, test: id in ("c/x#2", "c/p/y"))
    assert folder.leaf_ids(kept, "c") == ["c/up", "c/x#2", "c/p/y", "c/x#3"]
    assert folder.leaf_ids(prune_to_ids(kept, ["c/x#2"]), "c") == ["c/up", "c/x#2", "c/x#3"]
    assert prune(tree, lambda id, test: id == "c/up") is None
    assert prune(tree, lambda id, test: True) is tree
    assert prune_to_ids(tree, ["c/up"]) is tree


def test_a_custom_composite_stays_whole():
    custom = px.AbstractAction("custom", [px.Noop("a"), px.Noop("b")])
    tree = px.Parallel("p", [custom, px.Noop("other")])
    assert prune_to_ids(tree, ["p/custom/b"]).children == (custom,)
    assert prune_to_ids(tree, ["p/custom/made while running"]).children == (custom,)


def test_an_id_with_a_slash_does_not_select_the_leaf_that_it_starts_with():
    root = px.Parallel("p", [px.Noop("a"), px.Noop("a/b")])
    assert [test.name for test in prune_to_ids(root, ["p/a/b"]).children] == ["a/b"]
    assert [test.name for test in prune_to_ids(root, ["p/a/added while it runs"]).children] == ["a"]
