"""Starting a run's keeper: as a fork of the parent, or in a new interpreter."""

from __future__ import annotations

import gc
import os
import sys
from _pickle import dumps, loads
from _socket import AF_UNIX, socket, socketpair
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from paramixel.model.action import Action
from paramixel.model.record import Record
from paramixel.process import linux, native
from paramixel.process.commons import MANAGER, SERVING, Commons
from paramixel.process.keeper import Keeper
from paramixel.process.randomness import Generators
from paramixel.process.site import LocalSite
from paramixel.worker import streams
from paramixel.worker.batch import finder_in
from paramixel.worker.journal import PipeJournal
from paramixel.worker.life import Cradle
from paramixel.worker.spec import WorkerSpec

_BOOT = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import boot; boot(int(sys.argv[1]))"


class StoreAddress(Record):
    """Where the Store's manager listens on this machine, and the key that it asks for."""

    address: str
    key: bytes


class Remote(Record):
    """What sets a keeper on another machine apart."""

    store: StoreAddress
    """Of a relay to the run's manager."""
    make_journal: Callable[[int, int], PipeJournal]


class Brief(Record):
    """What a spawned keeper starts from."""

    argv: list[str]
    load_spec: Callable[[], WorkerSpec]
    """The spec may refer to users' modules, so only workers unpickle it."""
    processes: int
    capture: bool
    max_memory: int | None
    store: StoreAddress | None
    remote: Remote | None


class KeeperSite(LocalSite):
    store: StoreAddress | None = None
    """Set when other machines share the Store. Its manager then starts with the keeper."""


def fork_keeper(spec: WorkerSpec, root: Action, *, shares_store: bool = False) -> KeeperSite:
    linux.libc().fflush(None)
    ours, theirs = socketpair(AF_UNIX)
    generators = Generators()
    store = _new_store() if shares_store else None
    pid = native.fork()
    if not pid:
        try:
            ours.close()
            settings = spec.configuration
            commons = _settle_in(settings.processes or 1, settings.capture, store)
            cradle = Cradle(lambda: spec, finder_in(root), commons, generators)
            _keep(theirs, cradle, commons, settings.max_memory)
        finally:
            os._exit(os.EX_SOFTWARE)
    theirs.close()
    site = KeeperSite(ours, has_tree=True, reap=lambda: _reap(pid))
    site.store = store
    return site


def spawn_keeper(spec: WorkerSpec, *, shares_store: bool = False) -> KeeperSite:
    """The new interpreter imports no test code, so its forks are as clean as spawned processes."""
    import cloudpickle

    settings = spec.configuration
    load_spec = partial(loads, cloudpickle.dumps(spec))
    store = _new_store() if shares_store else None
    processes = settings.processes or 1
    return spawn(Brief(sys.argv, load_spec, processes, settings.capture, settings.max_memory, store, None))


def spawn(brief: Brief, path: list[str] | None = None, directory: str | None = None) -> KeeperSite:
    import subprocess

    ours, theirs = socketpair(AF_UNIX)
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    with open(linux.anonymous_file(), "w+b") as file:
        file.write(dumps((brief, theirs.fileno())))
        file.seek(0)
        process = subprocess.Popen(
            [sys.executable, *flags, "-c", _BOOT, str(file.fileno()), *map(str, path or sys.path)],
            pass_fds=(file.fileno(), theirs.fileno()),
            cwd=directory,
            start_new_session=True,
        )
    theirs.close()
    site = KeeperSite(ours, has_tree=False, reap=process.wait)
    site.store = brief.store
    return site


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


def _new_store() -> StoreAddress:
    return StoreAddress(linux.socket_address(f"paramixel-{os.urandom(12).hex()}"), os.urandom(32))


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


def _reap(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:
        pass  # The calling program ignores SIGCHLD.
