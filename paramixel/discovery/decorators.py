"""The marks that discovery reads."""

from collections.abc import Callable
from types import FunctionType
from typing import Any, TypeVar

from paramixel.model.errors import ResolverException

T = TypeVar("T")

FACTORY = "_paramixel_factory"
DISABLED = "_paramixel_disabled"
TAGS = "_paramixel_tags"
PRIORITY = "_paramixel_priority"

has_seen_factory = False
"""Until it has, no module need be searched for one."""
marked_in: dict[str, list[FunctionType]] = {}
"""The functions marked as factories, by module, so that one that discovery cannot reach is noticed."""


def action_factory(target: T) -> T:
    """Mark a public function or static method, with no parameters, that returns an action."""
    if isinstance(target, type):
        raise ResolverException(f"@action_factory goes on a static method of {target.__name__}, not on it")
    global has_seen_factory
    has_seen_factory = True
    if isinstance(function := unwrapped(target), FunctionType):
        marked_in.setdefault(function.__module__, []).append(function)
    return _mark(target, FACTORY, True)


def disabled(target: T) -> T:
    """Leave this factory, or the factory of this class, out of every run."""
    if isinstance(target, str):
        raise ResolverException("@disabled takes no arguments")
    return _mark(target, DISABLED, True)


def tag(*names: str) -> Callable[[T], T]:
    """Give a factory, a unittest test or the class of either names for `--tag` to select."""
    if not names or not all(isinstance(name, str) and name.strip() for name in names):
        raise ResolverException(f'@tag takes names that are not blank, as in @tag("slow"), not {names!r}')
    return lambda target: _mark(target, TAGS, (*tags_of(target), *names))


def priority(value: int) -> Callable[[T], T]:
    """Start this factory's action before those of lower priority. The default is 0."""
    if isinstance(value, bool) or not isinstance(value, int):
        raise ResolverException(f"@priority takes a whole number, as in @priority(10), not {value!r}")
    return lambda target: _mark(target, PRIORITY, value)


def mark_of(target: object, mark: str, default: Any = None) -> Any:
    return getattr(unwrapped(target), mark, default)


def tags_of(*targets: object) -> tuple[str, ...]:
    return tuple(name for target in targets for name in mark_of(target, TAGS, ()))


def unwrapped(target: object) -> object:
    """The function inside a static or class method."""
    return target.__func__ if issubclass(type(target), staticmethod | classmethod) else target  # type: ignore[attr-defined]


def _mark(target: T, mark: str, value: object) -> T:
    if not callable(unwrapped(target)):
        raise ResolverException(f"only a function, a static method or a class can be marked, not {target!r}")
    setattr(unwrapped(target), mark, value)
    return target
