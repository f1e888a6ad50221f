"""Recordings of ranks that never ran, whose figures are therefore exact. Times are milliseconds."""

import os
import subprocess

from harness import ROOT, WORKLOADS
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

    def process(self, cpus=None, rank=None):
        """The rank's first process. A launcher's recording has one for each rank."""
        self.rank = self.rank if rank is None else rank
        self.pid = PID + self.rank
        self.add("process", self.pid, 1, self.rank, 0)
        return self.add("fact", "rank.cpus", cpus or self.rank)

    def spends(self, share, state, *frames, operator="main"):
        """A frame is "function file line". Files in / are a library's, and others the user's."""
        stack = [(*frame.split(), int("/" not in frame)) for frame in frames]
        return self.add("spot", self.rank, state, operator, round(share * 1024), *sum(stack, ()))

    def stays(self, since, state, *frames, until=None, on=None):
        self.spends(0, state, *frames).add("stay", ns(since), ns(until))
        return self.add("fact", "stay.on", on) if on else self

    def ends(self, at, code):
        return self.add("fact", "end", ns(at)).add("exit", code)

    def sends(self, own, peer, size, *, busy, full=1.0, again=0, trip=0.1):
        """`busy` is a share of the run, and `full` of the readings that found it busy."""
        self.add("peer", own, peer).add("last", "network.round_trip", round(trip * 1000))
        self.add("last", "network.sent", size // SAMPLES)
        self.add("last", "network.retransmitted", again // SAMPLES)
        self.add("last", "network.busy", round(busy * self.wall * 1000 / SAMPLES))
        return self.add("last", "network.seen_busy", 10).add(
            "last", "network.seen_full", round(10 * full)
        )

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


def with_sqlite(version):
    """The environment for one that scripts/install-sqlites has installed, or None."""
    folder = ROOT / "build-sqlites" / version / "lib"
    return os.environ | {"LD_LIBRARY_PATH": str(folder)} if folder.exists() else None


def _run_cluster(*arguments):
    """Every job that keeps no database must get the same report from RHEL 9's SQLite."""
    result = succeed("cluster", *arguments)
    if "--db" not in arguments and (old := with_sqlite("3.34")):
        assert succeed("cluster", *arguments, env=old).stdout == result.stdout
    return result


def cluster(*arguments):
    result = _run_cluster("--json", *(arguments or ["run"]))
    assert result.stderr == ""
    return strict_json(result.stdout)


def analysed(*ranks):
    write(*ranks)
    return cluster()


def text(*arguments):
    return _run_cluster(*(arguments or ["run"])).stdout


def column(rows, key):
    return [row[key] for row in rows]


def slow(report):
    return column(report["slow_ranks"], "rank")


def kinds(report):
    return column(report["findings"], "kind")


def problems(report):
    """The kind of each, and the name of its file."""
    return sorted((row["kind"], (row["path"] or "").split("/")[-1]) for row in report["problems"])
