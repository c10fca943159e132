"""The interface of a context's key-value state."""

from abc import abstractmethod
from collections.abc import Callable, MutableMapping
from contextlib import AbstractContextManager
from typing import Any


class Store(MutableMapping[str, Any]):
    """A mapping that crosses processes. `compute`, `setdefault`, `pop` and `edit` are atomic."""

    @abstractmethod
    def compute(self, key: str, function: Callable[[Any], Any]) -> Any:
        """Replace the value with `function(old value or None)`, and return the new one."""

    @abstractmethod
    def edit(self, key: str, default: Any = ...) -> AbstractContextManager[Any]:
        """Hold the key for a `with` block, and store the value as the block left it.

        A missing key starts from `default`, or raises KeyError when there is none.
        """
