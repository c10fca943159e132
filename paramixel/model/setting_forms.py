"""The forms that a setting's value may take.

Each function accepts a Python or TOML value, or the text of a flag or a variable, and returns the one
stored form. It raises ValueError with what the value must be.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import Any, TypeVar

T = TypeVar("T")
Form = Callable[[Any], T]

_SWITCH_WORDS = {
    **dict.fromkeys(("1", "true", "yes", "on"), True),
    **dict.fromkeys(("0", "false", "no", "off"), False),
}
_SIZE_UNITS = {"": 1, "K": 2**10, "M": 2**20, "G": 2**30, "T": 2**40}


def switch(value: object) -> bool:
    word = str(value).strip().lower()
    if word not in _SWITCH_WORDS:
        raise ValueError("true or false")
    return _SWITCH_WORDS[word]


def count(value: object, wanted: str = "a whole number, 0 or more") -> int:
    if not str(value).strip().isdecimal():
        raise ValueError(wanted)
    return int(str(value))


def processes(value: object) -> int | None:
    return None if value == "auto" else count(value, "'auto' or a whole number, 0 or more")


def seconds(value: object) -> float:
    try:
        number = float(str(value))
    except ValueError:
        number = -1
    if not 0 <= number < float("inf"):
        raise ValueError("a number of seconds, 0 or more")
    return number


def limit(value: object) -> float | None:
    return seconds(value) or None


def size(value: object) -> int | None:
    match = re.fullmatch(r"(\d+(?:\.\d+)?) ?(?:([KMGT])I?)?B?", str(value).strip().upper())
    amount = -1 if match is None else int(float(match[1]) * _SIZE_UNITS[match[2] or ""])
    # No Python fits in a megabyte: the unit was left out.
    if amount != 0 and amount < _SIZE_UNITS["M"]:
        raise ValueError("a size of at least 1M, such as 300M or 2G")
    return amount or None


def seed(value: object) -> int | None:
    word = str(value).strip().lower()
    if word.isdecimal() or word not in _SWITCH_WORDS:
        return count(value, "true, false or a seed (a whole number, 0 or more)")
    return int.from_bytes(os.urandom(4)) if _SWITCH_WORDS[word] else None


def shard(value: object) -> tuple[int, int]:
    wanted = "K/N with K from 1 to N, such as 1/4"
    parts = value if isinstance(value, list | tuple) else str(value).split("/")
    numbers = [count(part, wanted) for part in parts]
    if len(numbers) != 2 or not 1 <= numbers[0] <= numbers[1]:
        raise ValueError(wanted)
    return numbers[0], numbers[1]


def text(value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise ValueError("text that is not blank")
    return str.__str__(value)


def regex(value: object) -> str:
    pattern = text(value)
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"a regular expression ({error})") from None
    return pattern


def path(value: object) -> str:
    name = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(name, str) or not name or "\0" in name:
        raise ValueError("a path")
    return os.path.expanduser(name)


def object_name(value: object) -> str:
    if not isinstance(value, str) or not re.fullmatch(r"\w+(\.\w+)*:\w+(\.\w+)*", value):
        raise ValueError("MODULE:NAME, such as tests.listeners:Timing")
    return value


def definitions(value: object) -> Mapping[str, Any]:
    if not isinstance(value, Mapping):
        return MappingProxyType(dict(several(_definition)(value)))
    if not all(isinstance(key, str) for key in value):
        raise ValueError("a mapping whose keys are text")
    return MappingProxyType(dict(value))


def _definition(value: object) -> tuple[str, str]:
    key, equals, rest = str(value).partition("=")
    if not (isinstance(value, str) and key.strip() and equals):
        raise ValueError("KEY=VALUE")
    return key.strip(), rest


def one_of(*choices: str) -> Form[str]:
    def choose(value: object) -> str:
        if value not in choices:
            raise ValueError(f"{', '.join(choices[:-1])} or {choices[-1]}")
        return str(value)

    return choose


def several(form: Form[T]) -> Form[tuple[T, ...]]:
    """A list of values, or one alone."""
    return lambda value: tuple(map(form, value if isinstance(value, list | tuple) else [value]))
