"""The settings of a run."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from types import MappingProxyType
from typing import Any, NoReturn

from paramixel.model import setting_forms as forms
from paramixel.model.errors import ConfigurationException
from paramixel.model.setting_sources import Source, environment_source, pyproject_source

START_METHODS = ("auto", "fork", "spawn")
FRAMEWORKS = ("auto", "unittest", "pytest")
SPLITS = ("auto", "file", "test")


class Setting:
    """A row of the table that flags, variables, pyproject.toml and keywords are all read by."""

    def __init__(
        self, default: object, form: forms.Form[object], *, is_path: bool = False, commas: bool = False
    ) -> None:
        self.default = default
        self.form = form
        self.is_path = is_path
        self.commas = commas
        """Whether a variable may hold several values, with commas between."""


_setting: Callable[..., Any] = Setting


class Configuration(Mapping[str, Any]):
    """Immutable settings, as attributes. As a mapping it holds the user's own (`define`) as well.

    The constructor reads no file or variable; `load` does.
    """

    processes: int | None = _setting(None, forms.processes)
    """None is one for each CPU that this process may use."""
    start_method: str = _setting("auto", forms.one_of(*START_METHODS))
    isolate: bool = _setting(False, forms.switch)
    dask: str | None = _setting(None, forms.text)
    framework: str = _setting("auto", forms.one_of(*FRAMEWORKS))
    split: str = _setting("auto", forms.one_of(*SPLITS))

    timeout: float | None = _setting(None, forms.limit)
    grace: float = _setting(5.0, forms.seconds)
    max_memory: int | None = _setting(None, forms.size)
    """In bytes."""
    retries: int = _setting(0, forms.count)
    fail_fast: bool = _setting(False, forms.switch)
    failure_on_skip: bool = _setting(False, forms.switch)
    failure_on_abort: bool = _setting(True, forms.switch)

    keyword: tuple[str, ...] = _setting((), forms.several(forms.text))
    id: tuple[str, ...] = _setting((), forms.several(forms.text))
    tag: tuple[str, ...] = _setting((), forms.several(forms.regex))
    package: tuple[str, ...] = _setting((), forms.several(forms.regex))
    class_: tuple[str, ...] = _setting((), forms.several(forms.regex))
    ignore: tuple[str, ...] = _setting((), forms.several(forms.path), is_path=True, commas=True)
    last_failed: bool = _setting(False, forms.switch)
    shuffle: int | None = _setting(None, forms.seed)
    """The seed. True picks one."""
    shard: tuple[int, int] | None = _setting(None, forms.shard)
    """(K, N), with K counted from 1."""
    shard_durations: str | None = _setting(None, forms.path, is_path=True)

    quiet: bool = _setting(False, forms.switch)
    verbose: bool = _setting(False, forms.switch)
    capture: bool = _setting(True, forms.switch)
    pdb: bool = _setting(False, forms.switch)
    durations: int | None = _setting(None, forms.count)
    """How many of the slowest tests to show. 0 shows all."""
    slow: float = _setting(30.0, forms.seconds)
    tree: bool = _setting(False, forms.switch)
    report: tuple[str, ...] = _setting((), forms.several(forms.path), is_path=True, commas=True)
    listener: tuple[str, ...] = _setting((), forms.several(forms.object_name), commas=True)
    cache_dir: str = _setting(".paramixel_cache", forms.path, is_path=True)
    define: Mapping[str, Any] = _setting(MappingProxyType({}), forms.definitions, commas=True)

    def __init__(self, **settings: Any) -> None:
        vars(self).update(_DEFAULTS, **_read(Source(settings)))

    @classmethod
    def load(cls, *sources: Source, **overrides: Any) -> Configuration:
        """`[tool.paramixel]`, then `PARAMIXEL_*`, then `sources`, then `overrides`. The last one wins."""
        merged: dict[str, Any] = {}
        for source in (pyproject_source(), environment_source(), *sources, Source(overrides)):
            values = _read(source)
            if values.get("quiet") or values.get("verbose"):
                merged.update(quiet=False, verbose=False)
            merged.update(values, define={**merged.get("define", {}), **values.get("define", {})})
        return cls(**merged)

    def replace(self, **settings: Any) -> Configuration:
        return Configuration(**{**vars(self), **_read(Source(settings))})

    def __setattr__(self, name: str, value: object) -> NoReturn:
        raise AttributeError(f"cannot set {name!r}: a Configuration is immutable; use replace()")

    def __delattr__(self, name: str) -> NoReturn:
        self.__setattr__(name, None)

    def __reduce__(self) -> tuple[Callable[[], Configuration], tuple[()]]:
        return partial(Configuration, **self._changed()), ()

    def __repr__(self) -> str:
        return f"Configuration({', '.join(f'{name}={value!r}' for name, value in self._changed().items())})"

    def _changed(self) -> dict[str, Any]:
        values = {**vars(self), "define": dict(self.define)}
        return {name: value for name, value in values.items() if value != _DEFAULTS[name]}

    def __getitem__(self, key: str) -> Any:
        return self.define[key] if key in self.define else vars(self)[key]

    def __iter__(self) -> Iterator[str]:
        return iter({**SETTINGS, **self.define})

    def __len__(self) -> int:
        return len({**SETTINGS, **self.define})


SETTINGS = {name: row for name, row in vars(Configuration).items() if isinstance(row, Setting)}
_DEFAULTS = {name: row.default for name, row in SETTINGS.items()}


def _read(source: Source) -> dict[str, Any]:
    """The values of one source, checked, in their stored forms and under their attribute names."""
    values: dict[str, Any] = {}
    for key, given in source.values.items():
        name = _name_of(key, source)
        if name in values:
            raise ConfigurationException(f"{source.describe(key)} is set twice, in two spellings")
        values[name] = _value_of(SETTINGS[name], key, given, source)
    return values


def _name_of(key: str, source: Source) -> str:
    name = "class_" if key == "class" else key.replace("-", "_")
    if name in SETTINGS:
        return name
    from difflib import get_close_matches

    nearest = get_close_matches(name.lower(), SETTINGS, n=1, cutoff=0.5)
    if nearest:
        advice = f"did you mean {source.spell(nearest[0])}?"
    else:
        advice = f"the settings are {', '.join(map(source.spell, sorted(SETTINGS)))}"
    raise ConfigurationException(f"unknown setting {source.describe(key)}; {advice}")


def _value_of(row: Setting, key: str, given: Any, source: Source) -> object:
    if given is None and row.default is None:
        return None
    split = row.commas and source.commas_separate
    try:
        value: Any = row.form([part.strip() for part in given.split(",")] if split else given)
    except ValueError as wanted:
        shown = given[0] if isinstance(given, tuple) and len(given) == 1 else given
        raise ConfigurationException(f"{source.describe(key)} must be {wanted}, not {shown!r}") from None
    if row.is_path and source.folder:
        anchor = partial(os.path.join, source.folder)
        return tuple(map(anchor, value)) if isinstance(value, tuple) else anchor(value)
    return value
