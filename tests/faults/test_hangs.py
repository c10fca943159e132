"""Something hangs or stays behind."""

import os
import signal

import psutil
import pytest

from tests.helpers import wait_until


def test_a_limit_ends_whatever_a_test_is_stuck_in(project, mode):
    outcome = project.run(
        """
        def sleeps(): hang()
        def holds_gil(): faulty.hold_gil()
        def blocks_signals():
            signal.pthread_sigmask(signal.SIG_BLOCK, signal.valid_signals())
            time.sleep(600)
        def stops_itself():
            while True: os.kill(os.getpid(), signal.SIGSTOP)
        def swallows():
            while True:
                try: hang()
                except BaseException: pass
        def returns_when_interrupted():
            try: hang()
            except BaseException: pass
        stuck = [sleeps, holds_gil, blocks_signals, stops_itself, swallows, returns_when_interrupted]
        runs(px.Parallel("all", [suite(each, after=log.step("after")) for each in stuck]))
        """,
        *("--timeout=1", "--grace=0.5", "-n6", *mode),
    )
    assert len(outcome.failed()) == outcome.report["counts"]["failed"] == 6
    for name in outcome.failed():
        assert outcome[name]["timed_out"] and f"in {name}" in outcome[name]["traceback"], name
    assert project.log.lines() == ["after"] * 6


def test_an_earlier_time_limit_does_not_cost_a_test_its_stack(project, mode):
    outcome = project.run(
        """
        def holds_gil(): faulty.hold_gil()
        waiting = px.Timeout("first", px.Parallel("p", [hang, hang]), seconds=0.3)
        runs(suite(waiting, px.Timeout("second", holds_gil, seconds=1)))
        """,
        *("--grace=0.2", *mode),
    )
    assert "in holds_gil" in outcome["holds_gil"]["traceback"]


def test_an_isolated_test_that_is_killed_as_it_exits_keeps_its_stack(project):
    outcome = project.run(
        """
        def lingers():
            atexit.register(time.sleep, 600)
            hang()
        runs(suite(px.Timeout("t", lingers, seconds=1)))
        """,
        *("--grace=0.2", "--isolate"),
    )
    assert "in lingers" in outcome["lingers"]["traceback"]


def test_taking_the_stack_does_not_crash_a_test_with_a_busy_thread(project):
    outcome = project.run(
        """
        import ast, json, re
        def churn():
            while True:
                json.dumps({"a": [1, {"b": [2]}]}, indent=1), ast.unparse(ast.parse("[a + 1 for a in b]"))
                re.purge(), re.compile("(a|b)*c{2,3}")
        def stuck():
            if threading.active_count() == 1: threading.Thread(target=churn, daemon=True).start()
            hang()
        runs(px.Parallel("s", [px.Timeout(f"t{n}", stuck, seconds=0.05) for n in range(30)]))
        """,
        "--grace=60",
    )
    assert all(outcome[f"t{number}"]["timed_out"] for number in range(30))
    assert "SIGSEGV" not in outcome.output and "Another thread" in outcome.output


def test_a_crash_while_the_last_stack_is_taken_is_shown_as_the_kill(project):
    outcome = project.run(
        """
        from paramixel.process.linux import INTERRUPT, LAST_CALL
        def deaf():
            signal.signal(INTERRUPT, signal.SIG_IGN)
            signal.signal(LAST_CALL, lambda *_: faulty.segfault())
            hang()
        runs(suite(px.Timeout("t", deaf, seconds=0.3)))
        """,
        "--grace=0",
    )
    assert outcome.failed() == {"deaf"} and outcome["t"]["timed_out"]
    assert "SIGSEGV" not in outcome.output and "Fatal" not in outcome.output


def test_a_test_that_ends_just_as_its_grace_period_does_harms_no_other(project):
    outcome = project.run(
        """
        def ending_after(seconds):
            def late():
                try: hang()
                except KeyboardInterrupt: time.sleep(seconds)
            return px.Timeout("t", late, seconds=0.02)
        def slow(): time.sleep(0.005)
        runs(px.Parallel("s", [each for n in range(30) for each in (ending_after(0.016 + n / 6000), slow)]))
        """,
        "--grace=0.02",
    )
    assert [each["status"] for each in outcome["s"]["children"]] == ["failed", "passed"] * 30
    assert not outcome.report["errors"]


