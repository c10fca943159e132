"""Rewrites `assert f() == 5` in a function as:

    try:
        if not (@0 := f()) == 5:
            raise @failure()
    finally:
        @0 = None
        del @0

No program can spell those names, and every new node has the position of the old one.
"""

from __future__ import annotations

import ast
from collections.abc import Callable
from types import CodeType
from typing import Any

_FAILURE = "@failure"
_SEES_LOCALS = (b"locals()", b"vars()", b" dir()", b"(dir()")
_BLOCKS = ("body", "orelse", "finalbody", "handlers", "cases")
_LOAD, _STORE, _DELETE, _NOT = ast.Load(), ast.Store(), ast.Del(), ast.Not()

Replace = Callable[[ast.expr], ast.expr]


def compile_rewritten(source: bytes, path: str) -> CodeType | None:
    """None when Python should compile the source as it is."""
    try:
        module = ast.parse(source, path)
        if not _rewrite_within(module, _lines_that_see_locals(source), in_function=False):
            return None
        _import_failure(module)
        return compile(module, path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError, RecursionError):
        # Python will report a real error itself. Our `try` can also be one nested block too many.
        return None


def kept_name(number: int) -> str:
    return f"@{number}"


def replace_kept(test: ast.expr, replace: Replace) -> ast.expr:
    """Pass each operand whose value must be kept through `replace`, in order of evaluation."""
    if isinstance(test, ast.BoolOp):
        test.values = [replace_kept(value, replace) for value in test.values]
    elif isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
        test.operand = replace_kept(test.operand, replace)
    elif isinstance(test, ast.Compare):
        operands = [test.left, *test.comparators]
        # A name can be read again later, unless a call beside it has bound it anew.
        if not all(map(_can_be_read_again, operands)):
            test.left, *test.comparators = [node if _is_literal(node) else replace(node) for node in operands]
    elif not _can_be_read_again(test):
        return replace(test)
    return test


def _is_literal(node: ast.expr) -> bool:
    if isinstance(node, ast.UnaryOp):
        return _is_literal(node.operand)
    return isinstance(node, ast.Constant)


def _can_be_read_again(node: ast.expr) -> bool:
    return isinstance(node, ast.Name) or _is_literal(node)


def _rewrite_within(node: ast.AST, spared_lines: set[int], in_function: bool) -> bool:
    # Outside functions the kept values would show: an Enum would take them for members.
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        in_function = not isinstance(node, ast.ClassDef)
    changed = False
    for field in _BLOCKS:
        block: Any = getattr(node, field, ())
        for index, statement in enumerate(block):
            if not isinstance(statement, ast.Assert):
                changed |= _rewrite_within(statement, spared_lines, in_function)
            elif (
                in_function
                and not isinstance(statement.test, ast.Constant | ast.Tuple)
                and spared_lines.isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1))
            ):
                block[index] = _rewritten(statement)
                changed = True
    return changed


def _rewritten(statement: ast.Assert) -> ast.stmt:
    names: list[str] = []

    def keep(operand: ast.expr) -> ast.expr:
        names.append(kept_name(len(names)))
        place = _place(operand)
        return ast.NamedExpr(ast.Name(names[-1], _STORE, **place), operand, **place)

    whole, at = _place(statement), _place(statement.test)
    test = replace_kept(statement.test, keep)
    error = ast.Call(ast.Name(_FAILURE, _LOAD, **at), [statement.msg] if statement.msg else [], [], **at)
    check = ast.If(ast.UnaryOp(_NOT, test, **at), [ast.Raise(error, None, **at)], [], **whole)
    if not names:
        return check
    # An operand that a short circuit passed over is unbound, so bind all before deleting them.
    release = [
        ast.Assign([ast.Name(name, _STORE, **at) for name in names], ast.Constant(None, **at), **at),
        ast.Delete([ast.Name(name, _DELETE, **at) for name in names], **at),
    ]
    return ast.Try([check], [], [], release, **whole)


def _lines_that_see_locals(source: bytes) -> set[int]:
    """Searching the text is much quicker than walking each `assert`."""
    if not any(call in source for call in _SEES_LOCALS):
        return set()
    lines = enumerate(source.splitlines(), 1)
    return {number for number, line in lines if any(call in line for call in _SEES_LOCALS)}


def _import_failure(module: ast.Module) -> None:
    first = int(ast.get_docstring(module, clean=False) is not None)
    while getattr(module.body[first], "module", None) == "__future__":
        first += 1
    place = _place(module.body[first])
    names = [ast.alias("failure", _FAILURE, **place)]
    module.body.insert(first, ast.ImportFrom("paramixel.support.assert_rewrite", names, 0, **place))


def _place(node: ast.stmt | ast.expr) -> dict[str, Any]:
    return {
        "lineno": node.lineno,
        "col_offset": node.col_offset,
        "end_lineno": node.end_lineno,
        "end_col_offset": node.end_col_offset,
    }
