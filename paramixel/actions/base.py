"""What the built-in actions share."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NoReturn, Self

from paramixel.model import checks
from paramixel.model.action import Action

ActionLike = Action | Callable[..., object]


class BuiltIn(Action):
    """Immutable, so that one instance can stand in a tree many times."""

    absorbs_failures = False

    def __init__(self, name: str, **fields: object) -> None:
        vars(self).update(fields, name=checks.text("an action's name", name))

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: {type(self).__name__} is immutable")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def replace(self, **fields: Any) -> Self:
        """A copy with other values for these attributes, which are not checked."""
        copy = object.__new__(type(self))
        vars(copy).update(vars(self), **fields)
        return copy


class Composite(BuiltIn):
    resumes_after_crash = True

    def is_leaf(self) -> bool:
        return False

    def keeping(self, children: Mapping[int, Action]) -> Self:
        """A copy whose children are the values of `children`, which is keyed by their old slots."""
        return self.replace(children=tuple(children.values()))
