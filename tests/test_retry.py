import asyncio
import pickle
import unittest

import pytest

from paramixel import AbortedException, Backoff, FailException, PolicyException, Retry, SkipException


class Time:
    def __init__(self):
        self.waits = []

    def retry(self, budget, **options):
        return Retry(budget, clock=lambda: sum(self.waits), sleep=self.waits.append, **options)


def failing(*errors):
    pending = list(errors)

    def function(value="done"):
        if pending:
            raise pending.pop(0)
        return value

    return function


@pytest.mark.parametrize(
    ("backoff", "delays"),
    [
        (Backoff.fixed(2), [2, 2, 2, 2]),
        (Backoff.linear(2, maximum=7), [2, 4, 6, 7]),
        (Backoff.exponential(1, factor=3, maximum=20), [1, 3, 9, 20]),
    ],
)
def test_backoffs_after_pickling(backoff, delays):
    copy = pickle.loads(pickle.dumps(backoff))
    assert [copy(attempt) for attempt in (1, 2, 3, 100_000)] == delays


def test_it_returns_the_first_success_and_announces_each_retry():
    time, heard, errors = Time(), [], (OSError(), FailException())
    retry = time.retry(60, backoff=Backoff.linear(1), on_retry=lambda *event: heard.append(event))
    assert retry.call(failing(*errors), value=5) == 5
    assert heard == [(1, errors[0], 1), (2, errors[1], 2)]
    assert time.waits == [1, 2]


def test_the_last_attempt_is_at_the_end_of_the_budget():
    time = Time()
    with pytest.raises(OSError, match="3") as caught:
        time.retry(5, backoff=Backoff.exponential(1)).call(failing(*map(OSError, range(9))))
    assert time.waits == [1, 2, 2]
    assert caught.value.__notes__ == ["Retry gave up after attempt 4, at 5 s"]


def test_the_first_attempt_always_runs():
    assert Retry(0).call(failing()) == "done"
    with pytest.raises(OSError):
        Retry(0).call(failing(OSError()))


def test_max_attempts():
    with pytest.raises(KeyError):
        Time().retry(60, max_attempts=2).call(failing(OSError(), KeyError()))


@pytest.mark.parametrize("retry_on", [OSError, (OSError, ValueError), lambda error: error.args])
def test_retry_on(retry_on):
    time = Time()
    with pytest.raises(KeyError):
        time.retry(60, retry_on=retry_on).call(failing(OSError("again"), KeyError()))
    assert time.waits == [0.1]


@pytest.mark.parametrize(
    "kind", [KeyboardInterrupt, SystemExit, SkipException, AbortedException, unittest.SkipTest]
)
def test_what_is_never_retried(kind):
    with pytest.raises(kind):
        Time().retry(60, retry_on=lambda error: True).call(failing(kind()))


def test_an_async_function_never_passes_without_running():
    function = failing(OSError())

    async def fetch():
        return function()

    with pytest.raises(TypeError, match="call_async"):
        Retry(60).call(fetch)
    assert asyncio.run(Retry(60, backoff=0).call_async(fetch)) == "done"


@pytest.mark.parametrize(
    "build",
    [
        lambda: Retry(-1),
        lambda: Retry(1, backoff="1"),
        lambda: Retry(1, max_attempts=0),
        lambda: Retry(1, retry_on=KeyboardInterrupt),
        lambda: Retry(1, retry_on=()),
        lambda: Retry(1, on_retry=3),
        lambda: Retry(1).call(None),
        lambda: Retry(60, backoff=lambda attempt: -1).call(failing(OSError())),
        lambda: Backoff.linear(0),
        lambda: Backoff.linear(2, maximum=1),
        lambda: Backoff.exponential(1, factor=0.5),
    ],
)
def test_bad_policies(build):
    with pytest.raises(PolicyException):
        build()
