import sys

import pytest

import paramixel as px
from paramixel.discovery.resolver import NeedsPytest


@pytest.mark.parametrize(
    ("extra", "reason"),
    [
        ("import only_under_pytest\ndef test_plain(): pass", "test_plain is a plain test function"),
        ("async def test_plain(): pass", "test_plain"),
        ("def test_plain(): pass\nif __name__ == '__main__': test_plain()", "test_plain"),
        ("if True:\n    def test_plain(): pass", "test_plain"),
        ("globals()['test_made'] = lambda: None", "test_made"),
        ("class TestPlain:\n    def test_a(self): pass", "TestPlain is a plain test class"),
        ("import only_under_pytest\nclass TestPlain:\n    def test_a(self): pass", "TestPlain"),
        ("class TestOuter:\n    class TestInner:\n        def test_a(self): pass", "TestOuter"),
        ("import pytest\npytestmark = pytest.mark.skip", "pytest.mark"),
        ("def test_suite(): assert False", "test_suite"),
        ("def test_plain(): pass\ntest_plain.slow = True", "test_plain"),
        ("def test_plain(): pass\nALL = [test_plain]\ndef main(): test_plain()", "test_plain"),
        ("    def test_2(self):\n        test_x = 1\n        print(test_x)\ndef test_x(): pass", "test_x"),
        (
            "def test_a(): pass\nload_tests = lambda *a: a[1]\nif __name__ == '__main__': test_a()",
            "test_a",
        ),
        ("class TestPlain:\n    def test_a(self): TestPlain.size", "TestPlain"),
        ("class TestPlain:\n    def test_a(self): pass\nclass Other(TestPlain): pass", "TestPlain"),
        ("class TestOwn:\n    assertOk = print\n    def test_a(self): self.assertOk()", "TestOwn"),
        ("class Checks:\n    __test__ = True\n    def test_a(self): pass", "Checks"),
        ("from pytest import fixture", "pytest.fixture"),
        ("import pytest as pt\npt.importorskip('no_such_module')", "pytest.importorskip"),
    ],
)
def test_what_needs_pytest(folder, extra, reason):
    folder.case("tests/test_a.py", extra)
    with pytest.raises(NeedsPytest, match=f"tests/test_a.py: .*{reason}") as caught:
        folder.resolve()
    assert caught.value.file == str(folder.path / "tests/test_a.py")


@pytest.mark.parametrize(
    "extra",
    [
        "import pytest\nraises = pytest.raises",
        "class TestMixin:\n    def test_it(self): pass\nclass T(TestMixin, unittest.TestCase): pass",
        "class TestData:\n    rows = []",
        "class TestUnusedMixin:\n    def test_it(self): self.assertEqual(1, 1)",
        "def test_suite(): return unittest.TestSuite()",
        "    def setUp(self): check()\ndef test_1(): pass\nALL = [test_1]\ndef check(): ALL[0]()",
        "def test_helper(): pass\nsetattr(T, 'setUp', lambda self: test_helper())",
        "from doctest import testmod",
        "def test_helper(x): pass\nT.test_it = lambda self: test_helper(1)",
        "def test_off(): pass\ntest_off.__test__ = False",
        "'''\ndef test_in_a_string(): pass\n'''",
    ],
)
def test_what_does_not(folder, extra):
    folder.case("tests/test_a.py", extra)
    assert folder.ids() == ["test_a.T.test_it"]


def test_functions_that_a_factory_uses_are_its_own(folder):
    text = "def test_step(ctx): pass\n"
    text += "@px.action_factory\ndef test_all(): return px.Sequential('s', [test_step])\n"
    folder.factories(text)
    folder.write("conftest.py", "def pytest_configure(): pass")
    assert folder.ids() == ["s/test_step"]
    folder.factories(text + "def test_forgotten(): pass", "tests/test_more.py")
    with pytest.raises(NeedsPytest, match="test_forgotten"):
        folder.resolve()


def test_a_mixin_may_be_used_in_another_file(folder):
    folder.write("tests/test_a.py", "class TestMixin:\n    def test_it(self): pass")
    folder.write(
        "tests/test_b.py", "import unittest, test_a\nclass T(test_a.TestMixin, unittest.TestCase): pass"
    )
    assert folder.ids() == ["test_b.T.test_it"]


@pytest.mark.parametrize(
    ("text", "matters"),
    [
        ("", False),
        ("SIZE = 3\nfrom typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from shop import Cart", False),
        ("collect_ignore = ['setup.py']", True),
        ("import pytest\n@pytest.fixture\ndef db(): pass", False),
        ("import pytest\n@pytest.fixture(autouse=True)\ndef db(): pass", True),
        ("def pytest_runtest_setup(item): pass", True),
        ("import sys\nsys.path.append('src')", True),
        ("from fixtures import *", True),
    ],
)
def test_a_conftest_matters_if_it_can_change_a_test(folder, text, matters):
    folder.case("tests/deep/test_a.py")
    folder.write("conftest.py", text)
    if matters:
        with pytest.raises(NeedsPytest, match=r"^conftest\.py"):
            folder.resolve()
    else:
        assert folder.ids() == ["test_a.T.test_it"]


