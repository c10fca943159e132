"""A worker dies."""

import pytest


def test_fatal_signals_and_exits(project, mode):
    outcome = project.run(
        """
        def segfaults(): faulty.segfault()
        def aborts(): faulty.call_abort()
        def overflows(): faulty.overflow_stack()
        def killed(): os.kill(os.getpid(), signal.SIGKILL)
        def terminated(): os.kill(os.getpid(), signal.SIGTERM); hang()
        def hard_exit(): os._exit(0)
        def c_exit(): faulty.exit_zero()
        def soft_exit(): sys.exit(0)
        runs(suite(segfaults, aborts, overflows, killed, terminated, hard_exit, c_exit, soft_exit))
        """,
        *mode,
    )
    signals = {
        "segfaults": "SEGV",
        "aborts": "ABRT",
        "overflows": "SEGV",
        "killed": "KILL",
        "terminated": "TERM",
    }
    assert (outcome.code, outcome.failed()) == (1, {*signals, "hard_exit", "c_exit", "soft_exit"})
    for name, signal in signals.items():
        assert outcome[name]["crash"] == {"signal": f"SIG{signal}", "exit_code": None}
        assert f"SIG{signal}" in outcome[name]["message"]
        assert signal == "KILL" or f"in {name}" in outcome[name]["traceback"]
    for name in ("hard_exit", "c_exit"):
        assert outcome[name]["crash"] == {"signal": None, "exit_code": 0}


def test_a_fatal_python_error_has_its_stack(project, mode):
    outcome = project.run(
        "import ctypes\ndef fatal(): ctypes.pythonapi.Py_FatalError(b'heap damaged')\nruns(suite(fatal))",
        *mode,
    )
    assert "in fatal" in outcome["fatal"]["traceback"]
    assert outcome["fatal"]["stderr"].endswith("heap damaged\n")


def test_the_output_of_one_quick_test_among_many_is_its_own(project):
    outcome = project.run(
        """
        def by_descriptor(): os.write(2, b"direct")
        def by_path():
            with open("/dev/stdout", "w") as file: file.write("reopened")
        def closes(): os.close(1)
        def follows(): os.write(1, b"again")
        quick = [passes] * 200
        runs(suite(*quick, by_descriptor, *quick, by_path, *quick, closes, follows, *quick))
        """
    )
    output = {name: node.get("stdout", "") + node.get("stderr", "") for name, node in outcome.nodes.items()}
    expected = {"by_descriptor": "direct", "by_path": "reopened", "follows": "again"}
    assert {name: text for name, text in output.items() if text} == expected


def test_output_survives_a_crash_and_goes_to_the_right_test(project, mode):
    outcome = project.run(
        """
        early = sys.stdout
        def quiet(): print("first words", end=""); faulty.print_buffered()
        def loud():
            print("through an old reference", file=early if early is sys.stdout else sys.stdout)
            print("no newline, ", end="")
            print("error, ", end="", file=sys.stderr)
            faulty.print_buffered()
            faulty.segfault()
        runs(suite(quiet, loud))
        """,
        *mode,
    )
    assert outcome["loud"]["stdout"] == "through an old reference\nno newline, from C, with no newline"
    assert outcome["loud"]["stderr"] == "error, C error"
    assert outcome["quiet"]["stdout"] == "first wordsfrom C, with no newline"
    assert "first words" not in outcome.output


@pytest.mark.parametrize(
    ("tree", "blamed", "calls"),
    [
        ("suite(before=log.step('before', crash), after=after)", "before", ["before", "after"]),
        ("suite(before=before, after=log.step('after', crash))", "after", ["before", "after"]),
        ("only(px.Conditional('if', passes, condition=crash))", "if", ["before", "after"]),
        ("only(px.Loop('loop', passes, max_iterations=3, until=crash))", "loop", ["before", "after"]),
        ("suite(before=stores_bomb, after=after)", "stores_bomb", ["after"]),
    ],
)
def test_the_node_that_crashed_is_blamed_and_after_runs_once(project, tree, blamed, calls):
    outcome = project.run(
        f"""
        def crash(): faulty.segfault()
        before, after = log.step("before"), log.step("after")
        def only(child): return px.Container("s", [child], before=before, after=after)
        class Bomb:
            def __reduce__(self): crash()
        def stores_bomb(ctx): ctx.store["bomb"] = Bomb()
        runs({tree})
        """
    )
    assert [name for name, node in outcome.nodes.items() if node.get("crash")] == [blamed]
    assert project.log.lines() == calls
    assert outcome.report["counts"]["failed"] == 1


