"""Taking units back over a link that may be slow. The test plays the agent."""

import socket
from types import SimpleNamespace

import pytest

from paramixel.adapters.dask import machine as machine_module
from paramixel.adapters.dask.link import Link
from paramixel.adapters.dask.messages import Grant, Reclaim, Reclaimed, Restore


@pytest.fixture
def ends(monkeypatch):
    monkeypatch.setattr(machine_module, "_RECLAIM_PATIENCE", 0.01)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        machine = machine_module.Machine(SimpleNamespace(address="there", threads=2, end=ours), "")
        machine.workers |= {1, 2}
        yield machine, Link(theirs)


def answer_late(machine, agent):
    """The kinds and fields of all that the agent gets."""
    agent.send(Reclaimed(1, 5))
    agent.flush()
    machine.exchange({machine.link.descriptor})
    return [(type(order), *order) for order in agent.receive()]


def test_a_late_answer_is_undone_and_nobody_waits_for_that_machine_meanwhile(ends):
    machine, agent = ends
    assert machine.reclaim(1, 5) == machine.reclaim(2, 3) == 0
    assert answer_late(machine, agent) == [(Reclaim, 1, 5), (Restore, 1, 5)]


def test_late_permits_never_reach_the_next_batch(ends):
    machine, agent = ends
    assert machine.reclaim(1, 5) == 0
    machine.grant(1, 9)
    assert answer_late(machine, agent) == [(Reclaim, 1, 5), (Grant, 1, 9)]
