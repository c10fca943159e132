"""The four outcomes of an action."""

from enum import Enum


class Status(Enum):
    """An outcome. A composite takes the highest `rank` among its children."""

    rank: int

    PASSED = "passed"
    SKIPPED = "skipped"
    ABORTED = "aborted"
    FAILED = "failed"

    def __str__(self) -> str:
        return self.name.lower()


# Looking a member up on its class is slow enough to show in the per-test cost.
PASSED, SKIPPED, ABORTED, FAILED = BY_RANK = tuple(Status)
for _rank, _status in enumerate(BY_RANK):
    _status.rank = _rank


def worse(first: Status, second: Status) -> Status:
    return first if first.rank >= second.rank else second