def test_a_death_between_tests_fails_the_run_and_blames_no_test(project):
    outcome = project.run(
        """
        def plants():
            def later():
                wait_until(lambda: "both started" in log.lines())
                main = threading.main_thread().ident
                wait_until(lambda: sys._current_frames()[main].f_code.co_name == "receive")
                faulty.segfault()
            log.add(os.getpid())
            threading.Thread(target=later).start()
        def outlasts():
            import psutil
            pid = int(wait_until(log.lines)[0])
            log.add("both started")
            wait_until(lambda: not psutil.pid_exists(pid))
        runs(px.Parallel("s", [outlasts, plants]))
        """
    )
    assert (outcome.code, outcome.failed(), outcome.report["status"]) == (1, set(), "failed")
    [error] = outcome.report["errors"]
    assert all(word in error for word in ("worker", "SIGSEGV", "s/plants", "in later"))


@pytest.mark.parametrize("handler", ["faulty.segfault", "os._exit, 0"])
def test_an_exit_handler_that_crashes_fails_the_run(project, handler):
    outcome = project.run(f"runs(px.Direct('registers', lambda: atexit.register({handler}) and None))")
    assert (outcome.code, outcome.failed()) == (1, set())
    assert "registers" in outcome.report["errors"][0]


def test_a_death_halfway_through_a_large_message(project):
    outcome = project.run(
        """
        from paramixel.process import wire
        def torn():
            def write_half(descriptor, data):
                os.write(descriptor, data[: min(len(data) // 2, 30_000) or 1] if len(data) > 64 else data)
                if len(data) > 64:
                    faulty.segfault()
            wire.write_all = write_half
            print("x" * 200_000)
        runs(suite(torn))
        """
    )
    assert outcome.failed() == {"torn"}


def test_a_crash_on_import_in_spawned_workers_is_no_restart_loop(project):
    outcome = project.run(
        """
        if "PARAMIXEL_WORKER" in os.environ:
            log.add("import")
            faulty.segfault()
        class Test(unittest.TestCase):
            def test(self): pass
        """,
        "--start-method=spawn",
    )
    assert outcome.code == 2
    assert "SIGSEGV" in outcome.output and "test_it.py" in outcome.output
    assert len(project.log.lines()) <= 4


def test_a_crash_on_import_names_the_file_and_the_signal(project):
    outcome = project.run("faulty.segfault()")
    assert outcome.code == 2
    assert "SIGSEGV" in outcome.output and "test_it.py" in outcome.output


@pytest.mark.parametrize(
    ("flags", "set_up", "set_ups"),
    [
        ([], "None", 1),
        (["--start-method=spawn"], "None", 3),
        ([], "faulty.openmp_region", 3),
    ],
)
def test_isolate_hides_corruption_and_keeps_the_set_up(project, flags, set_up, set_ups):
    outcome = project.run(
        f"""
        state = []
        def before():
            log.add("before")
            state[:] = ["set up"]
            ({set_up} or passes)()
        def corrupts():
            assert state == ["set up"]
            assert faulty.openmp_region() == 2
            state.append("corrupt")
        runs(px.Container("s", [corrupts] * 3, before=before, after=log.step("after")))
        """,
        "--isolate",
        *flags,
    )
    assert outcome.code == 0, outcome.output
    assert project.log.lines() == ["before", "after"] * set_ups
    assert len({child["pid"] for child in outcome["s"]["children"] if child["role"] == "body"}) == 3


def test_isolated_hides_corruption(project, start_method):
    outcome = project.run(
        """
        def corrupts(): sys.corrupt = True; log.add(os.getpid())
        def checks():
            assert not hasattr(sys, "corrupt")
            import psutil
            wait_until(lambda: not psutil.pid_exists(int(log.lines()[-1])))
        runs(suite(px.Isolated("apart", corrupts), checks, px.Isolated("again", checks)))
        """,
        f"--start-method={start_method}",
    )
    assert outcome.code == 0, outcome.output


@pytest.mark.parametrize(
    "where", ["hog", "lambda: subprocess.run([sys.executable, '-c', HOG])", "px.Isolated('i', hog)"]
)
def test_max_memory_fails_the_test_that_allocates(project, where):
    outcome = project.run(
        f"""
        HOG = "import time; kept = [(b'x' * 2**22, time.sleep(0.002)) for _ in range(500)]; time.sleep(600)"
        def hog(): exec(HOG)
        runs(suite({where}))
        """,
        "--max-memory=200M",
    )
    [name] = outcome.failed()
    assert "max-memory limit of 200 MB" in outcome[name]["message"]


def test_the_loss_of_the_keeper_ends_the_run_as_a_failure(project):
    outcome = project.run("def kills(): os.kill(os.getppid(), signal.SIGKILL); hang()\nruns(suite(kills))")
    assert outcome.code == 1
    assert outcome.failed() == {"kills", "next"}


def test_a_crash_of_a_tests_own_child_is_not_shown_for_a_later_death(project):
    outcome = project.run(
        """
        def has_a_child():
            if not os.fork():
                faulty.segfault()
            os.wait()
        def exits(): os._exit(3)
        runs(suite(has_a_child, exits))
        """
    )
    assert outcome.failed() == {"exits"} and "has_a_child" not in outcome["exits"].get("traceback", "")
