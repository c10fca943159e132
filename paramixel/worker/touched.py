"""The Store values that running actions have written or been handed, and so may have changed."""

from __future__ import annotations

from collections.abc import Callable, Hashable

from paramixel.model.action import Path
from paramixel.model.errors import StoreException

Saves = dict[Hashable, Callable[[], None]]
"""For each value, the call that saves it if it has changed."""


class Touched(dict[Path, tuple[Saves, Saves]]):
    """By node: the values that have not been saved yet, and those that have but are still in its hands."""

    def add(self, node: Path, token: Hashable, save: Callable[[], None]) -> None:
        (self.get(node) or self.setdefault(node, ({}, {})))[0][token] = save

    def holds(self, token: Hashable) -> bool:
        return any(token in new or token in saved for new, saved in list(self.values()))

    def discard(self, token: Hashable) -> None:
        for new, saved in list(self.values()):
            new.pop(token, None)
            saved.pop(token, None)

    def move(self, token: Hashable, to: Hashable, save: Callable[[], None]) -> None:
        """Whoever had the one has the other."""
        for new, saved in list(self.values()):
            if token in new or token in saved:
                saved[to] = save

    def save_all(self) -> None:
        for new, saved in list(self.values()):
            new.update(saved)
        self.save_new()

    def save_new(self) -> None:
        """While their actions go on. Each is looked at again when its action ends."""
        due: Saves = {}
        for new, saved in list(self.values()):
            for token in list(new):
                if save := new.pop(token, None):
                    due[token] = saved[token] = save
        _call_each(due)

    def finish(self, node: Path) -> None:
        """Save its values, and those that were touched outside any node."""
        due: Saves = {}
        for owner in (), node:
            new, saved = self.pop(owner, ({}, {}))
            due |= saved | new
        _call_each(due)


def _call_each(saves: Saves) -> None:
    refusals = []
    for save in saves.values():
        try:
            save()
        except StoreException as refusal:
            refusals.append(refusal)
    if refusals:
        raise refusals[0]
