"""Reads the operands of a failed `assert` from its frame. It runs none of the test's code but `repr`."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from functools import lru_cache
from itertools import islice
from opcode import opmap
from types import FrameType, MemberDescriptorType, ModuleType, TracebackType

from paramixel.support.assert_diff import Shown, difference
from paramixel.support.assert_transform import kept_name, replace_kept

_UNKNOWN = object()
_SYMBOLS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.Is: "is",
    ast.IsNot: "is not",
    ast.In: "in",
    ast.NotIn: "not in",
}
_OWN_SCOPES = (ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def explain_running(frame: FrameType) -> str:
    """For a rewritten `assert` that is about to raise."""
    return _explain(frame, frame.f_lasti)


def explain_traceback(traceback: TracebackType | None) -> str:
    """For an `assert` that was not rewritten. Only names, plain attributes and literals are left."""
    if traceback is None:
        return ""
    while traceback.tb_next:
        traceback = traceback.tb_next
    frame = traceback.tb_frame
    raised_here = frame.f_code.co_code[traceback.tb_lasti] == opmap["RAISE_VARARGS"]
    explained_by_pytest = "@py_builtins" in frame.f_globals
    return _explain(frame, traceback.tb_lasti) if raised_here and not explained_by_pytest else ""


def _explain(frame: FrameType, instruction: int) -> str:
    code = frame.f_code
    line, _, column, _ = next(islice(code.co_positions(), instruction // 2, None))
    source = "".join(linecache.getlines(code.co_filename, frame.f_globals))
    for statement in _asserts_by_line(source).get(line or 0, ()):
        start, end = (
            (statement.lineno, statement.col_offset),
            (statement.end_lineno, statement.end_col_offset),
        )
        if column is None or start <= (line, column) < end:
            return _Explanation(frame, statement.test).text()
    return ""


@lru_cache(maxsize=8)
def _asserts_by_line(source: str) -> dict[int, list[ast.Assert]]:
    found: dict[int, list[ast.Assert]] = {}
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Assert):
            for line in range(node.lineno, (node.end_lineno or node.lineno) + 1):
                found.setdefault(line, []).append(node)
    return found


class _Explanation:
    def __init__(self, frame: FrameType, test: ast.expr) -> None:
        self._test = test
        self._scopes = (frame.f_locals, frame.f_globals)
        self._kept: dict[ast.expr, object] = {}
        self._named: dict[str, str] = {}
        self._differences: list[str] = []
        replace_kept(test, self._collect)

    def text(self) -> str:
        claim = self._claim(self._test, negated=False)
        if not self._named:
            return ""
        named = [f"{source} = {value}" for source, value in self._named.items() if source != value]
        return "\n  ".join([f"assert {claim}", *named, *self._differences])

    def _collect(self, operand: ast.expr) -> ast.expr:
        variables, name = self._scopes[0], kept_name(len(self._kept))
        self._kept[operand] = variables.get(name, _UNKNOWN)
        if isinstance(variables, dict):
            # Before Python 3.13 this is a copy, which would keep the value alive.
            variables.pop(name, None)
        return operand

    def _claim(self, node: ast.expr, negated: bool) -> str:
        if isinstance(node, ast.BoolOp):
            word = " and " if isinstance(node.op, ast.And) else " or "
            claim = word.join([self._claim(value, negated) for value in node.values])
            return claim if node is self._test else f"({claim})"
        if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
            return f"not {self._claim(node.operand, not negated)}"
        if not isinstance(node, ast.Compare):
            return self._operand(node)[0]
        claim, left = self._operand(node.left)
        for operator, comparator in zip(node.ops, node.comparators, strict=True):
            text, right = self._operand(comparator)
            claim += f" {_SYMBOLS[type(operator)]} {text}"
            if left and right and isinstance(operator, ast.Eq) and not negated:
                self._differences += difference(left, right)
            left = right
        return claim

    def _operand(self, node: ast.expr) -> tuple[str, Shown | None]:
        value = self._value(node)
        shown = None if value is _UNKNOWN else Shown(value)
        source = ast.unparse(node)
        if shown and _literal(node) is _UNKNOWN:
            self._named[source] = shown.brief
        for part in _inputs(node):
            value = self._value(part)
            if not (value is _UNKNOWN or callable(value) or issubclass(type(value), ModuleType)):
                self._named.setdefault(ast.unparse(part), Shown(value).brief)
        return shown.brief if shown else source, shown

    def _value(self, node: ast.expr) -> object:
        if (kept := self._kept.get(node, _UNKNOWN)) is not _UNKNOWN:
            return kept
        if isinstance(node, ast.Name):
            return next((scope[node.id] for scope in self._scopes if node.id in scope), _UNKNOWN)
        if isinstance(node, ast.Attribute):
            owner = self._value(node.value)
            return _UNKNOWN if owner is _UNKNOWN else _stored_attribute(owner, node.attr)
        return _literal(node)


def _inputs(node: ast.AST) -> Iterator[ast.expr]:
    """The variables and attributes that went into an operand, such as the arguments of a call."""
    if isinstance(node, _OWN_SCOPES):
        return
    for child in ast.iter_child_nodes(node):
        is_self = isinstance(child, ast.Name) and child.id in ("self", "cls")
        if isinstance(child, ast.Name | ast.Attribute) and not is_self:
            yield child
        yield from _inputs(child)


def _literal(node: ast.expr) -> object:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return _UNKNOWN


def _stored_attribute(owner: object, name: str) -> object:
    """The attribute, if reading it runs no property or other descriptor."""
    from inspect import getattr_static

    value = getattr_static(owner, name, _UNKNOWN)
    if type(value) is MemberDescriptorType:
        try:
            return value.__get__(owner)
        except (AttributeError, TypeError):
            return _UNKNOWN
    return _UNKNOWN if hasattr(type(value), "__get__") else value
