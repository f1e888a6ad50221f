"""Runs tests/cuda/job.c, which plays a CUDA program and its driver, with the stand-in for CUPTI."""

import os
import re
import sys

import pytest

from harness import BUILD, WORKLOADS, run, run_program
from outputs import read_summary, strict_json
from recordings import succeed

ADAPTER = BUILD / "libmssample-cuda.so"
JOB = WORKLOADS / "cuda_job"
FAKE_CUPTI = WORKLOADS / "libfake_cupti.so"
FLAGS = ("--cuda", "-i", "20ms", "-o", "run.mss", "--summary", "s.json")
MS = 1_000_000


def obstacle():
    if not ADAPTER.exists():
        return "needs the CUDA toolkit, or scripts/install-cupti"
    cache = (BUILD / "CMakeCache.txt").read_text()
    (cupti,) = re.findall(r"^MSSAMPLE_CUPTI_LIBRARY:\w+=(.*)$", cache, re.MULTILINE)
    probe = "import ctypes as c, sys; c.CDLL(sys.argv[1]).cuptiGetVersion(c.pointer(c.c_int()))"
    if run_program(sys.executable, "-c", probe, cupti).returncode < 0:
        return f"{cupti} crashes by itself without a driver, as that of CUDA 13.2 does"
    return ""


OBSTACLE = obstacle()
needs_adapter = pytest.mark.skipif(bool(OBSTACLE), reason=OBSTACLE)
without_a_driver = pytest.mark.skipif(
    any(map(os.path.exists, ["/dev/nvidiactl", "/dev/dxg"])), reason="this machine has a driver"
)


def environment(**variables):
    inherited = {key: value for key, value in os.environ.items() if "_INJECTION64_" not in key}
    return inherited | {"MSSAMPLE_CUPTI": str(FAKE_CUPTI)} | variables


def trace(*scenario, flags=(), **variables):
    """Records a scenario, which must run to its end. Returns the summary and the process."""
    result = run(*FLAGS, *flags, "--", JOB, *scenario, env=environment(**variables))
    assert (result.returncode, result.stdout.splitlines()[-1:]) == (0, ["done"]), result.stderr
    return read_summary("s.json"), result


def records(kind=None):
    """run.mss as msmonitor's records."""
    lines = succeed("export", "run.mss", "-f", "jsonl").stdout.splitlines()
    return [record for record in map(strict_json, lines) if kind in (None, record["kind"])]


def kernels_in(summary):
    return sum(row["count"] for row in summary["regions"] if row["kind"] == "kernel")
