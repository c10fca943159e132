"""Calling the functions that users hand to actions."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from types import AsyncGeneratorType, FunctionType, GeneratorType

from paramixel.model.action import Action
from paramixel.model.frame import Frame

_VARIADIC = 0x04
"""The flag of a code object that takes `*args`, as a decorator's wrapper does."""


def invoke(frame: Frame, callback: Callable[..., object]) -> object:
    """Call it, with the context if it has a required parameter, and see its work through."""
    value = frame.call(callback, frame.context()) if _takes_context(callback) else frame.call(callback)
    return None if value is None else settle(frame, value)


def holds(frame: Frame, predicate: Callable[..., object]) -> bool:
    return frame.call(bool, invoke(frame, predicate))


def settle(frame: Frame, value: object) -> object:
    """Await what can be awaited, and refuse a value that stands for work not done."""
    while isinstance(value, Awaitable):
        import asyncio

        value = frame.call(asyncio.run, _wait_for(value))
    if isinstance(value, GeneratorType | AsyncGeneratorType):
        raise TypeError(
            f"{value.__qualname__} returned a generator, so its body did not run; "
            "use Fixture for set-up and teardown around a yield"
        )
    if isinstance(value, Action):
        raise TypeError(f"the callback returned {value!r} without running it; put it in the tree")
    return value


async def _wait_for(awaitable: Awaitable[object]) -> object:
    return await awaitable


def _takes_context(callback: Callable[..., object]) -> bool:
    if type(callback) is FunctionType:
        code = callback.__code__
        if code.co_argcount > len(callback.__defaults__ or ()):
            return True
        if not (code.co_flags & _VARIADIC and hasattr(callback, "__wrapped__")):
            return False
    import inspect

    try:
        parameters = inspect.signature(callback).parameters.values()
    except ValueError:  # Some native functions have no signature.
        return False
    required = sum(p.default is p.empty and p.kind <= p.POSITIONAL_OR_KEYWORD for p in parameters)
    # `mock.patch` fills in parameters that the signature still shows.
    mocked = sum(
        not patch.attribute_name and repr(patch.new) == "sentinel.DEFAULT"
        for patch in getattr(callback, "patchings", ())
    )
    return required > mocked