def test_a_timeout_fails_what_runs_skips_the_rest_and_tears_down(project):
    outcome = project.run(
        """
        cases = [px.Direct("one", hang), px.Direct("two", faulty.hold_gil), px.Noop("queued")]
        steps = [px.Parallel("p", cases), px.Noop("later")]
        body = px.Container("c", steps, after=log.step("after"), policy=px.Policy(dependent=False))
        runs(suite(px.Timeout("limit", body, seconds=1)))
        """,
        "--grace=0.2",
    )
    assert outcome.failed() == {"one", "two", "queued", "later"}
    assert [outcome[name]["timed_out"] for name in ("limit", "one", "two")] == [True] * 3
    assert [outcome[name]["status"] for name in ("queued", "later", "after")] == [
        "skipped",
        "skipped",
        "passed",
    ]


def test_the_clock_stops_while_the_body_waits_for_a_slot(project):
    outcome = project.run(
        """
        def occupies():
            time.sleep(2)
        def quick(): pass
        class Starts(px.AbstractAction):
            def run(self, context):
                context.run_async(occupies)
                context.run(px.Timeout("limit", px.Parallel("p", [quick]), seconds=1.5))
        runs(Starts("s"))
        """,
        "-n1",
    )
    assert outcome.code == 0, outcome.output


@pytest.mark.parametrize("stuck", ["hang", "faulty.hold_gil"])
def test_an_after_that_hangs_as_well_is_reported_too(project, stuck):
    outcome = project.run(
        f"""
        body = px.Container("c", [px.Direct("test", {stuck})], after=px.Direct("after", {stuck}))
        runs(suite(px.Timeout("limit", body, seconds=0.3)))
        """,
        "--grace=0.2",
    )
    assert outcome.failed() == {"test", "after"}
    assert outcome["test"]["timed_out"] and outcome["after"]["timed_out"]


def test_a_limit_under_threads_kills_the_worker(project):
    outcome = project.run(
        "runs(suite(px.Parallel('p', [px.Timeout('t', hang, seconds=0.2)], scheduler=px.ThreadPool(2))))",
        "--grace=0.2",
    )
    assert outcome.failed() == {"hang"}
    assert "in hang" in outcome["hang"]["traceback"]


def test_with_no_processes_a_limit_interrupts(project):
    outcome = project.run("runs(suite(px.Timeout('t', hang, seconds=0.2), after=log.step('after')))", "-n0")
    assert (outcome.failed(), outcome["hang"]["timed_out"]) == ({"hang"}, True)


def test_a_timeout_and_a_crash_are_retried(project, mode):
    outcome = project.run(
        """
        def third_time():
            [None, faulty.segfault, hang, passes][log.count("try")]()
        runs(suite(third_time))
        """,
        *("--retries=2", "--timeout=1", *mode),
    )
    assert (outcome.code, len(outcome["third_time"]["attempts"])) == (0, 2)
    assert "1 flaky" in outcome.output.splitlines()[-1]


CANCELLED = """
    def unit(name, stuck):
        steps = [log.step(f"{name} test", stuck), px.Noop(f"{name} rest")]
        return px.Container(name, steps, after=log.step(f"{name} after", AFTER))
    runs(px.Parallel("s", [unit("a", hang), unit("b", SECOND), unit("c", hang)]))
"""


@pytest.mark.parametrize(("number", "send"), [(signal.SIGINT, os.killpg), (signal.SIGTERM, os.kill)])
def test_the_first_signal_cancels_in_good_order(project, number, send, mode):
    project.write(CANCELLED.replace("AFTER", "None").replace("SECOND", "faulty.hold_gil"))
    process = project.start("--grace=0.3", *mode)
    wait_until(lambda: len(project.log.lines()) == 2)
    send(process.pid, number)
    outcome = project.finish(process)
    assert outcome.code == 128 + number
    assert sorted(project.log.lines()) == ["a after", "a test", "b after", "b test"]
    assert outcome.report["counts"] == {"passed": 0, "failed": 0, "skipped": 4, "aborted": 2}
    assert "in step" in outcome["a test"]["traceback"]


@pytest.mark.parametrize("stuck", ["hang", "faulty.hold_gil"])
def test_the_time_limit_covers_each_call_of_a_predicate_and_no_delay(project, stuck):
    outcome = project.run(
        f"""
        def polls(): {stuck}()
        delayed = px.Loop("delayed", passes, max_iterations=2, until=lambda: log.count("x") == 2, delay=1.5)
        runs(px.Parallel("all", [px.Conditional("stuck", passes, condition=polls), delayed]))
        """,
        "--timeout=1",
        "--grace=0.1",
    )
    assert (outcome["stuck"]["status"], outcome["delayed"]["status"]) == ("failed", "passed")
    assert outcome["stuck"]["timed_out"] and "in polls" in outcome["stuck"]["traceback"]


