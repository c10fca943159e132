import signal

import pytest

from tests.helpers import wait_until
from tests.pytest_plugin.conftest import PYTEST

SERVER = """
import paramixel as px

@px.run_fixture
def folder(tmp_path_factory):
    log("folder up")
    yield tmp_path_factory.mktemp("data")
    log("folder down")

@px.run_fixture
def server(folder):
    log("server up"); log(f"pid {os.getpid()}")
    yield {"folder": folder, "pid": os.getpid()}
    log("server down")

@pytest.fixture(scope="session")
def client(server):
    yield server
    log("client down")
"""


@pytest.mark.parametrize("flags", [["--start-method=fork"], ["--start-method=spawn"], ["--isolate"]])
def test_it_is_set_up_once_and_torn_down_last_even_after_crashes(suite, flags):
    tests = """
    def test_dies(client): segfault()
    def test_lives(client):
        os.kill(client["pid"], 0)
        assert client["folder"].is_dir() and client["pid"] != os.getpid()
    """
    suite.write(conftest=SERVER, test_a=tests, test_b=tests)
    assert suite.run(*flags).counts == {"passed": 2, "failed": 2}
    lines = [line for line in suite.log.lines() if not line.startswith("pid")]
    assert lines[:2] + lines[-2:] == ["folder up", "server up", "server down", "folder down"]
    assert set(lines[2:-2]) == {"client down"}
    suite.assert_logged_processes_are_gone()


def test_it_is_a_session_fixture_in_a_serial_run_and_is_not_made_unless_used(suite):
    suite.write(
        conftest=SERVER,
        test_a="def test_uses(server): assert server['pid'] == os.getpid()\ndef test_not(): pass",
    )
    assert suite.run("-k", "test_not").code == 0
    assert suite.take_log() == []
    assert suite.serial().code == 0
    assert suite.take_log()[-2:] == ["server down", "folder down"]


def test_it_can_be_overridden_and_asked_for_at_run_time(suite):
    suite.write(
        conftest=SERVER,
        test_a="""
        @pytest.fixture
        def server(server): return server["pid"]
        def test_it(request): assert isinstance(request.getfixturevalue("server"), int)
        """,
    )
    assert suite.run().code == 0


@pytest.mark.parametrize(
    ("body", "counts", "message"),
    [
        ("1 / 0", {"error": 2, "passed": 1}, "the run fixture shared failed: ZeroDivisionError"),
        ("pytest.skip('no docker')", {"skipped": 2, "passed": 1}, "no docker"),
        ("return (n for n in ())", {"error": 2, "passed": 1}, "must give a value that can be pickled"),
        ("segfault()", {"error": 3, "passed": 1}, "holds the run fixtures died: killed by SIGSEGV"),
        ("yield; 1 / 0", {"error": 1, "passed": 3}, "the teardown of a run fixture failed"),
        ("yield; segfault()", {"error": 1, "passed": 3}, "holds the run fixtures died: killed by SIGSEGV"),
        ("hang()", {"error": 3, "passed": 1}, "did not end in time"),
    ],
)
def test_its_faults_are_reported(suite, body, counts, message):
    suite.write(
        conftest=f"import paramixel as px\n@px.run_fixture\ndef shared(): log('tried'); {body}",
        test_a="def test_a(shared): pass",
        test_b="def test_b(shared): pass\n@pytest.mark.time_limit(0)\ndef test_c(): pass",
    )
    hangs = body.count("hang")
    outcome, _ = suite.with_enough_time(
        lambda limit: suite.run("-rs", *[f"--time-limit={limit + 1}", "--grace=1"] * hangs), hangs
    )
    assert outcome.counts == counts
    assert outcome.code == int("error" in counts)
    assert message in outcome
    assert suite.log.lines() == ["tried"]


def test_it_is_torn_down_after_ctrl_c(suite):
    suite.write(conftest=SERVER, test_a="def test_it(server): log('stuck'); wait_for('never')")
    process = suite.start(*PYTEST, "--processes=2")
    wait_until(lambda: "stuck" in suite.log.lines())
    process.send_signal(signal.SIGINT)
    assert suite.finish(process).code == 2
    assert suite.log.lines()[-2:] == ["server down", "folder down"]
