"""How a worker hears that a time limit has run out, or that the run is cancelled."""

from __future__ import annotations

import faulthandler
import os
import signal
import threading
from os import read
from typing import TYPE_CHECKING

from paramixel.model.stop import Stop
from paramixel.process import children, linux, native, wire

if TYPE_CHECKING:
    from paramixel.worker.state import Worker

SIGNALS = (linux.INTERRUPT, linux.LAST_CALL)


def listen(worker: Worker, orders: int, stack: int) -> None:
    decoder = wire.Decoder()
    os.set_blocking(orders, False)

    def on_signal(number: int, frame: object) -> None:
        if worker.stray:
            return
        if number == linux.INTERRUPT:
            # Here, with the GIL. From a C handler it would crash on frames that are changing.
            faulthandler.dump_traceback(stack, all_threads=True)
        if worker.isolated_test is not None:
            # Only the worker above us reads the orders, and it signals us only for our own.
            worker.stops.append(Stop(worker.isolated_test.path, "timeout", "interrupted", worker.now()))
        else:
            try:
                worker.stops += decoder.feed(read(orders, 2**16))  # type: ignore[arg-type]
            except OSError:
                pass
        if worker.isolated:
            pass_on(worker, number)
        if number == linux.LAST_CALL:
            # The kill is on its way, and must not find the next test running.
            threading.Event().wait()
        worker.interrupt()

    for number in SIGNALS:
        signal.signal(number, on_signal)
    # It writes the stack even from native code, and then calls our handler. A crash costs nothing by then.
    faulthandler.register(linux.LAST_CALL, stack, all_threads=True, chain=True)
    signal.siginterrupt(linux.LAST_CALL, True)
    signal.pthread_sigmask(signal.SIG_UNBLOCK, SIGNALS)


def pass_on(worker: Worker, number: int) -> None:
    """To the isolated tests that a stop is meant for."""
    if worker.files is not None:
        worker.files.drop_stack()  # Ours only shows that we wait.
    for pid, frame in list(worker.isolated.items()):
        stop = frame.stop()
        if stop is not None and stop.kind != "skip":
            children.interrupt(pid, number)


def ready_for_limits(worker: Worker) -> None:
    if worker.files is not None:
        native.keep_a_thread_for_the_last_call()
