import importlib
import json
import os
import subprocess
import sys
import textwrap
import traceback

import pytest

from paramixel.support import assert_transform
from paramixel.support.assert_rewrite import rewriting_asserts
from paramixel.worker.assertion import explain_assertion

PRELUDE = """\
"A docstring."
from __future__ import annotations
import weakref
calls = []
def double(x):
    calls.append("double")
    return 2 * x
class Thing:
    __slots__ = ("size", "__weakref__")
    def __init__(self): self.size = 3
    def __repr__(self): return "Thing()"
    def __eq__(self, other): return calls.append("eq")
    @property
    def area(self): return calls.append("area") or 9
def check():
"""
FIRST_LINE = PRELUDE.count("\n") + 1


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    monkeypatch.setattr(sys, "pycache_prefix", None)

    def load(body=None, rewrite=True):
        if body:
            (tmp_path / "sample.py").write_text(PRELUDE + textwrap.indent(body, "    ") + "\n")
            importlib.invalidate_caches()
        with rewriting_asserts(lambda path: rewrite and path.endswith("sample.py")):
            importlib.import_module("sample")
        return sys.modules.pop("sample")

    return load


def failure(module):
    with pytest.raises(AssertionError) as caught:
        module.check()
    return caught.value


@pytest.mark.parametrize(
    ("body", "expected", "calls"),
    [
        ("x = 2\nassert double(x) == 5", "assert 4 == 5\n  double(x) = 4\n  x = 2", ["double"]),
        ("assert not double(1)", "assert not 2\n  double(1) = 2", ["double"]),
        ("assert (\n  double(0)\n  and double(1)\n)", "assert 0 and double(1)\n  double(0) = 0", ["double"]),
        ("assert 9 < double(1) < double(2)", "assert 9 < 2 < double(2)\n  double(1) = 2", ["double"]),
        ("assert Thing() == 1", "assert Thing() == 1", ["eq"]),
        ("assert Thing().area is None", "assert 9 is None\n  Thing().area = 9", ["area"]),
        ("x = [1]\ntry: assert x == []\nfinally: x.clear()", "assert [1] == []\n  x = [1]", []),
        ("a = 1; assert a == 1; assert a == 2", "assert 1 == 2\n  a = 1", []),
        ("assert False", "", []),
        ("raise AssertionError", "", []),
    ],
)
def test_operands_are_shown_and_evaluated_once(load, body, expected, calls):
    module = load(body)
    assert explain_assertion(failure(module)) == expected
    assert module.calls == calls


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("x = 2\nassert x == 5", "assert 2 == 5\n  x = 2"),
        ("x = 2\nassert double(x) == 5", "assert double(x) == 5\n  x = 2"),
        ("t = Thing()\nassert t.size == t.area", "assert 3 == t.area\n  t.size = 3\n  t = Thing()"),
        ("assert double(1) == 5", ""),
        ("x = 1\nif x: raise AssertionError; assert x == 2", ""),
    ],
)
def test_code_that_was_not_rewritten_shows_what_its_frame_holds(load, body, expected):
    module = load(body, rewrite=False)
    error = failure(module)
    calls = list(module.calls)
    assert explain_assertion(error) == expected
    assert module.calls == calls


@pytest.mark.parametrize(
    ("left", "right", "expected"),
    [
        ("list(range(99))", "[*range(50), -1, *range(51, 99)]", ["  49", "- 50", "+ -1", "  51"]),
        (
            "list(range(10**5))",
            "list(range(1, 10**5))",
            ["- 0", "  1", "  2", "... the rest was not compared"],
        ),
        ("dict.fromkeys('abcde', 1)", "dict.fromkeys('edcb', 1)", ["- 'a': 1", "  'b': 1"]),
        ("'same\\n' * 9 + 'end\\n'", "'same\\n' * 9 + 'end'", ["- 'end\\n'", "+ 'end'"]),
        ("'x' * 30 + 'a'", "'x' * 30 + 'b'", [f"+ '{'x' * 30}b'", " " * 33 + "^"]),
    ],
)
def test_long_values_get_a_diff(load, left, right, expected):
    text = explain_assertion(failure(load(f"assert {left} == {right}")))
    assert "".join(f"\n    {line}" for line in expected) in text
    assert len(text) < 1000