def test_a_predicate_that_is_cancelled_is_aborted(project):
    project.write("runs(px.Conditional('waits', passes, condition=lambda: log.add('asked') or hang()))")
    process = project.start()
    wait_until(project.log.lines)
    process.terminate()
    outcome = project.finish(process)
    assert (outcome["waits"]["status"], outcome.report["counts"]["failed"]) == ("aborted", 0)


AROUND_A_CANCELLED_TEST = {
    "unittest": """
        class Around(unittest.TestCase):
            def test_a(self): FIRST()
            def test_b(self): log.add("running"); faulty.hold_gil()
        """,
    "custom": """
        class Around(px.AbstractAction):
            def run(self, ctx): [ctx.run(child) for child in self.children]
        runs(Around("around", [lambda: FIRST(), log.step("running", hang)]))
        """,
    "futures": """
        class Around(px.AbstractAction):
            def run(self, ctx): [ctx.run_async(child).result() for child in self.children]
        runs(Around("around", [lambda: FIRST(), log.step("running", hang)]))
        """,
}


@pytest.mark.parametrize(("first", "status"), [("passes", "aborted"), ("px.fail", "failed")])
@pytest.mark.parametrize("kind", AROUND_A_CANCELLED_TEST)
def test_what_is_around_a_cancelled_test_aggregates_and_is_not_counted(project, kind, first, status):
    project.write(AROUND_A_CANCELLED_TEST[kind].replace("FIRST", first))
    process = project.start("--grace=0.3" if kind == "unittest" else "--grace=60")
    wait_until(project.log.lines)
    process.terminate()
    report = project.finish(process).report
    failed = int(status == "failed")
    assert report["counts"] == {"passed": 1 - failed, "failed": failed, "skipped": 0, "aborted": 1}
    assert report["root"]["status"] == status


@pytest.mark.parametrize("call", ["ctx.run(child)", "ctx.run_async(child).result()"])
def test_a_custom_composite_that_times_out_with_its_child_is_not_counted(project, call):
    outcome = project.run(
        f"""
        class Around(px.AbstractAction):
            def run(self, ctx): [{call} for child in self.children]
        runs(px.Timeout("limit", Around("around", [hang]), seconds=1))
        """
    )
    assert (outcome["around"]["timed_out"], outcome.report["counts"]["failed"]) == (True, 1)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_that_is_delivered_twice_counts_once(project, number):
    # So wide that no machine is slow enough to miss it.
    widened = (
        "import runpy, sys; from paramixel.model import echoes; echoes.ECHO_SECONDS = 600;"
        "del sys.argv[1:3]; runpy.run_module('paramixel', run_name='__main__')"
    )
    project.write(
        """
        def after():
            log.add("after")
            wait_until(lambda: "sent" in log.lines())
        runs(suite(log.step("test", hang), after=after))
        """
    )
    process = project.start("--timeout=600", python=("-c", widened))
    for send, line in ((os.kill, "test"), (os.killpg, "after"), (os.killpg, "after")):
        wait_until(lambda line=line: line in project.log.lines())
        send(process.pid, number)
    project.log.add("sent")
    outcome = project.finish(process)
    assert (outcome.code, outcome["after"]["status"]) == (128 + number, "passed")


def test_the_same_signal_counts_again_once_it_is_no_echo(project):
    project.write('runs(suite(log.step("test", hang), after=log.step("after", hang)))')
    process = project.start("--timeout=600")
    wait_until(project.log.lines)
    process.send_signal(signal.SIGINT)
    wait_until(lambda: "after" in project.log.lines())
    wait_until(lambda: process.send_signal(signal.SIGINT) or process.poll() is not None)
    assert project.finish(process).code == 130


@pytest.mark.parametrize("processes", ["-n0", "-n1"])
def test_the_second_signal_kills(project, processes):
    project.write(CANCELLED.replace("AFTER", "hang").replace("SECOND", "hang"))
    process = project.start("--grace=600", processes)
    wait_until(lambda: len(project.log.lines()) == 1)
    os.killpg(process.pid, signal.SIGINT)
    wait_until(lambda: len(project.log.lines()) == 2)
    os.killpg(process.pid, signal.SIGTERM)
    outcome = project.finish(process)
    assert (outcome.code, outcome["a after"]["status"], outcome["c test"]["status"]) == (
        130,
        "aborted",
        "skipped",
    )


