"""A parsed command line, as plain data that the supervisor sends to the main process."""

from __future__ import annotations

import os
from typing import Any, NamedTuple

from paramixel.model.configuration import SETTINGS, Configuration
from paramixel.model.setting_sources import Source

_SHORT_ONLY = {"keyword": "-k", "define": "-D"}


class _Flags(Source):
    def spell(self, name: str) -> str:
        return _SHORT_ONLY.get(name) or "--" + name.removesuffix("_").replace("_", "-")


class Order(NamedTuple):
    command: str
    arguments: tuple[str, ...]
    flags: dict[str, Any]
    """Those that were given, by the name of their setting."""

    def configuration(self) -> Configuration:
        """With absolute paths, since importing a test may change the working directory."""
        loaded = Configuration.load(_Flags({k: v for k, v in self.flags.items() if k in SETTINGS}))
        paths = {name: getattr(loaded, name) for name, row in SETTINGS.items() if row.is_path}
        return loaded.replace(**{name: _absolute(value) for name, value in paths.items() if value})


def _absolute(paths: str | tuple[str, ...]) -> str | tuple[str, ...]:
    return os.path.abspath(paths) if isinstance(paths, str) else tuple(map(os.path.abspath, paths))
