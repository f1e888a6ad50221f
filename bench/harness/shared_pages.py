"""Trees that share pages in the ways of tests/workloads/pages.c, and their true size."""

import json
import subprocess
import time
from pathlib import Path

from harness import processes
from harness.settings import BenchError, Settings

HOLD_S = 1.0

SHAPES = {
    "children-write": "4 forks each rewrite an eighth",
    "scattered-writes": "4 forks rewrite pages at random",
    "churn": "4 forks map and unmap buffers",
    "parent-writes": "the parent rewrites half",
    "parent-frees": "the parent frees it, and takes as much again",
    "two-broods": "the parent rewrites half between two pairs of forks",
    "grandchildren": "2 forks rewrite half, and fork twice",
    "shared": "shared memory in 4 forks",
    "spawned": "a memfd in 4 spawned workers",
    "mapped-thrice": "a memfd mapped three times",
    "transparent-huge": "transparent huge pages, and 4 forks",
    "zero-pages": "as much again is read but never written",
    "sparse": "one page in 1,024 is resident, and 2 forks",
}


def pss_bytes(pid: str) -> int:
    lines = Path(f"/proc/{pid}/smaps_rollup").read_text().splitlines()
    return next(int(line.split()[1]) * 1024 for line in lines if line.startswith("Pss:"))


def measure(settings: Settings, shape: str, mib: int) -> tuple[int, int]:
    """mssample's peak, and the truth."""
    path = settings.scratch / "summary.json"
    job = [str(settings.build / "workloads" / "pages"), shape, str(mib)]
    command = [settings.mssample, "-q", "--summary", str(path), "--", *job]
    with processes.running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as run:
        pids = []
        for line in run.stdout or ():
            if not line.strip().isdigit():
                break
            pids.append(str(int(line)))
        else:
            raise BenchError(f"the job {shape} ended early")
        time.sleep(HOLD_S)
        true_bytes = sum(map(pss_bytes, pids))
        run.communicate()
    return json.loads(path.read_text())["memory"]["peak_bytes"], true_bytes
