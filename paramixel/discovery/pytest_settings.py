"""The settings of pytest that change which tests there are, or whether they import."""

from __future__ import annotations

import os
import re

from paramixel.discovery.errors import NeedsPytest
from paramixel.discovery.sources import read

SETTINGS_FILES = (
    "pytest.toml",
    ".pytest.toml",
    "pytest.ini",
    ".pytest.ini",
    "pyproject.toml",
    "tox.ini",
    "setup.cfg",
)
_USUAL_PATTERNS = {
    "python_files": ("test*", "*_test.py"),
    "python_classes": ("Test*",),
    "python_functions": ("test*",),
}
_DOCTEST_FLAGS = ("--doctest-modules", "--doctest-glob")


def settings_files(targets: list[str]) -> list[str]:
    """From the targets' common folder up to the current one, or beyond it to the first that has any."""
    here = os.getcwd()
    paths = [os.path.abspath(target) for target in targets if os.path.exists(target)]
    folder = os.path.commonpath(paths or [here])
    found: list[str] = []
    while True:
        found += filter(os.path.isfile, (os.path.join(folder, name) for name in SETTINGS_FILES))
        if folder == os.path.dirname(folder) or (found and not folder.startswith(here + os.sep)):
            return found
        folder = os.path.dirname(folder)


def check_collection_settings(files: list[str]) -> None:
    """Raises NeedsPytest if pytest is set to collect what the usual names do not cover."""
    for file, settings in _settings_that_mention(files, *_USUAL_PATTERNS, *_DOCTEST_FLAGS):
        from fnmatch import fnmatchcase

        for name, usual in _USUAL_PATTERNS.items():
            for pattern in settings.get(name, ()):
                if not any(fnmatchcase(os.path.basename(pattern), each) for each in usual):
                    raise NeedsPytest(f"{name} has {pattern}", file)
        for flag in settings.get("addopts", ()):
            if flag.startswith(_DOCTEST_FLAGS):
                raise NeedsPytest(f"addopts has {flag}", file)


def configured_paths() -> list[str]:
    """What the current folder's `testpaths` stands for, relative to that folder."""
    files = list(filter(os.path.isfile, SETTINGS_FILES))
    for _, settings in _settings_that_mention(files, "testpaths"):
        from glob import glob

        if patterns := settings.get("testpaths"):
            return [os.path.relpath(path) for each in patterns for path in sorted(glob(each, recursive=True))]
    return []


def check_import_settings(files: list[str]) -> None:
    """Raises NeedsPytest if pytest is set to find modules where Python does not."""
    for file, settings in _settings_that_mention(files, "pythonpath"):
        if settings.get("pythonpath"):
            raise NeedsPytest("a test does not import without its pythonpath setting", file)


def _settings_that_mention(files: list[str], *words: str) -> list[tuple[str, dict[str, list[str]]]]:
    """Most files have none of the words, and need no parser."""
    texts = {file: read(file).decode("utf-8-sig", "replace") for file in files}
    return [
        (file, {name: _words(value) for name, value in _parsed(file, text).items()})
        for file, text in texts.items()
        if any(word in text for word in words)
    ]


def _parsed(file: str, text: str) -> dict[str, object]:
    import configparser
    import tomllib

    try:
        if file.endswith(".toml"):
            document = tomllib.loads(text)
            table = document.get("tool", document).get("pytest", {})
            return dict(table.get("ini_options", table))
        parser = configparser.ConfigParser(interpolation=None, strict=False)
        parser.read_string(text)
        return dict(parser["tool:pytest" if file.endswith(".cfg") else "pytest"])
    except (tomllib.TOMLDecodeError, configparser.Error, KeyError):
        return {}


def _words(value: object) -> list[str]:
    return [str(word) for word in value] if isinstance(value, list) else re.findall(r"[^\s'\"]+", str(value))
