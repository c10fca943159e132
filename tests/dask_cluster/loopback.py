"""A real Dask scheduler and its workers, in processes of their own and on loopback only."""

import json
import os
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

HOST = "127.0.0.1"


class Cluster:
    def __init__(self, process, folder):
        self.folder = folder
        self._process = process
        self.address = self._ask("address")

    def _ask(self, *question):
        print(*question, file=self._process.stdin, flush=True)
        answer = self._process.stdout.readline()
        assert answer, (self.folder / "cluster.log").read_text()
        return json.loads(answer)

    def workers(self):
        """Their process ids by address, once Dask has replaced any that were killed."""
        return self._ask("workers")

    def cut_one_connection(self):
        """Between the scheduler and a run."""
        self._ask("cut")

    def give_up_on(self, worker):
        """What the scheduler does by itself once `worker-ttl` has passed."""
        self._ask("drop", worker)

    def processes(self):
        top = psutil.Process(self._process.pid)
        return [top, *top.children(recursive=True)]


@contextmanager
def running(folder, workers=2, environment=(), **settings):
    folder = Path(folder)
    command = [sys.executable, "-P", __file__, json.dumps({"n_workers": workers, **settings})]
    with open(folder / "cluster.log", "w") as log:
        process = subprocess.Popen(
            command,
            cwd=folder,
            env={**os.environ, "DASK_TEMPORARY_DIRECTORY": str(folder), **dict(environment)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )
    with process:
        yield Cluster(process, folder)


def _serve(settings):
    """Answer questions until the input ends."""
    from distributed import Client, LocalCluster, Security

    sys.modules["paramixel"] = None  # The scheduler must do without it.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    secure = Security().require_encryption
    loopback = {"host": HOST, "protocol": "tls://" if secure else "tcp://", "processes": True}
    # None would not stop the HTTP servers, and distributed 2024.8 would bind them to every interface.
    pages = {"dashboard_address": f"{HOST}:0", "worker_dashboard_address": f"{HOST}:0"}
    with (
        LocalCluster(**loopback, **pages, **{"threads_per_worker": 1, **settings}) as cluster,
        Client(cluster) as client,
    ):
        for question in sys.stdin:
            answer = None
            match question.split():
                case ["address"]:
                    answer = cluster.scheduler_address
                case ["workers"]:
                    while len(answer := client.run(os.getpid, on_error="ignore")) < settings["n_workers"]:
                        time.sleep(0.05)
                case ["cut"]:
                    client.run_on_scheduler(_cut_one_connection)
                case ["drop", worker]:
                    client.sync(client.scheduler.unregister, address=worker, stimulus_id="silent")
            print(json.dumps(answer), file=answers, flush=True)


def _cut_one_connection(dask_scheduler):
    next(comm for comm, op in dask_scheduler._comms.items() if "paramixel" in str(op)).abort()


def _refuse_other_hosts(event, arguments):
    """An audit hook, so that no release of Dask can listen on, look up or reach another address."""
    if event in ("socket.bind", "socket.connect", "socket.sendto") and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname", "socket.gethostbyaddr"):
        host = arguments[0]
    else:
        return
    if host != HOST:
        raise RuntimeError(f"{event} for {host!r}, but the test cluster must stay on {HOST}")


# Each Dask worker imports this file under the second name.
if __name__ in ("__main__", "__mp_main__"):
    sys.addaudithook(_refuse_other_hosts)
if __name__ == "__main__":
    _serve(json.loads(sys.argv[1]))
