"""Writes one set of tests in the form that each runner needs."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from textwrap import indent

TRIVIAL = "assert 1 + 1 == 2"


@dataclass(frozen=True)
class Suite:
    """`body` gives the code of the test with that number, and `header` starts each file."""

    files: int
    tests_per_file: int
    body: Callable[[int], str] = lambda number: TRIVIAL
    header: str = ""

    @property
    def tests(self) -> int:
        return self.files * self.tests_per_file

    def write(self, form: str, folder: Path) -> None:
        size = self.tests_per_file
        modules = (
            f"{self.header}\n\n{_FORMS[form](file, [self.body(file * size + n) for n in range(size)])}"
            for file in range(self.files)
        )
        write_modules(modules, folder)


def write_modules(modules: Iterable[str], folder: Path) -> None:
    (folder / "tests").mkdir(parents=True)
    # Runners look upwards for the root of the project, and must find it here.
    (folder / "pyproject.toml").write_text('[project]\nname = "workload"\nversion = "0"\n')
    for number, module in enumerate(modules):
        (folder / f"tests/test_m{number:04}.py").write_text(module)


def _functions(bodies: Sequence[str], signature: str) -> str:
    return "".join(f"{signature.format(n)}:\n{indent(body, '    ')}\n\n" for n, body in enumerate(bodies))


def _pytest(file: int, bodies: Sequence[str]) -> str:
    return _functions(bodies, "def test_{:04}()")


def _tryke(file: int, bodies: Sequence[str]) -> str:
    return "from tryke import test\n\n" + _functions(bodies, "@test\ndef test_{:04}()")


def _unittest(file: int, bodies: Sequence[str]) -> str:
    methods = indent(_functions(bodies, "def test_{:04}(self)"), "    ")
    return f"import unittest\n\nclass Tests(unittest.TestCase):\n{methods}"


def _actions(file: int, bodies: Sequence[str]) -> str:
    names = ", ".join(f"case_{n:04}" for n in range(len(bodies)))
    factory = f"@px.action_factory\ndef cases():\n    return px.Parallel('m{file:04}', [{names}])\n"
    return f"import paramixel as px\n\n{_functions(bodies, 'def case_{:04}()')}{factory}"


_FORMS = {"pytest": _pytest, "tryke": _tryke, "unittest": _unittest, "actions": _actions}
