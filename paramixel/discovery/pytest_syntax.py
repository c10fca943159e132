"""What a file's syntax says about its need for pytest."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterable, Iterator

_FUNCTIONS = ast.FunctionDef | ast.AsyncFunctionDef
# `raises`, `warns` and `approx` are left out: they work under any runner.
_RUNNER_FEATURES = ("mark", "fixture", "skip", "importorskip", "xfail", "fail", "param")


class Syntax:
    def __init__(self, text: bytes) -> None:
        try:
            with warnings.catch_warnings(action="ignore"):
                self._module = ast.parse(text)
        except (SyntaxError, ValueError):  # Importing it will say what is wrong.
            self._module = ast.Module([], [])

    def runner_feature(self) -> str | None:
        nodes = list(ast.walk(self._module))
        imports = (alias for node in nodes if isinstance(node, ast.Import) for alias in node.names)
        aliases = {alias.asname or alias.name for alias in imports if alias.name == "pytest"}
        for node in nodes:
            match node:
                case ast.Attribute(ast.Name(owner), feature) if owner in aliases:
                    features = [feature]
                case ast.ImportFrom("pytest", names):
                    features = [alias.name for alias in names]
                case _:
                    continue
            for feature in features:
                if feature in _RUNNER_FEATURES:
                    return f"pytest.{feature}"
        return None

    def unused_test_function(self) -> str | None:
        return self._first_unused(
            node.name
            for node in self._module.body
            if isinstance(node, _FUNCTIONS) and _is_test_function(node) and not _makes_a_suite(node)
        )

    def plain_test_class(self) -> str | None:
        return self._first_unused(
            node.name
            for node in self._module.body
            if isinstance(node, ast.ClassDef)
            and node.name.startswith("Test")
            and all(ast.unparse(base) == "object" for base in node.bases)
            and not _borrowed_assertions(node)
            and any(map(_is_test_function, node.body))
        )

    def borrowed_assertions(self, class_name: str) -> set[str]:
        """Such as `assertEqual`, if the class uses it on `self` and so counts on a TestCase."""
        classes = (node for node in self._module.body if isinstance(node, ast.ClassDef))
        return next((_borrowed_assertions(node) for node in classes if node.name == class_name), set())

    def _first_unused(self, names: Iterable[str]) -> str | None:
        used = self.used_names(in_main=False)
        return None if "__test__" in used else next((name for name in names if name not in used), None)

    def used_names(self, *, in_main: bool) -> set[str]:
        """The names that the file reads. A script's call of its own tests does not make them helpers."""
        statements = [node for node in self._module.body if in_main or not _is_main_block(node)]
        return {
            node.id
            for statement in statements
            for node in ast.walk(statement)
            if isinstance(node, ast.Name) and (isinstance(node.ctx, ast.Load) or node.id == "__test__")
        }

    def reached_from(self, running: set[str]) -> set[str]:
        """The names that can be read, however indirectly, by those in `running` or by the import itself."""
        reached = list(running)
        reads: dict[str, set[str]] = {}
        for statement in self._module.body:
            if not _is_main_block(statement):
                names = set(_globals_read(statement))
                owners = _owners(statement)
                reached += () if owners else names
                for owner in owners:
                    reads.setdefault(owner, set()).update(names)
        for name in reached:  # Grows.
            reached += reads.pop(name, ())
        return set(reached)

    def hook_or_autouse_fixture(self) -> str | None:
        """What in a conftest.py acts on unittest tests. Fixtures that must be asked for do not."""
        for node in ast.walk(self._module):
            if isinstance(node, _FUNCTIONS):
                if node.name.startswith("pytest_"):
                    return f"hook {node.name}"
                if any("autouse" in ast.unparse(decorator) for decorator in node.decorator_list):
                    return f"autouse fixture {node.name}"
        return None

    def set_up_on_import(self) -> str | None:
        """How importing a conftest.py could change a unittest test."""
        for node in self._module.body:
            match node:
                case ast.ImportFrom(module, _, level):
                    if level or (module or "").partition(".")[0] not in {*sys.stdlib_module_names, "pytest"}:
                        return f"may import fixtures or hooks on line {node.lineno}"
                case ast.Assign([ast.Name(name)], value) if not (
                    name.startswith(("pytest_", "collect_ignore")) or _calls(value)
                ):
                    pass
                case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef() | ast.Import() | ast.Pass():
                    pass
                case ast.Expr(ast.Constant()) | ast.If(ast.Name("TYPE_CHECKING"), _, []):
                    pass
                case _:
                    return f"sets something up on line {node.lineno}"
        return None


def _borrowed_assertions(definition: ast.ClassDef) -> set[str]:
    used, own = set(), set()
    for node in ast.walk(definition):
        match node:
            case ast.Attribute(ast.Name("self"), name, ast.Load()) if name.startswith("assert"):
                used.add(name)
            case ast.Attribute(_, name, ast.Store()) | ast.FunctionDef(name) | ast.Name(name, ast.Store()):
                own.add(name)
    return {name for name in used - own if name[6:7].isupper()}


def _owners(statement: ast.stmt) -> list[str]:
    """The names through which alone this statement takes effect. Empty, if it may have effects of its own."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            # A decorator may register it, though on a test it is only a mark.
            return [statement.name] if _is_test_function(statement) or not statement.decorator_list else []
        case ast.ClassDef():
            return [statement.name]
        case ast.Assign([ast.Attribute(ast.Name(name))]):
            return [name] if name.startswith(("test", "Test")) else []
        case ast.Assign([ast.Name(name)], value) if not _calls(value):
            return [name]
    return []


def _globals_read(statement: ast.stmt) -> Iterator[str]:
    stack: list[tuple[ast.AST, frozenset[str]]] = [(statement, frozenset())]
    while stack:
        node, local = stack.pop()
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load) and node.id not in local:
            yield node.id
        inner = local.union(_names_bound(node)) if isinstance(node, _FUNCTIONS) else local
        # Defaults are evaluated outside the function.
        stack += (
            (each, local if isinstance(each, ast.arguments) else inner) for each in ast.iter_child_nodes(node)
        )


def _names_bound(function: ast.AST) -> Iterator[str]:
    for node in ast.walk(function):
        match node:
            case ast.Name(name, ast.Store()) | ast.arg(name):
                yield name


def _calls(expression: ast.expr) -> bool:
    return any(isinstance(node, ast.Call) for node in ast.walk(expression))


def _makes_a_suite(function: ast.FunctionDef | ast.AsyncFunctionDef) -> bool:
    """A `test_suite` that returns nothing is a test."""
    returns = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
    return function.name == "test_suite" and any(returns)


def _is_test_function(node: ast.AST) -> bool:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
