import json
import textwrap
from contextlib import ExitStack

import psutil
import pytest

from tests.cli.conftest import Project
from tests.dask_cluster.loopback import running
from tests.helpers import wait_until

_PRELUDE = """\
import ctypes, os, signal, time, unittest
import paramixel as px
def log(text):
    with open({log!r}, "a") as file:
        print(text, file=file)
def logged():
    return open({log!r}).read().splitlines() if os.path.exists({log!r}) else []
def hang():
    while True:
        time.sleep(0.01)
def wait_for(line):
    while line not in logged():
        time.sleep(0.01)
def dask_worker():
    import psutil
    (agent,) = (each for each in psutil.Process().parents()[:2] if "dask.agent" in str(each.cmdline()))
    return agent.ppid()
"""

# With its defaults, an idle cluster spends a seventh of a core on watching itself.
_RESTFUL = {
    "DASK_DISTRIBUTED__ADMIN__TICK__INTERVAL": "1s",
    "DASK_DISTRIBUTED__ADMIN__SYSTEM_MONITOR__INTERVAL": "1h",
    "DASK_DISTRIBUTED__SCHEDULER__WORK_STEALING": "False",
    "DASK_DISTRIBUTED__WORKER__PROFILE__ENABLED": "False",
    "DASK_DISTRIBUTED__WORKER__MEMORY__MONITOR_INTERVAL": "1h",
}


class Suite(Project):
    """Run by the real command. Its modules have the helpers above, and their log is outside the folder."""

    def __init__(self, folder, log):
        super().__init__(folder)
        self._prelude = _PRELUDE.format(log=log.path)
        self.write("pyproject.toml", "")

    def module(self, text, name="test_it.py"):
        self.write(name, self._prelude + textwrap.dedent(text))

    def tree(self, expression, setup=""):
        self.module(f"{textwrap.dedent(setup)}\n@px.action_factory\ndef suite():\n    return {expression}\n")

    def on(self, cluster, *words, code=0, **options):
        return self.run(
            "run", "--dask", cluster.address, "--report", "out.json", *words, code=code, **options
        )

    def report(self):
        return json.loads(self.read("out.json"))

    def results(self):
        """By name."""
        nodes = [self.report()["root"]]
        for node in nodes:
            nodes += node.get("children", ())
        return {node["name"]: node for node in nodes}

    def statuses(self, *names):
        return [self.results()[name]["status"] for name in names]


def leftovers(cluster):
    """Our files and processes there. Orphans are found by the cluster's folder in their arguments."""
    ours = str(cluster.folder)
    commands = (" ".join(each.info["cmdline"] or ()) for each in psutil.process_iter(["cmdline"]))
    processes = [command for command in commands if ours in command and "from paramixel." in command]
    return processes + list(cluster.folder.glob("*/worker-*/paramixel-*"))


@pytest.fixture
def suite(tmp_path, log):
    suite = Suite(tmp_path / "suite", log)
    yield suite
    for process in suite.started:
        with process:
            process.kill()


@pytest.fixture(scope="package")
def _shared_cluster(tmp_path_factory):
    pytest.importorskip("distributed")
    with running(tmp_path_factory.mktemp("cluster"), environment=_RESTFUL) as cluster:
        yield cluster, cluster.workers()


@pytest.fixture
def cluster(_shared_cluster):
    """Two workers, which must be the same two afterwards, with nothing of ours left."""
    cluster, workers = _shared_cluster
    size = len(cluster.processes())
    yield cluster
    wait_until(lambda: not leftovers(cluster) and len(cluster.processes()) == size)
    assert cluster.workers() == workers
    assert "Traceback" not in (cluster.folder / "cluster.log").read_text()


@pytest.fixture
def own_cluster(tmp_path):
    """Starts a cluster that a test may damage."""
    pytest.importorskip("distributed")
    (tmp_path / "cluster").mkdir()
    with ExitStack() as stack:
        yield lambda workers=2, environment=(), **settings: stack.enter_context(
            running(tmp_path / "cluster", workers, _RESTFUL | dict(environment), **settings)
        )
