"""Which of the parent's files go to the cluster."""

from __future__ import annotations

import os
import pickle
import stat
import sys
import sysconfig
import zlib
from types import ModuleType

import paramixel
from paramixel.adapters.dask.messages import Shipment
from paramixel.discovery.pytest_settings import SETTINGS_FILES
from paramixel.discovery.sources import CONFTEST, ENVIRONMENT_MARKERS, NEVER_SEARCHED, is_test_file
from paramixel.model.errors import ConfigurationException

MAX_DATA_FILE = 10 * 2**20
MAX_TOTAL = 100 * 2**20
MAX_FILES = 20_000

_CODE = (".py", ".so")
_PACKAGE_FOLDERS = ("site-packages", "dist-packages")
_NEVER_SHIPPED = (*NEVER_SEARCHED, *_PACKAGE_FOLDERS)
_INSTALLED = {name: sysconfig.get_path(name) for name in ("purelib", "platlib", "stdlib")}
_ON_EVERY_MACHINE = tuple(
    os.path.join(folder, "")
    for folder in (
        *_INSTALLED.values(),
        *map(sysconfig.get_path, ("platstdlib", "scripts")),
        *paramixel.__path__,
    )
)


def gather() -> tuple[Shipment, list[str]]:
    """All that is not installed and that the tests may need, and the data files too large to go."""
    directory = os.getcwd()
    path = [
        folder for folder in map(os.path.abspath, sys.path) if _is_local(folder) and os.path.isdir(folder)
    ]
    bases = []
    packer = _Packer()
    for folder in dict.fromkeys([directory, *path]):
        packer.add_importable(folder)
    for name, file in _local_modules():
        folder, file_name = os.path.split(file)
        is_package = file_name.startswith("__init__.")
        holds_tests = is_test_file(file_name) or file_name == CONFTEST
        packer.add_file(file)
        packer.add_folder(folder, deep=is_package or "." in name or holds_tests)
        if is_package and "." not in name:
            # An editable install may be found by a hook, and not through `sys.path`.
            bases.append(os.path.dirname(folder))
    path = list(dict.fromkeys(path + bases))
    roots = _outermost([directory, *path, *packer.folders])
    files = zlib.compress(pickle.dumps(list(packer.entries.values())), 1)
    return Shipment(files, roots, path, directory, _INSTALLED), sorted(packer.too_large)


def _local_modules() -> list[tuple[str, str]]:
    modules = [(name, module) for name, module in sys.modules.copy().items() if type(module) is ModuleType]
    files = [(name, os.path.abspath(file)) for name, each in modules if (file := vars(each).get("__file__"))]
    return [(name, file) for name, file in files if _is_local(file) and os.path.isfile(file)]


def _is_local(path: str) -> bool:
    return not (
        f"{path}/".startswith(_ON_EVERY_MACHINE) or set(path.split("/")).intersection(_PACKAGE_FOLDERS)
    )


def _outermost(folders: list[str]) -> list[str]:
    kept: list[str] = []
    for folder in sorted({os.path.join(each, "") for each in folders}):
        if not (kept and folder.startswith(kept[-1])):
            kept.append(folder)
    return kept


class _Packer:
    def __init__(self) -> None:
        self.entries: dict[str, tuple[str, int, bytes | None]] = {}
        self.folders: dict[str, bool] = {}
        """Whether each was taken with its subfolders."""
        self.too_large: set[str] = set()
        self._size = 0

    def add_importable(self, folder: str) -> None:
        """A test may import these only once it runs."""
        for name in SETTINGS_FILES:
            self.add_file(os.path.join(folder, name))
        for entry in _visible(folder):
            if entry.name.endswith(_CODE):
                self.add_file(entry.path)
            elif os.path.isfile(os.path.join(entry.path, "__init__.py")):
                self.add_folder(entry.path, deep=True)

    def add_folder(self, folder: str, *, deep: bool, above: tuple[str, ...] = ()) -> None:
        real = os.path.realpath(folder)
        if self.folders.get(folder) in (True, deep) or real in above or not _is_local(folder):
            return
        self.folders[folder] = deep
        self.entries[folder] = folder, 0, None
        for entry in _visible(folder):
            if not os.path.isdir(entry.path):
                self.add_file(entry.path)
            elif deep and not any(os.path.exists(f"{entry.path}/{name}") for name in ENVIRONMENT_MARKERS):
                self.add_folder(entry.path, deep=True, above=(*above, real))

    def add_file(self, path: str) -> None:
        try:
            status = os.stat(path)
            if path in self.entries or not stat.S_ISREG(status.st_mode):
                return
            if status.st_size > MAX_DATA_FILE and not (path.endswith(_CODE) or ".so." in path):
                self.too_large.add(path)
                return
            self._size += status.st_size
            if self._size > MAX_TOTAL or len(self.entries) >= MAX_FILES:
                raise ConfigurationException(
                    f"the files to ship to Dask pass the limit of {MAX_TOTAL >> 20} MB or {MAX_FILES:,} "
                    f"files at {path}; keep the tests in a folder of their own, and large data where the "
                    "workers can read it"
                )
            with open(path, "rb") as file:
                self.entries[path] = path, stat.S_IMODE(status.st_mode), file.read()
        except OSError:
            pass  # A test could not read it at home either.


def _visible(folder: str) -> list[os.DirEntry[str]]:
    try:
        with os.scandir(folder) as scan:
            return [entry for entry in scan if entry.name[0] != "." and entry.name not in _NEVER_SHIPPED]
    except OSError:
        return []
