"""Starts `python -m pytest` as a fork of a process that has imported pytest, which is half of a run's cost.

That process has imported nothing of Paramixel's. Each fork is a command of its own from there to its exit.
"""

import importlib
import json
import os
import runpy
import socket
import subprocess
import sys


class Launcher:
    def __init__(self, environment):
        self._link, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, __file__, str(theirs.fileno())],
                env=environment,
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
            )

    def start(self, arguments, folder, environment):
        """Returns its process id, and the pipe that has its output. Follow it with `wait`."""
        reading, writing = os.pipe()
        socket.send_fds(self._link, [json.dumps([arguments, str(folder), environment]).encode()], [writing])
        os.close(writing)
        return int(self._link.recv(100)), reading

    def wait(self):
        return int(self._link.recv(100))

    def close(self):
        self._link.close()
        self._process.communicate()


def serve(link):
    """Returns only in a fork."""
    for name in importlib.import_module("_pytest.config").default_plugins:
        importlib.import_module(f"_pytest.{name}")
    importlib.import_module("pytest")
    while (order := socket.recv_fds(link, 2**20, 1))[0]:
        message, [output], *_ = order
        if not (pid := os.fork()):
            link.close()
            return output, *json.loads(message)
        os.close(output)
        link.send(b"%d" % pid)
        link.send(b"%d" % os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
    sys.exit()


def become_pytest(output, arguments, folder, environment):
    os.setsid()
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    sys.path[0], sys.argv[1:] = folder, arguments
    runpy.run_module("pytest", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    become_pytest(*serve(socket.socket(fileno=int(sys.argv[1]))))
