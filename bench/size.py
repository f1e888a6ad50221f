"""Whether a job that is given what `mssample size` asks for survives, and keeps its speed."""

import contextlib
import json
import os
import select
import shlex
import statistics
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

import psutil

from diagnosis_parts import cgroups, inputs, needs
from diagnosis_parts.jobs.builds import MAKE, MAKE_NEEDS
from diagnosis_parts.jobs.hpc import MPI_NEEDS, MPIRUN, PARTICLES
from diagnosis_parts.jobs.ml import FOREST, LOADER
from diagnosis_parts.records import Job, SetUp, Stage, Unavailable
from diagnosis_parts.runner import DISK_FOLDER, TIMEOUT_S, pinned
from harness import processes, report
from harness.settings import BenchError, Settings

SLOWDOWN_MAX = 0.10
SHORT_SHARE = 0.5  # of the request, for the run that shows that the limit binds
SHORT_PATIENCE = 1.5
LOOK_EVERY_S = 0.25


@dataclass(frozen=True, kw_only=True)
class Sized(Job):
    command: str
    third_party: bool = True


def job(name: str, command: str, *set_up: SetUp, needs: tuple[str, ...] = ()) -> Sized:
    return Sized(name=name, command=command, set_up=set_up, needs=needs)


TEXT = inputs.text("text.txt", 54)
STAGE_IN_TMPFS = (
    'sh -c \'copy=$(mktemp -d -p /dev/shm); trap "rm -r $copy" EXIT; '
    "cp shards/* $copy; for shard in $copy/*; do sha256sum $shard; gzip -1 < $shard; done'"
)
JOBS = [
    job("torch_loader", f"{LOADER} 2 1 2000 120 64", needs=("torch",)),
    job("random_forest", f"{FOREST} 2 50", needs=("sklearn",)),
    job(
        "mapped_epochs",
        "{python} {programs}/mapped_epochs.py samples.bin 16",
        inputs.text("samples.bin", 160),
        needs=("numpy",),
    ),
    job("serial_then_pool", "{python} {programs}/prime_pool.py 22 22"),
    job("mpi_ranks", f"{MPIRUN} {PARTICLES} 80 30 30", needs=MPI_NEEDS),
    job("openmp", "./heat 16000", inputs.compiled("heat"), needs=("gcc",)),
    job("make", f"{MAKE} project -j2", inputs.c_project("project", [25] * 16), needs=MAKE_NEEDS),
    job("xz", "xz -9 -T1 -c short.txt", inputs.text("short.txt", 3), needs=("xz",)),
    job("sort_on_disk", "sort -n -S 32M -T . -o sorted.txt text.txt text.txt", TEXT),
    job("staged_in_tmpfs", STAGE_IN_TMPFS, inputs.texts("shards", [8] * 12)),
    job("java", "java -Xmx512m Index 700", inputs.java_class("Index"), needs=("javac",)),
    job("node", "node {programs}/hash_passwords.js 40", needs=("node",)),
]


def mapped_files(pid: int) -> set[str]:
    paths = set()
    with contextlib.suppress(OSError, psutil.Error):
        for each in processes.descendants(pid):
            for line in Path(f"/proc/{each}/maps").read_text().splitlines():
                paths.add(line.split(maxsplit=5)[-1])
    return {path for path in paths if path.startswith("/") and os.path.isfile(path)}


def record(settings: Settings, command: Sequence[str], recording: Path) -> set[str]:
    """Returns the files that the job mapped."""
    files: set[str] = set()
    sampler = [settings.mssample, "-q", "-o", str(recording), "--"]
    with processes.running([*sampler, *command]) as process:
        while process.poll() is None:
            files |= mapped_files(process.pid)
            time.sleep(LOOK_EVERY_S)
    if process.returncode:
        raise BenchError(f"{command[0]} ended with status {process.returncode}")
    return files


