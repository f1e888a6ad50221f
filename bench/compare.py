"""How often a budget on a change is right about a real job."""

import functools
import json
import random
import subprocess
from collections import Counter
from pathlib import Path
from statistics import mean, stdev

from harness import processes, report
from harness.settings import BenchError, Settings

BUDGET = "change.cpu.total_s > 10%"
RUNS = 5
TEXT_BYTES = 5_000_000
SIZES = {"before": 1.0, "unchanged": 1.0, "20% more input": 1.2}
OUTCOMES = ("held", "can't tell", "broken")


def write_input(path: Path, size: int) -> None:
    """Made-up words, so that every part costs a compressor the same."""
    chance = random.Random(1)
    words = [chance.randbytes(chance.randint(2, 5)).hex() for _ in range(5000)]
    text = " ".join(chance.choices(words, k=TEXT_BYTES // 4))
    path.write_text((text * (size // len(text) + 1))[:size])


def record(settings: Settings, job: list[str], recording: Path) -> float:
    summary = settings.scratch / "summary.json"
    flags = ["-q", "-o", str(recording), "--summary", str(summary)]
    processes.output_of([settings.mssample, *flags, "--", *job])
    return float(json.loads(summary.read_text())["cpu"]["total_s"])


def judge(settings: Settings, before: Path, after: Path) -> str:
    command = [settings.mssample, "report", str(before), "--compare", str(after)]
    result = subprocess.run(
        [*command, "--fail-if", BUDGET], capture_output=True, text=True, check=False
    )
    if result.returncode not in (0, 3):
        raise BenchError(result.stderr)
    return OUTCOMES[bool(result.returncode) + ("budget broken" in result.stderr)]


def measure(command: str, input_bytes: int, settings: Settings) -> None:
    trials = 2 if settings.quick else round(10 * settings.seconds)
    outcomes = {name: Counter[str]() for name in SIZES if name != "before"}
    deviations: dict[str, list[float]] = {name: [] for name in SIZES}
    every_s: dict[str, list[float]] = {name: [] for name in SIZES}
    for name, size in SIZES.items():
        write_input(settings.scratch / name, round(size * input_bytes))
    for trial in range(trials):
        folder = settings.scratch / command / str(trial)
        for number in range(RUNS):
            for name in SIZES:
                job = [*command.split(), str(settings.scratch / name)]
                every_s[name].append(record(settings, job, folder / name / f"{number}.mss"))
        for name, times in every_s.items():
            deviations[name].append(stdev(times[-RUNS:]) / mean(times[-RUNS:]))
        for name, counts in outcomes.items():
            counts[judge(settings, folder / "before", folder / name)] += 1
    report.table(
        ["After", "CPU of a run", "Change", "Standard deviation", *map(str.capitalize, OUTCOMES)],
        [
            [
                name,
                report.milliseconds(mean(every_s[name])),
                f"{mean(every_s[name]) / mean(every_s['before']) - 1:+.1%}",
                f"{mean(deviations[name]):.1%}",
                *(str(counts[outcome]) for outcome in OUTCOMES),
            ]
            for name, counts in outcomes.items()
        ],
    )
    report.note(
        f"{trials} trials of `--fail-if '{BUDGET}'`, on `{command}` of {input_bytes:,} bytes of "
        f"text. Each trial has {RUNS} fresh runs a side, taken in turns. The standard deviation is "
        "that of a side's runs, as a mean over the trials."
    )


# A checksum waits on its own results, so a neighbour on the core hardly slows it.
PARTS = {
    "steady": functools.partial(measure, "md5sum", 80_000_000),
    "noisy": functools.partial(measure, "gzip -9 -c", 3_500_000),
}


def run(settings: Settings) -> None:
    for part in PARTS.values():
        part(settings)
