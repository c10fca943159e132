"""What runs in place of each Linux-only call."""

import os

from paramixel.process import linux


def test_a_run_with_none_of_the_linux_calls(project):
    # The module reads the platform once, as it is imported, in every process of the run.
    (project.folder / "sitecustomize.py").write_text(
        "import sys, signal, functools, typing\n"
        "real, sys.platform = sys.platform, 'other'\n"
        "import paramixel.process.linux\n"
        "sys.platform = real\n"
    )
    project.environment["PYTHONPATH"] += os.pathsep + str(project.folder)
    outcome = project.run(
        """
        from paramixel.process import linux
        def portable(ctx):
            assert not linux.ON_LINUX and linux.thread_count() >= 1 and linux.usable_cpus() >= 1
            ctx.get_ancestor("/").store["needs"] = "the manager"
            subprocess.Popen(["sleep", "600"])
        def crashes(): print("last words"); faulty.segfault()
        stuck = px.Timeout("limit", px.Direct("stuck", faulty.hold_gil), seconds=0.5)
        runs(suite(portable, crashes, stuck, px.Isolated("apart", lambda ctx: ctx.lookup("needs"))))
        """,
        *("-v", "--grace=0.2", "--isolate"),
    )
    assert outcome.failed() == {"crashes", "stuck"}, outcome.output
    assert "spawn" in outcome.output and outcome["crashes"]["stdout"] == "last words\n"


def test_cpu_quotas_of_both_kinds_of_control_group(tmp_path):
    files = {
        "membership": "0::/outer/inner\n3:cpu,cpuacct:/job\n4:memory:/job\n",
        "outer/cpu.max": "250000 100000\n",
        "outer/inner/cpu.max": "max 100000\n",
        "cpu/job/cpu.cfs_quota_us": "100000\n",
        "cpu/job/cpu.cfs_period_us": "100000\n",
        "cpu/cpu.cfs_quota_us": "-1\n",
        "cpu/cpu.cfs_period_us": "100000\n",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert sorted(linux._cpu_quotas(str(tmp_path), str(tmp_path / "membership"))) == [1, 3]
