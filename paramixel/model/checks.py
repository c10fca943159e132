"""Checks on the arguments of actions and policies."""

from collections.abc import Callable
from typing import TypeVar

from paramixel.model.errors import PolicyException

F = TypeVar("F", bound=Callable[..., object])


def whole_number(label: str, value: object, *, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, int) or value < least:
        raise PolicyException(f"{label} must be a whole number of at least {least}, not {value!r}")
    return value


def seconds(label: str, value: object, *, zero: bool = False) -> float:
    if (
        isinstance(value, bool)
        or not isinstance(value, int | float)
        or not 0 <= value < float("inf")
        or (value == 0 and not zero)
    ):
        bound = "zero or more" if zero else "more than zero"
        raise PolicyException(f"{label} must be {bound} seconds, not {value!r}")
    return float(value)


def text(label: str, value: object) -> str:
    if not isinstance(value, str) or not value.strip():
        raise PolicyException(f"{label} must be a string that is not blank, not {value!r}")
    # A subclass, such as a StrEnum member, could not be sent to the parent.
    return value if type(value) is str else str.__str__(value)


def function(label: str, value: F) -> F:
    if not callable(value):
        raise PolicyException(f"{label} must be callable, not {value!r}")
    return value
