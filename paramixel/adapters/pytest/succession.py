"""Which test a worker will run next. That tells pytest what to tear down after this one."""

from __future__ import annotations

from itertools import chain
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paramixel.model.action import Action


class Succession:
    """`groups` has the ids of the tests to run, by file."""

    def __init__(self, groups: list[list[str]]) -> None:
        self._groups = groups
        self._group_of = {id: number for number, group in enumerate(groups) for id in group}
        self._ran = [0] * len(groups)

    def group_with(self, id: str) -> list[str]:
        return self._groups[self._group_of[id]]

    def after(self, id: str, upcoming: Action | None) -> str | None:
        """Call it as each test starts. When unsure, it names one that keeps what may be needed again."""
        number, groups, ran = self._group_of[id], self._groups, self._ran
        ran[number] += 1
        while upcoming is not None and upcoming.result_kind == "exclusive":
            upcoming = upcoming.children[0]
        if upcoming is not None and upcoming.result_kind == "pytest":
            return upcoming.pinned_id
        if ran[number] < len(group := groups[number]):
            return group[-2 if group[-1] == id else group.index(id) + 1]
        unstarted = (each for each in chain(range(number, len(groups)), range(number)) if not ran[each])
        unfinished = (each for each, count in enumerate(ran) if count < len(groups[each]))
        return next((groups[each][0] for each in chain(unstarted, unfinished)), None)
