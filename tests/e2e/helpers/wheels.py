"""Installs the project with pip, with no index to fetch the build back end from."""

import os
import subprocess
import sys

import pytest

from harness import ROOT, output_of

BACK_END = ROOT / "build-wheel-tools/lib/python3.11/site-packages"


def pip_install(folder, *what, **variables):
    """Makes a virtual environment in the folder, and returns pip's output."""
    if not BACK_END.exists():
        pytest.skip("needs scripts/install-wheel-tools")
    output_of(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    pip = [folder / "bin/python", "-B", "-m", "pip"]
    jobs = {"CMAKE_BUILD_PARALLEL_LEVEL": str(len(os.sched_getaffinity(0)))}
    result = subprocess.run(
        [*pip, "install", "-v", "--no-index", "--no-build-isolation", *what],
        env=jobs | os.environ | {"PYTHONPATH": str(BACK_END)} | variables,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout
    return result.stdout
