"""Every job, by set and field."""

import importlib
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from diagnosis_parts.records import Healthy, Slow
from harness.settings import BenchError

# `--only` scores a set apart. The first two were written with no look at the rules. Its fields are
# modules in jobs/.
SETS = {
    "first": ["ml", "data", "hpc", "builds", "services", "healthy"],
    "fresh": ["fresh"],
    "ranks": ["ranks"],
}


@dataclass(frozen=True)
class Entry:
    set_name: str
    field: str
    job: Slow | Healthy

    def matches(self, glob: str) -> bool:
        kinds = [self.job.kind] if isinstance(self.job, Slow) else []
        labels = [self.job.name, self.field, self.set_name, *kinds]
        return any(fnmatchcase(label, glob) for label in labels)


ALL = [
    Entry(set_name, field, job)
    for set_name, fields in SETS.items()
    for field in fields
    for job in importlib.import_module(f"diagnosis_parts.jobs.{field}").JOBS
]
assert len({entry.job.name for entry in ALL}) == len(ALL), "two jobs have the same name"


def select(globs: Sequence[str], quick: bool) -> list[Entry]:
    """A quick run takes one job of each field."""
    for glob in globs:
        if not any(entry.matches(glob) for entry in ALL):
            raise BenchError(f"no job matches '{glob}'")
    chosen = [entry for entry in ALL if not globs or any(map(entry.matches, globs))]
    return list({entry.field: entry for entry in chosen}.values()) if quick else chosen
