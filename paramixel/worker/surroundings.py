"""The environment and the working directory, which carry set-up across a Parallel."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from os import chdir, environ, fsdecode, getcwd

from paramixel.model.events import Changes

# Comparing the raw table is a hundred times quicker than going through `os.environ`.
_RAW: dict[bytes, bytes] = environ._data  # type: ignore[attr-defined]


class Surroundings:
    def __init__(self) -> None:
        self.rebase()

    def rebase(self) -> None:
        """Take them as they now are for the state that the run began with."""
        self._raw_base = dict(_RAW)
        self._adopted: Changes = {}, None
        self._base_directory = _directory()
        self.remember()

    def changes(self) -> Changes:
        keys = () if self._raw_base == _RAW else _RAW.keys() | self._raw_base
        changed = {key: _RAW.get(key) for key in keys if _RAW.get(key) != self._raw_base.get(key)}
        directory = _directory()
        return (
            {fsdecode(key): None if value is None else fsdecode(value) for key, value in changed.items()},
            None if directory == self._base_directory else directory,
        )

    def adopt(self, environment: dict[str, str | None], directory: str | None) -> None:
        """Take those of the node that handed out our units, unless we have them already."""
        if (environment, directory) == self._adopted:
            if directory is not None:  # It may have been removed and made again.
                _set(_RAW, directory)
            return
        self._adopted = environment, directory
        self._apply(environment, directory)

    @contextmanager
    def borrowed(self, changes: Changes) -> Iterator[None]:
        earlier = dict(_RAW), _directory()
        self._apply(*changes)
        try:
            yield
        finally:
            _set(*earlier)

    def _apply(self, environment: dict[str, str | None], directory: str | None) -> None:
        _set(self._raw_base, directory or self._base_directory)
        for name, value in environment.items():
            if value is None:
                environ.pop(name, None)
            else:
                environ[name] = value

    def remember(self) -> None:
        self._raw, self._directory = dict(_RAW), _directory()

    def restore(self) -> None:
        if self._raw != _RAW or self._directory != _directory():
            _set(self._raw, self._directory)


def _set(raw: dict[bytes, bytes], directory: str | None) -> None:
    for key in _RAW.keys() - raw.keys():
        del environ[fsdecode(key)]
    for key, value in raw.items():
        if _RAW.get(key) != value:
            environ[fsdecode(key)] = fsdecode(value)
    try:
        if directory is not None:
            chdir(directory)
    except OSError:
        pass  # A test has removed it; whoever needs it will say so.


def _directory() -> str | None:
    try:
        return getcwd()
    except OSError:
        return None
