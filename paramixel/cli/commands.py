"""The commands and their flags. Values are passed on as text, and checked where every setting is."""

from __future__ import annotations

from typing import Any

import click
from click.core import ParameterSource

from paramixel import __version__
from paramixel.cli.order import Order
from paramixel.model.configuration import FRAMEWORKS, SPLITS, START_METHODS

Flags = dict[str, list[click.Option]]


def _value(names: str, metavar: str | None, help: str, **more: Any) -> click.Option:
    return click.Option(names.split(), metavar=metavar, help=help, **more)


def _values(names: str, metavar: str, help: str, **more: Any) -> click.Option:
    return _value(names, metavar, f"{help} Repeatable.", multiple=True, **more)


def _switch(names: str, help: str) -> click.Option:
    return click.Option(names.split(), is_flag=True, help=help)


_FILE = click.Path(readable=False)
_DEFINE = _values("-D define", "KEY=VALUE", "A setting of your own, read as ctx.configuration[KEY].")
_REPORT = _values("--report", "FILE", "Write a .txt, .json, .xml (JUnit) or .html report.", type=_FILE)
_DURATIONS = _value("--durations", "N", "Show the N slowest tests; 0 shows all.")
_TREE = _switch("--tree/--no-tree", "Show the tree of results at the end.")
_CHOOSING: Flags = {
    "Choosing tests": [
        _values("-k keyword", "TEXT", "Tests whose id holds TEXT, which may use and, or, not."),
        _values("--id", "ID", "The test or composite with just this id, among the targets."),
        _values("--tag", "REGEX", "Tests with a matching tag."),
        _values("--package", "REGEX", "Tests in a matching package or module."),
        _values("--class class_", "REGEX", "Tests in a matching class."),
        _values("--ignore", "PATH", "A file, folder or glob to leave out of the search.", type=_FILE),
        _switch("--last-failed/--no-last-failed", "What failed last time, or everything if nothing did."),
        _value("--shuffle", "[SEED]", "Run in a random order. The seed is printed, and brings it back."),
        _value("--shard", "K/N", "Part K of N. The N parts together hold every test once."),
        _value("--shard-durations", "REPORT", "Balance shards by an earlier JSON report.", type=_FILE),
        _value("--framework", None, "What runs the tests. Default: auto.", type=click.Choice(FRAMEWORKS)),
        _value("--split", None, "When a file may be split up. Default: auto.", type=click.Choice(SPLITS)),
        _value("--cache-dir", "DIR", "For durations and failures. Default: .paramixel_cache.", type=_FILE),
    ]
}
_RUNNING: Flags = {
    "Processes and limits": [
        _value("-n --processes", "N", "Default: auto, one for each usable CPU. 0 starts no workers."),
        _value(
            "--start-method", None, "Default: auto, which forks where safe.", type=click.Choice(START_METHODS)
        ),
        _switch("--isolate/--no-isolate", "Run every test in a process of its own."),
        _value("--timeout", "S", "Fail a test that takes longer than S seconds."),
        _value("--grace", "S", "The wait between interrupting a test and killing it. Default: 5."),
        _value("--max-memory", "SIZE", "Fail a test whose processes pass SIZE, such as 300M or 2G."),
        _value("--dask", "ADDRESS", "Run on the Dask cluster with this scheduler."),
    ],
    "Failures": [
        _value("--retries", "N", "Try a failed test up to N more times. A pass is reported as flaky."),
        _switch("-x --fail-fast/--no-fail-fast", "Stop at the first failure."),
        _switch("--failure-on-skip/--no-failure-on-skip", "Exit 1 if a test was skipped. Default: no."),
        _switch("--failure-on-abort/--no-failure-on-abort", "Exit 1 if a test was aborted. Default: yes."),
        _switch("--pdb", "Open the debugger at a failure. Starts no workers."),
    ],
    "Output": [
        _switch("-q --quiet", "Show only failures and the summary."),
        _switch("-v --verbose", "Show more."),
        click.Option(["--capture/--no-capture", " /-s"], help="With -s, output is shown as it is written."),
        _DURATIONS,
        _value("--slow", "S", "Name a test that is still running after S seconds. Default: 30."),
        _TREE,
        _REPORT,
        _values("--listener", "MODULE:NAME", "Add a Listener: a class, an instance or a factory."),
        _DEFINE,
    ],
}

