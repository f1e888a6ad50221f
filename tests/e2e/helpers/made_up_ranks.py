"""Recordings of ranks that never ran, whose figures are therefore exact. Times are milliseconds."""

import subprocess

from harness import WORKLOADS
from outputs import strict_json
from recordings import succeed

MS = 1_000_000
EPOCH_MS = 1_700_000_000_000
PID = 100
SAMPLES = 20
UNCLOSED = 1


def ns(ms):
    return -1 if ms is None else round(ms * MS)


class Rank:
    """Gathers the lines that tests/write_ranks.c reads. Each method returns the rank."""

    def __init__(self, rank, size, *, wall=1000, host="n1", start=0, job=-1, path=None, whole=True):
        self.rank, self.size, self.wall, self.whole, self.pid = rank, size, wall, whole, PID
        path = path or f"run/{rank}.mss"
        self.lines = [f"file {path} {host} {rank} {size} {job} {ns(EPOCH_MS + start)} {ns(wall)}"]

    def add(self, *words):
        self.lines.append(" ".join(str(word) or "_" for word in words))
        return self

    def uses(self, metric, share):
        """A counter of time grows by this share of the wall time."""
        return self.add("tree", metric, round(share * self.wall * 1000 / SAMPLES))

    def event(self, kind, name, start, end, *, group="", tid=1, device=-1, id=-1, size=-1, **more):
        where = (self.pid, tid, device, group, name, ns(start), ns(end))
        return self.add("event", kind, *where, id, size, ns(more.get("mpi")), more.get("flags", 0))

    def step(self, number, start, end, **options):
        return self.event("step", "step", start, end, id=number, **options)

    def comm(self, name, group, start, end, **options):
        return self.event("communication", name, start, end, group=group, **options)

    def counter(self, domain, name="", *, id=-1, count=1, ms=0, size=0):
        return self.add("counter", self.pid, domain, name, id, count, ns(ms), size)

    def mpi_region(self, name, elapsed, useful):
        self.counter("mpi.region", name, ms=elapsed)
        return self.counter("mpi.in_region", name, ms=elapsed - useful)

    def mpi(self, elapsed, useful, finalized=True):
        self.counter("mpi.world", "SomeMPI", id=self.rank, count=self.size)
        self.counter("mpi.finalized", count=int(finalized))
        return self.mpi_region("Global", elapsed, useful)

    def works(self, work, *, steps=10, length=100, group="dp", at=0):
        """Steps of `work`, and then an allreduce that lasts to the step's end."""
        for number in range(steps):
            start = at + number * length
            own = work(number) if callable(work) else work
            self.step(number, start, start + length)
            self.comm("allreduce", group, start + own, start + length, size=1000)
        return self


def write(*ranks):
    lines = [line for rank in ranks for line in (*rank.lines, f"end {int(rank.whole)}")]
    subprocess.run([WORKLOADS / "write_ranks"], input="\n".join(lines), text=True, check=True)


def working(*works, **options):
    """A rank for each amount of work in a step."""
    return [Rank(rank, len(works), **options).works(work) for rank, work in enumerate(works)]


def cluster(*arguments):
    result = succeed("cluster", "--json", *(arguments or ["run"]))
    assert result.stderr == ""
    return strict_json(result.stdout)


def analysed(*ranks):
    write(*ranks)
    return cluster()


def text(*arguments):
    return succeed("cluster", *(arguments or ["run"])).stdout


def column(rows, key):
    return [row[key] for row in rows]


def slow(report):
    return column(report["slow_ranks"], "rank")


def problems(report):
    """The kind of each, and the name of its file."""
    return sorted((row["kind"], (row["path"] or "").split("/")[-1]) for row in report["problems"])
