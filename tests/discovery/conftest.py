import importlib
import sys
import textwrap

import pytest

import paramixel as px
from paramixel.model.ids import child_ids


class Folder:
    """A project that is resolved in this process."""

    def __init__(self, path):
        self.path = path

    def write(self, name, text=""):
        file = self.path / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(textwrap.dedent(text))
        importlib.invalidate_caches()

    def factories(self, text, name="tests/test_it.py"):
        self.write(name, "import paramixel as px\n" + textwrap.dedent(text))

    def case(self, name, extra=""):
        """A file with the one test `T.test_it`."""
        text = "import unittest\nclass T(unittest.TestCase):\n    def test_it(self): pass\n"
        self.write(name, text + textwrap.dedent(extra))

    def resolve(self, *targets, selector=None, search=(), **settings):
        return px.Resolver(px.Configuration(**settings)).resolve(targets, selector, search=search)

    def ids(self, *targets, **options):
        return self.leaf_ids(self.resolve(*targets, **options))

    @classmethod
    def leaf_ids(cls, action, id="."):
        if action.is_leaf():
            return [id]
        children = action.children
        return [
            leaf
            for slot, child_id in enumerate(child_ids(id, action))
            for leaf in cls.leaf_ids(children[slot % len(children)], child_id)
        ]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    ours = {name: sys.modules.pop(name) for name in list(sys.modules) if name.partition(".")[0] == "tests"}
    yield Folder(tmp_path)
    places = {
        name: str(
            vars(module).get("__file__")
            or getattr(vars(module).get("__path__"), "_path", None)
            or vars(module).get("__path__")
        )
        for name, module in sys.modules.items()
        if hasattr(module, "__dict__")
    }
    for name, place in places.items():
        if str(tmp_path) in place:
            del sys.modules[name]
    sys.modules.update(ours)
