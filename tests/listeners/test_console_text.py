import io
import os
import re
import subprocess
import sys

import pytest
from made_up import (
    ABORTED,
    FAILED,
    HOSTILE,
    SEGFAULT,
    SKIPPED,
    Run,
    Terminal,
    console,
    leaf,
    node,
    report_of,
    shop,
)

import paramixel as px
from paramixel.listeners.totals import totals

SHOP = """\
  Running 5 tests on 2 workers
     PASS [  0.200s] cart/add
     FAIL [  0.100s] cart/discount
    CRASH [  0.200s] resize
     SKIP [  0.012s] pay/refund (no sandbox key)
    FLAKY [  0.100s] pay/charge (passed on try 2)

--- FAIL cart/discount ---
AssertionError: expected 90
captured stdout:
    applying SPRING
rerun: paramixel run cart/discount

--- CRASH resize ---
worker 1 was killed by SIGSEGV
File "image.py", line 3
rerun: paramixel run resize

    FLAKY [  0.100s] pay/charge: passed on try 2; try 1: no answer
     FAIL [  0.100s] cart/discount: expected 90
    CRASH [  0.200s] resize: killed by SIGSEGV
  Summary [  1.000s] 5 tests: 2 passed (1 flaky), 2 failed (1 crashed), 1 skipped
"""


def test_a_run_in_a_pipe():
    assert console(shop()) == SHOP


def test_quiet_keeps_only_what_needs_attention():
    kept = [line for line in SHOP.splitlines() if line.split()[:1] not in (["Running"], ["PASS"], ["SKIP"])]
    assert console(shop(quiet=True)).splitlines() == kept


def test_verbose_adds_the_start_method_hooks_workers_and_failed_tries():
    report = shop(verbose=True)
    report.start_method, report.start_reason = "spawn", "CUDA is initialised"
    text = console(report)
    assert "on 2 workers, started by spawn (CUDA is initialised)\n" in text
    assert "cart/open (before, worker 0)\n" in text
    assert "--- FAIL pay/charge (a failed try) ---\nOSError: no answer\n" in text


def test_the_seed_is_printed_even_when_quiet():
    assert "with seed 0 (--shuffle 0)" in console(shop(shuffle=0, quiet=True))


@pytest.mark.parametrize(
    ("tests", "expected"),
    [
        ([], "0 tests"),
        ([leaf("a")], "1 test: 1 passed"),
        ([leaf("a", duration=31)], "1 test: 1 passed (1 slow)"),
        ([leaf("a", ABORTED), leaf("b", SKIPPED)], "2 tests: 1 aborted, 1 skipped"),
        ([leaf("a", FAILED, **SEGFAULT, timed_out=True)], "1 test: 1 failed (1 timed out)"),
    ],
)
def test_totals(tests, expected):
    assert totals(report_of(*tests)) == expected


def test_a_cancelled_run_says_why_and_how_far_it_got():
    stuck = leaf("b", ABORTED)
    run = Run(report_of(leaf("a"), stuck, leaf("c", SKIPPED, ran=False)))
    run.report.cancelled, run.report.signal, run.busy = "SIGINT", 2, [stuck]
    run.wait(1)
    assert "Cancelled by SIGINT: 1 test still running" in run.stream.getvalue()
    text = run.finish().stream.getvalue()
    assert "SKIP" not in text
    assert text.endswith("2/3 tests: 1 passed, 1 aborted, 1 skipped\n")


def test_errors_warnings_durations_and_the_tree_come_before_the_last_line():
    report = shop(durations=1, tree=True)
    report.errors, report.warnings = ["worker 3 died\nat exit"], ["a leak"]
    text = console(report)
    assert "    ERROR worker 3 died\n          at exit\n" in text
    assert "  WARNING a leak\n" in text
    assert "  Slowest 1 duration\n     PASS [  0.200s] cart/add\n\n" in text
    assert px.TreeSummaryRenderer().render(report.root) in text
    assert "     PASS [  0.012s]     open (before)\n" in text
    assert text.endswith("1 skipped, 1 error\n")


def test_lost_teardown_and_failed_runs_of_a_hook_are_named():
    again = leaf("start", FAILED, role="before", message="port taken")
    hooks = leaf("start", role="before", attempts=[again]), leaf("stop", SKIPPED, role="after", lost=True)
    text = console(report_of(node("db", hooks[0], leaf("a", FAILED, **SEGFAULT), hooks[1])))
    assert "--- FAIL db/start (another run of this before) ---\nport taken\nrerun: paramixel run db\n" in text
    assert "     LOST [  0.012s] db/stop\n" in text


