"""From a scheduler's address to a site that is known to work, or to one clear error."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

import cloudpickle

import paramixel
from paramixel.adapters.dask import messages, shipping
from paramixel.adapters.dask.cluster import Cluster
from paramixel.adapters.dask.machine import Machine
from paramixel.adapters.dask.site import DaskSite
from paramixel.adapters.dask.trial import TRIAL, TrialHooks
from paramixel.driver import keepers
from paramixel.model.errors import ConfigurationException
from paramixel.model.events import NOBODY, Ask, Exited, Problem, Ready, Reply, Shutdown
from paramixel.process.clock import clock
from paramixel.process.polling import wait
from paramixel.worker.spec import WorkerSpec

if TYPE_CHECKING:
    from paramixel.model.action import Action
    from paramixel.model.hooks import WorkerHooks

_LONGEST_WAIT = 60.0


def open_site(
    address: str,
    connection_args: dict[str, Any] | None,
    spec: WorkerSpec,
    units: list[Action],
    home: keepers.KeeperSite | DaskSite | None,
) -> DaskSite:
    """With no `home`, it is the run's home itself."""
    store_keeper = None
    if home is None:
        home = store_keeper = keepers.spawn_keeper(spec, shares_store=True)
    assert home.store is not None
    cluster = Cluster(address, connection_args)
    site = DaskSite(cluster, home.store, store_keeper)
    try:
        for line in cluster.lines():
            site.add(Machine(line, home.store.address))
        too_large = _begin(site, spec, units)
        _hold_trials(site.machines, spec.hooks)
    except BaseException:
        site.close(kill=True)
        while not site.ended:
            list(site.read(wait(site.descriptors(False), _LONGEST_WAIT), False))
        raise
    if too_large:
        warning = f"not shipped to Dask, being over {shipping.MAX_DATA_FILE >> 20} MB: {', '.join(too_large)}"
        site.machines[0].news.append((NOBODY, Problem("warning", warning)))
    return site


def _begin(site: DaskSite, spec: WorkerSpec, units: list[Action]) -> list[str]:
    """Have each agent start a keeper. Returns the files that were too large to ship."""
    settings = spec.configuration
    shipment, too_large = shipping.gather()
    hooks = TrialHooks(spec.hooks, units)
    for machine in _as_they_come(site.machines, lambda each: each.version is not None):
        if machine.version != paramixel.__version__:
            raise ConfigurationException(
                f"the Dask worker {machine.address} has paramixel {machine.version} and this run has "
                f"{paramixel.__version__}; they must be the same"
            )
    slots = sum(machine.threads for machine in site.machines)
    for number, (machine, origin) in enumerate(_origins(site.machines, spec.origin).items(), slots):
        hooks.shown_number = number
        pickled = cloudpickle.dumps(WorkerSpec(settings, hooks, spec.origin, spec.run_seed, spec.coverage))
        limits = machine.threads, settings.capture, settings.max_memory
        machine.send(messages.Begin(shipment, pickled, origin, sys.argv, *limits, site.store.key))
    return too_large


def _origins(machines: list[Machine], ours: float) -> dict[Machine, float]:
    """Each clock is taken to have been read halfway through a round trip."""
    asked = clock()
    for machine in machines:
        machine.send(messages.Ping())
    return {
        machine: (machine.clock_reading or 0) - ((asked + clock()) / 2 - ours)
        for machine in _as_they_come(machines, lambda each: each.clock_reading is not None)
    }


def _hold_trials(machines: list[Machine], hooks: WorkerHooks) -> None:
    def is_over(machine: Machine) -> bool:
        failure = f"the Dask worker {machine.address} cannot run these tests"
        while machine.news:
            _, event = machine.news.popleft()
            if isinstance(event, Ask):
                machine.send(messages.Send(TRIAL, Reply(event.request, hooks.answer(event.question))))
            elif isinstance(event, Ready):
                machine.send(messages.Send(TRIAL, Shutdown()))
                return True
            elif isinstance(event, Problem) and event.severity == "fatal":
                raise ConfigurationException(f"{failure}: {event.message}")
            elif isinstance(event, Exited):
                remains = "".join(f"\n{text.rstrip()}" for text in event.remains.values())
                raise ConfigurationException(f"{failure}: {event.reason or event.crash} on start-up{remains}")
        return False

    for machine in machines:
        machine.send(messages.Launch(TRIAL))
    list(_as_they_come(machines, is_over))


def _as_they_come(machines: list[Machine], is_done: Callable[[Machine], bool]) -> Iterator[Machine]:
    waiting = list(machines)
    while waiting:
        ready = wait(
            {key: mask for each in waiting for key, mask in each.descriptors().items()}, _LONGEST_WAIT
        )
        for machine in waiting[:]:
            machine.exchange(ready)
            if is_done(machine):
                waiting.remove(machine)
                yield machine
            elif machine.link.ended:
                raise ConfigurationException(
                    f"the Dask worker {machine.address} was lost before the run began; its log may say why"
                )
