"""Reads the counts from a runner's output."""

import re
from typing import NamedTuple

_COLOR = re.compile(r"\x1b\[[0-9;]*m")
_COUNT = re.compile(r"(\d+) (passed|failed|errors?|aborted|skipped|xfailed|xpassed)\b")
_UNITTEST = re.compile(r"^Ran (\d+) tests? in .*\n\n(?:OK|FAILED)(?: \((.*)\))?", re.MULTILINE)


class Counts(NamedTuple):
    """Runners name a crash and an expected failure differently: here one is failed and the other passed."""

    passed: int
    failed: int = 0
    skipped: int = 0

    def __str__(self) -> str:
        return ", ".join(f"{n:,} {name}" for name, n in self._asdict().items() if n) or "no tests"


def read_counts(output: str) -> Counts | None:
    output = _COLOR.sub("", output)
    if endings := _UNITTEST.findall(output):
        ran, details = endings[-1]
        found = {name: int(n) for name, n in re.findall(r"(\w[\w ]*)=(\d+)", details)}
        failed = sum(found.get(name, 0) for name in ("failures", "errors", "unexpected successes"))
        skipped = found.get("skipped", 0)
        return Counts(int(ran) - failed - skipped, failed, skipped)
    for line in reversed(output.splitlines()):
        if found := {name: int(n) for n, name in _COUNT.findall(line)}:
            passed = sum(found.get(name, 0) for name in ("passed", "xfailed", "xpassed"))
            skipped = found.get("skipped", 0)
            return Counts(passed, sum(found.values()) - passed - skipped, skipped)
    return None