def evict(files: set[str]) -> None:
    """A cached page counts against whoever read it first, so each run starts as on a new node."""
    inputs.flush(".")
    for path in files | {str(path) for path in Path().rglob("*") if path.is_file()}:
        with contextlib.suppress(OSError), open(path, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def limit(stage: Stage, cpus: int, memory_bytes: int) -> None:
    """Both as Slurm does it, with cores, and as a container does, with a quota. No swap."""
    cgroups.memory_limit(memory_bytes >> 20, memory_bytes >> 20)(stage)
    folder = cgroups.own_cgroup("memory") / stage.values["cgroup"]
    for name in ("memory.swappiness", "memory.swap.max"):
        if (folder / name).exists():
            (folder / name).write_text("0")
    if (folder / "cpu.max").exists():
        (folder / "cpu.max").write_text(f"{cpus * cgroups.PERIOD_US} {cgroups.PERIOD_US}")
    else:
        cgroups.cpu_quota(cpus, cpus)(stage)
    stage.cleanup.enter_context(pinned(cpus))


def time_run(
    command: Sequence[str], limits: tuple[int, int] | None, patience_s: float = TIMEOUT_S
) -> float | None:
    """None if it failed. One that outlasts our patience is ended there."""
    with contextlib.ExitStack() as cleanup:
        stage = Stage(False, cleanup, {})
        if limits:
            limit(stage, *limits)
        cleanup.callback(processes.end_descendants)
        # A job that is killed leaves its files in /dev/shm, so it gets one of its own.
        private = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none /dev/shm && exec "$@"']
        started = time.monotonic()
        with processes.running([*private, "sh", *stage.launcher, *command]) as process:
            ending = os.pidfd_open(process.pid)  # Popen's own timeout polls, up to 50 ms late
            cleanup.callback(os.close, ending)
            select.select([ending], [], [], patience_s)
            seconds = None if process.poll() else time.monotonic() - started
    return seconds


def measure(settings: Settings, sized: Sized) -> list[str]:
    needs.check(sized)
    with contextlib.ExitStack() as cleanup:
        stage = Stage(False, cleanup, {"python": sys.executable, "programs": str(inputs.PROGRAMS)})
        for set_up in (inputs.real_disk, *sized.set_up):
            set_up(stage)
    command = [word.format_map(stage.values) for word in shlex.split(sized.command)]
    recording = settings.scratch / f"{sized.name}.mss"
    files = record(settings, command, recording)

    def output(verb: str) -> Any:
        return json.loads(processes.output_of([settings.mssample, verb, "--json", str(recording)]))

    def cold_run(limits: tuple[int, int] | None, patience_s: float = TIMEOUT_S) -> float | None:
        evict(files)
        return time_run(command, limits, patience_s)

    size = output("size")
    request = (size["cpus"], size["memory_bytes"])
    pairs = [(cold_run(request), cold_run(None)) for _ in range(settings.rounds)]
    limited = [seconds for seconds, _ in pairs if seconds]
    free = [seconds for _, seconds in pairs if seconds]
    if len(free) < len(pairs):
        raise BenchError(f"{sized.name} failed with no limit")
    free_s = statistics.median(free)
    slowdown = statistics.median(limited) / free_s - 1 if len(limited) == len(pairs) else None
    short_s = cold_run((request[0], round(SHORT_SHARE * request[1])), SHORT_PATIENCE * free_s)
    return [
        sized.name,
        report.mebibytes(output("report")["memory"]["peak_bytes"]),
        f"{size['cpus']}, {size['memory_bytes'] >> 20} MiB",
        f"{free_s:.2f} s",
        "killed" if slowdown is None else f"{slowdown:+.1%}",
        report.verdict(slowdown is not None and slowdown < SLOWDOWN_MAX),
        describe_short(short_s, free_s),
        ", ".join(doubt["kind"] for doubt in size["doubts"]),
    ]


def describe_short(short_s: float | None, free_s: float) -> str:
    if short_s is None:
        return "killed"
    is_cut = short_s >= SHORT_PATIENCE * free_s
    return f"over {SHORT_PATIENCE - 1:+.0%}" if is_cut else f"{short_s / free_s - 1:+.0%}"


def run(settings: Settings) -> None:
    globs = settings.only or (("xz", "staged_in_tmpfs") if settings.quick else ("*",))
    chosen = [each for each in JOBS if any(fnmatchcase(each.name, glob) for glob in globs)]
    if not chosen:
        raise BenchError(f"no job matches '{globs[0]}'")
    needs.install(chosen)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # the programs are in the source tree
    rows = []
    with (
        tempfile.TemporaryDirectory(prefix="mssample-bench-", dir=DISK_FOLDER) as folder,
        contextlib.chdir(folder),
    ):
        for each in chosen:
            report.progress(f"size: {each.name}")
            try:
                rows.append(measure(settings, each))
            except Unavailable as reason:
                report.note(f"{each.name} was skipped: {reason}.")
    report.note(
        "Each job is recorded once. It then runs in turn with no limit, and in a cgroup with the "
        f"request, {settings.rounds} times each, with its files evicted from the cache before "
        "every run. Times are medians. The last run has half of the memory."
    )
    header = ["Job", "Peak", "CPUs, memory", "With no limit", "With the request", "Under 10%"]
    report.table([*header, "With half", "Doubts"], rows)
