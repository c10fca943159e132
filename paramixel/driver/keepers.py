"""Starting a run's keeper: as a fork of the parent, or in a new interpreter."""

from __future__ import annotations

import gc
import os
import sys
from _pickle import dumps, loads
from _socket import AF_UNIX, socket, socketpair
from collections.abc import Callable
from typing import NoReturn

from paramixel.model.action import Action
from paramixel.process import linux, native
from paramixel.process.commons import Commons
from paramixel.process.keeper import Keeper
from paramixel.process.randomness import Generators
from paramixel.process.site import LocalSite
from paramixel.worker import streams
from paramixel.worker.batch import finder_in
from paramixel.worker.life import Cradle
from paramixel.worker.spec import WorkerSpec

_BOOT = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import boot; boot(int(sys.argv[1]))"


def fork_keeper(spec: WorkerSpec, root: Action) -> LocalSite:
    linux.libc().fflush(None)
    ours, theirs = socketpair(AF_UNIX)
    generators = Generators()
    pid = native.fork()
    if not pid:
        try:
            ours.close()
            settings = spec.configuration
            commons = _settle_in(settings.processes or 1, settings.capture)
            cradle = Cradle(lambda: spec, finder_in(root), commons, generators)
            _keep(theirs, cradle, commons, settings.max_memory, None)
        finally:
            os._exit(os.EX_SOFTWARE)
    theirs.close()
    return LocalSite(ours, has_tree=True, reap=lambda: _reap(pid))


def spawn_keeper(
    spec: WorkerSpec,
    *,
    path: list[str] | None = None,
    directory: str | None = None,
    remote: bool = False,
    make_table: Callable[[], object] | None = None,
) -> LocalSite:
    """The new interpreter imports no test code, so its forks are as clean as spawned processes."""
    import subprocess

    import cloudpickle

    settings = spec.configuration
    # The spec may refer to users' modules, so only workers unpickle it.
    brief = sys.argv, cloudpickle.dumps(spec), settings.processes or 1, settings.capture, settings.max_memory
    ours, theirs = socketpair(AF_UNIX)
    flags = subprocess._args_from_interpreter_flags()  # type: ignore[attr-defined]
    with open(linux.anonymous_file(), "w+b") as file:
        file.write(dumps((*brief, remote, make_table, theirs.fileno())))
        file.seek(0)
        process = subprocess.Popen(
            [sys.executable, *flags, "-c", _BOOT, str(file.fileno()), *map(str, path or sys.path)],
            pass_fds=(file.fileno(), theirs.fileno()),
            cwd=directory,
            start_new_session=True,
        )
    theirs.close()
    return LocalSite(ours, has_tree=False, reap=process.wait)


def boot(brief: int) -> NoReturn:
    import cloudpickle  # noqa: F401  # Every worker will need it.

    with open(brief, "rb") as file:
        sys.argv, spec, processes, capture, max_memory, remote, make_table, link = loads(file.read())
    os.set_inheritable(link, False)
    commons = _settle_in(processes, capture)
    cradle = Cradle(lambda: loads(spec), None, commons, Generators())
    cradle.spawned, cradle.remote = True, remote
    _keep(socket(fileno=link), cradle, commons, max_memory, make_table)


def _settle_in(processes: int, capture: bool) -> Commons:
    # Out of the terminal's session, so that Ctrl-C reaches only the parent, which decides what to do.
    if os.getsid(0) != os.getpid():
        os.setsid()
    streams.prepare_keeper(capture)
    native.share_cores(processes)
    return Commons()


def _keep(
    link: socket,
    cradle: Cradle,
    commons: Commons,
    max_memory: int | None,
    make_table: Callable[[], object] | None,
) -> NoReturn:
    # A collection in a worker would touch, and so copy, every page of inherited objects.
    gc.freeze()
    Keeper(link, cradle.live, commons, max_memory, make_table).serve()


def _reap(pid: int) -> None:
    try:
        os.waitpid(pid, 0)
    except ChildProcessError:
        pass  # The calling program ignores SIGCHLD.