def test_a_broken_repr_is_named(load):
    module = load("class Odd:\n  def __repr__(self): raise KeyError\nassert Odd() == 1")
    assert "<Odd, whose repr raised KeyError> == 1" in explain_assertion(failure(module))


@pytest.mark.parametrize(("message", "args"), [("", ()), (", double(4)", (8,)), (", (1, 2)", ((1, 2),))])
def test_the_exception_and_its_line_are_as_python_makes_them(load, message, args):
    module = load(f"assert double(1) == 2, 1 / 0\nassert double(1) == 3{message}")
    error = failure(module)
    assert (error.args, module.__doc__) == (args, "A docstring.")
    assert traceback.extract_tb(error.__traceback__)[-1].lineno == FIRST_LINE + 1


@pytest.mark.parametrize("claim", ["refs[0]() is not None", "refs[0]() is None", "refs[0]() is 1 / 0"])
def test_operands_are_not_kept_alive(load, claim):
    body = f"""\
things = [Thing()]
refs = [weakref.ref(things[0])]
try: assert {claim}
except Exception: pass
things.clear()
return refs[0](), sorted(locals())"""
    assert load(body).check() == (None, ["refs", "things"])


def test_what_the_rewrite_would_disturb_is_left_alone(load):
    body = """\
assert double(1) == 2 + len(locals())
import enum
class Color(enum.Enum):
    assert double(1) == 2
    RED = 1
return len(Color)"""
    assert load(body).check() == 1


def test_blocks_nested_to_the_limit_still_compile(load):
    loops = "".join(f"{' ' * depth}for _ in [1]:\n" for depth in range(20))
    assert failure(load(f"{loops}{' ' * 20}assert double(1) == 3")).args == ()


def test_a_syntax_error_is_pythons_own(load):
    with pytest.raises(SyntaxError) as caught:
        load("assert (1")
    assert caught.value.lineno == FIRST_LINE


def test_bytecode_is_cached_apart_from_pythons(load, monkeypatch):
    load("assert double(1) == 3")
    assert "@failure" not in vars(load(rewrite=False))
    monkeypatch.delattr(assert_transform, "compile_rewritten")
    assert explain_assertion(failure(load())).startswith("assert 2 == 3")


def test_a_cache_that_cannot_be_written_changes_nothing(load, tmp_path):
    (tmp_path / "__pycache__").touch()
    assert explain_assertion(failure(load("assert double(1) == 3"))).startswith("assert 2 == 3")


def run_sample(folder, *flags, rewrite=True):
    (folder / "main.py").write_text(
        "from paramixel.support.assert_rewrite import rewriting_asserts\n"
        f"with rewriting_asserts(lambda path: {rewrite} and 'sample' in path): import sample\n"
        "sample.check()\n"
    )
    environment = {name: value for name, value in os.environ.items() if not name.startswith("COV")}
    return subprocess.run([sys.executable, *flags, "main.py"], cwd=folder, env=environment).returncode


def test_asserts_stay_off_under_dash_o(load, tmp_path):
    load("assert double(1) == 3")
    assert (run_sample(tmp_path, "-O"), run_sample(tmp_path)) == (0, 1)


def test_coverage_sees_the_same_lines_and_branches(load, tmp_path):
    load("for x in (1, 2):\n  if x:\n    assert (\n      double(x)\n      or x\n    )\nassert double(1) == 2")
    seen = []
    for rewrite in (False, True):
        assert run_sample(tmp_path, "-m", "coverage", "run", "--branch", rewrite=rewrite) == 0
        subprocess.run([sys.executable, "-m", "coverage", "json", "-q"], cwd=tmp_path, check=True)
        seen.append(json.loads((tmp_path / "coverage.json").read_text())["files"]["sample.py"])
    assert seen[0] == seen[1]
