"""What a job pays for being sampled: a later start, and slower work."""

import math
import os
import random
import shlex
import signal
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import mean, median, stdev

from harness import c_project, installs, processes, report
from harness.attached import attach
from harness.settings import BenchError, Settings, python_job

LAUNCH_RATIO_MAX = 4
SLICE_S = 1.0
POLL_S = 0.0005
NORMAL_95 = 1.96


@dataclass(frozen=True)
class Job:
    name: str
    command: Sequence[str]  # it prints a line for each piece of its work
    most: float = 0.01


def jobs(settings: Settings) -> list[Job]:
    build = c_project.generate(settings.scratch / "project", 300)
    rebuild = f"while {shlex.join([*build, '--no-silent'])}; do :; done"
    return [
        Job("CPU-bound", settings.workload("spin")),
        Job("mmap-heavy", settings.workload("remap 256")),
        Job("PyTorch, 1 thread and a loader", [*python_job("transformer.py"), "1"]),
        Job("PyTorch, 2 threads and a loader", [*python_job("transformer.py"), "2"]),
        Job("make -j2", ["sh", "-c", rebuild]),
        Job("thread storm", settings.workload("storm 500 20"), most=0.02),
    ]


def await_line(output: int) -> tuple[float, int]:
    """A slice runs from one line to another, so that no piece of work is cut in two."""
    size = os.fstat(output).st_size
    deadline = time.monotonic() + 60
    while (grown := os.fstat(output).st_size) == size:
        if time.monotonic() > deadline:
            raise BenchError("the job has stopped printing")
        time.sleep(POLL_S)
    return time.monotonic(), grown


def rate_in_slice(output: int, sampler_pid: int, is_sampled: bool) -> float:
    started, first = await_line(output)
    if is_sampled:
        os.kill(sampler_pid, signal.SIGCONT)
    time.sleep(SLICE_S)
    os.kill(sampler_pid, signal.SIGSTOP)
    ended, last = await_line(output)
    return os.pread(output, last - first, first).count(b"\n") / (ended - started)


def slowdown_row(settings: Settings, job: Job) -> list[str]:
    losses = []
    with (
        open(os.memfd_create("progress"), "rb") as output,
        processes.running(job.command, stdout=output.fileno()) as process,
        attach(settings, process.pid) as sampler,
    ):
        time.sleep(settings.warm_up_s)
        window = sampler.measure()
        os.kill(sampler.process.pid, signal.SIGSTOP)
        for _ in range(max(2, round(settings.long_run_s(120) / 2 / SLICE_S))):
            rates = {
                is_sampled: rate_in_slice(output.fileno(), sampler.process.pid, is_sampled)
                for is_sampled in random.sample([False, True], 2)
            }
            losses.append(math.log(rates[False] / rates[True]))
        os.kill(sampler.process.pid, signal.SIGCONT)
        if not sampler.stop().summary["stacks"]["walks"]:
            raise BenchError(f"mssample took no stack of {job.name}")
    loss, margin = mean(losses), NORMAL_95 * stdev(losses) / math.sqrt(len(losses))
    is_clear = abs(loss - job.most) > margin
    return [
        job.name,
        f"{window.cores:.2%}",
        f"{loss:+.2%} ({loss - margin:+.2%} to {loss + margin:+.2%})",
        f"under {job.most:.0%}",
        report.verdict(loss < job.most) if is_clear else "can't tell",
    ]


def work(settings: Settings) -> None:
    installs.debian_packages("python3-torch")
    rows = []
    for job in jobs(settings):
        if settings.wants(job.name):
            report.progress(f"slowdown: {job.name}")
            rows.append(slowdown_row(settings, job))
    report.table(["Job", "Sampler, of a core", "Slowdown (95% interval)", "Target", "Met"], rows)
    report.note(
        f"Each job runs on for {settings.long_run_s(120):g} s, with mssample attached at its "
        f"defaults and recording. In each pair of {SLICE_S:g} s slices, the sampler is stopped for "
        "one, chosen at random. The slowdown is the mean loss in the job's rate of work. Work that "
        "fell due while the sampler was stopped is done in its next slice, so this errs high."
    )


def launch(settings: Settings) -> None:
    commands = [settings.mssample, "-q", "--", "true"], ["/usr/bin/time", "true"]
    pairs = [list(map(processes.wall_time, commands)) for _ in range(20 if settings.quick else 300)]
    mssample_s, time_s = (median(times) for times in zip(*pairs, strict=True))
    ratio = mssample_s / time_s
    report.table(
        ["`mssample -q -- true`", "`/usr/bin/time true`", "Ratio", "Target", "Met"],
        [
            [
                *map(report.milliseconds, (mssample_s, time_s)),
                f"{ratio:.1f}x",
                f"at most {LAUNCH_RATIO_MAX}x",
                report.verdict(ratio <= LAUNCH_RATIO_MAX),
            ]
        ],
    )
    report.note("Medians of alternating runs.")


PARTS = {"launch": launch, "work": work}


def run(settings: Settings) -> None:
    launch(settings)
    work(settings)
