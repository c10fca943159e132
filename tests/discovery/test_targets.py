import sys

import pytest

import paramixel as px
from paramixel.model.ids import child_ids


def test_the_default_is_tests_or_else_the_current_folder(folder):
    folder.case("top_test.py")
    folder.case("helper.py")
    assert folder.ids() == ["top_test.T.test_it"]
    folder.case("tests/deep/test_a.py")
    assert folder.ids() == ["test_a.T.test_it"]
    assert folder.ids("helper.py") == ["helper.T.test_it"]


def test_folders_that_are_not_the_projects_are_skipped(folder):
    for name in ".git", "env", "node_modules", "build", "x.egg-info":
        folder.write(f"{name}/test_no.py", "1 / 0")
    folder.write("env/pyvenv.cfg")
    folder.write("library/__init__.py", "1 / 0")
    folder.case("real/test_a.py")
    (folder.path / "real/loop").symlink_to(folder.path)
    assert folder.ids() == ["test_a.T.test_it"]


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (["tests/a/test_x.py", "tests/b/test_x.py"], ["tests.a.test_x", "tests.b.test_x"]),
        (["a/__init__.py", "a/test_x.py", "b/__init__.py", "b/test_x.py"], ["a.test_x", "b.test_x"]),
        (
            ["a/tests/__init__.py", "a/tests/test_x.py", "b/tests/__init__.py", "b/tests/test_x.py"],
            ["a.tests.test_x", "b.tests.test_x"],
        ),
        (["my dir/test_x.py", "v1.2/test_x.py"], ["my dir.test_x", "v1_2.test_x"]),
        (["test-dash.py", "test.dot.py"], ["test-dash", "test_dot"]),
    ],
)
def test_every_file_gets_a_name_of_its_own(folder, files, expected):
    for file in files:
        folder.write(file) if "__init__" in file else folder.case(file)
    ids = folder.ids()
    assert ids == [f"{name}.T.test_it" for name in expected]
    for id in ids:
        assert folder.ids(id) == [id]


def test_a_name_does_not_shadow_the_standard_library(folder):
    folder.case("wave/test_x.py")
    folder.case("other/test_x.py")
    assert len(set(folder.ids())) == 2
    assert str(folder.path) not in str(getattr(sys.modules.get("wave"), "__path__", ""))


def test_each_folder_imports_its_own_helpers(folder):
    for name in "ab":
        folder.write(f"tests/{name}/helpers.py", f"WHERE = {name!r}")
        folder.case(f"tests/{name}/test_{name}.py", f"import helpers\nassert helpers.WHERE == {name!r}")
    assert len(folder.ids()) == 2


@pytest.fixture
def shop(folder):
    folder.write("shop/__init__.py")
    folder.case("shop/inner/test_deep.py")
    folder.write("shop/inner/__init__.py")
    folder.case(
        "shop/test_cart.py",
        """
        class U(unittest.TestCase):
            def test_1(self): pass
            def test_2(self): pass
        def suite(): return unittest.TestSuite([U("test_2"), T("test_it")])
        """,
    )
    return folder


CART = ["shop.test_cart.T.test_it", "shop.test_cart.U.test_1", "shop.test_cart.U.test_2"]


@pytest.mark.parametrize(
    ("targets", "expected"),
    [
        (["shop"], [*CART, "shop.inner.test_deep.T.test_it"]),
        (["shop.inner"], ["shop.inner.test_deep.T.test_it"]),
        (["shop/test_cart.py"], CART),
        (["shop.test_cart"], CART),
        (["shop.test_cart.U"], CART[1:]),
        (["shop.test_cart.U.test_2"], CART[2:]),
        (["shop.test_cart.suite"], [CART[2], CART[0]]),
        (["shop.test_cart.U.test_1", "shop.test_cart.U"], CART[1:]),
        (["shop.test_cart.suite", "shop.test_cart.U", "./shop/test_cart.py", "shop.test_cart"], CART),
    ],
)
def test_kinds_of_target(shop, targets, expected):
    assert shop.ids(*targets) == expected


@pytest.mark.parametrize(
    "target", ["nope", "tests/nope.py", "shop.nope", "shop.test_cart.U.nope", "a/b", "a..b"]
)
def test_a_missing_target_is_named(shop, target):
    with pytest.raises(px.ResolverException, match=target):
        shop.resolve(target)


