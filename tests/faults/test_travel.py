"""Results travel."""

import json
import subprocess
import sys
import threading
import traceback
from xml.etree import ElementTree

import pytest

import paramixel as px
from tests.helpers import run


class NeedsTwo(Exception):
    def __init__(self, first, second):
        super().__init__(f"{first} and {second}")


class Unprintable(Exception):
    def __str__(self):
        raise RuntimeError


def holds_a_lock():
    error = ValueError("with a lock")
    error.lock = threading.Lock()
    raise error


def cannot_be_unpickled():
    raise NeedsTwo(1, 2)


def unprintable():
    raise Unprintable


def own_cause():
    error = KeyError("loop")
    raise error from error


def group():
    try:
        _ = 1 + {}["inner"]
    except KeyError as error:
        raise BaseExceptionGroup("several", [error, SystemExit(3)]) from None


def deep(levels=0):
    return deep(levels + 1)


def syntax():
    compile("1 +", "<text>", "eval")


def undecodable():
    b"\xff".decode()


@pytest.mark.parametrize(
    "raises", [holds_a_lock, cannot_be_unpickled, unprintable, own_cause, group, deep, syntax, undecodable]
)
def test_an_awkward_exception_is_shown_as_python_would(raises, start_method):
    with pytest.raises(BaseException) as caught:
        raises()
    expected = traceback.format_exception(caught.value.with_traceback(caught.tb.tb_next))
    result = run(raises, start_method=start_method).root
    if raises is deep:
        assert "Previous line repeated" in result.traceback
    else:
        assert result.traceback == "".join(expected)
    assert result.message.startswith(caught.type.__name__)
    assert type(result.exception) is caught.type
    assert traceback.extract_tb(result.exception.__traceback__)[-1].name == raises.__name__


def test_exceptions_survive_tblibs_own_pickling_support():
    def raises():
        from tblib import pickling_support

        pickling_support.install()
        own_cause()

    assert type(run(raises).root.exception) is KeyError


def test_a_function_that_travels_by_value_keeps_its_source():
    def local():
        raise ValueError("from " + "here")

    assert 'raise ValueError("from " + "here")' in run(local, start_method="spawn").root.traceback


def test_an_exception_class_from_main_is_the_parents_own_and_unchanged(tmp_path, start_method):
    script = tmp_path / "script.py"
    script.write_text(f"""
import paramixel as px
class Mine(Exception):
    colour = "blue"
def raises():
    Mine.colour = "red"
    raise Mine("mine")
error = px.Runner(px.Configuration(start_method={start_method!r}), px.Listener()).run(raises).exception
assert (type(error), Mine.colour, str(error)) == (Mine, "blue", "mine")
""")
    subprocess.run([sys.executable, script], check=True, timeout=60)


def test_hostile_text_stays_text(project):
    outcome = project.run(
        r"""
        TEXT = "\ud800\x00\x1b[31m]]><script>alert(1)</script>"
        def hostile():
            print(TEXT)
            os.write(2, b"\xff\xfe")
            raise ValueError(TEXT)
        runs(px.Direct(TEXT, hostile))
        """,
        *("--report=r.xml", "--report=r.html", "--report=r.txt"),
    )
    assert outcome.code == 1 and "\x1b" not in outcome.output
    assert "<script>alert(1)" in json.dumps(outcome.report)
    assert "<script>alert(1)" in "".join(ElementTree.parse(project.folder / "r.xml").getroot().itertext())
    assert "<script>alert(1)" not in (project.folder / "r.html").read_text()


def test_a_flood_of_output_keeps_its_ends_and_bounded_space():
    def floods():
        import os

        from tests.helpers import wait_until

        print("START")
        for _ in range(32):
            for _ in range(64):
                os.write(1, bytes(2**20))
            wait_until(lambda: os.fstat(1).st_blocks * 512 < 2**24)
        print("END")
        px.fail()

    result = run(floods).root
    assert result.message == ""
    assert (
        result.stdout.startswith("START") and result.stdout.endswith("END\n") and len(result.stdout) < 2**20
    )
    assert f"{2**31 + 10 - 2**19} bytes dropped" in result.stdout


def test_patched_modules_do_not_reach_the_runner(project, mode):
    source = """
        import builtins, io, pickle
        def patches():
            time.time = time.monotonic = time.perf_counter = time.clock_gettime = lambda *_: 1e9
            os.chdir("/")
            os.write = os.read = os.getpid = os.lseek = os.dup2 = os.getcwd = None
            pickle.dumps = builtins.open = None
            sys.stdout = io.StringIO()
        def fails(): raise ValueError("still shown")
        def sleeps(): time.sleep(600)
        runs(suite(patches, fails, px.Timeout("limit", sleeps, seconds=LIMIT)))
    """
    # Again with a longer limit if a busy machine let it run out before its test had started.
    for limit in ("0.2", "3", "12"):
        outcome = project.run(source.replace("LIMIT", limit), "--report=relative.json", *mode)
        if outcome["sleeps"]["status"] != "skipped":
            break
    assert outcome.failed() == {"fails", "sleeps"}
    assert "still shown" in outcome["fails"]["traceback"] and outcome["sleeps"]["timed_out"]
    assert all(0 <= node.get("duration", 0) < 60 for node in outcome.nodes.values())
    assert (project.folder / "relative.json").exists()
