"""A process that does nothing but fork workers, watch them, and signal them.

Since it runs no test, every worker starts from the same state. And since it is their parent, a
signal cannot reach a stranger that has taken over a dead worker's id.
"""

from __future__ import annotations

import os
import select
import signal
import struct
from _socket import CMSG_SPACE, socket
from collections.abc import Callable
from typing import Any, NoReturn

from paramixel.model.events import About, Exited
from paramixel.model.record import Record
from paramixel.process import children, last_call, linux, native, wire
from paramixel.process.capture import CaptureFiles
from paramixel.process.clock import clock
from paramixel.process.commons import HALTED, Commons
from paramixel.process.orders import HALT, INTERRUPT, KILL, LAUNCH, ORDER, Channels

_CHECK_EVERY = 0.1
_CHECK_FLOOD_EVERY = 0.01
_CHECK_MEMORY_EVERY = 0.03


Work = Callable[[int, Channels, CaptureFiles], None]


class _Child:
    def __init__(self, number: int, files: CaptureFiles) -> None:
        self.number = number
        self.files = files
        self.reason = ""
        self.last_call: last_call.LastCall | None = None


class Nursery:
    def __init__(self, link: socket, work: Work, commons: Commons, max_memory: int | None) -> None:
        self._link = link
        self._work = work
        self._commons = commons
        self._max_memory = max_memory
        self._children: dict[int, _Child] = {}
        self._wakeup = os.pipe()
        self._readers: dict[int, Callable[[], None]] = {
            link.fileno(): self._obey,
            self._wakeup[0]: self._reap,
        }
        self._handlers: dict[int, Any] = {}
        self._open = True
        self._next_check = clock() + (_CHECK_MEMORY_EVERY if max_memory else _CHECK_EVERY)

    def serve(self) -> NoReturn:
        """Until the parent closes its end, or dies."""
        try:
            self._commons.mark_nursery(True)
            self._watch()
        except BrokenPipeError:
            pass
        except BaseException:
            import traceback

            traceback.print_exc()
        finally:
            try:
                self._commons.mark_nursery(False)
                self._close()
            finally:
                os._exit(0)

    def _watch(self) -> None:
        os.set_blocking(self._wakeup[1], False)
        signal.set_wakeup_fd(self._wakeup[1], warn_on_full_buffer=False)
        for number in (signal.SIGCHLD, signal.SIGINT, signal.SIGTERM, signal.SIGPIPE):
            self._handlers[number] = signal.signal(number, lambda *_: None)
        poll = select.poll()
        for descriptor in self._readers:
            poll.register(descriptor, select.POLLIN)
        while self._open:
            for descriptor, _ in poll.poll(max(self._next_check - clock(), 0) * 1000):
                self._readers[descriptor]()
            if clock() >= self._next_check:
                self._next_check = min(self._check(), self._end_last_calls()) + clock()

    def _obey(self) -> None:
        try:
            data, extras, _, _ = self._link.recvmsg(ORDER.size, CMSG_SPACE(4 * 4))
        except ConnectionError:
            data = b""
        if not data:
            self._open = False
            return
        order, number = ORDER.unpack(data)
        if order == LAUNCH:
            self._launch(number, Channels(*struct.unpack("4i", extras[0][2])))
        elif order == HALT:
            self._commons.flags[HALTED] = 1
        for pid in [pid for pid, child in self._children.items() if child.number == number]:
            if order == KILL:
                self._kill(pid, self._children[pid])
            elif order == INTERRUPT:
                self._children[pid].files.drop_stack()  # It would pass for the answer to this stop.
                children.interrupt(pid, linux.INTERRUPT)

    def _kill(self, pid: int, child: _Child) -> None:
        if child.files.stack_size():
            children.kill_group(pid)
        else:
            child.last_call = last_call.LastCall(pid, child.files)
            self._next_check = clock()

    def _end_last_calls(self) -> float:
        """Returns the seconds until the next check."""
        calls = {pid: child.last_call for pid, child in self._children.items() if child.last_call}
        for pid, call in calls.items():
            if call.is_over():
                children.kill_group(pid)
        return last_call.CHECK_EVERY if calls else _CHECK_EVERY

    def _launch(self, number: int, channels: Channels) -> None:
        files = CaptureFiles.create()
        pid = self._fork(lambda: self._work(number, channels, files))
        for descriptor in channels[:]:
            os.close(descriptor)
        self._children[pid] = _Child(number, files)

    def _fork(self, work: Callable[[], None]) -> int:
        # Until it has a handler, the signal for a time limit would kill it.
        signal.pthread_sigmask(signal.SIG_BLOCK, [linux.INTERRUPT, linux.LAST_CALL])
        if pid := native.fork():
            return pid
        try:
            os.setpgid(0, 0)
            linux.die_with_parent()
            signal.set_wakeup_fd(-1)
            for number, handler in self._handlers.items():
                signal.signal(number, signal.SIG_DFL if handler is None else handler)
            others = [file for child in self._children.values() for file in child.files.descriptors()]
            for descriptor in (self._link.detach(), *self._wakeup, *others):
                os.close(descriptor)
            work()
        except BaseException:
            import traceback

            traceback.print_exc()
        finally:
            os._exit(os.EX_SOFTWARE)

    def _reap(self) -> None:
        os.read(self._wakeup[0], 4096)
        while ended := self._next_to_end():
            self._bury(ended)

    def _next_to_end(self) -> int | None:
        for pid in self._children:
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                return pid
        return None

    def _bury(self, pid: int) -> None:
        child = self._children.pop(pid)
        # Off Linux nobody adopts what it leaves, so this is the last chance.
        if child.last_call or not linux.ON_LINUX:
            children.kill_group(pid)
        if child.last_call:
            child.files.drop_fatal_error()  # The dump itself can crash on frames that are changing.
        # Reaped last, so that whoever sees it gone knows that the parent has been told.
        try:
            self._tell(
                About(child.number, Exited(children.peek(pid), child.reason, child.files.take_remains()))
            )
        finally:
            os.waitpid(pid, 0)
        for file in child.files.descriptors():
            os.close(file)

    def _check(self) -> float:
        """Returns the seconds until the next check."""
        flooded = [child.files.trim() for child in self._children.values()]
        if self._max_memory is None:
            return _CHECK_FLOOD_EVERY if any(flooded) else _CHECK_EVERY
        for pid, used in children.memory_of_trees(
            list(self._children), self._max_memory, self._commons.is_nursery
        ):
            self._children[pid].reason = (
                f"killed for using {used / 2**20:.0f} MB of memory, "
                f"past the max-memory limit of {self._max_memory / 2**20:.0f} MB"
            )
            family = children.descendants(pid)
            children.kill_group(pid)
            children.kill_each(family)
        return _CHECK_MEMORY_EVERY

    def _close(self) -> None:
        for pid in self._children:
            children.kill_group(pid)
        for pid in self._children:
            os.waitpid(pid, 0)

    def _tell(self, *messages: Record) -> None:
        wire.write_all(self._link.fileno(), wire.encode(*messages))
