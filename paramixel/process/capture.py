"""Output at the level of file descriptors, in files that outlive the process that wrote them."""

from __future__ import annotations

import fcntl
import os
from os import SEEK_CUR, SEEK_END, SEEK_SET, dup2, ftruncate, lseek, pread, write

from paramixel.model.events import Fields
from paramixel.process import linux

KEPT = 256 * 1024
"""Bytes kept from the start of a test's stream, and as many from its end."""
FATAL = "Fatal Python error: "
_MARK = 2**29 + 12345


class CaptureFiles:
    """A worker's descriptors 1 and 2, and its stack dumps. Each holds only what is not yet reported."""

    def __init__(self, stdout: int, stderr: int, stack: int) -> None:
        self.stdout = stdout
        self.stderr = stderr
        self.stack = stack

    @classmethod
    def create(cls) -> CaptureFiles:
        files = [linux.anonymous_file() for _ in range(3)]
        for file in files:
            fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
        return cls(*files)

    def descriptors(self) -> tuple[int, int, int]:
        return self.stdout, self.stderr, self.stack

    def redirect(self) -> None:
        dup2(self.stdout, 1)
        dup2(self.stderr, 2)

    def mark(self) -> None:
        """Leave the descriptors at an offset that any write through them will change."""
        lseek(self.stdout, _MARK, SEEK_SET)
        lseek(self.stderr, _MARK + 1, SEEK_SET)

    def is_undisturbed(self) -> bool:
        """Whether, since `mark`, descriptors 1 and 2 have been neither written to nor replaced."""
        try:
            return lseek(1, 0, SEEK_CUR) == _MARK and lseek(2, 0, SEEK_CUR) == _MARK + 1
        except OSError:
            return False

    def take_output(self) -> Fields | None:
        stdout_size, stderr_size = lseek(self.stdout, 0, SEEK_END), lseek(self.stderr, 0, SEEK_END)
        if not (stdout_size or stderr_size):
            return None
        streams = (("stdout", self.stdout, stdout_size), ("stderr", self.stderr, stderr_size))
        return {name: _take(file, size) for name, file, size in streams if size}

    def leave_word(self, text: str) -> None:
        """Shown above the stack if the process dies before the text has been replaced, as by ""."""
        ftruncate(self.stack, 0)
        if text:
            write(self.stack, text.encode(errors="backslashreplace")[: KEPT // 2] + b"\0")

    def stack_size(self) -> int:
        """0 until a dump has begun."""
        size = lseek(self.stack, 0, SEEK_END)
        return size if size and pread(self.stack, 1, size - 1) != b"\0" else 0

    def drop_stack(self) -> None:
        if self.stack_size():
            ftruncate(self.stack, pread(self.stack, KEPT, 0).rfind(b"\0") + 1)

    def drop_fatal_error(self) -> None:
        text = pread(self.stack, 2 * KEPT, 0)
        start = text.find(FATAL.encode(), text.rfind(b"\0") + 1)
        if start >= 0:
            ftruncate(self.stack, start)

    def read_stack(self) -> str:
        return self._word_and_stack()[1]

    def _word_and_stack(self) -> tuple[str, str]:
        size = lseek(self.stack, 0, SEEK_END)
        if not size:
            return "", ""
        from paramixel.process.stack_dump import readable

        word, _, dump = read_between(self.stack, 0, size).rpartition("\0")
        return word, readable(dump)

    def take_remains(self) -> Fields:
        """What a dead process left."""
        (word, stack), remains = self._word_and_stack(), self.take_output() or {}
        self.leave_word("")
        # Py_FatalError writes the stack itself, to stderr, and switches faulthandler off.
        if not stack and FATAL in remains.get("stderr", ""):
            from paramixel.process.stack_dump import split_off

            remains["stderr"], stack = split_off(remains["stderr"])
        return {"traceback": word + stack, **remains} if word or stack else remains

    def trim(self) -> bool:
        """Free the middle of a flood, which will never be read. Says whether there is one."""
        flooded = False
        for file in (self.stdout, self.stderr):
            size = lseek(file, 0, SEEK_END)
            if size > 8 * KEPT:
                linux.discard_range(file, KEPT, size - 2 * KEPT)
                flooded = True
        return flooded


def read_between(file: int, start: int, end: int) -> str:
    """The middle of a flood has been freed, so only the file's first and last bytes are there."""
    head = pread(file, max(min(end, KEPT) - start, 0), start)
    tail_start = max(start + len(head), end - KEPT)
    dropped = tail_start - start - len(head)
    gap = b"\n[... %d bytes dropped ...]\n" % dropped if dropped else b""
    return (head + gap + pread(file, max(end - tail_start, 0), tail_start)).decode(
        "utf-8", "backslashreplace"
    )


def _take(file: int, size: int) -> str:
    text = read_between(file, 0, size)
    ftruncate(file, 0)
    return text


def joined(earlier: str, later: str) -> str:
    """Two pieces of one node's output, within the same bound."""
    text = earlier + later
    if len(text) <= 3 * KEPT:
        return text
    return f"{text[:KEPT]}\n[... more dropped ...]\n{text[-KEPT:]}"
