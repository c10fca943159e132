"""The settings of a run."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from paramixel.model.errors import ConfigurationException


class Configuration(Mapping[str, Any]):
    """Settings as attributes. As a mapping it holds the user's own settings (`define`) as well."""

    processes: int | None = None
    start_method: str = "auto"
    isolate: bool = False
    timeout: float | None = None
    grace: float = 5.0
    max_memory: int | None = None
    retries: int = 0
    fail_fast: bool = False
    shuffle: int | None = None
    capture: bool = True
    pdb: bool = False
    failure_on_skip: bool = False
    failure_on_abort: bool = True
    quiet: bool = False
    verbose: bool = False
    durations: int | None = None
    slow: float = 30.0
    tree: bool = False
    report: tuple[str, ...] = ()
    shard: tuple[int, int] | None = None
    dask: str | None = None
    define: Mapping[str, Any] = {}

    def __init__(self, **settings: Any) -> None:
        for name, value in settings.items():
            if name not in Configuration.__annotations__:
                raise ConfigurationException(f"unknown setting {name!r}")
            setattr(self, name, value)

    def replace(self, **settings: Any) -> Configuration:
        return Configuration(**{**vars(self), **settings})

    def __getitem__(self, key: str) -> Any:
        if key in self.define or key not in Configuration.__annotations__:
            return self.define[key]
        return getattr(self, key)

    def __iter__(self) -> Iterator[str]:
        return iter({**Configuration.__annotations__, **self.define})

    def __len__(self) -> int:
        return len({**Configuration.__annotations__, **self.define})
