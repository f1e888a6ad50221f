"""How the time, memory and descriptors of `mssample cluster` grow with the number of ranks."""

import json
import resource
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from harness import report
from harness.settings import BenchError, Settings

FEW, MANY = 102, 1024
RATIO_MAX = 12
DESCRIPTORS = 32
RANKS_A_NODE = 8
SLOW_RANK = 77
STACKS, STACK_DEPTH = 200, 20
MS = 1_000_000
STEP_NS = 100 * MS


@dataclass(frozen=True)
class Cost:
    wall_s: float
    cpu_s: float
    peak_bytes: int


def describe_stacks(rank: int, waiting_share: float) -> Iterator[str]:
    callers = " ".join(f"layer{depth} model.py {depth + 1} 1" for depth in range(STACK_DEPTH))
    yield f"process 1 0 {rank} 0"
    yield f"fact rank.cpus {rank % RANKS_A_NODE}"
    yield f"spot {rank} collective main {round(1024 * waiting_share)} {callers} MPI_Allreduce _ 0 0"
    for stack in range(STACKS):
        level = round(1024 * (1 - waiting_share) / STACKS)
        yield f"spot {rank} running main {level} {callers} part{stack} solve.py {stack + 1} 1"


def describe_rank(folder: Path, rank: int, size: int, steps: int) -> Iterator[str]:
    """Lines for tests/write_ranks.c. Each node's clock is 50 ms ahead of the one before."""
    node, wall = rank // RANKS_A_NODE, steps * STEP_NS
    work = (80 if rank == SLOW_RANK else 50) * MS + rank * 7919 % MS
    waited = STEP_NS - work
    yield f"file {folder}/{rank}.mss n{node} {rank} {size} -1 {10**18 + node * 50 * MS} {wall}"
    yield f"tree cpu.total {wall // 20_000}"
    yield f"counter 1 mpi.world SomeMPI {rank} {size} 0 0"
    yield "counter 1 mpi.finalized _ -1 1 0 0"
    yield f"counter 1 mpi.region Global -1 1 {wall} 0"
    yield f"counter 1 mpi.in_region Global -1 {2 * steps} {steps * waited} 0"
    yield f"counter 1 mpi.call MPI_Allreduce -1 {steps} {steps * waited} {steps * 4096}"
    for peer in (rank - 1, rank + 1):
        yield f"counter 1 mpi.peer _ {peer % size} {steps} {steps * 1000} {steps * 4096}"
    for step in range(steps):
        start, end = step * STEP_NS, (step + 1) * STEP_NS
        met = start + work
        yield f"event step 1 1 -1 _ step {start} {end} {step} -1 {waited} 0"
        yield f"event region 1 1 -1 _ solve {start} {met} -1 -1 -1 0"
        yield f"event communication 1 1 -1 n{node} MPI_Bcast {met} {met + 1000} {step} 64 -1 0"
        yield f"event communication 1 1 -1 world MPI_Allreduce {met + 1000} {end} {step} 4096 -1 0"
    yield from describe_stacks(rank, waited / STEP_NS)
    yield "end 1"


def write_job(settings: Settings, size: int, steps: int) -> Path:
    folder = settings.scratch / str(size)
    lines = (line for rank in range(size) for line in describe_rank(folder, rank, size, steps))
    writer = settings.build / "workloads" / "write_ranks"
    subprocess.run([writer], input="\n".join(lines), text=True, check=True)
    return folder


def limit_descriptors() -> None:
    resource.setrlimit(resource.RLIMIT_NOFILE, (DESCRIPTORS, DESCRIPTORS))


def measure(settings: Settings, folder: Path) -> Cost:
    database, usage = folder / "job.db", folder / "usage"
    database.unlink(missing_ok=True)
    timer = ["/usr/bin/time", "--format=%U %S %M", f"--output={usage}"]
    command = [*timer, settings.mssample, "cluster", "--json", "--db", str(database), str(folder)]
    started = time.perf_counter()
    done = subprocess.run(command, stdout=subprocess.PIPE, preexec_fn=limit_descriptors, check=True)
    wall_s = time.perf_counter() - started
    answer = json.loads(done.stdout)
    if answer["problems"] or [each["rank"] for each in answer["slow_ranks"]] != [SLOW_RANK]:
        raise BenchError(f"the wrong answer: {answer['verdict']} {answer['problems']}")
    user_s, system_s, peak_kib = map(float, usage.read_text().split())
    return Cost(wall_s, user_s + system_s, int(peak_kib) << 10)


def run(settings: Settings) -> None:
    steps, rounds = (10 if settings.quick else 100), 2 * settings.rounds - 1
    folders = [write_job(settings, size, steps) for size in (FEW, MANY)]
    pairs = [[measure(settings, folder) for folder in folders] for _ in range(rounds)]
    few, many = (
        Cost(
            median(cost.wall_s for cost in costs),
            median(cost.cpu_s for cost in costs),
            max(cost.peak_bytes for cost in costs),
        )
        for costs in zip(*pairs, strict=True)
    )
    report.table(
        ["Ranks", "Wall time", "CPU", "Peak memory"],
        [
            [f"{size:,}", f"{c.wall_s:.2f} s", f"{c.cpu_s:.2f} s", report.mebibytes(c.peak_bytes)]
            for size, c in ((FEW, few), (MANY, many))
        ],
    )
    ratio = many.wall_s / few.wall_s
    report.table(
        ["Ratio of wall times", "Target", "Met"],
        [[f"{ratio:.1f}x", f"at most {RATIO_MAX}x", report.verdict(ratio <= RATIO_MAX)]],
    )
    report.note(
        f"Median of {rounds} alternating runs of `mssample cluster --json --db` into a new "
        f"database, with at most {DESCRIPTORS} descriptors. Each made-up rank has {steps} steps "
        f"with a region and two collectives, and {STACKS} stacks. Nodes have {RANKS_A_NODE} ranks "
        "and their own clocks, and every run must find the one slow rank."
    )