def test_no_tests_give_an_empty_root(folder):
    folder.write("empty/notes.txt")
    folder.write("tests/test_broken.py", "1 / 0")
    assert folder.resolve("empty").children == ()


def test_every_id_can_be_pasted_back(folder):
    folder.write("codec.py", 'def add():\n    """\n    >>> 1\n    1\n    """\n    raise SystemExit')
    folder.factories("""
        def step(): pass
        @px.action_factory
        def one():
            cases = px.Parallel("cases", [step, step, px.Noop("a/b"), px.Repeat("r", step, times=2)])
            return px.Container("codec", [cases], before=step, after=step)
        @px.action_factory
        def two(): return px.Sequential("codec", [step])
    """)
    folder.case(
        "tests/test_unit.py",
        """
        import codec, doctest
        T.setUpClass = classmethod(lambda cls: None)
        def check(): pass
        class Sized(unittest.TestCase):
            def __init__(self, name, size=None):
                super().__init__(name)
                self.id = lambda: f"test_unit.Sized.{name}({size})"
            def test_fits(self): pass
        def load_tests(loader, tests, pattern):
            tests.addTests([doctest.DocTestSuite(codec), unittest.FunctionTestCase(check), T("test_it")])
            return tests
        """,
    )

    def all_ids(action, id):
        children = action.children
        yield id
        for slot, child_id in enumerate(child_ids(id, action)):
            yield from all_ids(children[slot % len(children)], child_id)

    ids = list(all_ids(folder.resolve(), "."))
    assert len(ids) == len(set(ids))
    assert {"codec.add", "check", "test_unit.T.test_it#2", "codec#2/step", "codec/cases/r/step#2"} <= set(ids)
    for id in ids:
        assert id in all_ids(folder.resolve(id), ".")
    assert folder.ids("codec/cases/step#2") == ["codec/step", "codec/cases/step#2", "codec/step#2"]
    assert folder.ids("codec.add", "codec#2") == ["codec#2/step", "codec.add"]


def test_a_unittest_id_imports_only_its_own_file(folder):
    folder.case("tests/test_a.py")
    folder.write("tests/test_broken.py", "1 / 0")
    assert folder.ids("test_a.T.test_it") == ["test_a.T.test_it"]


def test_an_id_is_added_to_other_targets_and_sought_in_search(folder):
    folder.case("tests/test_a.py")
    folder.case("tests/test_b.py")
    folder.factories("@px.action_factory\ndef f(): return px.Noop('far')", "elsewhere/test_far.py")
    assert folder.ids("tests/test_a.py", "far", search=["elsewhere"]) == ["far", "test_a.T.test_it"]


def test_a_factory_can_be_named(folder):
    folder.factories(
        "@px.action_factory\ndef f(): return px.Noop('a')\n@px.action_factory\ndef g(): 1 / 0", "test_it.py"
    )
    assert folder.ids("test_it.f") == ["a"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("\nraise ValueError('boom')", "ValueError: boom"),
        ("import sys\nsys.exit(0)", "SystemExit: 0"),
        ("\ndef (:", "SyntaxError"),
        ("\nimport no_such_module", "ModuleNotFoundError"),
        ("def load_tests(*args):\n    1 / 0", "ZeroDivisionError"),
    ],
)
@pytest.mark.parametrize("target", ["tests", "tests.test_bad"])
def test_a_module_that_does_not_load_is_named(folder, text, cause, target):
    folder.write("tests/test_bad.py", text)
    with pytest.raises(px.ResolverException, match=f"^tests/test_bad.py:2: .*{cause}") as caught:
        folder.resolve(target)
    assert "paramixel/discovery" not in str(caught.value)


def test_a_package_with_load_tests_decides_what_runs(folder):
    folder.write(
        "tests/__init__.py",
        """
        import os
        def load_tests(loader, tests, pattern):
            return loader.discover(os.path.dirname(__file__), "test_in*.py")
        """,
    )
    folder.case("tests/test_in.py")
    folder.case("tests/test_out.py")
    folder.factories("@px.action_factory\ndef f(): return px.Noop('a')")
    assert folder.ids() == folder.ids("tests/test_in.py", "tests") == ["a", "tests.test_in.T.test_it"]


