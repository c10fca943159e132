import asyncio
import pickle
import shutil
import signal
import socket
import subprocess
import sys

import pytest

import paramixel as px
from paramixel.adapters.dask.pumping import pump
from tests.helpers import PATIENCE

QUICK_TO_GIVE_UP = {"DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT": "200ms"}


@pytest.fixture
def refusal(suite, log):
    """The one error that a run gets, before any test has run."""
    suite.tree("px.Direct('t', lambda: log('ran'))")

    def refusal(*words, **options):
        done = suite.run(*words, code=2, **options)
        assert not log.lines()
        assert 'File "' + px.__path__[0] not in done.stderr
        return done.stderr

    return refusal


def test_an_unreachable_scheduler(refusal):
    pytest.importorskip("distributed")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        error = refusal("run", "--dask", address, env=QUICK_TO_GIVE_UP)
    assert f"cannot reach the Dask scheduler at {address}" in error


def test_ctrl_c_while_waiting_for_the_scheduler(suite):
    pytest.importorskip("distributed")
    suite.tree("px.Noop('t')")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        mute.settimeout(PATIENCE)
        process = suite.start("run", "--dask", f"tcp://127.0.0.1:{mute.getsockname()[1]}")
        with mute.accept()[0]:
            process.send_signal(signal.SIGINT)
            assert suite.finish(process).returncode == 130


def test_a_malformed_address(refusal):
    pytest.importorskip("distributed")
    assert "cannot reach the Dask scheduler at smoke://x" in refusal("run", "--dask", "smoke://x")


def test_without_the_extra(refusal):
    script = "import sys; sys.modules['distributed'] = None; from paramixel.__main__ import main; main()"
    error = refusal("run", "--dask", "tcp://127.0.0.1:1", program=[sys.executable, "-c", script])
    assert "paramixel[dask]" in error


def test_no_workers_stops_the_local_tests_too(own_cluster, suite, refusal):
    remote = f"px.Parallel('p', [px.Noop('n')], scheduler=px.DaskScheduler({own_cluster(0).address!r}))"
    suite.tree(f"px.Sequential('s', [lambda: log('ran'), {remote}])")
    assert "has no workers" in refusal("run")


@pytest.mark.parametrize(
    ("preload", "message"),
    [
        (
            "from distributed.comm.core import Comm; info = Comm.handshake_info;"
            "Comm.handshake_info = lambda self, info=info: {**info(self), 'python': (3, 9, 0)}",
            "has Python 3.9 and this run has 3.",
        ),
        ("import sys; sys.modules['paramixel'] = None", "paramixel is not installed on the Dask worker"),
    ],
    ids=["another Python", "no Paramixel"],
)
def test_an_unfit_worker(own_cluster, refusal, preload, message):
    assert message in refusal("run", "--dask", own_cluster(1, preload=[preload]).address)


@pytest.mark.parametrize("start", ["command", "script"])
def test_a_package_that_the_workers_lack(cluster, suite, refusal, tmp_path, start):
    installed = tmp_path / "site-packages"
    installed.mkdir()
    (installed / "only_at_home.py").write_text("def check(): pass")
    environment = {"PYTHONPATH": str(installed)}
    tree = "px.Sequential('s', [lambda: log('ran'), only_at_home.check])"
    if start == "command":
        suite.tree(tree, "import only_at_home")
        error = refusal("run", "--dask", cluster.address, env=environment)
    else:
        run = f"px.Runner(px.Configuration(dask={cluster.address!r})).run({tree})"
        suite.module(f"import only_at_home\ntry: {run}\nexcept px.ConfigurationException as e: exit(str(e))")
        error = suite.run("test_it.py", program=[sys.executable], env=environment, code=1).stderr
    assert "cannot run these tests" in error and "No module named 'only_at_home'" in error


def test_an_import_that_crashes_only_there(cluster, suite, refusal):
    suite.tree("px.Direct('t', lambda: log('ran'))", "if 'mirror' in __file__: ctypes.string_at(0)")
    error = refusal("run", "--dask", cluster.address)
    assert "killed by SIGSEGV on start-up" in error and f"{suite.folder}/test_it.py" in error


@pytest.mark.skipif(not shutil.which("openssl"), reason="it makes the certificate")
def test_dasks_tls_settings_apply(own_cluster, suite, tmp_path):
    key, certificate = str(tmp_path / "key.pem"), str(tmp_path / "certificate.pem")
    request = ["req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", "/CN=dask", "-days", "1"]
    subprocess.run(
        ["openssl", *request, "-keyout", key, "-out", certificate], check=True, capture_output=True
    )
    tls = {"DASK_DISTRIBUTED__COMM__REQUIRE_ENCRYPTION": "True"}
    tls["DASK_DISTRIBUTED__COMM__TLS__CA_FILE"] = certificate
    for role in "SCHEDULER", "WORKER", "CLIENT":
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__KEY"] = key
        tls[f"DASK_DISTRIBUTED__COMM__TLS__{role}__CERT"] = certificate
    cluster = own_cluster(1, tls)
    assert cluster.address.startswith("tls://127.0.0.1:")
    suite.tree("px.Direct('t', lambda ctx: ctx.store.update(a=1))")
    assert "1 passed" in suite.on(cluster, env=tls).stdout
    assert "cannot reach the Dask scheduler" in suite.on(cluster, env=QUICK_TO_GIVE_UP, code=2).stderr


def test_a_scheduler_is_its_address():
    scheduler = px.DaskScheduler("tcp://127.0.0.1:1")
    assert {scheduler, pickle.loads(pickle.dumps(scheduler))} == {scheduler}
    with pytest.raises(px.PolicyException, match="Client or an address, not None"):
        px.DaskScheduler(None)


def test_a_transport_that_only_carries_messages():
    """As Dask's WebSocket one does. That listens on every interface, so an echo stands in for it."""
    pytest.importorskip("distributed")

    class Echo(asyncio.Queue):
        read, write = asyncio.Queue.get, asyncio.Queue.put

        async def close(self):
            pass

    async def round_trip(data):
        ours, theirs = socket.socketpair()
        pumping = asyncio.create_task(pump(Echo(), theirs))
        reader, writer = await asyncio.open_connection(sock=ours)
        writer.write(data)
        echoed = await reader.readexactly(len(data))
        writer.close()
        await pumping
        return echoed

    data = bytes(range(256)) * 4096
    assert asyncio.run(round_trip(data)) == data
