import os

import psutil
import pytest

from tests.helpers import Log


@pytest.fixture
def log(tmp_path):
    return Log(tmp_path / "log")


@pytest.fixture(params=["fork", "spawn"])
def start_method(request):
    return request.param


@pytest.fixture(autouse=True)
def _plain_environment(monkeypatch):
    """These would hide lost output, or change what is under test."""
    for name in [name for name in os.environ if name.startswith("PARAMIXEL_")]:
        monkeypatch.delenv(name)
    # With TOX_ENV_DIR, every pytest that a test starts would share one cache.
    for name in ("PYTHONUNBUFFERED", "PYTHONDONTWRITEBYTECODE", "TOX_ENV_DIR"):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture(autouse=True)
def _no_process_is_left():
    before = set(psutil.Process().children(recursive=True))
    yield
    left = set(psutil.Process().children(recursive=True)) - before
    assert not [process.cmdline() for process in left if "resource_tracker" not in str(process.cmdline())]
