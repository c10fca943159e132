import os
import re
import select
import subprocess
import sys
import textwrap
from contextlib import closing, suppress
from xml.etree import ElementTree

import psutil
import pytest

from tests.helpers import PATIENCE, Log, is_gone, wait_until
from tests.pytest_plugin.launcher import Launcher

PRELUDE = """\
import ctypes, os, signal, sys, time
import pytest
from notes import LIMIT, hang, hang_in_c, log, segfault, wait_for
"""
NOTES = """\
import ctypes, os, time

LOG = os.path.join(os.path.dirname(__file__), "log")
LIMIT = float(os.environ.get("LIMIT", 0))

def log(line, file=LOG):
    descriptor = os.open(file, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    os.write(descriptor, f"{line}\\n".encode())
    os.close(descriptor)

def wait_for(line):
    while not os.path.exists(LOG) or line not in open(LOG).read().splitlines():
        time.sleep(0.005)

def segfault():
    ctypes.string_at(0)

def note_hang(began):
    # A teardown is also reached when the limit has cut the test short.
    if began is None or time.monotonic() - began < LIMIT / 2:
        log("reached", LOG + ".hangs")

def hang(began=None):
    note_hang(began)
    time.sleep(600)

def hang_in_c(began=None):
    lock, mutex = ctypes.PyDLL(None).pthread_mutex_lock, ctypes.create_string_buffer(128)
    lock(mutex)
    note_hang(began)
    lock(mutex)
"""
PYTEST = (sys.executable, "-m", "pytest")
PARAMIXEL = (sys.executable, "-m", "paramixel")


class Outcome:
    def __init__(self, code, output):
        self.code, self.output = code, output

    def __repr__(self):
        return f"exit code {self.code}\n{self.output}"

    def __contains__(self, text):
        return text in self.output

    @property
    def counts(self):
        """From pytest's last line."""
        last = [line for line in self.output.splitlines() if re.search(r" in [\d.]+s", line)][-1]
        return {
            word.rstrip("s"): int(count)
            for count, word in re.findall(r"(\d+) ([a-z][a-z ]*?)(?=,| in)", last)
        }


class Suite:
    """A project in a folder, run by real commands. Only the plugins that a test names are loaded."""

    def __init__(self, folder, launcher):
        self.folder = folder
        self._launcher = launcher
        self.log = Log(folder / "log")
        self.plugins = ["paramixel"]
        self.environment = {}
        (folder / "notes.py").write_text(NOTES)
        (folder / "pytest.ini").write_text("[pytest]\npythonpath = .\n")
        (folder / "tmp").mkdir()

    def write(self, **files):
        for name, text in files.items():
            path = self.folder / f"{name}.py"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(PRELUDE + textwrap.dedent(text))

    def _variables(self):
        environment = {
            **os.environ,
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
            "PYTEST_ADDOPTS": " ".join(f"-p {name}" for name in self.plugins),
            "PYTEST_DEBUG_TEMPROOT": str(self.folder / "tmp"),
            "COLUMNS": "200",
            **self.environment,
        }
        return {k: v for k, v in environment.items() if not k.startswith("PYTEST_XDIST")}

    def start(self, *command, stdin=subprocess.DEVNULL, **options):
        return subprocess.Popen(
            command,
            cwd=self.folder,
            env=self._variables(),
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            start_new_session=True,
            **options,
        )

    def finish(self, process):
        try:
            output, _ = process.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            kill_tree(process.pid)
            raise
        return Outcome(process.returncode, output)

    def command(self, *command):
        return self.finish(self.start(*command))

    def serial(self, *arguments):
        pid, pipe = self._launcher.start(arguments, self.folder, self._variables())
        output = b""
        try:
            while (is_ready := select.select([pipe], [], [], PATIENCE)[0]) and (part := os.read(pipe, 2**16)):
                output += part
            assert is_ready, f"pytest did not end\n{output}"
        except BaseException:
            kill_tree(pid)
            raise
        finally:
            os.close(pipe)
            code = self._launcher.wait()
        return Outcome(code, output.decode(errors="replace"))

    def run(self, *arguments, processes=2):
        return self.serial("--processes", str(processes), *arguments)

    def paramixel(self, *arguments):
        return self.command(*PARAMIXEL, *arguments)

    def with_enough_time(self, run, hangs, first=0.25):
        """`run(limit)`, and again with a longer one if a busy machine kept a test from reaching its hang."""
        for limit in (first, 3, 12):
            for file in self.folder.glob("log*"):
                file.unlink()
            self.environment["LIMIT"] = str(limit)
            outcome = run(limit)
            if len(Log(self.folder / "log.hangs").lines()) >= hangs:
                break
        return outcome, limit

    def take_log(self):
        lines = self.log.lines()
        (self.folder / "log").write_text("")
        return lines

    def junit(self, name="junit.xml"):
        """What each test case holds, by its name."""
        cases = ElementTree.parse(self.folder / name).iter("testcase")
        return sorted(
            (case.get("classname"), case.get("name"), [(part.tag, part.get("message")) for part in case])
            for case in cases
        )

    def assert_logged_processes_are_gone(self):
        pids = [int(line.split()[1]) for line in self.log.lines() if line.startswith("pid ")]
        assert pids
        wait_until(lambda: all(map(is_gone, pids)))


def kill_tree(pid):
    with suppress(psutil.NoSuchProcess):
        for each in [*psutil.Process(pid).children(recursive=True), psutil.Process(pid)]:
            each.kill()


@pytest.fixture(scope="session")
def launcher():
    hidden = "PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE"
    with closing(Launcher({k: v for k, v in os.environ.items() if k not in hidden})) as launcher:
        yield launcher


@pytest.fixture
def suite(tmp_path, launcher):
    return Suite(tmp_path, launcher)
