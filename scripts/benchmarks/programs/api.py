"""Runs the generated action trees through the Python API: `api.py PROCESSES`."""

import os
import sys
from importlib import import_module

import paramixel as px

if __name__ == "__main__":
    sys.path.insert(0, "tests")
    names = sorted(name.removesuffix(".py") for name in os.listdir("tests") if name.endswith(".py"))
    runner = px.Runner(px.Configuration(processes=int(sys.argv[1])))
    runner.run(px.Parallel("all", [import_module(name).cases() for name in names]))
    sys.exit(runner.report.exit_code)
