import os
import pickle
import subprocess
import sys
from pathlib import Path

import pytest

from paramixel import Configuration, ConfigurationException


@pytest.fixture(autouse=True)
def empty_project(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("PARAMIXEL_"):
            monkeypatch.delenv(name)
    (tmp_path / "pyproject.toml").write_text("")
    monkeypatch.chdir(tmp_path)


def write_settings(text):
    Path("pyproject.toml").write_text("[tool.paramixel]\n" + text)


@pytest.mark.parametrize(
    ("name", "given", "stored"),
    [
        ("processes", "auto", None),
        ("processes", "3", 3),
        ("processes", 0, 0),
        ("timeout", "1.5", 1.5),
        ("timeout", 0, None),
        ("max_memory", "300M", 300 * 2**20),
        ("max_memory", "1.5 GiB", 3 * 2**29),
        ("max_memory", "2gb", 2**31),
        ("max_memory", 2**21, 2**21),
        ("max_memory", 0, None),
        ("shard", "1/4", (1, 4)),
        ("shard", [2, 2], (2, 2)),
        ("shuffle", 0, 0),
        ("shuffle", "1", 1),
        ("shuffle", False, None),
        ("isolate", "Yes", True),
        ("capture", "0", False),
        ("report", "a,b.json", ("a,b.json",)),
        ("report", [Path("a.json"), "b.xml"], ("a.json", "b.xml")),
        ("define", ["a=b=c", "d="], {"a": "b=c", "d": ""}),
    ],
)
def test_natural_forms(name, given, stored):
    assert getattr(Configuration(**{name: given}), name) == stored


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("processes", -1),
        ("processes", True),
        ("processes", 1.5),
        ("timeout", "nan"),
        ("timeout", True),
        ("grace", None),
        ("max_memory", "300"),
        ("max_memory", "lots"),
        ("shard", "0/4"),
        ("shard", "5/4"),
        ("shard", "1/2/3"),
        ("shuffle", "maybe"),
        ("isolate", 2),
        ("start_method", "forkserver"),
        ("tag", "("),
        ("report", 3),
        ("listener", "no_colon"),
        ("define", "novalue"),
    ],
)
def test_a_bad_value_names_the_setting(name, given):
    with pytest.raises(ConfigurationException, match=f"^{name} must be .*, not "):
        Configuration(**{name: given})


def test_a_picked_seed_survives_copying():
    first = Configuration(shuffle=True, define={"a": [1]})
    assert type(first.shuffle) is int
    assert pickle.loads(pickle.dumps(first)) == first
    assert first.replace(retries=2) == Configuration(shuffle=first.shuffle, define={"a": [1]}, retries=2)
    assert first.retries == 0


def test_it_is_immutable():
    configuration = Configuration(define={"a": 1})
    with pytest.raises(AttributeError, match="immutable"):
        configuration.retries = 1
    with pytest.raises(TypeError):
        configuration.define["a"] = 2


def test_users_settings_are_items():
    configuration = Configuration(define={"url": "x", "timeout": "mine"}, timeout=3)
    assert (configuration["url"], configuration["timeout"], configuration.timeout) == ("x", "mine", 3)
    assert configuration.get("missing", 7) == 7


def test_precedence(monkeypatch):
    write_settings('retries = 1\ngrace = 1\nfail-fast = true\nverbose = true\ndefine = {a = 1, b = "file"}')
    monkeypatch.setenv("PARAMIXEL_RETRIES", "2")
    monkeypatch.setenv("PARAMIXEL_GRACE", "2")
    monkeypatch.setenv("PARAMIXEL_DEFINE", "b=env, c=env")
    monkeypatch.setenv("PARAMIXEL_CLASS", "Slow")
    monkeypatch.setenv("PARAMIXEL_FAIL_FAST", "")
    monkeypatch.setenv("PARAMIXEL_WORKER", "3")
    assert Configuration.load(retries=3, define="c=flag", quiet=True) == Configuration(
        retries=3,
        grace=2,
        fail_fast=True,
        quiet=True,
        class_="Slow",
        define={"a": 1, "b": "env", "c": "flag"},
    )
    assert Configuration().retries == 0


def test_paths_in_pyproject_are_relative_to_it(tmp_path, monkeypatch):
    write_settings('report = "out/r.json"')
    (tmp_path / "sub").mkdir()
    monkeypatch.chdir("sub")
    assert Configuration.load().report == (str(tmp_path / "out/r.json"),)


def test_bom_and_crlf():
    Path("pyproject.toml").write_bytes(b"\xef\xbb\xbf[tool.paramixel]\r\nmax_memory = '2G'\r\n")
    assert Configuration.load().max_memory == 2**31


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("failfast = true", r"'failfast' in \[tool.paramixel\] of .*toml; did you mean fail-fast\?"),
        ("retries = 'x'", r"'retries' in \[tool.paramixel\] of .*toml must be a whole number"),
        ("fail-fast = true\nfail_fast = false", "set twice"),
        ("retries = ", r"pyproject.toml.*Invalid value"),
        ("zzz = 1", "the settings are cache-dir, capture, class,"),
    ],
)
def test_errors_in_pyproject(text, message):
    write_settings(text)
    with pytest.raises(ConfigurationException, match=message):
        Configuration.load()


def test_misspelt_names(monkeypatch):
    with pytest.raises(ConfigurationException, match=r"proceses; did you mean processes\?"):
        Configuration(proceses=1)
    monkeypatch.setenv("PARAMIXEL_TIMOUT", "1")
    with pytest.raises(ConfigurationException, match=r"PARAMIXEL_TIMOUT .*did you mean PARAMIXEL_TIMEOUT"):
        Configuration.load()


def test_a_file_without_our_table_is_not_parsed():
    Path("pyproject.toml").write_text("[project\n")
    code = "import sys, paramixel; paramixel.Configuration.load(); sys.exit('tomllib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], timeout=60).returncode == 0
