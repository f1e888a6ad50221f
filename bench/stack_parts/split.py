"""The shares of two functions that split a job's time 70:30, in each Python and in C."""

import math

from harness import installs, report
from harness.launched import launch
from harness.settings import INTERVAL_S, Settings, python_job

ERROR_MAX = 0.10
SAMPLES = 200
END_TIMEOUT_S = 60


def measure(settings: Settings, name: str, command: list[str], seconds: int) -> list[str]:
    with launch(settings, [*command, "split", str(seconds)]) as job:
        summary = job.finish(seconds + END_TIMEOUT_S).summary
    (operator,) = summary["operators"]
    seen = {each["name"]: each["percent"] / 100 for each in operator["functions"]}
    larger = float(job.output())
    shares = [(seen.get("larger", 0), larger), (seen.get("smaller", 0), 1 - larger)]
    error = max(abs(share - true) for share, true in shares)
    return [
        name,
        str(summary["samples"]),
        *(f"{share:.1%} against {true:.1%}" for share, true in shares),
        f"{error * 100:.1f} points",
        report.verdict(error <= ERROR_MAX),
    ]


def run(settings: Settings) -> None:
    seconds = math.ceil(settings.long_run_s(SAMPLES * INTERVAL_S))
    jobs = {name: python_job("one_cause.py", path) for name, path in installs.pythons().items()}
    jobs["C, -O2"] = settings.workload("one_cause")
    rows = [measure(settings, name, command, seconds) for name, command in jobs.items()]
    target = f"Within {ERROR_MAX * 100:.0f}"
    report.table(["Job", "Samples", "`larger`", "`smaller`", "Largest error", target], rows)
    chance = math.sqrt(0.7 * 0.3 * INTERVAL_S / seconds)
    report.note(
        f"The function's percent in the summary against the job's own timing, over {seconds} s. By "
        f"chance alone a share is off by up to {chance * 100:.1f} points (one standard deviation)."
    )
