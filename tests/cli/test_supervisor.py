import json
import os
import signal
import sys

import pytest

from tests.helpers import is_gone, wait_until

PASSES = "px.Noop('it')"
SENDERS = pytest.mark.parametrize("send", [os.kill, os.killpg])
SIGNALS = pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])


@pytest.mark.parametrize("command", ["run", "list"])
def test_a_crash_on_import_names_the_file_and_shows_the_stack(project, command):
    project.write("native.py", "import ctypes\ndef load():\n    ctypes.string_at(0)\n")
    project.factory(PASSES, "log('imported')\nimport native\nnative.load()")
    error = project.run(command, code=2).stderr
    assert error.startswith("paramixel: test_it.py: killed by SIGSEGV on import\n")
    assert error.index('test_it.py", line 8') < error.index('native.py", line 3')
    assert "paramixel/" not in error and "importlib" not in error
    assert project.take_log() == ["imported"]


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("os._exit(0)", "exited with code 0 on import"),
        ("raise SystemExit(0)", "SystemExit"),
        ("os.kill(os.getpid(), signal.SIGKILL)", "killed by SIGKILL on import"),
        ("os.kill(os.getpid(), signal.SIGTERM)", "killed by SIGTERM on import"),
    ],
)
def test_an_exit_on_import_is_no_pass(project, statement, message):
    project.factory(PASSES, statement)
    error = project.run("run", code=2).stderr
    assert "test_it.py" in error and message in error


@pytest.mark.parametrize(
    ("tree", "setup", "message"),
    [
        ("px.Direct('it', lambda: os._exit(0))", "", "exited with code 0 during the run"),
        (PASSES, "import atexit; atexit.register(os._exit, 0)", "exited with code 0 as it exited"),
        (PASSES, "import atexit; atexit.register(os.abort)", "was killed by SIGABRT as it exited"),
    ],
)
def test_any_other_death_of_the_main_process_fails(project, tree, setup, message):
    project.factory(tree, setup)
    assert message in project.run("run", "-n0", code=1).stderr


@SENDERS
@SIGNALS
def test_a_signal_during_import(project, send, number):
    project.factory(PASSES, "log('importing')\nwhile True: time.sleep(0.05)")
    process = project.start("run")
    project.wait_for_log("importing")
    send(process.pid, number)
    done = project.finish(process)
    assert done.returncode == 128 + number
    assert done.stderr.startswith(f"paramixel: stopped by {number.name}")
    assert done.stderr.count("\n") == 1


def test_a_second_signal_ends_an_import_that_is_deaf(project):
    project.factory(PASSES, "signal.pthread_sigmask(0, signal.valid_signals())\nlog('deaf')\ntime.sleep(600)")
    process = project.start("run")
    project.wait_for_log("deaf")
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGTERM)
    done = project.finish(process)
    assert done.returncode in (130, 143)
    assert "while importing test_it.py" in done.stderr


WAITS = """
    signal.signal(signal.SIGUSR1, signal.SIG_IGN)
    def stuck():
        log(os.getpid())
        log("running")
        while True: time.sleep(0.05)
    def after():
        log("tearing down")
        while not os.path.exists("go on"):
            time.sleep(0.01)
        log("torn down")
"""
WAITING = "px.Container('c', [stuck], after=after)"


@SENDERS
@SIGNALS
def test_one_signal_counts_once(project, send, number):
    project.factory(WAITING, WAITS)
    process = project.start("run", "--report", "out.json", "--grace", "60")
    project.wait_for_log("running")
    send(process.pid, number)
    project.wait_for_log("tearing down")
    project.write("go on", "")
    assert project.finish(process).returncode == 128 + number
    assert project.take_log()[-1] == "torn down"
    assert json.loads(project.read("out.json"))["counts"]["aborted"] == 1


@SENDERS
def test_a_second_signal_kills(project, send):
    project.factory(WAITING, WAITS)
    process = project.start("run", "--grace", "600")
    project.wait_for_log("running")
    send(process.pid, signal.SIGINT)
    project.wait_for_log("tearing down")
    send(process.pid, signal.SIGTERM)
    done = project.finish(process)
    assert (done.returncode, done.stderr) == (130, "")
    assert is_gone(int(project.take_log()[0]))


