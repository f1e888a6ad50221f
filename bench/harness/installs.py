"""The interpreters and peers that only some benchmarks need. Each is installed on first use."""

import platform
import shutil
import subprocess
import sys

from harness import report
from harness.settings import BENCH

ROOT = BENCH.parent
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14"]


def install(*command: str) -> None:
    subprocess.run(command, stdout=sys.stderr, check=True)


def debian_packages(*names: str) -> None:
    install(str(ROOT / "scripts/install-packages"), *names)


def pythons() -> dict[str, str]:
    install(str(ROOT / "scripts/install-pythons"), *VERSIONS)
    found = {f"Debian's Python {platform.python_version()}": sys.executable}
    for version in VERSIONS:
        if (path := ROOT / "build-pythons" / version / "bin/python").exists():
            found[f"Python {version}"] = str(path)
        else:
            report.note(f"Python {version} is skipped: it needs micromamba.")
    return found


def py_spy() -> str | None:
    folder = ROOT / "build-py-spy"
    if not (folder / "bin/py-spy").exists() and shutil.which("micromamba"):
        install(
            "micromamba", "create", "-q", "-y", "-p", str(folder), "-c", "conda-forge", "py-spy"
        )
    return shutil.which("py-spy", path=folder / "bin") or shutil.which("py-spy")