@pytest.mark.parametrize("target", ["tests/test_out.py", "tests.test_out"])
def test_a_named_module_runs_though_its_packages_load_tests_leaves_it_out(folder, target):
    folder.write(
        "tests/__init__.py", "load_tests = lambda loader, *_: loader.discover(__path__[0], '*in.py')"
    )
    folder.case("tests/test_in.py")
    folder.case("tests/test_out.py")
    assert folder.ids("tests", target) == ["tests.test_in.T.test_it", "tests.test_out.T.test_it"]


def test_a_named_module_runs_though_load_tests_never_enters_its_package(folder):
    folder.write("tests/__init__.py", "load_tests = lambda loader, tests, pattern: tests")
    folder.write("tests/slow/__init__.py")
    folder.case("tests/slow/test_a.py")
    folder.case("tests/slow/test_b.py")
    assert folder.ids("tests", "tests/slow/test_a.py") == ["tests.slow.test_a.T.test_it"]


@pytest.mark.parametrize("pattern", ["pattern", "'*test*.py'"])
def test_what_unittest_cannot_find_runs_once_beside_a_packages_load_tests(folder, pattern):
    folder.write(
        "tests/__init__.py",
        f"load_tests = lambda loader, _, pattern: loader.discover(__path__[0], {pattern})",
    )
    folder.case("tests/test_a.py")
    folder.case("tests/b_test.py", "from . import c_test")
    folder.case("tests/c_test.py")
    folder.case("tests/plain/test_d.py")
    modules = ["test_d", "tests.b_test", "tests.c_test", "tests.test_a"]
    assert sorted(folder.ids()) == [f"{module}.T.test_it" for module in modules]


def test_a_package_name_works_with_a_load_tests_that_needs_a_pattern(folder):
    folder.write("shop/__init__.py")
    folder.write(
        "shop/checks/__init__.py",
        """
        def load_tests(loader, tests, pattern):
            return loader.discover(__path__[0], pattern)
        """,
    )
    folder.case("shop/checks/test_a.py")
    assert folder.ids("shop.checks") == ["shop.checks.test_a.T.test_it"]


def test_a_package_that_skips_itself_is_one_skip(folder):
    folder.write("tests/gpu/__init__.py", "import unittest\nraise unittest.SkipTest('no GPU')")
    folder.case("tests/gpu/test_a.py")
    assert folder.ids() == folder.ids("gpu") == ["gpu"]


def test_files_with_a_bom_and_crlf(folder):
    folder.case("test_a.py")
    file = folder.path / "test_a.py"
    file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"\n", b"\r\n"))
    assert folder.ids() == ["test_a.T.test_it"]


def test_an_id_may_end_like_a_file_name(folder):
    folder.factories("""
        @px.action_factory
        def examples(): return px.Parallel("examples", [px.Noop("a.py"), px.Noop("b.py")])
    """)
    assert folder.ids("examples/b.py") == ["examples/b.py"]
    with pytest.raises(px.ResolverException, match=r"no such file: examples/c\.py"):
        folder.resolve("examples/c.py")


@pytest.mark.parametrize("module", [".cart", "shop.checks.cart", ".inner", ".inner.cart"])
def test_a_package_may_import_its_tests_from_files_of_any_name(folder, module):
    folder.write("shop/__init__.py")
    folder.write("shop/checks/__init__.py", f"from {module} import *")
    if "inner" in module:
        folder.write("shop/checks/inner/__init__.py", "from .cart import T" * (module == ".inner"))
    folder.case("shop/checks/inner/cart.py" if "inner" in module else "shop/checks/cart.py")
    folder.write("library/__init__.py", "from .core import *")
    folder.write("library/core.py", "1 / 0")
    assert {id.partition("cart.")[2].removesuffix("#2") for id in folder.ids()} == {"T.test_it"}


@pytest.mark.parametrize("library", ["codec.py", "codec/test_own.py"])
def test_an_action_may_be_named_after_a_library(folder, library):
    folder.write(library, "def test_connection(host): pass")
    folder.factories("@px.action_factory\ndef f(): return px.Parallel('codec', [px.Noop('a')])")
    assert folder.ids("codec/a") == ["codec/a"]


def test_an_id_that_a_selection_may_hide_is_named(folder):
    folder.factories("@px.action_factory\ndef f(): return px.Noop('a')")
    notes = []
    px.Resolver(on_note=notes.append).resolve(["typo"], px.Selector(tags=["slow"]))
    assert notes == ["'typo' is not among the tests that --tag, --package and --class select"]