def test_a_failure_that_a_loop_absorbs_is_a_try():
    tries = leaf("a", FAILED, tentative=True, message="not yet"), leaf("a#2"), leaf("a#3", SKIPPED, ran=False)
    text = console(report_of(node("poll", *tries, kind="until", status=px.Status.PASSED)))
    assert "      TRY [  0.012s] poll/a (not yet)\n" in text
    assert "FAIL" not in text and "SKIP" not in text


def test_slow_lines_come_while_it_runs_and_need_few_wake_ups():
    test = leaf("export", started=10.0)
    run = Run(report_of(test))
    run.busy = [test]
    assert [run.wait(now) for now in (10, 30, 40, 41, 70)] == [20, 10, 30, 29, 30]
    slow = [line for line in run.stream.getvalue().splitlines() if "SLOW" in line]
    assert slow == ["     SLOW [>30.000s] export", "     SLOW [>60.000s] export"]


def test_a_sequence_between_two_quick_tests_is_not_slow():
    run = Run(report_of(node("steps", leaf("a", started=39.0))))
    run.busy = run.report.root.children
    run.wait(40)
    assert "SLOW" not in run.stream.getvalue()


@pytest.mark.parametrize("columns", [20, 40, 120])
def test_a_terminal_gets_a_display_that_fits_and_is_erased(columns, monkeypatch):
    monkeypatch.setenv("COLUMNS", str(columns))
    run = Run(shop(), Terminal())
    run.busy = [leaf("漢" * 100 + "[red]end", worker=1)]
    header = run.stream.getvalue()
    run.wait(0.1)
    assert run.stream.getvalue() == header
    run.wait(1.5)
    frame = run.stream.getvalue()[len(header) :]
    lines = re.sub(r"\r|\x1b\[[\d;]*\w", "", frame).splitlines()
    assert frame.endswith(f"\x1b[{len(lines)}A")
    assert max(len(line) + line.count("漢") for line in lines) <= columns
    if columns > 20:
        assert "0/5, 1 running" in lines[0] and "worker 1" in lines[1] and "[red]end" in lines[1]
    assert run.finish().stream.getvalue()[len(header + frame) :].startswith("\r\x1b[J")


@pytest.mark.parametrize("settings", [{"capture": False}, {"processes": 0}])
def test_no_display_when_tests_write_to_the_terminal(settings):
    run = Run(shop(**settings), Terminal())
    run.wait(5)
    assert "\x1b[J" not in run.finish().stream.getvalue()


def test_no_color(monkeypatch):
    assert "\x1b[32m     PASS\x1b[0m" in Run(shop(), Terminal()).finish().stream.getvalue()
    monkeypatch.setenv("NO_COLOR", "1")
    assert Run(shop(), Terminal()).finish().stream.getvalue() == SHOP
    run = Run(shop(), Terminal())
    run.wait(5)
    assert not re.search(r"\x1b\[(\d+;)*[39]\d", run.stream.getvalue())


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
def test_hostile_text_stays_text(encoding):
    fields = dict.fromkeys(("message", "traceback", "stdout", "stderr"), HOSTILE)
    report = report_of(leaf(HOSTILE + "\n"), leaf(HOSTILE, FAILED, **fields), tree=True, durations=0)
    report.warnings = report.errors = [HOSTILE]
    text = Run(report, io.TextIOWrapper(io.BytesIO(), encoding)).finish().stream.buffer.getvalue().decode()
    assert text.replace("\n", "").isprintable()
    assert r"\x1b[2J\x9b\x00\r\ud800" in text


@pytest.mark.parametrize("encoding", ["utf-8", "ascii"])
@pytest.mark.parametrize("id", ["a b", "it's $(x) `y` *!", "-k", "a\n\x1b'\\0", "é", "\udcff1", "a#2"])
def test_the_rerun_command_gives_a_shell_the_exact_id(id, encoding):
    stream = Run(report_of(leaf(id, FAILED)), io.TextIOWrapper(io.BytesIO(), encoding)).finish().stream
    command = re.search(rb"^rerun: (.*)$", stream.buffer.getvalue(), re.M)[1]
    echoed = subprocess.check_output(["bash", "-c", b"paramixel() { printf '%s\\0' \"$@\"; }; " + command])
    assert echoed.split(b"\0")[:-1] == [b"run", *[b"--"] * id.startswith("-"), os.fsencode(id)]


