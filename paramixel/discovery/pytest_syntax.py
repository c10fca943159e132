"""What a file's syntax says about its need for pytest."""

from __future__ import annotations

import ast
import sys
import warnings
from collections.abc import Iterable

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
            if isinstance(node, _FUNCTIONS) and _is_test_function(node) and node.name != "test_suite"
        )

    def plain_test_class(self) -> str | None:
        return self._first_unused(
            node.name
            for node in self._module.body
            if isinstance(node, ast.ClassDef)
            and node.name.startswith("Test")
            and not node.bases
            and any(map(_is_test_function, node.body))
        )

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

    def effect_as_conftest(self) -> str | None:
        """How it could change a unittest test. Fixtures that must be asked for cannot."""
        for node in self._module.body:
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    if node.name.startswith("pytest_"):
                        return f"defines the hook {node.name}"
                    if any("autouse" in ast.unparse(decorator) for decorator in node.decorator_list):
                        return f"defines the autouse fixture {node.name}"
                case ast.ImportFrom(module, _, level):
                    if level or (module or "").partition(".")[0] not in {*sys.stdlib_module_names, "pytest"}:
                        return f"may import fixtures or hooks on line {node.lineno}"
                case ast.Import() | ast.ClassDef() | ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case _:
                    return f"sets something up on line {node.lineno}"
        return None


def _is_test_function(node: ast.AST) -> bool:
    return isinstance(node, _FUNCTIONS) and node.name.startswith("test")


def _is_main_block(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and "__main__" in ast.unparse(node.test)
