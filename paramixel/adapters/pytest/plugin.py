"""The entry point that every pytest run loads. The rest is imported only for a flag or a factory."""

from __future__ import annotations

import os
import sys
from collections.abc import Generator
from itertools import pairwise

import pytest

from paramixel.adapters.pytest import xdist_fixtures

OWN_SESSION = "paramixel-session"
"""The name of the plugin that runs this session, whether in the parent or in a spawned worker."""

FLAGS = {
    "processes": ("--processes", "N|auto", "run the tests in N worker processes; 0 turns that off"),
    "isolate": ("--isolate", None, "run each test in a process of its own"),
    "timeout": ("--time-limit", "SECONDS", "fail a test that takes longer, whatever it is stuck in"),
    "grace": ("--grace", "SECONDS", "the wait between interrupting a test and killing it (default: 5)"),
    "max_memory": ("--max-memory", "SIZE", "fail a test whose worker uses more, such as 300M or 2G"),
    "start_method": ("--start-method", "auto|fork|spawn", "how workers start (default: fork where safe)"),
    "split": ("--split", "auto|file|test", "when one file's tests may go to several workers"),
    "report": ("--paramixel-report", "FILE", "write Paramixel's .json, .html, .xml or .txt report"),
    "shard": ("--shard", "K/N", "run only the Kth of N parts of the suite"),
    "shard_durations": ("--shard-durations", "FILE", "balance the shards by an earlier JSON report"),
}
"""By the name of their setting."""
_SECOND_NAMES = {"--timeout": "timeout", "--report": "report"}
"""As `paramixel run` spells them. They count only beside one of the flags above."""

_MARKS = (
    "time_limit(seconds): under --processes, this test's limit in place of --time-limit. 0 is none.",
    "isolated: under --processes, run this test in a process of its own.",
    "exclusive(lock, slots=1): under --processes, at most `slots` tests hold the named lock at once.",
)


def given_flags(options: object) -> dict[str, object]:
    values = {name: getattr(options, f"paramixel_{name}", None) for name in FLAGS}
    return {name: value for name, value in values.items() if value is not None}


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_load_initial_conftests(
    early_config: pytest.Config, parser: pytest.Parser, args: list[str]
) -> Generator[None, None, None]:
    """Flags are added as late as may be, so that a name which a plugin or conftest has stays theirs."""
    words = {word.partition("=")[0] for word in args}
    reads_a_file = any(word.startswith("@") for word in words)
    names = {flag: name for name, (flag, *_) in FLAGS.items()}
    flags = {}
    if named := {flag: names.pop(flag) for flag in list(names) if flag in words or reads_a_file}:
        _add_free_flags(parser, named)
        known = parser.parse_known_args(args)
        flags = given_flags(known)
        # Until now their values passed for paths.
        values = {
            value for word, value in pairwise(args) if word in _SECOND_NAMES and not _holds_tests(value)
        }
        early_config.known_args_namespace.file_or_dir = [
            each for each in known.file_or_dir if each not in values
        ]
    if flags and not early_config.pluginmanager.has_plugin(OWN_SESSION):
        from paramixel.adapters.pytest.private.plugins import stop_rewriting_our_asserts

        stop_rewriting_our_asserts(early_config)
        from paramixel.adapters.pytest.flags import take_over

        take_over(early_config, flags)
    yield
    _add_free_flags(parser, names | _SECOND_NAMES if flags else names)


def _add_free_flags(parser: pytest.Parser, names: dict[str, str]) -> None:
    group = parser.getgroup("paramixel", "worker processes that survive crashes (Paramixel)")
    all_are_free = _are_free(parser, list(names))
    for flag, name in names.items():
        if all_are_free or _are_free(parser, [flag]):
            _, metavar, help = FLAGS[name]
            action = "append" if name == "report" else "store"
            form = {"action": action, "metavar": metavar} if metavar else {"action": "store_true"}
            group.addoption(flag, dest=f"paramixel_{name}", default=None, help=help, **form)


def _are_free(parser: pytest.Parser, flags: list[str]) -> bool:
    try:
        return parser.parse_known_and_unknown_args(flags)[1] == flags
    except pytest.UsageError as error:
        # A flag that is required says nothing about these.
        return not any(flag in str(error).rpartition("error:")[2] for flag in flags) and len(flags) == 1


def _holds_tests(path: str) -> bool:
    return os.path.isdir(path) or ".py" in path


def pytest_configure(config: pytest.Config) -> None:
    for line in _MARKS:
        config.addinivalue_line("markers", line)
    if not hasattr(config.option, "numprocesses"):
        config.addinivalue_line("markers", "xdist_group(name): tests of one name run in one worker.")
        config.pluginmanager.register(xdist_fixtures)


@pytest.hookimpl(wrapper=True, trylast=True)
def pytest_make_collect_report(
    collector: pytest.Collector,
) -> Generator[None, pytest.CollectReport, pytest.CollectReport]:
    report = yield
    if getattr(sys.modules.get("paramixel.discovery.decorators"), "has_seen_factory", False):
        from paramixel.adapters.pytest.factories import add_factories

        add_factories(collector, report)
    return report
