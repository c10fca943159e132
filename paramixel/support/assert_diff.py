"""Shows values, and where two long ones differ. It compares their text, so no `__eq__` runs again."""

from __future__ import annotations

from collections.abc import Sequence

_BRIEF = 70
_EASY_TO_COMPARE = 30
_CONTEXT = 2
_MOST_LINES_COMPARED = 500
_MOST_LINES_SHOWN = 40
_WIDEST_LINE = 120


class Shown:
    """A value with its `repr`."""

    def __init__(self, value: object) -> None:
        self.value = value
        try:
            self.full = repr(value)
        except Exception as error:
            self.full = f"<{type(value).__name__}, whose repr raised {type(error).__name__}>"

    @property
    def brief(self) -> str:
        text = self.full
        if len(text) > _BRIEF:
            text = f"{text[: _BRIEF // 2]}...{text[-_BRIEF // 2 :]}"
        return " ".join(map(str.strip, text.splitlines()))

    def lines(self) -> list[str]:
        value = self.value
        if isinstance(value, str):
            return [repr(line) for line in str.splitlines(value, keepends=True)]
        try:
            return _spread(value, self.full)
        except Exception:
            return self.full.splitlines()


def _spread(value: object, text: str) -> list[str]:
    """One item on a line. Items with no order are sorted, so that equal ones line up."""
    if type(value) is list or type(value) is tuple:
        return [line for item in value for line in _spread_if_long("", item)]
    if type(value) is set or type(value) is frozenset:
        return sorted(map(repr, value))
    if type(value) is dict:
        items = sorted(_spread_if_long(f"{key!r}: ", item) for key, item in value.items())
        return [line for item in items for line in item]
    if hasattr(type(value), "__dataclass_fields__"):
        from pprint import pformat

        return pformat(value, width=_BRIEF).splitlines()
    return text.splitlines()


def _spread_if_long(label: str, value: object) -> list[str]:
    text = repr(value)
    lines = _spread(value, text) if len(text) > _BRIEF else [text]
    return [label + text] if len(lines) < 2 else [label + text[0], *(f"  {line}" for line in lines), text[-1]]


def difference(left: Shown, right: Shown) -> list[str]:
    if left.full == right.full or min(len(left.full), len(right.full)) <= 2:
        return []
    if max(len(left.full), len(right.full)) <= _EASY_TO_COMPARE:
        return []
    old, new = left.lines(), right.lines()
    if old == new:
        return []
    lines = _pointed_out(old[0], new[0]) if len(old) == len(new) == 1 else _changed_lines(old, new)
    if len(lines) > _MOST_LINES_SHOWN:
        lines[_MOST_LINES_SHOWN:] = ["... and more"]
    return ["difference (- left, + right):", *(f"  {line}" for line in lines)]


def _shared_start(old: Sequence[str], new: Sequence[str]) -> int:
    unequal = (index for index, (one, other) in enumerate(zip(old, new, strict=False)) if one != other)
    return next(unequal, min(len(old), len(new)))


def _pointed_out(old: str, new: str) -> list[str]:
    """The part of two lines where they first differ, with a caret below it."""
    first = _shared_start(old, new)
    start = max(0, first - _BRIEF // 2)
    lead = "..." if start else ""
    parts = [
        lead + line[start : start + _BRIEF] + "..." * (len(line) > start + _BRIEF) for line in (old, new)
    ]
    return [f"- {parts[0]}", f"+ {parts[1]}", " " * (2 + len(lead) + first - start) + "^"]


def _changed_lines(old: list[str], new: list[str]) -> list[str]:
    from difflib import SequenceMatcher

    # difflib takes quadratic time, so it gets only a window from the first difference on.
    start = max(0, _shared_start(old, new) - _CONTEXT)
    end = start + _MOST_LINES_COMPARED
    cut = max(len(old), len(new)) > end
    old, new = old[start:end], new[start:end]
    lines: list[str] = []
    for group in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT):
        if cut and lines and group[-1][0] != "equal":
            break  # The window's edge is no real difference.
        if skipped := start + group[0][1]:
            lines.append(f"... from line {skipped + 1}")
        for change, old_start, old_end, new_start, new_end in group:
            removed, added = old[old_start:old_end], new[new_start:new_end]
            if change == "equal":
                lines += _marked(" ", removed)
            elif len(removed) == len(added) == 1 and len(removed[0]) > _BRIEF:
                lines += _pointed_out(removed[0], added[0])
            else:
                lines += _marked("-", removed) + _marked("+", added)
    return [*lines, "... the rest was not compared"] if cut else lines


def _marked(mark: str, lines: list[str]) -> list[str]:
    most = _MOST_LINES_SHOWN // 2 - _CONTEXT - 2
    marked = [f"{mark} {line[:_WIDEST_LINE]}{'...' * (len(line) > _WIDEST_LINE)}" for line in lines[:most]]
    return [*marked, f"{mark} ... {len(lines) - most} more"] if len(lines) > most else marked
