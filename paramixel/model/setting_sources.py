"""Where settings come from, and how each place spells them."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from paramixel.model.errors import ConfigurationException

_PREFIX = "PARAMIXEL_"
_SET_BY_THE_RUN = "PARAMIXEL_WORKER"


class Source:
    """Unchecked values by setting name. This one stands for keyword arguments."""

    folder = ""
    """What relative paths are relative to, if not the working directory."""
    commas_separate = False

    def __init__(self, values: Mapping[str, Any]) -> None:
        self.values = values

    def spell(self, name: str) -> str:
        """A setting's name, as one writes it here."""
        return name

    def describe(self, key: str) -> str:
        """One of `values` and its place, for an error."""
        return self.spell(key)


class _Environment(Source):
    commas_separate = True

    def spell(self, name: str) -> str:
        return _PREFIX + name.removesuffix("_").upper()

    def describe(self, key: str) -> str:
        return f"{self.spell(key)} in the environment"


class _Pyproject(Source):
    def __init__(self, values: Mapping[str, Any], file: str) -> None:
        super().__init__(values)
        self.folder = os.path.dirname(file)
        self._file = file

    def spell(self, name: str) -> str:
        return name.removesuffix("_").replace("_", "-")

    def describe(self, key: str) -> str:
        return f"{key!r} in [tool.paramixel] of {self._file}"


def environment_source() -> Source:
    """The `PARAMIXEL_*` variables. An empty one is not set."""
    names = [name for name in os.environ if name.startswith(_PREFIX) and name != _SET_BY_THE_RUN]
    values = {name.removeprefix(_PREFIX).lower(): os.environ[name].strip() for name in names}
    return _Environment({name: value for name, value in values.items() if value})


def pyproject_source() -> Source:
    """`[tool.paramixel]` of the nearest pyproject.toml, from the working directory upwards."""
    folder = os.getcwd()
    while not os.path.isfile(file := os.path.join(folder, "pyproject.toml")):
        if folder == os.path.dirname(folder):
            return Source({})
        folder = os.path.dirname(folder)
    try:
        with open(file, encoding="utf-8-sig") as stream:
            document = stream.read()
        if "paramixel" not in document:
            return Source({})
        import tomllib

        tools = tomllib.loads(document).get("tool", {})
    except (OSError, ValueError) as error:
        raise ConfigurationException(f"cannot read {file} as UTF-8 TOML: {error}") from None
    table = tools.get("paramixel", {}) if isinstance(tools, dict) else None
    if not isinstance(table, dict):
        raise ConfigurationException(f"[tool.paramixel] of {file} must be a table")
    return _Pyproject(table, file)
