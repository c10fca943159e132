"""Finding the action factories of a module, and calling them."""

from __future__ import annotations

from collections.abc import Callable
from types import FunctionType, ModuleType

from paramixel.actions.direct import as_action
from paramixel.discovery import decorators
from paramixel.discovery.decorators import DISABLED, FACTORY, PRIORITY, mark_of, tags_of, unwrapped
from paramixel.discovery.errors import Guard, shown
from paramixel.model.action import Action
from paramixel.model.errors import PolicyException, ResolverException


class Factory:
    """A function marked `@action_factory`, with its own marks and those of its class."""

    def __init__(self, module: ModuleType, owner: type | None, name: str, member: object) -> None:
        self.function: Callable[[], object] = unwrapped(member)  # type: ignore[assignment]
        self.module = module.__name__
        self.file: str = vars(module).get("__file__") or self.module
        self.class_name = "" if owner is None else owner.__qualname__
        self.name = name if owner is None else f"{self.class_name}.{name}"
        self.disabled: bool = mark_of(member, DISABLED) or mark_of(owner, DISABLED, False)
        self.tags = tags_of(owner, member)
        self.priority: int = mark_of(member, PRIORITY, mark_of(owner, PRIORITY, 0))
        if self.disabled:
            return
        if name.startswith("_"):
            raise self.invalid("must be public")
        if owner is not None and not isinstance(member, staticmethod):
            raise self.invalid("must be a @staticmethod")
        if _has_parameters(self.function):
            raise self.invalid("must take no parameters")

    def build(self, guard: Guard | None = None) -> Action:
        """Call it. One that asks to be skipped raises SkipException."""
        value = (guard or Guard()).call(f"the factory {self.name}", self.file, self.function)
        try:
            action = as_action(value)
        except PolicyException:
            if hasattr(value, "cr_frame"):
                value.close()  # type: ignore[attr-defined]
            raise self.invalid(f"must return an action, not {value!r}") from None
        if not isinstance(getattr(action, "name", None), str):
            raise self.invalid(f"returned a {type(action).__name__} with no name")
        return action

    def invalid(self, problem: str) -> ResolverException:
        code = getattr(self.function, "__code__", None)
        place = f"{shown(code.co_filename)}:{code.co_firstlineno}" if code else shown(self.file)
        return ResolverException(f"{place}: the factory {self.name} {problem}")


def find_factories(module: ModuleType) -> list[Factory]:
    """The factories of an imported module that are not disabled, each once. An invalid one raises."""
    if not decorators.has_seen_factory:
        return []
    found: list[Factory] = []
    classes: list[type] = []
    for name, value in list(vars(module).items()):
        if issubclass(type(value), type):
            classes.append(value)
        elif is_factory(value):
            found.append(Factory(module, None, name, value))
    seen: set[int] = set()
    for owner in classes:  # Grows, as nested classes are found.
        if id(owner) not in seen:
            seen.add(id(owner))
            found += _of_class(module, owner, classes)
    _check_none_is_hidden(module, found, classes)
    unique: dict[int, Factory] = {}
    for factory in found:
        if not factory.disabled:
            first = unique.setdefault(id(factory.function), factory)
            # A class that inherits a factory can add tags to it, but it is still one factory.
            first.tags = tuple(dict.fromkeys(first.tags + factory.tags))
    return list(unique.values())


def is_factory(member: object) -> bool:
    kind = type(member)
    if kind is FunctionType:
        return hasattr(member, FACTORY)
    if kind is staticmethod or kind is classmethod:
        return is_factory(unwrapped(member))
    # A wrapper such as functools.cache's. Lazy proxies and mocks must not be asked for attributes.
    return callable(member) and kind.__module__ == "functools" and hasattr(member, FACTORY)


def _check_none_is_hidden(module: ModuleType, found: list[Factory], classes: list[type]) -> None:
    reached = set()
    for factory in found:
        layer: object = factory.function
        while layer is not None and id(layer) not in reached:
            reached.add(id(layer))
            layer = getattr(layer, "__wrapped__", None)
    owners = {"", *(owner.__qualname__ for owner in classes)}
    for function in decorators.marked_in.get(module.__name__, ()):
        owner, _, name = function.__qualname__.rpartition(".")
        is_lost = id(function) not in reached and not mark_of(function, DISABLED)
        if is_lost and owner in owners and name.isidentifier() and function.__globals__ is vars(module):
            raise Factory(module, None, function.__qualname__, function).invalid(
                "is hidden by a later definition of its name, or by a decorator above @action_factory"
            )


def _of_class(module: ModuleType, owner: type, classes: list[type]) -> list[Factory]:
    members: dict[str, object] = {}
    for base in reversed(owner.__mro__):
        if base.__module__ not in ("builtins", "unittest.case"):
            members.update(vars(base))
    found = []
    for name, member in members.items():
        if is_factory(member):
            found.append(Factory(module, owner, name, member))
        elif issubclass(type(member), type):
            nested: type = member  # type: ignore[assignment]
            if nested.__qualname__ == f"{owner.__qualname__}.{name}":
                classes.append(nested)
    if len(found) > 1:
        names = " and ".join(factory.name for factory in found)
        raise found[-1].invalid(f"is one too many: a class hierarchy has one at most, and this has {names}")
    return found


def _has_parameters(function: Callable[..., object]) -> bool:
    while hasattr(function, "__wrapped__"):
        if hasattr(function, "patchings"):  # `mock.patch` fills them in.
            return False
        function = function.__wrapped__
    code = getattr(function, "__code__", None)
    return code is not None and bool(code.co_argcount or code.co_kwonlyargcount)
