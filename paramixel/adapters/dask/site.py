"""A Dask cluster as one source of workers."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from paramixel.adapters.dask import messages
from paramixel.adapters.dask.trial import TRIAL
from paramixel.model.events import NOBODY, Exited, Problem
from paramixel.model.result import MACHINE_LOST

if TYPE_CHECKING:
    from paramixel.adapters.dask.cluster import Cluster
    from paramixel.adapters.dask.machine import Machine
    from paramixel.driver.keepers import KeeperSite, StoreAddress
    from paramixel.model.record import Record
    from paramixel.model.stop import Stop
    from paramixel.process.site import News

_MAX_PERMITS = 4096
"""What any pipe can hold."""
_CLOSE_PATIENCE = 10.0


class DaskSite:
    """Implements `process.site.Site`. A Dask worker has a slot for each of its threads."""

    has_tree = False

    def __init__(self, cluster: Cluster, store: StoreAddress, store_keeper: KeeperSite | None) -> None:
        self.capacity: int | None = 0
        self.ended = False
        self.store = store
        self.machines: list[Machine] = []
        self._cluster = cluster
        self._store_keeper = store_keeper
        """It only holds the Store's manager, in a run that has no local workers."""
        self._machine_of: dict[int, Machine] = {}
        self._closing = False

    def add(self, machine: Machine) -> None:
        self.machines.append(machine)
        self._count_slots()

    def launch(self, number: int) -> None:
        machine = min(self.machines, key=lambda each: len(each.workers) / each.threads)
        self._machine_of[number] = machine
        machine.workers.add(number)
        machine.send(messages.Launch(number))

    def send(self, number: int, message: Record) -> None:
        self._order(number, messages.Send(number, message))

    def grant(self, number: int, permits: int) -> int:
        """Only ever for a new batch, since `reclaim` takes all that it is asked for or nothing."""
        permits = min(permits, _MAX_PERMITS)
        self._machine_of[number].grant(number, permits)
        return permits

    def reclaim(self, number: int, permits: int) -> int:
        machine = self._machine_of.get(number)
        return 0 if machine is None else machine.reclaim(number, permits)

    def interrupt(self, number: int, stop: Stop) -> None:
        self._order(number, messages.Interrupt(number, stop))

    def kill(self, number: int) -> None:
        self._order(number, messages.Kill(number))

    def halt(self) -> None:
        for machine in self.machines:
            machine.send(messages.Halt())

    def close(self, kill: bool) -> None:
        self._closing = True
        self._cluster.close_within(_CLOSE_PATIENCE if self.machines else 0)
        for machine in self.machines:
            machine.ask_to_close()
        self._end_if_empty()

    def descriptors(self, eager: bool) -> dict[int, int]:
        wanted = {} if self._store_keeper is None else self._store_keeper.descriptors(eager)
        for machine in self.machines:
            wanted.update(machine.descriptors())
        return wanted

    def read(self, ready: set[int], everything: bool) -> Iterator[News]:
        for each in self.machines:
            each.exchange(ready)
        # The engine may reclaim as it hears this, and so bring more news or find a link ended.
        while machine := next((each for each in self.machines if each.news or each.link.ended), None):
            yield from self._tell(machine)
            if machine.link.ended:
                self._drop(machine)
                yield from self._tell(machine)
        if self._store_keeper is not None:
            yield from self._store_keeper.read(ready, everything)
        self._end_if_empty()

    def _tell(self, machine: Machine) -> Iterator[News]:
        while machine.news:
            number, event = machine.news.popleft()
            if type(event) is Exited:
                self._machine_of.pop(number, None)
            if number != TRIAL:
                yield number, event

    def _drop(self, machine: Machine) -> None:
        machine.close()
        self.machines.remove(machine)
        self._count_slots()
        if self._closing:
            return
        reason = f"the Dask worker {machine.address} was lost"
        if not machine.link.is_complete:
            # We may not have heard of all that started there, so none of it can be given to another.
            reason = "the connection to the Dask scheduler was lost"
            for other in self.machines:
                other.link.ended = True
        machine.news += [(number, Exited(MACHINE_LOST, reason, {})) for number in sorted(machine.workers)]
        machine.workers.clear()
        if not self.machines:
            message = f"{reason} and no worker is left, so nothing more could run on Dask"
            machine.news.append((NOBODY, Problem("error", message)))
        elif machine.link.is_complete:
            machine.news.append((NOBODY, Problem("warning", f"{reason}, so the run went on without it")))

    def _end_if_empty(self) -> None:
        if self._closing and not self.machines:
            self._cluster.join()
            if self._store_keeper is not None:
                self._store_keeper.close(kill=True)
            self.ended = self._store_keeper is None or self._store_keeper.ended

    def _count_slots(self) -> None:
        self.capacity = sum(machine.threads for machine in self.machines)

    def _order(self, number: int, order: Record) -> None:
        if machine := self._machine_of.get(number):
            machine.send(order)
