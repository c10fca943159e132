"""Runs suites through the real command, and checks after each test that no process is left."""

import json
import os
import subprocess
import sys
import sysconfig
import textwrap
import uuid
from pathlib import Path

import psutil
import pytest

from paramixel.process.native import THREAD_VARIABLES
from tests.helpers import PATIENCE, Log, is_gone

PRELUDE = """\
import atexit, os, signal, subprocess, sys, threading, time, unittest
import faulty
import paramixel as px
from tests.helpers import Log, hang, is_gone, wait_until
log = Log({log!r})
def passes(): pass
def suite(*children, **hooks):
    return px.Container("s", [passes, *children, px.Noop("next")], policy=px.Policy(dependent=False), **hooks)
def runs(tree):
    def factory(): return tree
    factory.__qualname__ = "factory"
    globals()["factory"] = px.action_factory(factory)
"""


@pytest.fixture(scope="session")
def extension(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    source, include = Path(__file__).with_name("faulty.c"), sysconfig.get_paths()["include"]
    flags = ["-shared", "-fPIC", "-O0", "-fopenmp", "-w", f"-I{include}"]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, "-o", folder / "faulty.so"], check=True)
    return folder


class Outcome:
    def __init__(self, code, output, report):
        self.code, self.output, self.report = code, output, report
        self.nodes = {}
        pending = [report["root"]] if report else []
        for node in pending:
            self.nodes[node["name"]] = node
            pending += node.get("children", [])

    def __getitem__(self, name):
        return self.nodes[name]

    def failed(self):
        """The names of the leaves that did not pass. Every other one did."""
        return {
            name
            for name, node in self.nodes.items()
            if node["status"] != "passed" and not node.get("children")
        }


class Project:
    def __init__(self, folder, extension):
        self.folder = folder
        self.log = Log(folder / "log")
        self.report = folder / "report.json"
        self.mark = uuid.uuid4().hex
        self.environment = {name: value for name, value in os.environ.items() if name not in THREAD_VARIABLES}
        self.environment["PYTHONPATH"] = os.pathsep.join([str(extension), str(Path(__file__).parents[2])])
        self.environment["FAULT_TEST_MARK"] = self.mark

    def write(self, source):
        (self.folder / "test_it.py").write_text(PRELUDE.format(log=self.log.path) + textwrap.dedent(source))

    def start(self, *flags, python=(), **options):
        self.report.unlink(missing_ok=True)
        command = [
            sys.executable,
            *python,
            "-m",
            "paramixel",
            "run",
            "-n",
            "2",
            "--report",
            self.report,
            *flags,
        ]
        options = {
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
            "stdin": subprocess.PIPE,
            **options,
        }
        return subprocess.Popen(
            command, cwd=self.folder, env=self.environment, start_new_session=True, **options
        )

    def finish(self, process):
        with process:
            try:
                output = process.communicate(timeout=PATIENCE)[0].decode(errors="replace")
            finally:
                process.kill()
        assert not self.survivors()
        assert f"{os.sep}paramixel{os.sep}" not in output.replace(str(Path(__file__).parents[2]), ""), output
        return Outcome(
            process.returncode, output, self.report.exists() and json.loads(self.report.read_text())
        )

    def run(self, source, *flags, **options):
        self.write(source)
        return self.finish(self.start(*flags, **options))

    def survivors(self):
        """Every process that descends from this project's runs, however it has hidden."""
        found = []
        for process in psutil.process_iter():
            try:
                if process.environ().get("FAULT_TEST_MARK") == self.mark and not is_gone(process.pid):
                    found.append(process)
            except psutil.Error:
                continue
        return found


@pytest.fixture
def project(tmp_path, extension):
    project = Project(tmp_path, extension)
    yield project
    for process in project.survivors():
        process.kill()


@pytest.fixture(params=["fork", "spawn", "isolate"])
def mode(request):
    return ["--isolate"] if request.param == "isolate" else ["--start-method", request.param]