def test_an_id_that_no_command_can_hold_reruns_its_parent():
    assert "rerun: paramixel run suite\n" in console(report_of(node("suite", leaf("a\0", FAILED))))


def test_a_tree_run_from_python_has_no_rerun_command():
    assert "rerun" not in console(report_of(leaf("a", FAILED), root="mine"))


def test_stdout_is_bound_when_the_run_starts(capsys, monkeypatch):
    run = Run(shop(), listener=px.default_listener())
    monkeypatch.setattr(sys, "stdout", io.StringIO())
    run.finish()
    assert capsys.readouterr().out == SHOP


def test_a_closed_pipe_is_silent_and_rich_is_not_imported():
    script = """if True:
        import sys, made_up, paramixel
        made_up.Run(made_up.shop(), listener=paramixel.default_listener()).finish()
        made_up.Run(made_up.shop(), made_up.Terminal()).finish()
        sys.exit(7 + ("rich" in sys.modules))
    """
    read, write = os.pipe()
    os.close(read)
    with open(write, "wb") as stdout:
        done = subprocess.run(
            [sys.executable, "-c", script],
            stdout=stdout,
            stderr=subprocess.PIPE,
            cwd=os.path.dirname(__file__),
        )
    assert (done.returncode, done.stderr) == (7, b"")


class Names(px.Listener):
    def __init__(self):
        self.seen = []

    def after_action(self, result):
        self.seen.append(result.name)


def test_a_composite_takes_varargs_or_a_list():
    one, other = Names(), Names()
    for composite in (px.CompositeListener(one, other), px.CompositeListener([one, other])):
        assert composite.parts() == [one, other]
        composite.after_action(leaf("a"))
    assert one.seen == other.seen == ["a", "a"]


def test_a_composite_with_its_own_hook_is_not_expanded():
    class Own(px.CompositeListener):
        def skip_action(self, result):
            pass

    own = Own(Names())
    assert own.parts() == [own]


def test_a_safe_listener_reports_once_and_goes_on(capsys):
    safe = px.SafeListener(Names())
    for result in (None, None, leaf("a")):
        safe.after_action(result)
    assert safe.listeners[0].seen == ["a"]
    assert capsys.readouterr().err.count("Names.after_action raised AttributeError") == 1


@pytest.mark.parametrize(
    ("fields", "settings", "flags"),
    [
        ({}, {"timeout": 2, "max_memory": "1G"}, ""),
        ({"timed_out": True}, {"timeout": 0.5}, "--timeout 0.5 "),
        (SEGFAULT, {"max_memory": "1G", "isolate": True}, "--isolate --max-memory 1024M "),
        (
            {},
            {"framework": "unittest", "start_method": "spawn"},
            "--framework unittest --start-method spawn ",
        ),
    ],
)
def test_the_rerun_command_keeps_the_settings_that_the_failure_rests_on(fields, settings, flags):
    assert f"rerun: paramixel run {flags}a\n" in console(report_of(leaf("a", FAILED, **fields), **settings))


def test_definitions_are_named_but_their_values_are_not_shown():
    text = console(report_of(leaf("a", FAILED), define={"token": "secret"}))
    assert "also defined token" in text
    assert "secret" not in text


@pytest.mark.parametrize(("pid", "is_hinted"), [(100, True), (101, False)])
def test_a_crash_after_other_tests_in_its_process_gets_a_hint(pid, is_hinted):
    text = console(report_of(leaf("a", pid=pid), leaf("b", FAILED, **SEGFAULT, started=0.5)))
    assert ("run with --isolate" in text) == is_hinted


@pytest.mark.parametrize(("count", "named"), [(7, "".join(f"s/{n} " for n in range(7)) + "s/p/b"), (8, "s")])
def test_the_rerun_command_names_earlier_steps_or_else_their_sequence(count, named):
    steps = [leaf(str(number), started=0.01) for number in range(count)]
    failing = node("p", leaf("a"), leaf("b", FAILED))
    sequence = node(
        "s", leaf("up", role="before"), *steps, failing, leaf("z", SKIPPED, ran=False), dependent=True
    )
    assert f"rerun: paramixel run {named}\n" in console(report_of(sequence))
