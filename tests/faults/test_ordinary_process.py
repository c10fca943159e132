"""A worker is an ordinary Python process."""

import os
import random
import subprocess
import sys

import numpy
import pytest

from paramixel.process import linux


def test_signals_asyncio_and_child_processes_work(project, mode):
    outcome = project.run(
        """
        import asyncio, multiprocessing
        def handles():
            seen = []
            numbers = [signal.SIGALRM, signal.SIGUSR1, signal.SIGUSR2, signal.SIGTERM, signal.SIGCHLD]
            for number in numbers:
                earlier = signal.signal(number, lambda number, frame: seen.append(number))
                signal.raise_signal(number)
                signal.signal(number, earlier)
            assert seen == numbers
            # A shell's background job starts with this signal ignored.
            signal.signal(signal.SIGINT, signal.default_int_handler)
            try:
                signal.raise_signal(signal.SIGINT)
                hang()
            except KeyboardInterrupt:
                assert signal.pthread_sigmask(signal.SIG_BLOCK, []) == set()
        async def awaits():
            assert await (await asyncio.create_subprocess_exec("true")).wait() == 0
        def pools():
            for method in ("fork", "spawn", "forkserver"):
                with multiprocessing.get_context(method).Pool(2) as pool:
                    assert pool.map(abs, [-1, -2]) == [1, 2]
        def leaves_a_pool(): sys.pool = multiprocessing.get_context("fork").Pool(1)
        runs(suite(handles, awaits, pools, leaves_a_pool))
        """,
        "--timeout=50",
        *mode,
    )
    assert (outcome.code, outcome.report.get("warnings", [])) == (0, []), outcome.output


@pytest.mark.parametrize(
    ("on_import", "method", "why"),
    [
        ("faulty.openmp_region()", "spawn", "thread"),
        ("threading.Thread(target=hang, daemon=True).start()", "spawn", "thread"),
        ("sys.modules['torch.cuda'] = type('Cuda', (), {'is_initialized': lambda: True})", "spawn", "CUDA"),
        ("import numpy; numpy.ones((300, 300)) @ numpy.ones((300, 300))", "fork", ""),
    ],
)
def test_auto_never_picks_a_fork_that_would_hang(project, on_import, method, why):
    project.environment["OPENBLAS_NUM_THREADS"] = "2"
    outcome = project.run(f"{on_import}\nruns(suite(lambda: faulty.openmp_region()))", "-v")
    assert outcome.code == 0
    assert any(method in line and why in line for line in outcome.output.splitlines())


def test_a_time_limit_does_not_make_a_run_inside_a_test_spawn(project):
    source = """
    def nested():
        runner = px.Runner(px.Configuration(processes=1), px.Listener())
        runner.run(passes)
        log.add(runner.report.start_method)
    runs(suite(nested))
    """
    assert project.run(source, "--timeout=600").code == 0
    assert project.log.lines() == ["fork"]


@pytest.mark.parametrize("chosen", [None, "3"])
def test_native_threads_are_shared_out_unless_the_user_chose(project, chosen):
    if chosen:
        project.environment["OMP_NUM_THREADS"] = chosen
    project.run("runs(px.Direct('limit', lambda: log.add(faulty.openmp_limit())))", "-n8")
    assert project.log.lines() == [chosen or str(max(1, linux.usable_cpus() // 8))]


def test_native_threads_are_shared_out_when_the_library_loaded_before_the_run(project):
    script = """
import faulty, paramixel as px
runner = px.Runner(px.Configuration(processes=4096), px.Listener())
assert runner.run(lambda: print(faulty.openmp_limit())).stdout == "1\\n"
"""
    subprocess.run([sys.executable, "-c", script], env=project.environment, check=True, timeout=60)


DRAWS = """
    import random, numpy.random
    SEED
    def draws():
        log.add(f"{random.random()} {numpy.random.random()}")
        wait_until(lambda: len(log.lines()) >= 2)
    runs(px.Parallel("s", [draws] * 4))
"""


def test_workers_do_not_repeat_each_others_random_numbers(project, mode):
    project.run(DRAWS.replace("SEED", ""), *mode)
    assert len({number for line in project.log.lines() for number in line.split()}) == 8


@pytest.mark.parametrize("flags", [[], ["--isolate"]])
def test_a_seed_set_at_import_gives_repeatable_numbers(project, flags):
    project.run(DRAWS.replace("SEED", "random.seed(7); numpy.random.seed(7)"), *flags)
    assert set(project.log.lines()) == {f"{random.Random(7).random()} {numpy.random.RandomState(7).random()}"}


def test_workers_have_the_interpreters_flags(project, start_method):
    outcome = project.run(
        """
        import warnings
        def flags(): log.add((sys.flags.optimize, sys.flags.dev_mode))
        def warns(): warnings.warn("careful")
        runs(suite(flags, warns))
        """,
        f"--start-method={start_method}",
        python=["-O", "-W", "error", "-X", "dev"],
    )
    assert (project.log.lines(), outcome.failed()) == (["(1, True)"], {"warns"})
    assert "asserts are off" in outcome.output and "ResourceWarning" not in outcome.output


USES_THE_STORE = "runs(px.Parallel('s', [lambda ctx: ctx.get_ancestor('..').store.update(a=1)] * 2000))"


def test_a_long_temporary_folder(project, start_method):
    folder = project.folder / ("t" * 200)
    folder.mkdir()
    project.environment["TMPDIR"] = str(folder)
    assert project.run(USES_THE_STORE, f"--start-method={start_method}").code == 0
    assert not os.listdir(folder)


def test_a_project_where_nothing_can_be_written(project):
    # Permissions do not stop root, so the places are taken by files instead.
    for name in ("__pycache__", ".paramixel_cache"):
        (project.folder / name).write_text("")
    assert project.run(USES_THE_STORE).code == 0


def test_output_piped_to_head(project):
    project.write(USES_THE_STORE)
    with project.start(stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)
    assert not project.survivors()


def test_live_output(project):
    assert (
        "seen at once" in project.run("runs(px.Direct('prints', lambda: print('seen at once')))", "-s").output
    )


def test_breakpoint_opens_a_debugger_in_the_worker(project):
    project.write("def stops():\n    answer = 6\n    breakpoint()\n    pass\nruns(suite(stops))")
    with project.start() as process:
        output = process.communicate(b"p answer * 7\ncontinue\n", timeout=60)[0]
    assert process.returncode == 0 and b"42" in output


@pytest.mark.parametrize("bits", ["MT19937", "PCG64"])
def test_isolated_tests_do_not_share_a_number_that_set_up_left_cached(project, bits):
    project.run(
        f"""
        import numpy.random
        def start():
            numpy.random.set_bit_generator(numpy.random.{bits}(1))
            numpy.random.randn(3)
        runs(suite(*[lambda: log.add(numpy.random.randn())] * 3, before=start))
        """,
        "--isolate",
    )
    assert len(set(project.log.lines())) == 3
