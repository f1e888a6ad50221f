"""How often `mssample cluster` names a rank that is 20% slower, or accuses a balanced job, and how
well it measures a link. No job is changed for it."""

import json
import os
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from diagnosis_parts.inputs import PROGRAMS
from diagnosis_parts.jobs.ranks import LAMMPS, TORCHRUN, TRAIN
from harness import installs, processes, report
from harness.settings import Settings
from harness.two_hosts import PAYLOAD_SHARE, two_hosts

TRIALS = 20
RATE_ERROR_MAX = 0.2
PINNED_MPIRUN = "mpirun.openmpi --allow-run-as-root --bind-to core -n 2"
# torchrun binds nothing itself.
PIN = """--no_python sh -c 'exec taskset -c "$LOCAL_RANK" "$@"' sh"""
ROUNDS = "{python} {programs}/mpi_rounds.py 200"


@dataclass(frozen=True)
class Case:
    name: str
    launcher: str
    job: str
    is_slow: bool


def pair(name: str, launcher: str, slow: str, balanced: str) -> list[Case]:
    return [Case(name, launcher, slow, True), Case(name, launcher, balanced, False)]


CASES = [
    *pair("gloo", f"{TORCHRUN} 2 {PIN}", f"{TRAIN} 100 compute 1.2", f"{TRAIN} 100 compute 1"),
    *pair("batches", f"{TORCHRUN} 2 {PIN}", f"{TRAIN} 100 work 1.2", f"{TRAIN} 100 work 1"),
    *pair("mpi", PINNED_MPIRUN, f"{ROUNDS} 20 24", f"{ROUNDS} 20 20"),
    *pair("sleepy", f"{TORCHRUN} 4 --no_python", f"{TRAIN} 100 sleep 1.2", f"{TRAIN} 100 sleep 1"),
    Case("lammps", PINNED_MPIRUN, f"{LAMMPS} 400", False),
]


def words(template: str) -> list[str]:
    return [
        word.replace("{python}", sys.executable).replace("{programs}", str(PROGRAMS))
        for word in shlex.split(template)
    ]


def analyse(settings: Settings, folder: Path) -> Any:
    return json.loads(processes.output_of([settings.mssample, "cluster", "--json", str(folder)]))


def record(settings: Settings, case: Case, trial: int, folder: Path) -> None:
    """Trials take turns: one recording or one for each rank, and for MPI, with --mpi or without."""
    launcher, job = words(case.launcher), words(case.job)
    counts = ["--mpi"] if case.launcher == PINNED_MPIRUN and trial // 2 % 2 else []
    name = "{rank}.mss" if trial % 2 else "job.mss"
    sampler = [settings.mssample, "-q", *counts, "-o", str(folder / name), "--"]
    processes.output_of([*(launcher + sampler if trial % 2 else sampler + launcher), *job])


def count_named(settings: Settings, case: Case, trials: int) -> int:
    named = 0
    for trial in range(trials):
        side = "slow" if case.is_slow else "balanced"
        folder = (settings.keep or settings.scratch) / f"{case.name}-{side}-{trial}"
        if not folder.exists():
            record(settings, case, trial, folder)
        answer = analyse(settings, folder)
        slow = [each["rank"] for each in answer["slow_ranks"]]
        named += slow == [1] if case.is_slow else bool(slow)
        report.progress(f"{folder.name}: {answer['verdict']}")
    return named


def run_slow(settings: Settings) -> None:
    installs.debian_packages("openmpi-bin", "python3-mpi4py", "python3-torch", "lammps")
    trials = 2 if settings.quick else TRIALS
    rows = []
    for case in CASES:
        if settings.only and case.name not in settings.only:
            continue
        named = count_named(settings, case, trials)
        is_met = (trials - named if case.is_slow else named) <= trials // TRIALS
        side = "rank 1 is 20% slower" if case.is_slow else "balanced"
        rows.append([case.name, side, f"{named} of {trials}", report.verdict(is_met)])
    report.table(["Job", "Ranks", "Named", "Met"], rows)


def run_links(settings: Settings) -> None:
    installs.debian_packages("openmpi-bin", "lammps", "iproute2", "nftables")
    rows = []
    for megabits, lost, steps in (
        (20, 0, 20),
        (200, 0, 150),
        (1000, 0, 300),
        (0, 2, 150),
        (0, 0, 300),
    ):
        folder = (settings.keep or settings.scratch) / f"link-{megabits}-{lost}"
        sampler = [settings.mssample, "-q", "--mpi", "-o", str(folder / "{rank}.mss"), "--"]
        shutil.rmtree(folder, ignore_errors=True)
        with two_hosts(settings.scratch, megabits, lost) as mpirun:
            processes.output_of([str(mpirun), *sampler, *words(f"{LAMMPS} {steps}")])
        answer = analyse(settings, folder)
        rates = [link["link_bytes_per_second"] for link in answer["links"]]
        true_rate = megabits * 1e6 / 8 * PAYLOAD_SHARE
        errors = [
            f"{rate / true_rate - 1:+.0%}" if rate and true_rate else str(rate) for rate in rates
        ]
        kinds = ", ".join(finding["kind"] for finding in answer["findings"])
        rows.append(
            [f"{megabits} Mbit/s" if megabits else "unshaped", f"{lost}%", ", ".join(errors), kinds]
        )
    report.table(["Link", "Packets dropped", "Error of each direction's rate", "Findings"], rows)
    report.note(
        f"LAMMPS with a rank on each of two hosts. A rate should be within {RATE_ERROR_MAX:.0%}."
    )


PARTS = {"slow": run_slow, "links": run_links}


def run(settings: Settings) -> None:
    run_slow(settings)
    if os.geteuid() == 0:
        run_links(settings)
    else:
        report.note("The links were not measured: making two hosts needs root.")
