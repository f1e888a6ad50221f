"""What a launched command pays for being sampled: a later start, and slower work."""

from statistics import median

from harness import processes, report, slowdowns
from harness.settings import Settings

LAUNCH_RATIO_MAX = 7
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


def run(settings: Settings) -> None:
    rows = [launch_row(settings)]
    seconds = settings.seconds / 2
    if slowdowns.has_other_core():
        for name, command in JOBS.items():
            report.progress(f"overhead: {name}")
            job = settings.workload(f"{command} {seconds * 1000:.0f}")
            cells = slowdowns.measure(settings, job).cells()
            rows.append([f"slowdown of the {name}, `{command}`", *cells])
    report.table(["Case", "Measured", "Target", "Met"], rows)
    if not slowdowns.has_other_core():
        report.note("Slowdowns skipped: they need two cores.")
        return
    method = slowdowns.describe_method(settings, seconds)
    report.note(f"Launch times are medians of alternating runs. {method}")
