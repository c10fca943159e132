import json
import os
import subprocess
import sys
import textwrap

import pytest

_PRELUDE = """\
import os, signal, sys, time, unittest
def log(text):
    with open("log", "a") as file:
        print(text, file=file)
def crash():
    os.kill(os.getpid(), signal.SIGSEGV)
def wait_for_a_signal():
    while True: time.sleep(0.05)  # One long sleep would miss a signal that comes just as it begins.
"""


class Run:
    """The JSON report of one run."""

    def __init__(self, report, done):
        self.errors = report.get("errors", [])
        self.code = done.returncode
        self.output = done.stdout + done.stderr
        self.nodes = {}
        self.tests = {}
        self._add(report["root"])

    def _add(self, node):
        assert node["id"] not in self.nodes
        self.nodes[node["id"]] = node
        if node["kind"] == "unittest" and node.get("role", "body") == "body":
            self.tests[node["id"]] = node["status"]
        for child in node.get("children", ()):
            self._add(child)

    def __getitem__(self, id):
        return self.nodes[id]

    def by_name(self):
        return {id.rpartition(".")[2]: status for id, status in self.tests.items()}


class Suite:
    """A folder of unittest files, run by the real command and by unittest itself."""

    def __init__(self, folder):
        self.folder = folder

    def write(self, text, name="test_it.py"):
        (self.folder / name).write_text(_PRELUDE + textwrap.dedent(text))

    def python(self, *words):
        hidden = ("PARAMIXEL_", "PYTHONUNBUFFERED", "PYTHONWARNINGS")
        environment = {name: value for name, value in os.environ.items() if not name.startswith(hidden)}
        command = [sys.executable, *words]
        return subprocess.run(
            command, cwd=self.folder, env=environment, capture_output=True, text=True, timeout=180
        )

    def run(self, *words):
        report = self.folder / "report.json"
        report.unlink(missing_ok=True)
        done = self.python("-m", "paramixel", "run", "-n", "2", "--report", "report.json", *words)
        assert done.returncode in (0, 1), done.stdout + done.stderr
        return Run(json.loads(report.read_text()), done)

    def serial(self, *targets):
        """The outcomes under unittest, with repeated ids numbered."""
        done = self.python(
            os.path.join(os.path.dirname(__file__), "serial_outcomes.py"), "serial.json", *targets
        )
        assert done.returncode == 0, done.stderr
        outcomes, uses = {}, {}
        for id, outcome in json.loads((self.folder / "serial.json").read_text()):
            uses[id] = uses.get(id, 0) + 1
            outcomes[id if uses[id] == 1 else f"{id}#{uses[id]}"] = outcome
        return outcomes

    def take_log(self):
        log = self.folder / "log"
        lines = log.read_text().splitlines()
        log.unlink()
        return lines


@pytest.fixture
def suite(tmp_path):
    (tmp_path / "pyproject.toml").touch()
    return Suite(tmp_path)
