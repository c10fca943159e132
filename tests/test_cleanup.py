import io

import pytest

from paramixel import Cleanup, PolicyException


def throw(error):
    raise error


@pytest.mark.parametrize(("reverse", "order"), [(True, [2, 1]), (False, [1, 2])])
def test_each_step_runs_once_in_order(reverse, order):
    calls = []
    cleanup = Cleanup(reverse=reverse).add(calls.append, 1).add(calls.append, 2)
    assert cleanup.run() == cleanup.run() == []
    assert calls == order


def test_all_steps_run_and_their_errors_are_raised_together():
    first, second = OSError("first"), ValueError("second")
    with pytest.raises(ExceptionGroup) as caught, Cleanup() as cleanup:
        stream = cleanup.closing(io.StringIO())
        cleanup.add(throw, first).add(throw, second)
    assert stream.closed
    assert caught.value.exceptions == (second, first)


def test_errors_can_be_returned():
    error = SystemExit(0)
    assert Cleanup().add(throw, error).run(raise_errors=False) == [error]


def test_an_error_of_the_block_is_kept():
    with pytest.raises(KeyError), Cleanup():
        raise KeyError
    with pytest.raises(ExceptionGroup) as caught, Cleanup().add(throw, OSError()):
        raise KeyError
    assert isinstance(caught.value.__context__, KeyError)


def test_an_interrupt_stays_an_interrupt():
    calls = []
    cleanup = Cleanup().add(calls.append, 1).add(throw, OSError()).add(throw, KeyboardInterrupt())
    with pytest.raises(KeyboardInterrupt) as caught:
        cleanup.run(raise_errors=False)
    assert calls == [1]
    assert isinstance(caught.value.__cause__.exceptions[0], OSError)
    with pytest.raises(KeyboardInterrupt) as caught, Cleanup().add(throw, OSError("disk")):
        raise KeyboardInterrupt
    assert "disk" in caught.value.__notes__[0]


def test_async_steps_and_steps_added_on_the_way_run():
    calls = []

    async def close():
        cleanup.add(calls.append, "late")

    cleanup = Cleanup().add(close)
    cleanup.run()
    assert calls == ["late"]


def test_bad_steps_are_refused():
    with pytest.raises(PolicyException, match="callable"):
        Cleanup().add(None)
    with pytest.raises(PolicyException, match=r"close\(\)"):
        Cleanup().closing(3)
