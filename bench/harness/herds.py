"""The shapes of the herd workload that several benchmarks use."""

from contextlib import AbstractContextManager

from harness import processes
from harness.settings import Settings

TREE = "herd 9 32 256 2"
POOL = "herd 1 1000 64 20"
ALL_ACTIVE = "herd 1 64 16 63"


def herd(settings: Settings, command: str) -> AbstractContextManager[int]:
    """Runs a herd command, and gives its root's pid once every process is ready."""
    return processes.workload(settings.workload(command), processes=int(command.split()[1]))
