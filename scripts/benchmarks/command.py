"""Measures Paramixel, checks every run's counts, and prints Markdown tables.

Exits 1 if a run of Paramixel was wrong or could not start. A missed target is only shown.
"""

import argparse
import signal
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from benchmarks import peers, suites, wide
from benchmarks.environments import CHECKOUT, HOME, exclusive_use, say
from benchmarks.measuring import SLOW_SECONDS, Bench
from benchmarks.table import hardware

_SETS = {"peers": peers, "wide": wide, "suites": suites}


def main() -> int:
    parser = _parser()
    options = parser.parse_args()
    chosen = _SETS[options.set]
    workloads = _matching(parser, "workload", options.workloads or "*", list(chosen.TITLES))
    runners = _matching(parser, "runner", options.runners, chosen.RUNNERS) if options.runners else []
    if options.rounds < 1 or (options.limit is not None and options.limit <= 0):
        parser.error("--rounds and --limit must be above 0")
    # So that the command being timed is ended too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with exclusive_use(), tempfile.TemporaryDirectory(prefix="benchmark-") as temporary:
            bench = Bench(Path(options.keep or temporary).resolve(), options.rounds, runners, options.limit)
            print(f"{hardware()}.\nWhole-command wall time: the median, and in brackets the range.\n")
            for text in filter(None, chosen.report(bench, workloads)):
                print(text, flush=True)
    except KeyboardInterrupt:
        return 130
    if not bench.measured:
        parser.error("none of those runners takes part in those workloads")
    if any(trial.problem.startswith("wrong") for trial in bench.measured):
        say(f"The output of each wrong run is in {(HOME / 'wrong').relative_to(CHECKOUT)}")
    return int(any(trial.problem and not trial.runner.is_peer for trial in bench.measured))


def _parser() -> argparse.ArgumentParser:
    lines = []
    for name, chosen in _SETS.items():
        lines += ["", f"{name} (runners: {', '.join(dict.fromkeys(chosen.RUNNERS))})"]
        lines += [f"  {workload:21}{title}" for workload, title in chosen.TITLES.items()]
    parser = argparse.ArgumentParser(
        description=sys.modules[__name__].__doc__,
        epilog="\n".join(lines),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("set", nargs="?", choices=_SETS, default="peers", help="default: peers")
    add("-w", "--workloads", metavar="A,B", help="names or patterns; default: all")
    add("-r", "--runners", metavar="A,B", help="names or patterns; the fastest peer is the fastest of these")
    add("-n", "--rounds", type=int, default=5, help=f"default: 5; over {SLOW_SECONDS} s, every third is run")
    add("--limit", type=float, metavar="SECONDS", help="after which a run is killed; default: by workload")
    add("--keep", metavar="FOLDER", help="write the suites here and leave them, as WORKLOAD.RUNNER")
    return parser


def _matching(parser: argparse.ArgumentParser, kind: str, patterns: str, known: list[str]) -> list[str]:
    names = []
    for pattern in patterns.split(","):
        if not (found := [name for name in known if fnmatchcase(name, pattern)]):
            parser.error(f"no {kind} matches {pattern!r}; there are {', '.join(dict.fromkeys(known))}")
        names += found
    return list(dict.fromkeys(names))
