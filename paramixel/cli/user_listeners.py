"""The listeners that `--listener MODULE:NAME` names."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from importlib import import_module
from importlib.util import find_spec
from typing import Any

from paramixel.discovery.errors import Guard
from paramixel.model.errors import ConfigurationException, SkipException
from paramixel.model.listener import Listener


def load_listener(name: str, on_import: Callable[[str | None], object]) -> Listener:
    """NAME is a Listener, or a class or a function that makes one from no arguments."""
    module_name, _, attributes = name.partition(":")
    guard, doing = Guard(on_import), f"loading the listener {name}"
    try:
        file = guard.call(doing, module_name, _file_of, module_name)
        if file is None:
            raise ConfigurationException(f"the listener {name}: there is no module {module_name!r}")
        module = guard.call(doing, file, import_module, module_name)
        value = guard.call(doing, file, _look_up, module, attributes)
        if isinstance(value, type) or (callable(value) and not isinstance(value, Listener)):
            value = guard.call(doing, file, value)
    except SkipException as skip:
        raise ConfigurationException(f"{doing} failed: it asked to be skipped ({skip})") from None
    if not isinstance(value, Listener):
        raise ConfigurationException(
            f"the listener {name} must be or make a paramixel.Listener, not {value!r}"
        )
    return value


def _file_of(module_name: str) -> str | None:
    spec = find_spec(module_name)
    return None if spec is None else spec.origin or module_name


def _look_up(module: object, attributes: str) -> Any:
    return reduce(getattr, attributes.split("."), module)
