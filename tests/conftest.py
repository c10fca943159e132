import os

import pytest

from paramixel.process.children import descendants, has_children
from tests.helpers import Log


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log")


@pytest.fixture(params=["fork", "spawn"])
def start_method(request):
    return request.param


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch, tmp_path_factory):
    """These would hide lost output, or change what is under test."""
    for name in [name for name in os.environ if name.startswith("PARAMIXEL_")]:
        monkeypatch.delenv(name)
    # With TOX_ENV_DIR, every pytest that a test starts would share one cache.
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "TOX_ENV_DIR"):
        monkeypatch.delenv(name, raising=False)
    # Or a pytest that a test starts would stay to delete the large folders of our own earlier runs.
    monkeypatch.setenv("PYTEST_DEBUG_TEMPROOT", str(tmp_path_factory.getbasetemp()))


def _descendants():
    # Listing them reads every process on the machine, which takes longer than most tests.
    return set(descendants() if has_children() else ())


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = _descendants()
    yield
    left = _descendants() - before
    assert not [process.cmdline() for process in left if "resource_tracker" not in str(process.cmdline())]
