"""Runs a job under each tool, and gives what the tool says beside the truth of that same run."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from harness import truth
from harness.settings import INTERVAL_MS, Settings, python_job


@dataclass(frozen=True)
class Reading:
    tool: str
    true_cpu_s: float
    cpu_s: float
    peak_bytes: float | None
    named_cpu_s: float | None = None


Observer = Callable[[Settings, Sequence[str]], list[Reading]]


def run_mssample(settings: Settings, job: Sequence[str], *flags: str) -> Reading:
    path = settings.scratch / "summary.json"
    command = [settings.mssample, "-q", *flags, "--summary", str(path), "--", *job]
    true_cpu_s = truth.cpu_under_tool(command)
    summary = json.loads(path.read_text())
    total_s = summary["cpu"]["total_s"]
    named_s = total_s - summary["cpu"]["unattributed_s"]
    tool = " ".join(["mssample", *flags])
    return Reading(tool, true_cpu_s, total_s, summary["memory"]["peak_bytes"], named_s)


def mssample(settings: Settings, job: Sequence[str]) -> list[Reading]:
    return [run_mssample(settings, job), run_mssample(settings, job, "--programs")]


def gnu_time(settings: Settings, job: Sequence[str]) -> list[Reading]:
    path = settings.scratch / "time.txt"
    true_cpu_s = truth.cpu_under_tool(["/usr/bin/time", "-f", "%U %S %M", "-o", str(path), *job])
    user_s, system_s, max_rss_kib = map(float, path.read_text().split())
    return [Reading("GNU time", true_cpu_s, user_s + system_s, max_rss_kib * 1024)]


def pidstat_column(output: str, name: str) -> list[float]:
    """One column of `pidstat -h`, whose reports each follow their own header."""
    values = []
    header: list[str] = []
    for line in output.splitlines():
        if line.startswith("#"):
            header = line.split()[1:]
        elif line and name in header:
            values.append(float(line.split()[header.index(name)]))
    return values


def pidstat(settings: Settings, job: Sequence[str]) -> list[Reading]:
    interval_s = 1  # its shortest
    command = ["pidstat", "-h", "-H", "-u", "-r", "-T", "ALL", str(interval_s), "-e", *job]
    with (settings.scratch / "pidstat.txt").open("w+") as file:
        true_cpu_s = truth.cpu_under_tool(command, stdout=file.fileno())
        file.seek(0)
        output = file.read()
    own_s = sum(pidstat_column(output, "%CPU")) / 100 * interval_s
    with_children_ms = sum(pidstat_column(output, "usr-ms") + pidstat_column(output, "system-ms"))
    rss_kib = pidstat_column(output, "RSS")
    return [
        Reading("pidstat", true_cpu_s, own_s, max(rss_kib) * 1024 if rss_kib else None),
        Reading("pidstat -T CHILD", true_cpu_s, with_children_ms / 1000, None),
    ]


def psutil_loop(settings: Settings, job: Sequence[str]) -> list[Reading]:
    path = settings.scratch / "psutil.json"
    command = [*python_job("psutil_tree.py"), str(INTERVAL_MS), str(path), *job]
    true_cpu_s = truth.cpu_under_tool(command)
    seen = json.loads(path.read_text())
    return [
        Reading("psutil", true_cpu_s, seen["own_cpu_s"], seen["rss"]),
        Reading("psutil, careful", true_cpu_s, seen["cpu_with_children_s"], seen["pss"]),
    ]


ALL: list[Observer] = [mssample, gnu_time, pidstat, psutil_loop]
