"""The speed of JSON export, against Python's json.dumps of the same window."""

import json
import time
from statistics import median

from harness import herds, processes, report
from harness.attached import attach
from harness.settings import Settings

SPEEDUP_MIN = 3
WORKLOADS = {"tree": herds.TREE, "every thread active": herds.ALL_ACTIVE}


def dumps_time(window: object) -> float:
    started = time.perf_counter()
    json.dumps(window, separators=(",", ":"), check_circular=False)
    return time.perf_counter() - started


def measure(settings: Settings, name: str, command: str) -> list[str]:
    # A short interval gathers a minute's worth of samples sooner.
    with herds.herd(settings, command) as root, attach(settings, root, "-i", "10ms") as sampler:
        time.sleep(3 * settings.seconds)
        recording = sampler.stop()
    export = recording.export_command()
    text = processes.output_of(export)
    window = json.loads(text)
    pairs = [(processes.wall_time(export), dumps_time(window)) for _ in range(3 * settings.rounds)]
    export_s = median(pair[0] for pair in pairs)
    dumps_s = median(pair[1] for pair in pairs)
    values = sum(len(series["values"]) for series in window["series"])
    return [
        f"{name}: `{command}`",
        f"{len(window['time_s']):,} samples, {values:,} values, {report.mebibytes(len(text))}",
        report.milliseconds(export_s),
        report.milliseconds(dumps_s),
        f"{dumps_s / export_s:.1f}x",
        f"at least {SPEEDUP_MIN}x",
        report.verdict(dumps_s / export_s >= SPEEDUP_MIN),
    ]


def run(settings: Settings) -> None:
    report.table(
        ["Workload", "Window", "mssample export", "json.dumps", "Faster by", "Target", "Met"],
        [measure(settings, name, command) for name, command in WORKLOADS.items()],
    )
    report.note(
        f"Median wall time of {3 * settings.rounds} alternating runs. mssample's time is the "
        "whole command: starting, reading and decompressing the recording, deriving the rates, "
        "and writing JSON to /dev/null. Python's is the json.dumps call alone, on the same window "
        "already in memory as lists and dicts."
    )
