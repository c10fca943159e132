"""How long to wait between attempts."""

from collections.abc import Callable
from functools import partial

from paramixel.model import checks
from paramixel.model.errors import PolicyException

Delay = Callable[[int], float]
"""The seconds to wait after the attempt with this number, counted from 1."""


class Backoff:
    """Ready-made delays for `Retry(backoff=...)` and `Loop(delay=...)`. They can be pickled."""

    @staticmethod
    def fixed(seconds: float) -> Delay:
        return partial(_grow, checks.seconds("a fixed backoff", seconds, zero=True), 1.0, float("inf"))

    @staticmethod
    def linear(step: float, *, maximum: float | None = None) -> Delay:
        """`step`, then twice that, three times that and so on."""
        return partial(_add_up, checks.seconds("a backoff's step", step), _ceiling(maximum, step))

    @staticmethod
    def exponential(first: float, *, factor: float = 2.0, maximum: float | None = None) -> Delay:
        """`first`, and then `factor` times longer after each attempt."""
        first = checks.seconds("a backoff's first delay", first)
        if not isinstance(factor, int | float) or not factor > 1:
            raise PolicyException(f"a backoff's factor must be more than 1, not {factor!r}")
        return partial(_grow, first, float(factor), _ceiling(maximum, first))


def _ceiling(maximum: float | None, first: float) -> float:
    if maximum is not None and checks.seconds("a backoff's maximum", maximum) < first:
        raise PolicyException(f"a backoff's maximum, {maximum!r}, is less than its first delay, {first!r}")
    return maximum or float("inf")


def _add_up(step: float, maximum: float, attempt: int) -> float:
    return min(step * attempt, maximum)


def _grow(first: float, factor: float, maximum: float, attempt: int) -> float:
    try:
        return min(first * factor ** (attempt - 1), maximum)
    except OverflowError:
        return maximum
