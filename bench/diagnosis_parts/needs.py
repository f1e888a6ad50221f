"""The programs and Python modules that jobs need, and the Debian packages that have them."""

import importlib.util
import os
import shutil
import subprocess
from collections.abc import Iterable

from diagnosis_parts.records import Job, Unavailable
from harness import installs, report, servers

MODULES = {
    "mpi4py": "python3-mpi4py",
    "numpy": "python3-numpy",
    "pandas": "python3-pandas",
    "sklearn": "python3-sklearn",
    "torch": "python3-torch",
}
PACKAGES = MODULES | {
    "bzip2": "bzip2",
    "curl": "curl",
    "gcc": "gcc",
    "git": "git",
    "initdb": "postgresql",
    "javac": "default-jdk-headless",
    "jq": "jq",
    "lmp": "lammps",
    "make": "make",
    "mawk": "mawk",
    "mpirun.openmpi": "openmpi-bin",
    "nft": "nftables",
    "nginx": "nginx-light",
    "node": "nodejs",
    "perl": "perl",
    "pigz": "pigz",
    "sqlite3": "sqlite3",
    "tc": "iproute2",
    "wget": "wget",
    "xz": "xz-utils",
    "zstd": "zstd",
}


def find_program(name: str) -> str | None:
    """Debian keeps servers off a user's PATH."""
    folders = [*os.get_exec_path(), "/usr/sbin", servers.postgres_programs()]
    return shutil.which(name, path=os.pathsep.join(str(folder) for folder in folders if folder))


def is_present(need: str) -> bool:
    return bool(importlib.util.find_spec(need) if need in MODULES else find_program(need))


def install(jobs: Iterable[Job]) -> None:
    missing = {need for job in jobs for need in job.needs if not is_present(need)}
    if packages := sorted(name for need in missing for name in PACKAGES[need].split()):
        try:
            installs.debian_packages(*packages)
        except subprocess.CalledProcessError:
            report.progress(f"could not install {' '.join(packages)}")
        importlib.invalidate_caches()


def check(job: Job) -> None:
    for need in job.needs:
        if not is_present(need):
            raise Unavailable(f"it needs {need} (Debian: {PACKAGES[need]})")
