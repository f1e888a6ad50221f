"""Runs jobs under mssample at its default settings, one at a time."""

import contextlib
import os
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from diagnosis_parts import needs
from diagnosis_parts.inputs import PROGRAMS
from diagnosis_parts.kept import FIXED, HEALTHY, SLOW, Kept, Result
from diagnosis_parts.records import Healthy, Slow, Stage, Unavailable
from harness import processes, report
from harness.attached import STOP_TIMEOUT_S
from harness.peers import wait_until
from harness.settings import BenchError, Settings

CORES = 2
PATIENCE_S = 7  # before a hung job is ended
TIMEOUT_S = 60
DISK_FOLDER = "/var/tmp"  # /tmp is often in memory


@contextlib.contextmanager
def pinned(cores: int) -> Iterator[None]:
    """All that is started meanwhile inherits these cores, servers and neighbours too."""
    allowed = os.sched_getaffinity(0)
    if len(allowed) < cores:
        raise Unavailable(f"it needs {cores} cores")
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)


def run_to_end(command: Sequence[str]) -> float:
    started = time.monotonic()
    with processes.running(command) as process:
        if process.wait(TIMEOUT_S):
            raise BenchError(f"it ended with status {process.returncode}")
    return time.monotonic() - started


def run_hung(command: Sequence[str]) -> float:
    with processes.running(command) as sampler:
        with contextlib.suppress(subprocess.TimeoutExpired):
            raise BenchError(f"it did not hang, but ended with status {sampler.wait(PATIENCE_S)}")
        sampler.terminate()
        sampler.wait(STOP_TIMEOUT_S)
    return PATIENCE_S


def run_load(attach: Sequence[str], recording: Path, load: Sequence[str]) -> float:
    with processes.running(attach) as sampler:
        wait_until(recording.exists, "mssample to attach")
        seconds = run_to_end(load)
        sampler.terminate()
        if sampler.wait(STOP_TIMEOUT_S):
            raise BenchError(f"mssample ended with status {sampler.returncode}")
    return seconds


def run_side(
    settings: Settings, job: Slow | Healthy, side: str, recording: Path, result: Result
) -> None:
    if isinstance(job, Healthy):
        template, cores, hangs = job.command, job.cores, False
    elif side == SLOW:
        template, cores, hangs = job.slow, CORES, job.hangs
    else:
        template, cores, hangs = job.fixed, job.fixed_cores, False
    with contextlib.ExitStack() as cleanup:
        cleanup.callback(processes.end_descendants)
        cleanup.enter_context(pinned(CORES))
        stage = Stage(side == SLOW, cleanup, {"python": sys.executable, "programs": str(PROGRAMS)})
        for set_up in job.set_up:
            set_up(stage)
        cleanup.enter_context(pinned(cores))
        places = {"mssample": settings.mssample, "recordings": str(recording / "{rank}.mss")}
        command = [word.format_map(stage.values | places) for word in shlex.split(template)]
        sampler = [*stage.launcher, settings.mssample, "-q", "-o", str(recording)]
        if stage.server_pid:
            seconds = run_load([*sampler, "--pid", str(stage.server_pid)], recording, command)
        else:
            whole = command if settings.mssample in command else [*sampler, "--", *command]
            seconds = (run_hung if hangs else run_to_end)(whole)
    result.seconds[side] = seconds
    if stage.is_slow:
        result.values = stage.values


def run_job(settings: Settings, job: Slow | Healthy, kept: Kept) -> Result:
    result = Result()
    try:
        needs.check(job)
        for side in (SLOW, FIXED) if isinstance(job, Slow) else (HEALTHY,):
            run_side(settings, job, side, kept.recording(job, side), result)
    except Unavailable as reason:
        result.skipped = str(reason)
    except (BenchError, OSError, subprocess.SubprocessError) as error:
        result.failed = str(error)
    return result


def run_all(settings: Settings, jobs: Sequence[Slow | Healthy], kept: Kept) -> None:
    needs.install(jobs)
    kept.folder.mkdir(parents=True, exist_ok=True)
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"  # the programs are in the source tree
    with (
        tempfile.TemporaryDirectory(prefix="mssample-bench-", dir=DISK_FOLDER) as folder,
        contextlib.chdir(folder),
    ):
        for job in jobs:
            kept.forget(job)
            result = run_job(settings, job, kept)
            kept.save(job, result)
            times = ", ".join(f"{side} {value:.1f} s" for side, value in result.seconds.items())
            report.progress(f"{job.name}: {result.skipped or result.failed or times}")
