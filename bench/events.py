"""What a region costs the thread that makes it."""

import json

from harness import processes, report
from harness.settings import BenchError, Settings

RATIO_MAX = 3


def run(settings: Settings) -> None:
    figures, _, summary = processes.output_of(settings.workload("event_cost")).partition(b"\n")
    bare, unheard, heard = map(float, figures.split())
    events = json.loads(summary)["events"]
    if events["dropped"] or not events["recorded"]:
        raise BenchError(f"not every region was recorded: {events}")

    def against_bare(nanoseconds: float) -> str:
        return f"{nanoseconds:.1f} ns against {bare:.1f} ns: {nanoseconds / bare:.2f}x"

    verdict = report.verdict(heard <= RATIO_MAX * bare)
    report.table(
        ["A begin and an end, against two clock reads", "Measured", "Target", "Met"],
        [
            ["with a sampler listening", against_bare(heard), f"at most {RATIO_MAX}x", verdict],
            ["with none", against_bare(unheard), "", ""],
        ],
    )
    report.note(
        f"Medians over batches, through the shared library. All {events['recorded']:,} regions "
        "were recorded."
    )