_TARGETS = """A TARGET is a folder, a file, a dotted name, a package or a result id. The default is `tests`
if it exists, else the current folder. Folders are searched for test*.py and *_test.py."""
_SETTINGS = """\b
Flags are also settings. A flag beats a variable, which beats the file:
  --max-memory 2G    PARAMIXEL_MAX_MEMORY=2G    max-memory = "2G"
The last goes under [tool.paramixel] in pyproject.toml.

Exit codes: 0 passed or skipped, 1 failed or aborted, 2 bad input or a module that does not import, 5 no
tests, 130 or 143 after a signal."""
_OVERVIEW = """
Run tests across worker processes. A segfault, a hang or an exit() costs one test, never the run.

\b
  paramixel run                              all of tests/, on every CPU
  paramixel run tests/test_io.py -k gzip     some of one file
  paramixel run --last-failed --pdb          debug what just failed
  paramixel run --timeout 60 --report r.xml  a time limit and a JUnit file
  paramixel run --help                       every flag
"""


class _Command(click.Command):
    def __init__(self, name: str, argument: click.Argument, flags: Flags, **texts: Any) -> None:
        options = [option for section in flags.values() for option in section]
        super().__init__(name, params=[argument, *options], callback=_take_order, **texts)
        self._sections = flags

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """`--shuffle` takes the next word only if that is a number."""
        args = list(args)
        for at in range(args.index("--") if "--" in args else len(args)):
            if args[at] == "--shuffle" and not "".join(args[at + 1 : at + 2]).isdecimal():
                args[at] = "--shuffle=true"
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, options in self._sections.items():
            with formatter.section(title):
                formatter.write_dl([row for option in options if (row := option.get_help_record(ctx))])


def _take_order(arguments: tuple[str, ...], **values: object) -> None:
    context = click.get_current_context()
    source = context.get_parameter_source
    flags = {name: value for name, value in values.items() if source(name) is ParameterSource.COMMANDLINE}
    context.obj.append(Order(str(context.command.name), arguments, flags))


_TARGET = click.Argument(["arguments"], nargs=-1, metavar="[TARGET]...", type=_FILE)
_GROUP = click.Group(
    "paramixel",
    help=_OVERVIEW,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    commands=[
        _Command("run", _TARGET, _CHOOSING | _RUNNING, help=f"Run tests.\n\n{_TARGETS}", epilog=_SETTINGS),
        _Command(
            "list",
            _TARGET,
            _CHOOSING | {"Output": [_switch("--json", "Print the tree as JSON."), _DEFINE]},
            help=f"Print the tree of tests, and run none.\n\n{_TARGETS}",
        ),
        _Command(
            "report",
            click.Argument(["arguments"], nargs=-1, required=True, metavar="JSON_REPORT...", type=_FILE),
            {"Output": [_REPORT, _DURATIONS, _TREE]},
            help="Merge JSON reports, such as those of shards.\n\nPrints the summary, and exits as the "
            "merged run would have. A missing or repeated shard exits 2.",
        ),
    ],
)
click.version_option(__version__, message="%(prog)s %(version)s")(_GROUP)


def parse(words: list[str]) -> Order:
    """Raises SystemExit where click has done all there is to do."""
    orders: list[Order] = []
    try:
        _GROUP.main(words, prog_name="paramixel", obj=orders)
    except SystemExit:
        if not orders:
            raise
    return orders[0]
