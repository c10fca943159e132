"""Runs every example in the docs.

A Python block that starts with `# test_name.py` is a test module for `paramixel run`, and with `# exits 1` on
its next line it fails on purpose. Any other is a script.
"""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = [
    pytest.param(code, id=f"{page.name}-{number}")
    for page in PAGES
    for number, code in enumerate(re.findall(r"^```python\n(.*?)^```", page.read_text(), re.M | re.S), 1)
]


def run(folder, *arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=120)


@pytest.mark.parametrize("code", EXAMPLES)
def test_example(code, tmp_path):
    named = re.match(r"# (test_\w+\.py)\n(# exits 1\n)?", code)
    file = named[1] if named else "example.py"
    (tmp_path / file).write_text(code)
    done = run(tmp_path, "-m", "paramixel", "run", file) if named else run(tmp_path, file)
    assert done.returncode == bool(named and named[2]), done.stdout + done.stderr
    assert not named or "Summary" in done.stdout


@pytest.mark.parametrize(
    ("file", "summary"),
    [("test_shop.py", "4 tests: 4 passed"), ("test_crash.py", "3 tests: 2 passed, 1 failed (1 crashed)")],
)
def test_example_file(file, summary, tmp_path):
    assert run(tmp_path, "-m", "paramixel", "run", ROOT / "docs/examples" / file).stdout.endswith(
        f"{summary}\n"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        linked = page.parent / target if target else page
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
