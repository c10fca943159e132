"""What earlier runs in this folder taught: what is slow, and what failed.

It only orders and narrows a run, so a cache that is missing, damaged or unwritable counts as empty.
"""

from __future__ import annotations

import marshal
from collections.abc import Callable, Container, Iterable, Iterator, Sequence

from paramixel.model.result import Result
from paramixel.model.status import ABORTED
from paramixel.support.cache_folder import CacheFolder

# marshal needs no import, which json does on every start.
_FILE = "history"
_MARSHAL_VERSION = 2  # Later ones can write equal values as different bytes.
_NOTICEABLE_SECONDS = 0.005
_MOST_DURATIONS = 100_000
_MOST_TARGETS = 20
# Any other kind of node, such as a loop or a custom action, is rerun whole.
_RERUN_IN_PART = frozenset(
    ("parallel", "group", "sequential", "container", "fixture", "timeout", "isolated", "exclusive")
)


class History:
    """The cache in `folder`, as it is now."""

    durations: dict[str, float]
    """Seconds by id. A composite has the sum of its leaves, and whatever is quick is left out."""
    failed: set[str]
    """The tests that failed or aborted the last time that they ran, by `lasting_id`."""
    targets: list[str]
    """Those of recent runs, the latest first: where to look for an id that one of them printed."""

    def __init__(self, folder: str) -> None:
        self.cache = CacheFolder(folder)
        self.lasting_id: Callable[[str], str] = str
        self._load()

    def has_failed(self, id: str) -> bool:
        return self.lasting_id(id) in self.failed

    def record(
        self, root: Result, *, partial: bool = False, cut: Container[str] = (), targets: Sequence[str] = ()
    ) -> None:
        """Add a completed run. If it was `partial`, composites may have lacked children; the `cut` did."""
        self._load()  # Another run may have ended meanwhile.
        before = self._encoded()
        for child in root.children:
            self._note_work(child, partial)
        if len(self.durations) > _MOST_DURATIONS:
            self.durations = dict(sorted(self.durations.items(), key=lambda item: -item[1])[:_MOST_DURATIONS])
        if self.failed:
            ran = (test.id for test in _tests(root) if test.ran and test.id not in cut)
            self.failed.difference_update(map(self.lasting_id, ran))
        self.failed.update(self.lasting_id(test.id) for test in _to_rerun(root))
        self.targets = list(dict.fromkeys([*targets, *self.targets]))[:_MOST_TARGETS]
        if (after := self._encoded()) != before:
            self.cache.write(_FILE, after)

    def _note_work(self, result: Result, partial: bool) -> float:
        durations, id = self.durations, result.id
        if not result.ran:
            return 0.0
        if result.leaf:
            work = result.duration
        else:
            work = 0.0
            for child in result.children:
                # Spare a call for the usual test, which is quick and always was.
                if child.leaf and child.duration < _NOTICEABLE_SECONDS and child.id not in durations:
                    work += child.duration
                else:
                    work += self._note_work(child, partial)
            if partial:
                work = max(work, durations.get(id, 0.0))
        if work >= _NOTICEABLE_SECONDS:
            durations[id] = round(work, 3)
        else:
            durations.pop(id, None)
        return work

    def _load(self) -> None:
        self.durations, self.failed, self.targets = {}, set(), []
        if body := self.cache.read(_FILE):
            self.durations, failed, self.targets = marshal.loads(body)
            self.failed = set(failed)

    def _encoded(self) -> bytes:
        return marshal.dumps((self.durations, sorted(self.failed), self.targets), _MARSHAL_VERSION)


def _parts(result: Result) -> list[Result]:
    if result.kind not in _RERUN_IN_PART:
        return []
    return [child for child in result.children if child.role == "body"]


def _tests(result: Result) -> Iterator[Result]:
    """The smallest nodes that can be rerun by themselves."""
    if parts := _parts(result):
        for part in parts:
            yield from _tests(part)
    else:
        yield result


def _to_rerun(result: Result) -> Iterable[Result]:
    if result.status.rank < ABORTED.rank:
        return ()
    bad = [child for child in result.children if child.status.rank >= ABORTED.rank]
    is_cause = result.counted or result.timed_out or not bad or any(child.role != "body" for child in bad)
    if is_cause or result.kind not in _RERUN_IN_PART:
        return _tests(result)
    return [test for child in bad for test in _to_rerun(child)]
