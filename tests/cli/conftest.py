import json
import os
import subprocess
import sys
import textwrap
from contextlib import suppress

import pytest

from tests.helpers import PATIENCE, wait_until


class Project:
    """A folder in which the real command is run."""

    def __init__(self, folder):
        self.folder = folder
        self.started = []
        self.environment = {name: value for name, value in os.environ.items() if name != "FORCE_COLOR"}

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))

    def read(self, name):
        return (self.folder / name).read_text()

    def factory(self, expression, setup="", file="test_it.py"):
        """A test module whose factory returns `expression`. `log(text)` adds a line to the file `log`."""
        self.write(
            file,
            "import os, signal, time\nimport paramixel as px\n"
            "def log(text):\n    with open('log', 'a') as file:\n        print(text, file=file)\n"
            f"{textwrap.dedent(setup)}\n@px.action_factory\ndef suite():\n    return {expression}\n",
        )

    def take_log(self):
        lines = self.read("log").splitlines()
        (self.folder / "log").unlink()
        return lines

    def start(self, *words, program=(sys.executable, "-m", "paramixel"), env=None):
        process = subprocess.Popen(
            [*program, *words],
            cwd=self.folder,
            env=self.environment | (env or {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.started.append(process)
        return process

    def finish(self, process):
        out, err = process.communicate(timeout=PATIENCE)
        return subprocess.CompletedProcess(process.args, process.returncode, out, err)

    def run(self, *words, code=0, **options):
        done = self.finish(self.start(*words, **options))
        assert done.returncode == code, done.stdout + done.stderr
        return done

    def listed(self, *words, **options):
        """The ids of the tests that `list` prints."""

        def tests(node):
            if "children" not in node:
                return [node["id"]]
            return [id for child in node["children"] if child["role"] == "body" for id in tests(child)]

        return tests(json.loads(self.run("list", "--json", *words, **options).stdout)["root"])

    def wait_for_log(self, line):
        wait_until(lambda: (self.folder / "log").exists() and line in self.read("log").splitlines())


@pytest.fixture
def project(tmp_path):
    project = Project(tmp_path)
    project.write("pyproject.toml", "")
    yield project
    for process in project.started:
        with process, suppress(ProcessLookupError):
            process.kill()
