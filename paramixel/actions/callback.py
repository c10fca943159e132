"""Calling the functions that users hand to actions."""

from __future__ import annotations

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import AsyncContextDecorator, ContextDecorator
from functools import partial
from types import FunctionType

from paramixel.model.action import Action
from paramixel.model.errors import AbortedException, FailException, SkipException
from paramixel.model.frame import Frame

Predicate = Callable[..., object]

_VARIADIC = 0x04
"""The flag of a code object that takes `*args`, as a decorator's wrapper does."""


def invoke(frame: Frame, callback: Callable[..., object]) -> object:
    """Call it, with the context if it has a required parameter, and see its work through."""
    wanted = _context_parameter(callback)
    if wanted is False:
        value = frame.call(callback)
    elif wanted is True:
        value = frame.call(callback, frame.context())
    else:
        value = frame.call(partial(callback, **{wanted: frame.context()}))
    return None if value is None else settle(frame, value)


def holds(frame: Frame, predicate: Predicate) -> bool:
    """Whatever it raises is a failure: a skip would hide the failed iterations before it."""
    try:
        return frame.within_timeout(lambda: frame.call(bool, invoke(frame, predicate)))
    except (SkipException, AbortedException) as error:
        raise FailException(f"the predicate raised {error!r}") from error


def settle(frame: Frame, value: object) -> object:
    """Await what can be awaited, and refuse a value that stands for work not done."""
    while isinstance(value, Awaitable):
        import asyncio

        value = frame.call(asyncio.run, _wait_for(value))
    if isinstance(value, Generator | AsyncGenerator):
        raise _never_ran(value)
    if isinstance(value, Action):
        raise TypeError(f"the callback returned {value!r} without running it; put it in the tree")
    return value


def refuse_unentered(value: object) -> None:
    """A function under `@contextmanager` returns its generator in a wrapper."""
    if isinstance(value, ContextDecorator | AsyncContextDecorator) and "gen" in vars(value):
        raise _never_ran(vars(value)["gen"])


def _never_ran(generator: object) -> TypeError:
    name = getattr(generator, "__qualname__", "the callback")
    return TypeError(
        f"{name} returned a generator, so its body did not run; "
        "use Fixture for set-up and teardown around a yield"
    )


async def _wait_for(awaitable: Awaitable[object]) -> object:
    return await awaitable


def _context_parameter(callback: Callable[..., object]) -> bool | str:
    """Whether it has a required parameter, or that parameter's name if it can only be given by keyword."""
    if type(callback) is FunctionType:
        code = callback.__code__
        if code.co_argcount > len(callback.__defaults__ or ()):
            return True
        if not (code.co_kwonlyargcount or (code.co_flags & _VARIADIC and hasattr(callback, "__wrapped__"))):
            return False
    import inspect

    try:
        parameters = inspect.signature(callback).parameters.values()
    except ValueError:  # Some native functions have no signature.
        return False
    required = [p for p in parameters if p.default is p.empty]
    # `mock.patch` fills in parameters that the signature still shows.
    mocked = sum(
        not patch.attribute_name and repr(patch.new) == "sentinel.DEFAULT"
        for patch in getattr(callback, "patchings", ())
    )
    if sum(p.kind <= p.POSITIONAL_OR_KEYWORD for p in required) > mocked:
        return True
    return next((p.name for p in required if p.kind is p.KEYWORD_ONLY), False)
