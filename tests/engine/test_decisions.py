"""The engine alone, driven by made-up events and a made-up clock."""

import pytest

import paramixel as px
from paramixel.actions.parallel import Group
from paramixel.engine.aggregator import OutOfOrder
from paramixel.engine.audience import Audience
from paramixel.engine.engine import Engine
from paramixel.model import events
from paramixel.model.result import Crash
from paramixel.process import wire

SEGFAULT = events.Exited(Crash("SIGSEGV", None), "", {})


class Rig:
    """Stands for every site, and records what the engine orders."""

    capacity = None
    has_tree = True

    def __init__(self, root, **settings):
        self.home = self
        self.orders = []
        self.report = px.Report(px.Configuration(**{"processes": 1, **settings}))
        self.engine = Engine(root, self.report, Audience(px.Listener(), print), self, print, {})
        self.engine.advance(0)

    def __getattr__(self, order):
        return lambda *arguments: self.orders.append((order, *arguments)) or 0

    def at(self, time, number=0, *news):
        """Returns the names of the orders that follow, and when the engine wants to be woken."""
        self.orders.clear()
        for event in news:
            self.engine.handle(number, event, time)
        due = self.engine.advance(time)
        return [order[0] for order in self.orders], due


def test_a_limit_interrupts_and_after_the_grace_period_kills():
    rig = Rig(px.Noop("test"), timeout=10, grace=5)
    assert rig.at(1, 0, events.Ready(1), events.Started((0,), 1, None)) == ([], 11)
    assert rig.at(10.5) == ([], 11)
    assert rig.at(11)[0] == ["interrupt"]
    assert rig.at(15.5) == ([], 16)
    assert rig.at(16)[0] == ["kill"]
    rig.at(16.5, 0, events.Exited(Crash("SIGKILL", None), "", {"traceback": "stuck here"}))
    assert rig.engine.done
    assert (rig.engine.root.timed_out, rig.engine.root.traceback, rig.engine.root.crash) == (
        True,
        "stuck here",
        None,
    )


@pytest.mark.parametrize(("ends", "orders"), [(15.9, ["send"]), (16.1, ["kill"])])
def test_a_worker_goes_on_after_a_stop_only_if_no_kill_is_on_its_way(ends, orders):
    rig = Rig(px.Noop("test"), timeout=10, grace=5)
    rig.at(1, 0, events.Ready(1), events.Started((0,), 1, None))
    rig.at(11)
    moments = sorted([(ends, 0, events.Reprieve(1)), (16,)])
    assert [order for moment in moments for order in rig.at(*moment)[0]] == orders


def test_an_idle_parent_has_no_timer():
    assert Rig(px.Noop("test")).at(1, 0, events.Ready(1), events.Started((0,), 1, None)) == ([], None)


def test_a_test_that_had_not_started_is_not_blamed():
    rig = Rig(px.Parallel("root", [px.Noop("first"), px.Noop("second")]))
    first = events.Started((0, 0), 1, None), events.Finished((0, 0), 0, 2, None)
    assert rig.at(2, 0, events.Ready(1), *first, events.Idle())[0] == ["send"]
    assert rig.at(3, 0, SEGFAULT)[0][-2:] == ["launch", "send"]
    assert rig.orders[-1][2].units[0].slots == range(1, 2)
    assert "root/first" in rig.report.errors[0]


@pytest.mark.parametrize(("age", "is_split"), [(0.05, False), (1, True)])
def test_a_file_is_split_only_once_it_has_shown_itself_slow(age, is_split):
    rig = Rig(Group("file", [px.Noop("t")] * 50, ordered=True), processes=2)
    rig.at(1, 0, events.Ready(1), events.Started((0, 0), 1, None))
    assert ("reclaim" in rig.at(1 + age)[0]) == is_split


def test_workers_that_keep_dying_at_birth_end_the_run():
    rig = Rig(px.Noop("test"))
    rig.at(1, 0, SEGFAULT)
    rig.at(2, 1, SEGFAULT)
    with pytest.raises(px.ConfigurationException, match=r"3 workers in a row.*SIGSEGV"):
        rig.at(3, 2, SEGFAULT)


def test_an_event_out_of_order_is_an_error():
    with pytest.raises(OutOfOrder, match="not running"):
        Rig(px.Noop("test")).at(1, 0, events.Finished((0,), 0, 1, None))


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_messages_decode_however_they_are_cut(size):
    data = (
        wire.encode(events.Idle()) + wire.STEP.pack(0, 1, 2) + wire.encode(events.Problem("error", "\ud800"))
    )
    decoder = wire.Decoder()
    decoded = [
        message for start in range(0, len(data), size) for message in decoder.feed(data[start : start + size])
    ]
    assert [(type(message).__name__, *message) for message in decoded] == [
        ("Idle",),
        ("Stepped", [1, 2]),
        ("Problem", "error", "\ud800"),
    ]
