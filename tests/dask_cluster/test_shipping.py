import sys

import pytest

from paramixel.adapters.dask import shipping


def test_modules_and_data_are_shipped_and_hidden_files_are_not(cluster, suite):
    suite.write("shop/__init__.py", "PRICE = 3")
    suite.write("late/__init__.py", "")
    suite.write("late/part.py", "VALUE = 4")
    suite.write("tests/data/ünï cödé.txt", "data")
    suite.write("tests/tool.sh", "#!/bin/sh\necho ran")
    (suite.folder / "tests/tool.sh").chmod(0o755)
    suite.write("tests/.env", "SECRET=1")
    suite.write("tests/helper.py", "VALUE = 5")
    suite.write("notes/private.txt", "")
    suite.module(
        f"""
        import pathlib, subprocess, helper, shop
        HERE = pathlib.Path(__file__).parent
        class T(unittest.TestCase):
            def test_place(self):
                for path in (__file__, shop.__file__, helper.__file__, os.getcwd()):
                    assert path.startswith({str(cluster.folder)!r})
            def test_import_while_running(self):
                from late.part import VALUE
                assert (shop.PRICE, VALUE, helper.VALUE) == (3, 4, 5)
            def test_data(self):
                assert pathlib.Path("tests/data/ünï cödé.txt").read_text() == "data"
                assert subprocess.check_output(HERE / "tool.sh") == b"ran\\n"
            def test_left_at_home(self):
                assert not (HERE / ".env").exists() and not os.path.exists("notes")
            def test_fails(self):
                assert shop.PRICE == 4
        """,
        "tests/test_it.py",
    )
    assert "4 passed, 1 failed" in suite.on(cluster, code=1).stdout
    traceback = suite.results()["test_fails"]["traceback"]
    assert "assert shop.PRICE == 4" in traceback and "mirror" not in traceback


def test_the_suite_need_not_be_on_any_disk_that_the_workers_see(cluster, suite):
    suite.write("data/words.txt", "shipped")
    suite.write(
        "mover.py",
        """
        import os, paramixel as px
        class Mover(px.Listener):
            def run_started(self, runner):
                os.rename(os.getcwd(), os.getcwd() + "-gone")
        """,
    )
    suite.module(
        """
        @px.action_factory
        def suite():
            path = os.path.abspath("data/words.txt")
            def start():
                os.environ["WORDS"] = path
                os.chdir("data")
            def reads():
                for each in path, os.environ["WORDS"], "words.txt":
                    assert open(each).read() == "shipped"
            return px.Container("c", [px.Parallel("p", [reads] * 4)], before=start)
        """
    )
    assert "4 passed" in suite.run("run", "--dask", cluster.address, "--listener", "mover:Mover").stdout


def test_a_working_directory_that_the_workers_lack(cluster, suite, tmp_path):
    local = tmp_path / "local"
    local.mkdir()
    remote = f"px.Parallel('p', [there] * 2, scheduler=px.DaskScheduler({cluster.address!r}))"
    suite.tree(
        f"px.Container('c', [{remote}], before=lambda: os.chdir({str(local)!r}))",
        "def there(): assert os.path.exists('test_it.py')",
    )
    suite.write(
        "remover.py",
        f"""
        import os, paramixel as px
        class Remover(px.Listener):
            live = True
            def before_action(self, result):
                if result.name == "p":
                    os.rmdir({str(local)!r})
        """,
    )
    assert "2 passed" in suite.run("run", "--listener", "remover:Remover").stdout


def sparse_file(path, size):
    with open(path, "wb") as file:
        file.truncate(size)


def test_a_large_data_file_stays_at_home_with_a_warning(cluster, suite):
    suite.module("class T(unittest.TestCase):\n    def test(self): assert os.listdir().count('big.bin') == 0")
    sparse_file(suite.folder / "big.bin", shipping.MAX_DATA_FILE + 1)
    done = suite.on(cluster)
    assert f"not shipped to Dask, being over 10 MB: {suite.folder}/big.bin" in done.stdout + done.stderr


def test_too_much_to_ship_is_an_error(cluster, suite, log):
    suite.tree("px.Direct('t', lambda: log('ran'))")
    for number in range(11):
        sparse_file(suite.folder / f"{number}.bin", shipping.MAX_DATA_FILE)
    assert "pass the limit of 100 MB" in suite.on(cluster, code=2).stderr
    assert not log.lines()


def test_coverage_comes_home_under_the_local_paths(cluster, suite):
    coverage = pytest.importorskip("coverage")
    suite.write("shop.py", "def price():\n    return 3\n")
    suite.tree("px.Direct('t', shop.price)", "import shop")
    program = [sys.executable, "-m", "coverage", "run", "--source", ".", "-m", "paramixel"]
    suite.on(cluster, program=program)
    data = coverage.CoverageData(suite.folder / ".coverage")
    data.read()
    assert sorted(data.lines(str(suite.folder / "shop.py"))) == [1, 2]
    assert not [file for file in data.measured_files() if "mirror" in file]
