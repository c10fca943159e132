"""Installs a wheel, an sdist and the git URL of this checkout, each in a new place, and runs a suite."""

import json
import shutil
import subprocess
import sys
import tempfile
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def check(requirement: str, folder: Path) -> None:
    venv.create(folder / "venv", with_pip=True)
    programs = folder / "venv/bin"
    subprocess.run([programs / "python", "-m", "pip", "install", "--quiet", requirement], check=True)
    shutil.copytree(ROOT / "docs/examples", folder / "tests", ignore=shutil.ignore_patterns("__pycache__"))
    for method in ("fork", "spawn"):
        flags = ["--start-method", method, "--report", "report.json", "--report", "report.html"]
        done = subprocess.run([programs / "paramixel", "run", *flags], cwd=folder, capture_output=True)
        counts = json.loads((folder / "report.json").read_text())["counts"]
        assert (done.returncode, counts["passed"], counts["failed"]) == (1, 6, 1), done
        assert "<script" in (folder / "report.html").read_text()
    assert list(folder.glob("venv/lib/*/site-packages/paramixel/py.typed"))
    print("ok", requirement)


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        built = Path(scratch, "dist")
        subprocess.run(
            [sys.executable, "-m", "build", "--outdir", built, ROOT], check=True, capture_output=True
        )
        for number, requirement in enumerate([*map(str, built.iterdir()), f"git+{ROOT.as_uri()}"]):
            check(requirement, Path(scratch, str(number)))


if __name__ == "__main__":
    main()