def test_killing_the_supervisor_ends_everything(project):
    project.factory(WAITING, "    log(os.getpid())" + WAITS)
    process = project.start("run")
    project.wait_for_log("running")
    process.kill()
    main, worker = map(int, project.take_log()[:2])
    wait_until(lambda: is_gone(main) and is_gone(worker))


@pytest.mark.parametrize(("ending", "code"), [("", 0), ("os.abort()", 2)])
def test_processes_left_by_an_import_are_ended(project, ending, code):
    daemon = "['sh', '-c', 'trap \"\" TERM; sleep 600 & echo $! >> log'], start_new_session=True"
    setup = (
        f"import subprocess\nlog(subprocess.Popen(['sleep', '600']).pid)\nsubprocess.run({daemon})\n{ending}"
    )
    project.factory(PASSES, setup)
    project.run("run", code=code)
    assert [is_gone(int(pid)) for pid in project.take_log()] == [True, True]


def test_a_child_inherited_from_the_shell_is_left_alone(project):
    project.factory(PASSES)
    command = f"'{sys.executable}' -m paramixel run"
    done = project.run(program=("bash", "-c", f"exec {command} > >(cat; echo the end)"))
    assert done.stdout.endswith("1 passed\nthe end\n")


def test_atexit_handlers_run_once_and_open_files_are_finalised(project):
    setup = """
        import atexit, tempfile
        atexit.register(log, "at exit")
        scratch = tempfile.NamedTemporaryFile(dir=".", suffix=".scratch")
    """
    project.factory("px.Parallel('p', [px.Noop('a'), px.Noop('b')])", setup)
    project.run("run", "-n2")
    assert project.take_log() == ["at exit"]
    assert list(project.folder.glob("*.scratch")) == []


@pytest.mark.parametrize("kind", ["threading.Thread", "multiprocessing.get_context('fork').Process"])
def test_the_exit_does_not_wait_for_ever(project, kind):
    setup = f"""
        import atexit, multiprocessing, threading
        atexit.register(log, "at exit")
        {kind}(target=time.sleep, args=[600], name="poller").start()
    """
    project.factory(PASSES, setup)
    done = project.run("run", "-n0", "--grace", "0.1")
    assert ("'poller'" in done.stderr) == (kind == "threading.Thread")
    assert project.take_log() == ["at exit"]


def test_an_import_that_forks_gives_one_run(project):
    project.factory("px.Direct('it', lambda: log('ran'))", "if pid := os.fork():\n    os.waitpid(pid, 0)")
    project.run("run")
    assert project.take_log() == ["ran"]


@pytest.mark.parametrize(("words", "code"), [(["run"], 1), (["list"], 0), (["list", "--json"], 0)])
def test_a_closed_stdout_is_no_error(project, words, code):
    project.factory("px.Parallel('p', [px.Direct('it', px.fail), *[px.Noop('ok')] * 5000])")
    process = project.start(*words)
    process.stdout.close()
    assert (process.stderr.read(), process.wait()) == ("", code)


def test_coverage_keeps_the_main_processes_data(project):
    coverage = pytest.importorskip("coverage")
    project.factory("px.Direct('it', lambda: __import__('covered'))")
    project.write("covered.py", "x = 1\n")
    project.run("run", "-n0", program=(sys.executable, "-m", "coverage", "run", "-m", "paramixel"))
    data = coverage.CoverageData(str(project.folder / ".coverage"))
    data.read()
    assert data.lines(str(project.folder / "covered.py")) == [1]


@pytest.mark.parametrize("command", ["run", "list"])
def test_without_standard_streams(project, command):
    project.factory("px.Direct('it', lambda: print('hello'))")
    project.run(program=("sh", "-c", f"exec '{sys.executable}' -m paramixel {command} <&- >&- 2>&-"))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_strict_interpreter_flags_raise_no_warning(project, method):
    project.factory(PASSES)
    program = (sys.executable, "-X", "dev", "-W", "error", "-m", "paramixel")
    assert project.run("run", "--start-method", method, program=program).stderr == ""
