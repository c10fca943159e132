"""Files that only save time. One that is missing, damaged or unwritable counts as absent."""

from __future__ import annotations

import os
from binascii import crc32
from contextlib import suppress

_HEADER = b"paramixel cache 1\n"
_MARKERS = {
    ".gitignore": b"*\n",
    "CACHEDIR.TAG": b"Signature: 8a477f597d28d172789f06886806bc55\n",
}


class CacheFolder:
    def __init__(self, path: str) -> None:
        self._path = os.path.abspath(path)

    def read(self, name: str) -> bytes | None:
        """Just what was written. The checksum keeps damaged data from marshal, which can crash on it."""
        with suppress(OSError), open(os.path.join(self._path, name), "rb") as file:
            seal, body = file.read(len(_seal(b""))), file.read()
            if seal == _seal(body):
                return body
        return None

    def write(self, name: str, body: bytes) -> None:
        with suppress(OSError):
            # A folder that the user already keeps things in must not vanish from git.
            if not os.path.isdir(self._path) or not os.listdir(self._path):
                for marker, content in _MARKERS.items():
                    self._replace(marker, content)
            self._replace(name, _seal(body) + body)

    def _replace(self, name: str, content: bytes) -> None:
        path = os.path.join(self._path, name)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        draft = f"{path}.{os.getpid()}.tmp"
        try:
            with open(draft, "wb") as file:
                file.write(content)
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def _seal(body: bytes) -> bytes:
    return _HEADER + crc32(body).to_bytes(4)
