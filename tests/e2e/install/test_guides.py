"""Runs the `sh` blocks of each guide as they stand, against an installation."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, SANITIZED

pytestmark = pytest.mark.skipif(SANITIZED, reason="the guides use Python, and build programs")

# What the commands must print, however busy the machine is.
EXPECTED = {
    "slow": [r"(?m)^loader +1 ", r"(?m)^loader +4 ", r"\d+% of each step is spent waiting"],
    "stuck": [
        r"(?m)^2 threads\n\n1 thread of (main|seq): ",
        r"the job has stalled",
        r"It is stuck in count_lines \(full_pipe.py:8\)",
        r"(?s)exit code 124.*deadlock \(pipe\), on main",
    ],
    "size": [
        r"workers' private memory grew",
        r"(?m)^#SBATCH --mem=\d+M$",
        r",memory.needed,bytes,\d",
        r"going by 3 runs",
    ],
    "worse": [r"Higher: .*peak memory", r"broken: change.memory.peak_bytes", r"exit code 3"],
    "prometheus": [r'(?m)^mssample_operator_cpu_seconds_total\{operator="sha256sum",id="\d+"\} \d'],
    "containers": [r"(?m)^napper +1 "],
    "library": [r"(?s)(The busiest stage is decode.*){2}", r"sum took 0.\d+ s"],
    "slow-rank": [r"Rank 1 on \S+ is slow", r"(?m)^0\|MPI_Allreduce\|"],
}
GUIDES = sorted(path.stem for path in (ROOT / "docs/guides").glob("*.md"))


@pytest.mark.parametrize("name", GUIDES)
def test_guide_works_word_for_word(name, prefix, libdir):
    text = (ROOT / "docs/guides" / f"{name}.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.MULTILINE | re.DOTALL))
    shutil.copytree(prefix / "share/doc/mssample/examples", "examples")
    env = os.environ | {
        "PATH": f"{prefix / 'bin'}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(prefix / "lib/python3/dist-packages"),
        "PKG_CONFIG_PATH": str(libdir / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libdir),
        "CMAKE_PREFIX_PATH": str(prefix),
    }
    result = subprocess.run(
        ["sh", "-ec", script],
        env=env,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=300,
        check=False,
    )

    assert result.returncode == 0, result.stdout
    assert [each for each in EXPECTED[name] if not re.search(each, result.stdout)] == []
