"""How much slower a job works while mssample records it from another core."""

import json
import os
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from harness import processes, report
from harness.settings import BenchError, Settings

SLOWDOWN_MAX = 0.01
TARGET = f"under {SLOWDOWN_MAX:.0%}, or under the noise"


@dataclass(frozen=True)
class Slowdown:
    loss: float
    noise: float

    def cells(self) -> list[str]:
        is_met = self.loss < max(SLOWDOWN_MAX, self.noise)
        return [f"{self.loss:+.2%}; noise {self.noise:.2%}", TARGET, report.verdict(is_met)]


def has_other_core() -> bool:
    return len(os.sched_getaffinity(0)) > 1


def pinned(cpu: int, command: Sequence[str]) -> list[str]:
    return ["taskset", "-c", str(cpu), *command]


def pair_count(settings: Settings) -> int:
    return 2 if settings.quick else 8


def measure(settings: Settings, command: Sequence[str]) -> Slowdown:
    """The command prints its own rate of work."""
    sampler_cpu, job_cpu = sorted(os.sched_getaffinity(0))[-2:]
    job = pinned(job_cpu, command)
    recording, summary = settings.scratch / "run.mss", settings.scratch / "summary.json"
    outputs = ["-o", str(recording), "--summary", str(summary)]
    sampled = pinned(sampler_cpu, [settings.mssample, "-q", *outputs, "--", *job])

    def rate(arguments: list[str]) -> float:
        recording.unlink(missing_ok=True)
        return float(processes.output_of(arguments))

    losses, noises = [], []
    for pair in range(pair_count(settings)):
        # The reference runs next to both, and the sides alternate, so that drift cancels.
        order = -1 if pair % 2 else 1
        rates = [rate(arguments) for arguments in [sampled, job, job][::order]]
        with_sampler, reference, without = rates[::order]
        losses.append(1 - with_sampler / reference)
        noises.append(abs(1 - without / reference))
    if not json.loads(summary.read_text())["stacks"]["walks"]:
        raise BenchError(f"mssample took no stack of {command!r}")
    return Slowdown(median(losses), median(noises))


def describe_method(settings: Settings, seconds: float) -> str:
    return (
        f"A slowdown is the median loss in the job's own work rate over {pair_count(settings)} "
        f"pairs of {seconds:g} s runs, with and without mssample recording it from another core. "
        "The noise is the median gap within as many pairs with no sampler, interleaved with those. "
        "mssample runs with its default, --inspect all."
    )
