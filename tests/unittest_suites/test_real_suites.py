import os
from importlib.util import find_spec

import pytest

needs_cpython_tests = pytest.mark.skipif(
    not (find_spec("test") and find_spec("test.test_decimal")), reason="this Python has no test package"
)


@pytest.mark.parametrize(
    "target",
    [
        "simplejson.tests.all_tests_suite",
        pytest.param("test.test_decimal", marks=needs_cpython_tests),
        pytest.param("test.test_json", marks=needs_cpython_tests),
        pytest.param("test.test_descr", marks=needs_cpython_tests),
    ],
)
def test_every_outcome_is_the_serial_runs(suite, target, monkeypatch):
    if target == "test.test_decimal":
        # As under `python -m test`: every test runs, but on a tenth of the arithmetic vectors.
        (suite.folder / "sitecustomize.py").write_text("from test import support; support.use_resources = ()")
        monkeypatch.setenv("PYTHONPATH", str(suite.folder), prepend=os.pathsep)
    expected = suite.serial(target)
    assert list(expected.values()).count("passed") > 100
    for start_method in "fork", "spawn":
        run = suite.run(target, "--start-method", start_method)
        assert run.tests == expected, start_method
        assert run.code == ("failed" in expected.values()), run.output
