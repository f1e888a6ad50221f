"""Where the programs are, and how long to measure."""

import sys
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path

BENCH = Path(__file__).resolve().parent.parent
INTERVAL_MS = 100  # mssample's default, which the peers are set to match
INTERVAL_S = INTERVAL_MS / 1000
# Looks are denser for the first 4 s, and a new thread counts as active for 2 s.
SETTLING_S = 5.0


class BenchError(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Settings:
    build: Path
    scratch: Path
    seconds: float
    quick: bool
    length_s: float | None
    keep: Path | None = None
    rescore: bool = False
    only: tuple[str, ...] = ()
    traces: Path | None = None

    @property
    def mssample(self) -> str:
        return str(self.build / "mssample")

    @property
    def rounds(self) -> int:
        return 1 if self.quick else 3

    @property
    def warm_up_s(self) -> float:
        """Time for mssample to find every thread and to stop reading the idle ones."""
        return 1.0 if self.quick else SETTLING_S

    def long_run_s(self, full_s: float) -> float:
        return self.length_s or (4.0 if self.quick else full_s)

    def wants(self, name: str) -> bool:
        return any(fnmatch(name, glob) for glob in self.only or ["*"])

    def workload(self, command: str, *more: str) -> list[str]:
        """The arguments for a command such as 'herd 1 1 16 0'."""
        program, *arguments = command.split()
        return [str(self.build / "bench" / program), *arguments, *more]


def python_job(name: str, python: str = sys.executable) -> list[str]:
    return [python, "-B", str(BENCH / "jobs" / name)]
