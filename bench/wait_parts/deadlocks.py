"""Healthy jobs must never be called deadlocked, and a real deadlock must be."""

import contextlib
import os
import time
from typing import Any

from harness import c_project, report
from harness.launched import NO_STACKS, launch
from harness.settings import Settings, python_job

END_TIMEOUT_S = 120
CONTROL_S = 5
JOBS_PER_CORE = 2
PYTHON_JOBS = {
    "threads and queues": "queues",
    "a pool of threads, with a lock": "thread_pool",
    "a multiprocessing pool": "process_pool",
    "processes at a barrier": "barrier",
    "asyncio, with children and threads": "event_loop",
    "a client and its server": "client_and_server",
    "a child fed and drained through pipes": "coprocess",
}
SHELL_JOBS = {
    "a pipeline that backs up": "seq 500000 | gzip | (sleep 2; gunzip) | sort -r | cksum",
    "flock, under xargs -P": "seq 3 | xargs -P3 -I{} flock lock sh -c 'seq 99999 | xz; sleep 1'",
    "a FIFO, and background jobs": "(sleep 2; seq 999999 >fifo) & gzip <fifo | cksum; wait $!",
}

Summary = dict[str, Any]


def healthy_jobs(settings: Settings, seconds: int) -> dict[str, list[str]]:
    os.mkfifo(settings.scratch / "fifo")

    def repeated(script: str, *words: str) -> list[str]:
        loop = f"while ((SECONDS < {seconds})); do {{ {script}; }} >/dev/null; done"
        return ["env", "-C", str(settings.scratch), "bash", "-eo", "pipefail", "-c", loop, *words]

    return {
        "C threads, with mutexes and a condition": settings.workload(f"handover ordered {seconds}"),
        **{
            name: [*python_job("healthy.py"), job, str(seconds)]
            for name, job in PYTHON_JOBS.items()
        },
        **{name: repeated(script) for name, script in SHELL_JOBS.items()},
        "`make -j2`": repeated('"$0" "$@"', *c_project.generate(settings.scratch / "small", 20)),
    }


def signs_of_deadlock(summary: Summary) -> dict[str, bool]:
    waits = [wait for operator in summary["operators"] for wait in operator["waits"] or []]
    return {
        "a row": any(row["state"] == "deadlock" for row in summary["wall_time"]),
        "a wait": any(wait["state"] == "deadlock" for wait in waits),
        "a note": any(note.startswith("deadlock:") for note in summary["notes"]),
    }


def row(name: str, summary: Summary, is_deadlocked: bool) -> list[str]:
    signs = signs_of_deadlock(summary)
    return [
        name,
        f"{summary['wall_s']:,.0f} s",
        f"{summary['cpu']['total_s']:,.1f} s",
        ", ".join(sign for sign, is_seen in signs.items() if is_seen) or "none",
        report.verdict(all(is_seen == is_deadlocked for is_seen in signs.values())),
    ]


def run_together(settings: Settings, commands: list[list[str]], seconds: int) -> list[Summary]:
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(launch(settings, command, *NO_STACKS)) for command in commands]
        summaries = [job.finish(seconds + END_TIMEOUT_S).summary for job in jobs]
    return summaries


def run(settings: Settings) -> None:
    seconds = max(1, round(settings.long_run_s(300)))
    jobs = healthy_jobs(settings, seconds)
    commands, at_once = list(jobs.values()), JOBS_PER_CORE * len(os.sched_getaffinity(0))
    summaries = []
    for first in range(0, len(commands), at_once):
        summaries += run_together(settings, commands[first : first + at_once], seconds)
    with launch(
        settings, settings.workload(f"handover crossed {CONTROL_S}"), *NO_STACKS
    ) as control:
        time.sleep(CONTROL_S)
        control_summary = control.stop().summary
    rows = [row(name, summary, False) for name, summary in zip(jobs, summaries, strict=True)]
    rows.append(row("control: two mutexes, taken in opposite orders", control_summary, True))
    report.table(["Job", "Wall time", "CPU", "Signs of a deadlock", "Right"], rows)
    total_s = sum(summary["wall_s"] for summary in summaries)
    report.note(
        f"{total_s / 60:.1f} minutes of healthy jobs, {at_once} at a time. Each ended by itself, "
        "with status 0. The control must show all three signs."
    )
