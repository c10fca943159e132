"""The leaves, and how a plain callable becomes one."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import partial
from types import FunctionType

from paramixel.actions.base import ActionLike, BuiltIn
from paramixel.actions.callback import invoke, refuse_unentered
from paramixel.model import checks
from paramixel.model.action import Action
from paramixel.model.errors import PolicyException
from paramixel.model.frame import Frame

_set = object.__setattr__


class Direct(BuiltIn):
    """Calls `fn`, with the context if it has a required parameter."""

    result_kind = "direct"
    always_leaf = True
    fn: Callable[..., object]

    def __init__(self, name: str, fn: Callable[..., object]) -> None:
        # Not through BuiltIn's constructor, which takes three times as long: suites have many of these.
        _set(
            self,
            "name",
            name if type(name) is str and name.strip() else checks.text("an action's name", name),
        )
        _set(self, "fn", fn if callable(fn) else checks.function("the fn of a Direct", fn))

    def execute(self, frame: Frame) -> None:
        if (value := invoke(frame, self.fn)) is not None:
            refuse_unentered(value)


class Noop(BuiltIn):
    """Always passes."""

    result_kind = "noop"
    always_leaf = True

    def __init__(self, name: str) -> None:
        super().__init__(name)

    def execute(self, frame: Frame) -> None:
        pass


def as_action(value: object) -> Action:
    if isinstance(value, Action):
        return value
    if type(value) is FunctionType:
        return Direct(value.__name__, value)
    if not callable(value) or isinstance(value, type):
        raise PolicyException(f"expected an Action or a function, not {value!r}")
    named = value.func if isinstance(value, partial) else value
    return Direct(getattr(named, "__name__", type(named).__name__), value)


def as_actions(values: Iterable[ActionLike]) -> tuple[Action, ...]:
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise PolicyException(f"children must be a list of actions, not {values!r}")
    return tuple([value if isinstance(value, Action) else as_action(value) for value in values])
