"""pytest-xdist's fixtures, for when it is not installed."""

import os

import pytest


@pytest.fixture(scope="session")
def worker_id(request: pytest.FixtureRequest) -> str:
    """The worker's name, such as gw0, or "master" in a serial run."""
    return str(getattr(request.config, "workerinput", {}).get("workerid", "master"))


@pytest.fixture(scope="session")
def testrun_uid(request: pytest.FixtureRequest) -> str:
    """An id that is the same in every worker of one run."""
    return str(getattr(request.config, "workerinput", {}).get("testrunuid") or os.urandom(16).hex())
