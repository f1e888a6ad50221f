"""Whether the one line that sleeps, waits or takes the memory leads the summary."""

import math
from pathlib import Path
from typing import Any

from harness import report
from harness.launched import launch
from harness.settings import BENCH, Settings, python_job

END_TIMEOUT_S = 60
SOURCES = {"Python": BENCH / "jobs/one_cause.py", "C": BENCH / "workloads/one_cause.c"}
FUNCTIONS = {
    ("Python", "sleep"): "nap",
    ("Python", "wait"): "await_lock",
    ("Python", "allocate"): "load",
    ("C", "sleep"): "nap",
    ("C", "wait"): "await_pipe",
    ("C", "allocate"): "load",
}


def marked_line(source: Path, cause: str) -> int:
    lines = enumerate(source.read_text().splitlines(), 1)
    (number,) = (number for number, line in lines if f"cause: {cause}" in line)
    return number


def leader(summary: dict[str, Any], cause: str) -> dict[str, Any] | None:
    rows = summary["memory"]["peak_holders"] if cause == "allocate" else summary["wall_time"]
    return rows[0]["functions"][0] if rows and rows[0]["functions"] else None


def measure(settings: Settings, language: str, cause: str) -> list[str]:
    seconds = math.ceil(settings.long_run_s(5))
    command = settings.workload("one_cause") if language == "C" else python_job("one_cause.py")
    with launch(settings, [*command, cause, str(seconds)]) as job:
        first = leader(job.finish(seconds + END_TIMEOUT_S).summary, cause)
    source = SOURCES[language]
    true = f"{FUNCTIONS[language, cause]} ({source.name}:{marked_line(source, cause)})"
    seen = f"{first['name']} ({first['file']}:{first['line']})" if first else "none"
    share = f"{first['percent']:.0f}%" if first else ""
    return [f"{language}, {cause}", true, seen, share, report.verdict(seen == true)]


def run(settings: Settings) -> None:
    rows = [measure(settings, language, cause) for language, cause in FUNCTIONS]
    report.table(["Job", "Cause", "First function", "Its share", "The same"], rows)
    report.note("The first function of the first row of wall_time, or of memory.peak_holders.")
