"""What --mpi adds to a call, to a ping-pong's latency, and to a program that polls."""

import json
import os
import re
import shutil
import statistics
import subprocess
from pathlib import Path

from harness import processes, report
from harness.settings import BenchError, Settings

RATIO_MAX = 3
POLLING_LOSS_MAX = 0.1
HPCC_EXAMPLE = Path("/usr/share/doc/hpcc/examples/_hpccinf.txt")
FAMILIES = {"mpich": "MPICH", "openmpi": "Open MPI"}
CALLS = ("Iprobe", "Irecv, Send and Wait, each", "Allreduce, with its span")
AS_ANY_USER = ["env", "OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1"]


def nanoseconds(settings: Settings, family: str, ranks: int, level: str) -> list[float]:
    """What call_cost prints, as medians over the rounds."""
    launcher = [*AS_ANY_USER, f"mpiexec.{family}", "-n", str(ranks)]
    job = settings.workload(f"call_cost.{family} {level}")
    sampled = [settings.mssample, "--mpi", "-q", "--summary", f"{settings.scratch}/{{rank}}.json"]
    runs = []
    for _ in range(settings.rounds):
        output = processes.output_of([*launcher, *sampled, "--", *job])
        runs.append([float(word) for word in output.split()])
        events = json.loads((settings.scratch / "0.json").read_text())["events"]
        if events["dropped"] or (ranks == 1 and events["recorded"] < 1000):
            raise BenchError(f"not every collective was recorded: {events}")
    return [statistics.median(column) for column in zip(*runs, strict=True)]


def call_rows(settings: Settings, family: str, level: str) -> list[list[str]]:
    clock, *calls = nanoseconds(settings, family, 1, level)
    rows = []
    for call, before, after in zip(CALLS, calls[::2], calls[1::2], strict=True):
        ratio = (after - before) / clock
        added = f"{after - before:.0f} ns against {clock:.0f} ns: {ratio:.2f}x"
        verdict = report.verdict(ratio <= RATIO_MAX)
        rows.append([FAMILIES[family], level, call, f"{before:.0f} ns", added, verdict])
    return rows


def ping_pong_row(settings: Settings, family: str) -> list[str]:
    bare, measured = nanoseconds(settings, family, 2, "single")
    return [FAMILIES[family], f"{bare:.0f} ns", f"{measured:.0f} ns", f"{measured / bare:.2f}x"]


def random_access_rate(settings: Settings, prefix: list[str]) -> float:
    """Updates a second, over hpcc's two RandomAccess tests between ranks."""
    results = settings.scratch / "hpccoutf.txt"
    results.unlink(missing_ok=True)
    launcher = [*AS_ANY_USER, "mpiexec.openmpi", "--oversubscribe", "--bind-to", "core", "-n", "2"]
    subprocess.run([*launcher, *prefix, "hpcc"], cwd=settings.scratch, check=True)
    rates = re.findall(r"^MPIRandomAccess(?:_LCG)?_GUPs=(.+)$", results.read_text(), re.MULTILINE)
    return 1e9 * statistics.harmonic_mean([float(rate) for rate in rates])


def random_access_rates(settings: Settings, rounds: int) -> list[dict[str, float]]:
    """Each round runs every way once, and starts with another than the last did."""
    lines = HPCC_EXAMPLE.read_text().splitlines()
    lines[5], lines[10] = "1500 Ns", "1 Ps"
    (settings.scratch / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    sampled = [os.path.abspath(settings.mssample), "-q", "-o", "hpcc{rank}.mss"]
    ways = [("sampled", [*sampled, "--"]), ("mpi", [*sampled, "--mpi", "--"])]
    ways.append(("bare", []))
    return [
        {name: random_access_rate(settings, way) for name, way in ways[n % 3 :] + ways[: n % 3]}
        for n in range(rounds)
    ]


def report_random_access(rounds: list[dict[str, float]]) -> None:
    rows = []
    for title, base in (("No mssample", "bare"), ("mssample without --mpi", "sampled")):
        ratios = sorted(rates["mpi"] / rates[base] for rates in rounds)
        ratio = statistics.median(ratios)
        spread = f"{ratios[len(ratios) // 4]:.2f} to {ratios[-1 - len(ratios) // 4]:.2f}"
        rate = f"{statistics.median(rates[base] for rates in rounds) / 1e6:.1f} million"
        rows.append(
            [title, rate, f"{ratio:.2f}x", spread, report.verdict(ratio > 1 - POLLING_LOSS_MAX)]
        )
    goal = f"Under {POLLING_LOSS_MAX:.0%} slower"
    report.table(
        ["hpcc's RandomAccess", "Updates a second", "With --mpi", "Middle half", goal], rows
    )
    report.note(
        f"Medians of the ratios within {len(rounds)} rounds. Two ranks of Open MPI, each bound to "
        "a core, call MPI_Testany once for each update."
    )


def run(settings: Settings) -> None:
    built = [name for name in FAMILIES if os.path.exists(settings.workload(f"call_cost.{name}")[0])]
    if not built:
        raise BenchError("the build found no MPI")
    report.table(
        [
            "MPI",
            "Threads",
            "Call",
            "Bare",
            "Added, against two clock reads",
            f"At most {RATIO_MAX}x",
        ],
        [
            row
            for family in built
            for level in ("single", "multiple")
            for row in call_rows(settings, family, level)
        ],
    )
    report.table(
        ["Ping-pong of 8 bytes, one way", "Bare", "With --mpi", "Ratio"],
        [ping_pong_row(settings, family) for family in built],
    )
    report.note(
        "Medians over batches, inside one region. Bare and measured batches take turns in one "
        "process. The calls are a single rank's, to itself. The ping-pong is between two ranks, "
        "through shared memory."
    )
    if "openmpi" in built and shutil.which("hpcc") and HPCC_EXAMPLE.exists():
        report_random_access(random_access_rates(settings, 3 if settings.quick else 15))
    else:
        report.note("RandomAccess was not run: it needs Open MPI and Debian's hpcc.")
