"""Runs MPI jobs under --mpi, and reads what each rank recorded."""

import os
from collections import namedtuple
from itertools import accumulate
from pathlib import Path

import pytest

import doc_reader
from harness import MSSAMPLE, WORKLOADS, run_program

FAMILIES = ("mpich", "openmpi")
ENV = {
    "XDG_DATA_HOME": "/nonexistent",  # hides the adapters of whoever runs the tests
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    # Shared memory alone, which also saves the search for a network.
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "UCX_TLS": "self,posix",
    # The MPIs leak, and are not built with a sanitizer.
    "ASAN_OPTIONS": "detect_leaks=0",
    "TSAN_OPTIONS": "ignore_noninstrumented_modules=1:detect_deadlocks=0",
    "UCX_MEM_EVENTS": "no",
}
Total = namedtuple("Total", "count ns bytes")
Span = namedtuple("Span", "kind domain name id bytes length comm pid")


def program(name, family):
    path = WORKLOADS / f"{name}.{family}"
    if not path.exists():
        pytest.skip(f"the build found no {family}")
    return path


def launcher(family, ranks):
    return [f"mpiexec.{family}", "-n", ranks]


def environment(**more):
    return os.environ | ENV | more


class Rank:
    """One recording, or one process of it."""

    def __init__(self, path, pid=None):
        data = Path(path).read_bytes()
        frames = list(doc_reader.frames(data))
        self.run = [payload for kind, payload in frames if kind == 1][-1]["run"]
        self.counters = {
            key[1:]: Total(*total)
            for key, total in doc_reader.counters(data).items()
            if pid in (None, key[0])
        }
        self.events = [
            event
            for kind, payload in frames
            if kind == 3
            for event in _events(payload)
            if pid in (None, event.pid)
        ]

    def by_name(self, domain):
        return {key[1]: total for key, total in self.counters.items() if key[0] == domain}

    def by_id(self, domain, name=""):
        """{id: (count, bytes)}"""
        rows = self.counters.items()
        return {key[2]: (row.count, row.bytes) for key, row in rows if key[:2] == (domain, name)}

    @property
    def calls(self):
        """{name without MPI_: (count, bytes)}"""
        return {name[4:]: (row.count, row.bytes) for name, row in self.by_name("mpi.call").items()}

    @property
    def collectives(self):
        return [event for event in self.events if event.kind == "communication" and event.id >= 0]

    @property
    def steps(self):
        return [event for event in self.events if event.kind == "step"]


def _events(payload):
    columns = (
        accumulate(payload[key] + [0] * (payload["count"] - len(payload[key])))
        for key in ("label", "id", "bytes", "length", "comm", "pid")
    )
    return [Span(*payload["labels"][label], *rest) for label, *rest in zip(*columns, strict=True)]


def job(family, ranks, *command, flags=("-q",)):
    """The command line that has one mssample for each rank."""
    return [*launcher(family, ranks), MSSAMPLE, "--mpi", *flags, "-o", "{rank}.mss", "--", *command]


def record(family, ranks, *command, flags=("-q",), **env):
    """Runs a job that must succeed. Returns its Process and its Ranks."""
    result = run_program(*job(family, ranks, *command, flags=flags), env=environment(**env))
    assert result.returncode == 0, result.stderr
    return result, [Rank(f"{rank}.mss") for rank in range(ranks)]
