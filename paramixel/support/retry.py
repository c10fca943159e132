"""Calling something again until it works or the time is spent."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import TypeVar

from paramixel.model import checks
from paramixel.model.errors import AbortedException, PolicyException, SkipException
from paramixel.support.backoff import Backoff, Delay

T = TypeVar("T")
RetryOn = type[Exception] | tuple[type[Exception], ...] | Callable[[Exception], object]


class Retry:
    """Tries for `budget` seconds. The first attempt always runs, and none is cut short.

    `retry_on` is an exception class, a tuple of them, or a predicate on the exception.
    `on_retry(attempt, exception, delay)` is called before each wait.
    """

    def __init__(
        self,
        budget: float,
        *,
        backoff: float | Delay = 0.1,
        max_attempts: int | None = None,
        retry_on: RetryOn = Exception,
        on_retry: Callable[[int, Exception, float], object] | None = None,
        clock: Callable[[], float] = time.monotonic,
        sleep: Callable[[float], object] = time.sleep,
    ) -> None:
        self._budget = checks.seconds("a Retry's budget", budget, zero=True)
        self._backoff = backoff if callable(backoff) else Backoff.fixed(backoff)
        self._max_attempts = (
            None if max_attempts is None else checks.whole_number("max_attempts", max_attempts)
        )
        self._retries_on = _as_predicate(retry_on)
        self._on_retry = None if on_retry is None else checks.function("on_retry", on_retry)
        self._clock = checks.function("clock", clock)
        self._sleep = checks.function("sleep", sleep)

    def call(self, function: Callable[..., T], /, *args: object, **kwargs: object) -> T:
        """Return the first value that `function` returns, or raise its last exception."""
        checks.function("what a Retry calls", function)
        start, attempt = self._clock(), 0
        while True:
            attempt += 1
            try:
                value = function(*args, **kwargs)
            except Exception as error:
                if (delay := self._delay_after(attempt, error, start)) is None:
                    raise
                self._sleep(delay)
                continue
            if isinstance(value, Coroutine):
                value.close()
                raise TypeError(f"{function!r} is async, so it did not run; await Retry.call_async instead")
            return value

    async def call_async(
        self, function: Callable[..., Awaitable[T]], /, *args: object, **kwargs: object
    ) -> T:
        """As `call`, for an async function. It waits with `asyncio.sleep`."""
        import asyncio

        checks.function("what a Retry calls", function)
        start, attempt = self._clock(), 0
        while True:
            attempt += 1
            try:
                return await function(*args, **kwargs)
            except Exception as error:
                if (delay := self._delay_after(attempt, error, start)) is None:
                    raise
                await asyncio.sleep(delay)

    def _delay_after(self, attempt: int, error: Exception, start: float) -> float | None:
        """How long to wait for the next attempt, or None if there is to be none."""
        if _is_deliberate(error) or not self._retries_on(error):
            return None
        spent = self._clock() - start
        if spent >= self._budget or attempt == self._max_attempts:
            error.add_note(f"Retry gave up after attempt {attempt}, at {spent:.3g} s")
            return None
        wanted = self._backoff(attempt)
        if wanted != float("inf"):
            checks.seconds(f"the backoff after attempt {attempt}", wanted, zero=True)
        delay = min(wanted, self._budget - spent)
        if self._on_retry is not None:
            self._on_retry(attempt, error, delay)
        return delay


def _as_predicate(retry_on: RetryOn) -> Callable[[Exception], object]:
    if callable(retry_on) and not isinstance(retry_on, type):
        return retry_on
    kinds = retry_on if isinstance(retry_on, tuple) else (retry_on,)
    if not kinds or not all(isinstance(kind, type) and issubclass(kind, Exception) for kind in kinds):
        raise PolicyException(
            f"retry_on must be a subclass of Exception, a tuple of them or a predicate, not {retry_on!r}"
        )
    return partial(_is_one_of, kinds)


def _is_one_of(kinds: tuple[type[Exception], ...], error: Exception) -> bool:
    return isinstance(error, kinds)


def _is_deliberate(error: Exception) -> bool:
    from unittest import SkipTest

    return isinstance(error, SkipException | AbortedException | SkipTest)
