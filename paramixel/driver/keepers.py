"""Starting a run's keeper: as a fork of the parent, or in a new interpreter."""

from __future__ import annotations

import os
import sys
from _pickle import dumps, loads
from _socket import AF_UNIX, socketpair
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING

from paramixel.model.action import Action
from paramixel.model.record import Record
from paramixel.process import linux, native
from paramixel.process.randomness import Generators
from paramixel.process.site import LocalSite
from paramixel.worker.spec import WorkerSpec

if TYPE_CHECKING:
    from paramixel.worker.journal import PipeJournal

_KEEPING = "paramixel.driver.keeping"
_BOOT = f"import sys; sys.path[:] = sys.argv[2:]; from {_KEEPING} import boot; boot(int(sys.argv[1]))"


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
    # The first keeper loads the workers' code while we load the engine. Later ones find it loaded.
    if "paramixel.engine.engine" in sys.modules:
        import_module(_KEEPING)
    linux.libc().fflush(None)
    ours, theirs = socketpair(AF_UNIX)
    generators = Generators()
    store = _new_store() if shares_store else None
    pid = native.fork()
    if not pid:
        try:
            ours.close()
            import_module(_KEEPING).keep_forked(theirs, spec, root, generators, store)
        except Exception:
            sys.excepthook(*sys.exc_info())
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


def _new_store() -> StoreAddress:
    return StoreAddress(linux.new_socket_address(), os.urandom(32))


def _reap(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:
        pass  # The calling program ignores SIGCHLD.
