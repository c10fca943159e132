"""Teardown in several steps, none of which may stop the others."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Protocol, Self, TypeVar

from paramixel.model import checks
from paramixel.model.errors import PolicyException


class _Closeable(Protocol):
    def close(self) -> object: ...


_Resource = TypeVar("_Resource", bound=_Closeable)


class Cleanup:
    """Steps that each run once: the last added first, or in the order added with `reverse=False`."""

    def __init__(self, *, reverse: bool = True) -> None:
        self._reverse = reverse
        self._steps: deque[Callable[[], object]] = deque()

    def add(self, callback: Callable[..., object], /, *args: object, **kwargs: object) -> Self:
        self._steps.append(partial(checks.function("a cleanup callback", callback), *args, **kwargs))
        return self

    def closing(self, resource: _Resource) -> _Resource:
        """Add `resource.close`, and return the resource."""
        if not hasattr(resource, "close"):
            raise PolicyException(f"a resource must have close(), and {resource!r} does not")
        self.add(resource.close)
        return resource

    def run(self, *, raise_errors: bool = True) -> list[BaseException]:
        """Run every pending step. Raise what they raised as an ExceptionGroup, or else return it.

        A KeyboardInterrupt, which is also how a time limit arrives, is raised alone after the last step.
        """
        errors: list[BaseException] = []
        while self._steps:
            step = self._steps.pop() if self._reverse else self._steps.popleft()
            try:
                _complete(step())
            except BaseException as error:
                errors.append(error)
        interrupt = next((error for error in errors if isinstance(error, KeyboardInterrupt)), None)
        if interrupt is not None:
            others = [error for error in errors if error is not interrupt]
            raise interrupt from _together(others) if others else None
        if errors and raise_errors:
            raise _together(errors)
        return errors

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if isinstance(error, KeyboardInterrupt):
            for failure in self.run(raise_errors=False):
                error.add_note(f"cleanup also raised {failure!r}")
        else:
            self.run()


def _complete(value: object) -> None:
    if isinstance(value, Coroutine):
        import asyncio

        asyncio.run(value)


def _together(errors: list[BaseException]) -> BaseExceptionGroup[BaseException]:
    return BaseExceptionGroup("cleanup failed", errors)
