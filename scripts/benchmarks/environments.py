"""Installs each runner into a virtualenv of its own, so that none loads another's plugins."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
HOME = CHECKOUT / ".venv-benchmark"
_THIS_PYTHON = sys.version_info[:2]
_SETTINGS = ("PYTHON", "PYTEST_", "PARAMIXEL_", "KARVA_", "COVERAGE_", "FORCE_COLOR")


class Unavailable(Exception):
    """Something could not be installed."""


@dataclass(frozen=True)
class Packages:
    name: str
    requirements: tuple[str, ...]
    oldest_python: tuple[int, int] = (3, 11)


def _dependencies() -> list[str]:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return list(project["dependencies"])


PARAMIXEL = Packages("paramixel", ("pytest==9.2.0", *_dependencies()))
NUMERIC = Packages("numeric", ("numpy==2.4.6", "scipy==1.17.1"))
SUITES = Packages("suites", ("simplejson==4.3.0", "cytoolz==1.2.0", "hypothesis"))


def say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


@contextmanager
def exclusive_use() -> Iterator[None]:
    """Two benchmarks at once would reinstall under each other, and spoil each other's times."""
    HOME.mkdir(exist_ok=True)
    with open(HOME / "lock", "w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            say("waiting for another benchmark to end")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def variables(packages: Packages, libraries: Iterable[Packages]) -> dict[str, str]:
    """Install what is missing, and return the environment of a shell that has activated it."""
    venv = _virtualenv(packages)
    python = _python(packages.oldest_python)
    result = _without_settings()
    result.update(VIRTUAL_ENV=str(venv), PATH=f"{venv / 'bin'}{os.pathsep}{os.environ['PATH']}")
    if folders := [str(_library(library, python)) for library in libraries]:
        result["PYTHONPATH"] = os.pathsep.join(folders)
    return result


def _without_settings() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith(_SETTINGS)}


@dataclass(frozen=True)
class _Python:
    path: str
    version: str

    def folder(self, name: str) -> Path:
        return HOME / f"python-{self.version}" / name


@cache
def _python(oldest: tuple[int, int]) -> _Python:
    """This Python if it is new enough, or else the oldest that will do."""
    wanted = "{}.{}".format(*max(oldest, _THIS_PYTHON))
    for path in [sys.executable] if oldest <= _THIS_PYTHON else _candidates(wanted):
        try:
            return _Python(path, _call(path, "-c", "import platform; print(platform.python_version())"))
        except Unavailable:
            continue  # A pyenv shim is on the PATH even when its version is not active.
    raise Unavailable(f"needs Python {wanted}, which is not on the PATH and not known to pyenv or uv")


def _candidates(version: str) -> Iterator[str]:
    yield f"python{version}"
    for command, suffix in (("pyenv", "prefix"), "/bin/python"), (("uv", "python", "find"), ""):
        try:
            yield _call(*command, version) + suffix
        except Unavailable:
            continue


@cache
def _virtualenv(packages: Packages) -> Path:
    python = _python(packages.oldest_python)
    venv = python.folder(packages.name)
    with _stale(venv, packages.requirements) as is_stale:
        if is_stale:
            _call(python.path, "-m", "venv", "--clear", "--without-pip", venv)
            _install(venv / "bin/python", *packages.requirements)
    if packages is PARAMIXEL:
        _install_checkout(venv)
    return venv


@cache
def _library(packages: Packages, python: _Python) -> Path:
    """What the tests import is large, so the runners share one copy."""
    folder = python.folder(packages.name)
    with _stale(folder, packages.requirements) as is_stale:
        if is_stale:
            shutil.rmtree(folder, ignore_errors=True)
            _install(python.path, "--target", folder, *packages.requirements)
    return folder


def _install_checkout(venv: Path) -> None:
    """From a wheel: an editable install starts more slowly than what users have."""
    digest = hashlib.sha256()
    for path in [CHECKOUT / "pyproject.toml", *sorted((CHECKOUT / "paramixel").rglob("*"))]:
        if path.is_file() and "__pycache__" not in path.parts:
            digest.update(os.fsencode(path) + path.read_bytes())
    with _stale(venv / "checkout", [digest.hexdigest()]) as is_stale:
        if is_stale:
            with tempfile.TemporaryDirectory() as wheels:
                _call(_tools(), "-m", "hatchling", "build", "-t", "wheel", "-d", wheels)
                _install(venv / "bin/python", "--no-deps", "--force-reinstall", *Path(wheels).glob("*.whl"))


@cache
def _tools() -> Path:
    venv = _python(_THIS_PYTHON).folder("tools")
    with _stale(venv, ["hatchling"]) as is_stale:
        if is_stale:
            _call(sys.executable, "-m", "venv", "--clear", venv)
            _call(venv / "bin/python", "-m", "pip", "install", "hatchling")
    return venv / "bin/python"


@contextmanager
def _stale(folder: Path, contents: Iterable[str]) -> Iterator[bool]:
    """Whether the folder has yet to get these contents. It has them once the block ends well."""
    stamp, wanted = folder / "installed.txt", "\n".join([str(folder), *contents])
    if stamp.exists() and stamp.read_text(encoding="utf-8") == wanted:
        yield False
        return
    say(f"installing {folder.relative_to(HOME)}")
    stamp.unlink(missing_ok=True)
    yield True
    folder.mkdir(exist_ok=True)
    stamp.write_text(wanted, encoding="utf-8")


def _install(python: str | Path, *arguments: str | Path) -> None:
    target = shutil.which(python) or python
    _call(_tools(), "-m", "pip", "--python", target, "--disable-pip-version-check", "install", *arguments)


def _call(*command: str | Path) -> str:
    try:
        done = subprocess.run(
            command, cwd=CHECKOUT, env=_without_settings(), capture_output=True, text=True, errors="replace"
        )
    except OSError as error:
        raise Unavailable(str(error)) from None
    if done.returncode:
        raise Unavailable(done.stderr.strip().rpartition("\n")[2] or f"{command[0]} failed")
    return done.stdout.strip()
