"""The keeper's own start. The parent need not import any of this."""

from __future__ import annotations

import gc
import os
import sys
from _pickle import loads
from _socket import socket
from typing import TYPE_CHECKING, NoReturn

from paramixel.process import native
from paramixel.process.commons import MANAGER, SERVING, Commons
from paramixel.process.keeper import Keeper
from paramixel.process.randomness import Generators
from paramixel.worker import streams
from paramixel.worker.batch import finder_in
from paramixel.worker.life import Cradle

if TYPE_CHECKING:
    from paramixel.driver.keepers import Brief, StoreAddress
    from paramixel.model.action import Action
    from paramixel.worker.spec import WorkerSpec


def keep_forked(
    link: socket, spec: WorkerSpec, root: Action, generators: Generators, store: StoreAddress | None
) -> NoReturn:
    settings = spec.configuration
    commons = _settle_in(settings.processes or 1, settings.capture, store)
    _keep(link, Cradle(lambda: spec, finder_in(root), commons, generators), commons, settings.max_memory)


def boot(descriptor: int) -> NoReturn:
    import cloudpickle  # noqa: F401  # Every worker will need it.

    brief: Brief
    with open(descriptor, "rb") as file:
        brief, link = loads(file.read())
    os.set_inheritable(link, False)
    sys.argv = brief.argv
    commons = _settle_in(brief.processes, brief.capture, brief.store)
    cradle = Cradle(brief.load_spec, None, commons, Generators())
    cradle.spawned = True
    if brief.remote is not None:
        cradle.remote, cradle.make_journal = True, brief.remote.make_journal
        commons.manager_address, commons.manager_key = brief.remote.store[:]
        commons.flags[MANAGER] = SERVING
    _keep(socket(fileno=link), cradle, commons, brief.max_memory)


def _settle_in(processes: int, capture: bool, store: StoreAddress | None) -> Commons:
    # Out of the terminal's session, so that Ctrl-C reaches only the parent, which decides what to do.
    if os.getsid(0) != os.getpid():
        os.setsid()
    streams.prepare_keeper(capture)
    native.share_cores(processes)
    commons = Commons()
    if store is not None:
        commons.manager_address, commons.manager_key = store[:]
        os.write(commons.want_manager, b"!")
    return commons


def _keep(link: socket, cradle: Cradle, commons: Commons, max_memory: int | None) -> NoReturn:
    # A collection in a worker would touch, and so copy, every page of inherited objects.
    gc.freeze()
    Keeper(link, cradle.live, commons, max_memory).serve()