def test_without_pytest_only_a_hook_or_an_autouse_fixture_stops_unittest_tests(folder, monkeypatch):
    monkeypatch.setitem(sys.modules, "pytest", None)
    folder.case("tests/test_a.py")
    folder.write("conftest.py", "import sys\nsys.path.append('src')")
    notes = []
    assert folder.leaf_ids(px.Resolver(on_note=notes.append).resolve()) == ["test_a.T.test_it"]
    assert [note.partition(";")[0] for note in notes] == ["conftest.py sets something up on line 2"]
    folder.write("conftest.py", "print()\nif True:\n    def pytest_configure(): pass")
    with pytest.raises(NeedsPytest, match="pytest_configure"):
        folder.resolve()


def test_a_conftest_that_makes_tests_of_other_files(folder):
    folder.case("tests/test_a.py")
    folder.write("tests/yaml/conftest.py", "def pytest_collect_file(parent, file_path): pass")
    with pytest.raises(NeedsPytest, match=r"^tests/yaml/conftest\.py"):
        folder.resolve()
    assert folder.ids(ignore=["tests/yaml"]) == folder.ids(framework="unittest") == ["test_a.T.test_it"]


def test_such_a_conftest_may_lie_above_the_target(folder):
    folder.factories("@px.action_factory\ndef f(): return px.Noop('a')")
    folder.write("conftest.py", "def pytest_collect_file(parent, file_path): pass")
    with pytest.raises(NeedsPytest, match=r"^conftest\.py"):
        folder.resolve()


@pytest.mark.parametrize("bases", ["", "(object)"])
def test_a_plain_class_that_load_tests_leaves_out(folder, bases):
    folder.write("tests/__init__.py", "def load_tests(loader, tests, pattern): return tests")
    folder.write("tests/test_a.py", "class TestMixin:\n    def test_a(self): self.assertTrue(1)")
    assert folder.ids() == []
    folder.write("tests/test_b.py", f"class TestPlain{bases}:\n    def test_a(self): assert False")
    with pytest.raises(NeedsPytest, match="TestPlain"):
        folder.resolve()


@pytest.mark.parametrize(("file", "here"), [("tests/pytest.ini", "."), ("pytest.ini", "tests")])
def test_pytest_settings_are_sought_from_the_target_upwards(folder, monkeypatch, file, here):
    folder.case("tests/test_a.py")
    folder.write(file, "[pytest]\npython_files = check_*.py")
    monkeypatch.chdir(here)
    with pytest.raises(NeedsPytest, match="python_files"):
        folder.resolve()


def test_the_framework_setting_decides(folder):
    folder.case("tests/test_a.py", "def test_plain(): pass")
    assert folder.ids(framework="unittest") == ["test_a.T.test_it"]
    for target in "tests/test_a.py::test_plain", "tests.test_a.test_plain":
        with pytest.raises(NeedsPytest):
            folder.resolve(target)
    with pytest.raises(NeedsPytest):
        folder.resolve("tests.test_a.T", framework="pytest")


def test_a_packages_own_test_function_is_no_pytest_test(folder):
    folder.write("shop/__init__.py", "def test(verbosity=1): pass")
    folder.case("shop/test_a.py")
    assert folder.ids() == ["shop.test_a.T.test_it"]


@pytest.mark.parametrize(
    ("file", "text", "reason"),
    [
        ("pytest.ini", "[pytest]\npython_files = test_*.py\n  check_*.py", "python_files has check_"),
        ("tox.ini", "\ufeff[pytest]\r\npython_classes = *Suite", "python_classes has .Suite"),
        ("setup.cfg", "[tool:pytest]\npython_functions = it_*", "python_functions has it_"),
        (
            "pyproject.toml",
            '[tool.pytest.ini_options]\naddopts = "-q --doctest-modules"',
            "--doctest-modules",
        ),
        ("pyproject.toml", '[tool.pytest]\npython_files = ["*.py"]', "python_files"),
        ("pytest.toml", '[pytest]\npython_files = ["*.py"]', "python_files"),
    ],
)
def test_pytest_settings_that_add_tests(folder, file, text, reason):
    folder.case("tests/test_a.py")
    folder.write(file, text)
    with pytest.raises(NeedsPytest, match=f"{file}: .*{reason}"):
        folder.resolve()
    assert folder.ids(framework="unittest") == ["test_a.T.test_it"]


def test_pytest_settings_that_add_no_tests(folder):
    folder.case("tests/test_a.py")
    folder.write("pytest.ini", "[pytest]\npython_files = test_*.py tests.py *_test.py\npythonpath = src")
    folder.write("tox.ini", "[testenv]\ncommands = pytest --doctest-modules")
    assert folder.ids() == ["test_a.T.test_it"]


def test_an_import_that_counts_on_pytests_pythonpath(folder):
    folder.case("tests/test_a.py", "import only_in_src")
    folder.write("pytest.ini", "[pytest]\npythonpath = src")
    with pytest.raises(NeedsPytest, match="pythonpath"):
        folder.resolve()