def test_a_leaked_process_is_reported_and_ended(project, mode):
    outcome = project.run(
        """
        def leaks(): subprocess.Popen(["sleep", "601"], start_new_session=True)
        def daemonises(): subprocess.run("sleep 602 &", shell=True)
        def tidy(): subprocess.run(["true"])
        runs(suite(tidy, leaks, daemonises))
        """,
        *mode,
    )
    assert outcome.code == 0
    first, second = sorted(outcome.report["warnings"], key=lambda warning: "602" in warning)
    assert "s/leaks" in first and "sleep 601" in first and "sleep 602" in second


def test_a_process_with_no_command_line_as_on_its_way_out_is_ended_in_silence(project):
    outcome = project.run(
        """
        def starts():
            reading, writing = os.pipe()
            subprocess.Popen([""], executable="cat", stdin=reading, pass_fds=[writing])
        runs(suite(starts))
        """
    )
    assert (outcome.code, outcome.report["warnings"]) == (0, [])


def test_a_leak_is_never_blamed_on_a_later_test(project):
    outcome = project.run(
        """
        def first(): subprocess.Popen(["sleep", "601"])
        def second(): subprocess.Popen(["sleep", "602"])
        def innocent(): time.sleep(0.5)
        runs(suite(first, second, innocent))
        """
    )
    assert len(outcome.report["warnings"]) == 2 and "innocent" not in str(outcome.report["warnings"])


def test_a_server_that_before_started_outlives_a_crash_until_after_stops_it(project):
    outcome = project.run(
        """
        def start(ctx): ctx.store["pid"] = subprocess.Popen(["sleep", "600"]).pid
        def stop(ctx):
            os.kill(ctx.store["pid"], signal.SIGTERM)
            wait_until(lambda: is_gone(ctx.store["pid"]))
        runs(suite(px.Direct("crash", faulty.segfault), before=start, after=stop))
        """
    )
    assert (outcome.failed(), outcome.report.get("warnings", [])) == ({"crash"}, [])
    assert [attempt["status"] for attempt in outcome["stop"]["attempts"]] == ["passed"]


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_the_run_does_not_wait_for_what_multiprocessing_would_join(project, flags):
    outcome = project.run(
        """
        import multiprocessing
        forking = multiprocessing.get_context("fork")
        def leaks(): forking.Process(target=hang, name="straggler").start()
        def floods():
            sys.queue = forking.Queue()
            sys.queue.put(bytes(2**20))
        runs(suite(leaks, floods))
        """,
        "--grace=0.1",
        *flags,
    )
    [warning] = outcome.report["warnings"]
    assert outcome.code == 0 and "straggler" in warning


def test_a_leaked_thread_is_named_and_an_idle_executor_is_no_leak(project):
    outcome = project.run(
        """
        from concurrent.futures import ThreadPoolExecutor
        def leaks():
            threading.Thread(target=hang, name="straggler").start()
            sys.executor = ThreadPoolExecutor()
            sys.executor.submit(passes)
        runs(suite(leaks))
        """,
        "--grace=1",
    )
    [warning] = outcome.report["warnings"]
    assert outcome.code == 0 and "straggler" in warning


@pytest.mark.parametrize("victim", ["command", "parent", "group"])
def test_nothing_outlives_a_parent_that_is_killed(project, victim, mode):
    project.write(
        """
        def busy(ctx):
            ctx.get_ancestor("/").store["needs"] = "the manager"
            subprocess.Popen(["sleep", "600"], start_new_session=True)
            log.add("busy")
            faulty.hold_gil()
        runs(px.Parallel("s", [busy, px.Isolated("i", busy)]))
        """
    )
    with project.start(*mode) as process:
        wait_until(lambda: len(project.log.lines()) == 2)
        if victim == "group":
            os.killpg(process.pid, signal.SIGKILL)
        else:
            (psutil.Process(process.pid).children()[0] if victim == "parent" else process).kill()
        wait_until(lambda: not project.survivors())
    assert process.returncode != 0


def test_descriptors_stdin_and_forks(project, mode):
    outcome = project.run(
        """
        def reads(): assert sys.stdin.read() == "" and os.read(0, 1) == b""
        def closes(): sys.stdout.close(); os.closerange(0, 256)
        def redirects(): os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        def replaces(): sys.stdout = None
        def prints(): print("heard"); reads()
        def forks():
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
        def closes_all(): os.closerange(3, 2**16)
        runs(suite(reads, closes, redirects, replaces, prints, forks, log.step("once"), closes_all))
        """,
        *mode,
    )
    assert outcome.failed() == {"closes_all"}, outcome.output
    assert (outcome["prints"]["stdout"], project.log.lines()) == ("heard\n", ["once"])
