"""Devices' busy and idle time in real traces, against the figures of those who published them."""

import csv
import json
from pathlib import Path

from harness import processes, report
from harness.settings import Settings

ERROR_MAX_PERCENT = 1.0
SUFFIXES = (".json.gz", ".json")

Figures = dict[str, float]

# From test_mtia_temporal_breakdown in HolisticTraceAnalysis, whose trace has no table of its own.
KNOWN: dict[str, Figures] = {
    "hta-mtia": {"computing": 7.305596, "busy": 13.328347 - 5.648827, "idle": 5.648827}
}


def published(table: Path) -> Figures:
    """In seconds, from TraceLens's gpu_timeline or Ascend's step_trace_time."""
    with table.open(newline="") as file:
        rows = list(csv.DictReader(file))
    if rows and "time ms" in rows[0]:
        seconds = {row["type"]: float(row["time ms"]) / 1e3 for row in rows}
        names = {"computing": "computation_time", "busy": "busy_time", "idle": "idle_time"}
        return {name: seconds[theirs] for name, theirs in names.items()}
    columns = ("Computing", "Communication", "Overlapped")
    return {name.lower(): sum(float(row[name]) for row in rows) / 1e6 for name in columns}


def measured(settings: Settings, trace: Path) -> Figures:
    recording = str(settings.scratch / "trace.mss")
    processes.output_of([settings.mssample, "import", "-q", str(trace), "-o", recording])
    summary = json.loads(processes.output_of([settings.mssample, "report", "--json", recording]))
    names = ("computing", "communication", "overlapped", "idle", "wall")
    figures = {name: sum(row[f"{name}_s"] for row in summary["devices"]) for name in names}
    return figures | {"busy": figures["wall"] - figures["idle"]}


def rows_of(name: str, ours: Figures, theirs: Figures) -> list[list[str]]:
    rows = []
    for figure in theirs or ("computing", "busy", "idle"):
        row = [name, figure, f"{ours[figure] * 1e3:.4f}"]
        if theirs:
            error = 100 * abs(ours[figure] - theirs[figure]) / max(theirs[figure], 1e-9)
            is_met = report.verdict(error <= ERROR_MAX_PERCENT)
            row += [f"{theirs[figure] * 1e3:.4f}", f"{error:.3f}%", is_met]
        rows.append(row if theirs else [*row, "none", "", ""])
    return rows


def run(settings: Settings) -> None:
    if not settings.traces:
        report.note("Skipped: give a folder of traces with --traces DIR.")
        return
    rows = []
    for trace in sorted(settings.traces.iterdir()):
        if trace.name.endswith(SUFFIXES):
            name = trace.name.removesuffix(".gz").removesuffix(".json")
            table = trace.with_name(f"{name}.csv")
            theirs = published(table) if table.exists() else KNOWN.get(name, {})
            rows += rows_of(name, measured(settings, trace), theirs)
    report.table(["Trace", "Figure", "Ours, ms", "Theirs, ms", "Off by", "Within 1%"], rows)
    report.note("A trace's own figures are in the CSV file of the same name.")
