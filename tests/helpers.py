"""Shared by the tests: running trees, and watching real processes.

The suites that tests write import this too, in every worker, so slow imports wait for their first use.
"""

import faulthandler
import os
import time

import paramixel as px

PATIENCE = 60
"""Seconds before a wait for a condition gives up. Never a measure of speed."""


def run(action, listener=None, **settings):
    """Run it in silence, and return the report."""
    runner = px.Runner(px.Configuration(**{"processes": 2, **settings}), listener or px.Listener())
    runner.run(action)
    return runner.report


def shape(result):
    return [result.name, result.status.value, [shape(child) for child in result.children]]


def by_name(report):
    return {result.name: result for result in report.root.walk()}


def statuses(report):
    return {result.name: result.status.value for result in report.root.walk()}


def segfault():
    import ctypes

    ctypes.string_at(0)


def quiet_segfault():
    faulthandler._sigsegv()


def hang():
    while True:
        time.sleep(1)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)
    return value


def is_gone(pid):
    import psutil

    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Log:
    """Lines that any process can add, and that survive its death."""

    def __init__(self, path):
        self.path = str(path)

    def add(self, line):
        descriptor = os.open(self.path, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        os.write(descriptor, f"{line}\n".encode())
        os.close(descriptor)

    def lines(self):
        if not os.path.exists(self.path):
            return []
        with open(self.path) as file:
            return file.read().splitlines()

    def count(self, line):
        """Add it, and say how many times it is there now."""
        self.add(line)
        return self.lines().count(line)

    def step(self, name, then=None):
        """An action that logs its name, and then calls `then`."""

        def step():
            self.add(name)
            if then is not None:
                then()

        return px.Direct(name, step)
