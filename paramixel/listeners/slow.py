"""Names the tests that have run for long, so that a hang has a name."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from paramixel.model.listener import Run
    from paramixel.model.result import Result


def busy_since(result: Result) -> float:
    """A composite between two children has been at its own work only since the last one ended."""
    ends = (child.started + child.duration for child in result.children if child and child.finished)
    return max(result.started, max(ends, default=0.0))


class SlowWatch:
    """A test is slow after `seconds`, and again each time its age has doubled."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._ages: dict[tuple[str, float], float] = {}
        self.next_check = seconds

    def overdue(self, runner: Run, now: float) -> list[tuple[Result, float]]:
        """Each running result that has passed a new mark, with that mark."""
        if now < self.next_check:
            return []
        self.next_check = now + self._seconds
        found, ages = [], {}
        for result in runner.running():
            since = busy_since(result)
            age = known = self._ages.get((result.id, since), self._seconds)
            while since + age <= now:
                age *= 2
            if age > known:
                found.append((result, age / 2))
            ages[result.id, since] = age
            self.next_check = min(self.next_check, since + age)
        self._ages = ages
        return found
