"""An hour of a PyTorch loop: its recording, the sampler's memory, and the time to report on it."""

import json
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from harness import installs, processes, report
from harness.attached import attach
from harness.report import MIB, mebibytes, milliseconds, verdict
from harness.settings import Settings, python_job

HOUR_S = 3600
BYTES_AN_HOUR_MAX = 20 * MIB
RSS_MAX = 64 * MIB
REPORT_SHARE_MAX = 0.1  # of json.load's time


def load_time(path: Path) -> float:
    started = time.perf_counter()
    with path.open() as file:
        json.load(file)
    return time.perf_counter() - started


def measure_report(settings: Settings, path: Path) -> tuple[float, int]:
    command = [settings.mssample, "report", str(path)]
    seconds = median(processes.wall_time(command) for _ in range(5 * settings.rounds))
    return seconds, processes.time_and_peak(command)[1]


def run(settings: Settings) -> None:
    installs.debian_packages("python3-torch")
    seconds = settings.long_run_s(HOUR_S)
    tenth, export = settings.scratch / "tenth.mss", settings.scratch / "export.json"
    with (
        processes.running([*python_job("transformer.py"), "1"]) as job,
        attach(settings, job.pid) as sampler,
    ):
        time.sleep(seconds / 10)
        shutil.copy(sampler.recording_path, tenth)
        time.sleep(seconds * 9 / 10)
        rss = sampler.peak_rss_bytes()
        recording = sampler.stop()
    with export.open("w") as file:
        subprocess.run(recording.export_command(), stdout=file, check=True)
    size = recording.path.stat().st_size
    short_s, short_peak = measure_report(settings, tenth)
    long_s, long_peak = measure_report(settings, recording.path)
    load_s = median(load_time(export) for _ in range(settings.rounds))
    more_data = size / tenth.stat().st_size
    rows = [
        [
            "The recording",
            mebibytes(size),
            f"under {mebibytes(BYTES_AN_HOUR_MAX)} an hour",
            verdict(size * HOUR_S / seconds < BYTES_AN_HOUR_MAX),
        ],
        [
            "The sampler's peak RSS, rings and all",
            mebibytes(rss),
            f"under {mebibytes(RSS_MAX)}",
            verdict(rss < RSS_MAX),
        ],
        [
            f"`report`, against json.load of the export's {mebibytes(export.stat().st_size)}",
            f"{milliseconds(long_s)} against {milliseconds(load_s)}: {long_s / load_s:.2f}x",
            f"under {REPORT_SHARE_MAX}x",
            verdict(long_s < REPORT_SHARE_MAX * load_s),
        ],
        [
            "`report`, against that of the first tenth",
            f"{long_s / short_s:.1f}x the time, {long_peak / short_peak:.1f}x the memory",
            f"at most the data's {more_data:.1f}x",
            verdict(max(long_s / short_s, long_peak / short_peak) <= more_data),
        ],
    ]
    report.table([f"{seconds:g} s of training", "Measured", "Target", "Met"], rows)
    report.note("A transformer with one DataLoader worker, under mssample's defaults.")
