"""What a launched command pays for being sampled: a later start, and slower work."""

import os
from statistics import median

from harness import processes, report
from harness.settings import Settings

LAUNCH_RATIO_MAX = 7
SLOWDOWN_MAX = 0.01
JOBS = {"CPU-bound job": "spin", "mmap-heavy job": "remap 256"}


def launch_row(settings: Settings) -> list[str]:
    commands = [settings.mssample, "-q", "--", "true"], ["/usr/bin/time", "true"]
    pairs = [
        [processes.wall_time(command) for command in commands]
        for _ in range(20 if settings.quick else 300)
    ]
    mssample_s = median(pair[0] for pair in pairs)
    time_s = median(pair[1] for pair in pairs)
    ratio = mssample_s / time_s
    return [
        "`mssample -q -- true` against `/usr/bin/time true`",
        f"{report.milliseconds(mssample_s)} against {report.milliseconds(time_s)}: {ratio:.1f}x",
        f"at most {LAUNCH_RATIO_MAX}x",
        report.verdict(ratio <= LAUNCH_RATIO_MAX),
    ]


def pinned(cpu: int, command: list[str]) -> list[str]:
    return ["taskset", "-c", str(cpu), *command]


def pair_count(settings: Settings) -> int:
    return 2 if settings.quick else 8


def job_seconds(settings: Settings) -> float:
    return settings.seconds / 2


def slowdown_row(settings: Settings, name: str, command: str) -> list[str]:
    sampler_cpu, job_cpu = sorted(os.sched_getaffinity(0))[-2:]
    job = pinned(job_cpu, settings.workload(f"{command} {job_seconds(settings) * 1000:.0f}"))
    recording = settings.scratch / "run.mss"
    sampled = pinned(sampler_cpu, [settings.mssample, "-q", "-o", str(recording), "--", *job])

    def rate(arguments: list[str]) -> float:
        recording.unlink(missing_ok=True)
        return float(processes.output_of(arguments))

    slowdowns, noises = [], []
    for pair in range(pair_count(settings)):
        # The reference runs next to both, and the sides alternate, so that drift cancels.
        order = -1 if pair % 2 else 1
        rates = [rate(arguments) for arguments in [sampled, job, job][::order]]
        with_sampler, reference, without = rates[::order]
        slowdowns.append(1 - with_sampler / reference)
        noises.append(abs(1 - without / reference))
    slowdown, noise = median(slowdowns), median(noises)
    return [
        f"slowdown of the {name}, `{command}`",
        f"{slowdown:+.2%}; noise {noise:.2%}",
        f"under {SLOWDOWN_MAX:.0%}, or under the noise",
        report.verdict(slowdown < max(SLOWDOWN_MAX, noise)),
    ]


def run(settings: Settings) -> None:
    rows = [launch_row(settings)]
    has_other_core = len(os.sched_getaffinity(0)) > 1
    if has_other_core:
        for name, command in JOBS.items():
            report.progress(f"overhead: {name}")
            rows.append(slowdown_row(settings, name, command))
    report.table(["Case", "Measured", "Target", "Met"], rows)
    if not has_other_core:
        report.note("Slowdowns skipped: they need two cores.")
        return
    report.note(
        "Launch times are medians of alternating runs. A slowdown is the median loss in the "
        f"job's own work rate over {pair_count(settings)} pairs of {job_seconds(settings):g} s "
        "runs, with and without mssample recording it from another core. The noise is the median "
        "gap within as many pairs with no sampler, interleaved with those. mssample runs with "
        "its default, --inspect all."
    )
