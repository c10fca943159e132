"""Measures what a run costs the parent, apart from the user's own tests: `probe.py PROCESSES FORM`.

CPU is that of `Runner.run` with the default listener. Memory is the growth of the peak resident size, beyond
the action tree or the imported unittest modules. So TestCase instances count as the runner's.
"""

import json
import sys
import time
from pathlib import Path

import paramixel as px


def _memory(field: str) -> int:
    return int(Path("/proc/self/status").read_text().partition(f"{field}:")[2].split()[0]) * 1024


def main(processes: str, form: str) -> int:
    runner = px.Runner(px.Configuration(processes=int(processes)))
    runner.run(px.Noop("loads the runner's own modules"))
    if form == "unittest":
        sys.path.insert(0, str(Path("tests").resolve()))
        for path in Path("tests").glob("*.py"):
            __import__(path.stem)
        users = _memory("VmRSS")
        root = px.Resolver().resolve(["tests"])
    else:
        root = px.Resolver().resolve(["tests"])
        users = _memory("VmRSS")
    Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
    started = time.process_time()
    runner.run(root)
    figures = {"cpu": time.process_time() - started, "memory": _memory("VmHWM") - users}
    Path("figures.json").write_text(json.dumps(figures))
    return runner.report.exit_code


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
