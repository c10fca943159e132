"""What native libraries mean for workers: whether fork is safe, and how many threads each may use."""

from __future__ import annotations

import os
import signal
import sys
from _thread import allocate_lock, start_new_thread
from os import fork as _fork, getpid
from time import sleep
from typing import TYPE_CHECKING

from paramixel.process import linux, randomness

if TYPE_CHECKING:
    from paramixel.model.configuration import Configuration

THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "BLIS_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMEXPR_NUM_THREADS",
)
_THREAD_SETTERS = {
    "openblas": (
        "openblas_set_num_threads",
        "openblas_set_num_threads64_",
        "scipy_openblas_set_num_threads",
        "scipy_openblas_set_num_threads64_",
    ),
    "libgomp": ("omp_set_num_threads",),
    "libomp": ("omp_set_num_threads",),
    "libiomp": ("omp_set_num_threads",),
    "libmkl_rt": ("MKL_Set_Num_Threads",),
}

_has_sleeper: int | None = None
"""The id of the process that keeps a thread for the last call. Its forks have none."""


def process_count(configuration: Configuration) -> int:
    if configuration.pdb:
        return 0
    return linux.usable_cpus() if configuration.processes is None else configuration.processes


def prepare_imports(configuration: Configuration) -> None:
    """Call before the tests are imported, since libraries read these things as they load."""
    _set_thread_variables(process_count(configuration))
    randomness.watch_for_seeding()


def share_cores(processes: int) -> None:
    """For a process that will fork workers, and whose libraries may have loaded already."""
    threads = _set_thread_variables(processes)
    if threads is None:
        return
    import ctypes

    for path in linux.mapped_files():
        for stem, setters in _THREAD_SETTERS.items():
            if stem in os.path.basename(path) and os.path.exists(path):
                library = ctypes.CDLL(path, mode=os.RTLD_NOLOAD)
                for setter in (name for name in setters if hasattr(library, name)):
                    getattr(library, setter)(threads)


def _set_thread_variables(processes: int) -> int | None:
    if processes < 2 or any(name in os.environ for name in THREAD_VARIABLES):
        return None
    threads = max(1, linux.usable_cpus() // processes)
    os.environ.update(dict.fromkeys(THREAD_VARIABLES, str(threads)))
    return threads


def keep_a_thread_for_the_last_call() -> None:
    """It sleeps, and takes that signal when a test has blocked it. It holds no lock, so forks stay safe."""
    global _has_sleeper
    if _has_sleeper == getpid():
        return
    asleep = allocate_lock()
    asleep.acquire()
    # The thread inherits this mask, so the signals that tests wait for never go to it.
    mask = signal.pthread_sigmask(signal.SIG_SETMASK, signal.valid_signals() - {linux.LAST_CALL})
    try:
        start_new_thread(asleep.acquire, ())
        _has_sleeper = getpid()
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def fork_hazard() -> str:
    """Why a child forked now might hang or crash, or "" when it is safe."""
    if not linux.ON_LINUX:
        return "fork is only known to be safe on Linux"
    cuda = sys.modules.get("torch.cuda") or getattr(sys.modules.get("torch"), "cuda", None)
    if cuda is not None and getattr(cuda, "is_initialized", bool)():
        return "CUDA is initialised"
    harmless = 1 + (_has_sleeper == getpid())
    if linux.thread_count() <= harmless:
        return ""
    if any(path.startswith("/dev/nvidia") for path in linux.mapped_files()):
        return "CUDA is initialised"
    # OpenBLAS ends its threads when the process forks, so only the survivors matter.
    if child := fork():
        os.kill(child, 9)
        os.waitpid(child, 0)
    else:
        os._exit(0)
    for _ in range(5):
        others = linux.thread_count() - harmless
        if others <= 0:
            return ""
        sleep(0.002)  # A thread is still listed for a moment after it has been joined.
    return f"{others} other thread{'s are' if others > 1 else ' is'} running"


def fork() -> int:
    """`os.fork`, with buffers flushed and without the warning about threads that we have ruled on."""
    flush_streams()
    if sys.version_info < (3, 12) or linux.thread_count() == 1:
        return _fork()
    import warnings

    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        return _fork()


def flush_streams() -> None:
    for stream in (sys.stdout, sys.stderr, sys.__stdout__, sys.__stderr__):
        try:
            stream.flush()  # type: ignore[union-attr]
        except (OSError, ValueError, AttributeError):
            pass
