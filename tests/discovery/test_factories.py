import gc
import sys

import pytest

import paramixel as px
from paramixel.discovery.factories import find_factories


def test_functions_and_static_methods_in_either_order(folder):
    folder.factories("""
        @px.action_factory
        def plain(): return px.Noop("a")
        class Outer:
            @staticmethod
            @px.action_factory
            def make(): return px.Noop("b")
            class Inner:
                @px.action_factory
                @staticmethod
                def make(): return px.Noop("c")
        def unmarked(): return px.Noop("d")
        alias = plain
    """)
    root = folder.resolve()
    assert type(root) is px.Parallel
    assert folder.leaf_ids(root) == ["a", "b", "c"]
    assert [f.name for f in find_factories(sys.modules["test_it"])] == [
        "plain",
        "Outer.make",
        "Outer.Inner.make",
    ]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ("@px.action_factory\ndef _hidden(): return px.Noop('a')", "test_it.py:2: .*_hidden must be public"),
        ("@px.action_factory\ndef make(x=1): return px.Noop('a')", "must take no parameters"),
        ("class A:\n @px.action_factory\n def make(self): pass", "A.make must be a @staticmethod"),
        ("class A:\n @px.action_factory\n @classmethod\n def make(cls): pass", "must be a @staticmethod"),
        ("@px.action_factory\ndef make(): pass", "must return an action, not None"),
        ("@px.action_factory\nasync def make(): pass", "must return an action"),
        ("@px.action_factory\ndef make(): 1 / 0", "test_it.py:3: the factory make failed: ZeroDivisionError"),
        ("@px.action_factory\ndef make(): raise SystemExit(0)", "SystemExit"),
        ("@px.action_factory\nclass A: pass", "goes on a static method"),
        ("@px.tag\ndef make(): pass", "@tag takes names"),
        ("@px.tag(' ')\ndef make(): pass", "@tag takes names"),
        ("@px.priority('high')\ndef make(): pass", "@priority takes a whole number"),
        (
            "class A:\n @staticmethod\n @px.action_factory\n def one(): return px.Noop('a')\n"
            "class B(A):\n @staticmethod\n @px.action_factory\n def two(): return px.Noop('b')",
            "B.one and B.two",
        ),
    ],
)
def test_an_invalid_factory_is_named(folder, text, problem):
    folder.factories(text)
    with pytest.raises(px.ResolverException, match=problem):
        folder.resolve()


def test_the_most_derived_method_counts(folder):
    folder.factories(
        """
        class Base:
            @staticmethod
            @px.action_factory
            def make(): return px.Noop("base")
        """,
        "tests/bases.py",
    )
    folder.factories("""
        import bases
        class Overrides(bases.Base):
            @staticmethod
            @px.action_factory
            def make(): return px.Noop("derived")
        class Hides(bases.Base):
            @staticmethod
            def make(): return px.Noop("hidden")
            @staticmethod
            @px.action_factory
            def other(): return px.Noop("other")
    """)
    assert folder.ids() == ["derived", "other"]


def test_an_inherited_or_imported_factory_runs_once(folder):
    folder.factories("""
        class Base:
            @staticmethod
            @px.action_factory
            def make(): return px.Noop("once")
        @px.tag("derived")
        class Derived(Base): pass
    """)
    folder.write("tests/test_other.py", "from test_it import Base")
    assert folder.ids() == ["once"]
    assert folder.ids(selector=px.Selector(tags=["derived"])) == ["once"]


def test_disabled_factories_are_not_called(folder):
    folder.factories("""
        @px.disabled
        @px.action_factory
        def broken(): 1 / 0
        @px.disabled
        class Off:
            @staticmethod
            @px.action_factory
            def make(): 1 / 0
    """)
    assert folder.resolve().children == ()


def test_order_is_priority_package_name_class(folder):
    def factory(cls, name, mark=""):
        return f"{mark}\nclass {cls}:\n @staticmethod\n @px.action_factory\n def make(): return {name}\n"

    folder.write("tests/a/__init__.py")
    folder.write("tests/b/__init__.py")
    folder.factories(
        factory("Z", "px.Sequential('same', [px.Noop('z')])")
        + factory("Y", "px.Sequential('same', [px.Noop('y')])")
        + factory("Low", "px.Noop('aaa')", "@px.priority(-1)"),
        "tests/a/test_1.py",
    )
    folder.factories(factory("A", "px.Noop('early')"), "tests/a/test_2.py")
    folder.factories(
        factory("A", "px.Noop('b')") + factory("High", "px.Noop('zzz')", "@px.priority(5)"),
        "tests/b/test_1.py",
    )
    root = folder.resolve()
    assert folder.leaf_ids(root) == ["zzz", "early", "same/y", "same#2/z", "b", "aaa"]
    assert [child.start_priority for child in root.children] == [5, 0, 0, 0, 0, -1]


def test_a_cycle_is_refused(folder):
    folder.factories("""
        @px.action_factory
        def make():
            ring = px.AbstractAction("ring")
            ring.children = [ring]
            return ring
    """)
    with pytest.raises(px.CycleDetectedException):
        folder.resolve(selector=px.Selector("ring"))


def test_on_import_surrounds_users_code_and_gc_is_restored(folder):
    folder.factories("@px.action_factory\ndef make(): return px.Noop('a')")
    heard = []
    px.Resolver(on_import=heard.append).resolve()
    assert set(heard[::2]) == {str(folder.path / "tests/test_it.py")}
    assert len(heard) >= 4
    assert set(heard[1::2]) == {None}
    assert gc.isenabled()


@pytest.mark.parametrize(
    "text",
    [
        "@px.action_factory\ndef lost(): pass\n@px.action_factory\ndef lost(): return px.Noop('b')",
        "@(lambda inner: lambda: inner())\n@px.action_factory\ndef lost(): pass",
        "class C:\n    @staticmethod\n    @px.action_factory\n    def lost(): pass\n    lost = None",
    ],
)
def test_a_hidden_factory_is_an_error(folder, text):
    folder.factories(text)
    with pytest.raises(px.ResolverException, match=r"test_it.py:\d: the factory .*lost is hidden"):
        folder.resolve()


def test_a_factory_may_be_wrapped_with_wraps(folder):
    folder.factories("import functools\n@functools.cache\n@px.action_factory\ndef f(): return px.Noop('a')")
    assert folder.ids() == ["a"]


def test_one_custom_action_in_many_places_has_an_id_for_each(folder):
    folder.factories("""
        class Custom(px.AbstractAction):
            def run(self, context): px.fail("as meant")
        shared = Custom("c")
        @px.action_factory
        def first(): return shared
        @px.action_factory
        def second(): return shared
        @px.action_factory
        def third(): return px.Parallel("p", [shared] * 3)
    """)
    assert folder.ids("c#2", "p/c#2", "p/c#3") == ["c#2", "p/c#2", "p/c#3"]
    assert folder.ids() == ["c", "c#2", "p/c", "p/c#2", "p/c#3"]
    (result,) = px.Runner(px.Configuration(processes=1)).run(folder.resolve("c#2")).children
    assert (result.id, result.kind, result.message) == ("c#2", "custom", "as meant")


def test_a_factory_in_an_init_file_is_ordered_with_its_package(folder):
    folder.write("a/__init__.py")
    folder.factories("@px.action_factory\ndef f(): return px.Noop('z')", "a/test_it.py")
    folder.factories("@px.action_factory\ndef f(): return px.Noop('y')", "b/__init__.py")
    assert folder.ids() == ["z", "y"]
