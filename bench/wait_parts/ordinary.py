"""How much of ordinary programs' wall time is explained, and whether the rows add up."""

import importlib.util
import json
from collections.abc import Iterator
from typing import Any

from harness import c_project, processes, report, servers
from harness.attached import Recording
from harness.launched import launch, share_in
from harness.settings import Settings, python_job

UNEXPLAINED_MAX = 0.05
GAP_MAX = 0.02
JOB_TIMEOUT_S = 600
WINDOWS = [(0, 0.25), (0.25, 0.5), (0.5, 0.75), (0.75, 1), (0.13, 0.87)]  # as parts of the run
PIPELINE = "seq {lines} | rev | sort | xz -1 | wc -c"
QUERIES = """\
\\set ON_ERROR_STOP on
CREATE TEMP TABLE t AS SELECT n, md5(n::text) FROM generate_series(1, {rows}) n;
CREATE INDEX ON t (md5);
SELECT * FROM t ORDER BY md5 \\g /dev/null
SELECT format('SELECT * FROM t WHERE md5 = %L', md5) FROM t LIMIT {rows} / 20 \\gexec
"""


def jobs(settings: Settings) -> Iterator[tuple[str, list[str]]]:
    """A job's server runs until the next job is asked for."""
    size = 1 if settings.quick else 6
    yield "`make -j2`", c_project.generate(settings.scratch / "project", 50 * size)
    pipeline = PIPELINE.format(lines=1_000_000 * size)
    yield "a shell pipeline", ["bash", "-o", "pipefail", "-c", pipeline]
    yield "4 busy Python threads", [*python_job("repeat.py"), "threads", str(2000 * size)]
    if importlib.util.find_spec("torch"):
        yield "PyTorch loader", [*python_job("torch_loader.py"), str(100_000 * size)]
    else:
        report.note("The PyTorch loader is skipped: it needs the package python3-torch.")
    with servers.git_daemon(settings.scratch / "origin", 600 * size) as url:
        yield "`git clone`", ["git", "clone", "-q", url, str(settings.scratch / "clone")]
    if programs := servers.postgres_programs():
        script = settings.scratch / "queries.sql"
        script.write_text(QUERIES.format(rows=200_000 * size))
        with servers.postgres(programs) as clients:
            for kind, psql in clients.items():
                yield f"`psql`, over {kind}", [*psql, "-f", str(script)]
    else:
        report.note("psql is skipped: it needs the package postgresql.")


def gap(summary: dict[str, Any]) -> float:
    rows_s = sum(row["wall_s"] for row in summary["wall_time"] or [])
    return float(abs(rows_s / summary["wall_s"] - 1))


def window_gap(recording: Recording, window: tuple[float, float]) -> float:
    start, end = (f"{part * recording.summary['wall_s']:.6f}s" for part in window)
    command = [recording.settings.mssample, "report", str(recording.path), "--json"]
    return gap(json.loads(processes.output_of([*command, "--from", start, "--to", end])))


def describe(row: dict[str, Any]) -> str:
    on = f" on {row['on']}" if row["on"] else ""
    return f"{row['percent']:.0f}% {row['operator']}, {row['state']}{on}"


def measure(settings: Settings, name: str, command: list[str]) -> list[str]:
    with launch(settings, command) as job:
        recording = job.finish(JOB_TIMEOUT_S)
    summary = recording.summary
    # Nothing outside these jobs holds a lock of theirs, so every `lock` is a holder not found.
    unexplained = share_in(summary, "unknown", "lock")
    gaps = gap(summary), max(window_gap(recording, window) for window in WINDOWS)
    return [
        name,
        f"{summary['wall_s']:.1f} s",
        describe(summary["wall_time"][0]),
        f"{unexplained:.1%}",
        report.verdict(unexplained < UNEXPLAINED_MAX),
        *(f"{each:.2%}" for each in gaps),
        report.verdict(max(gaps) <= GAP_MAX),
    ]


def run(settings: Settings) -> None:
    rows = [measure(settings, name, command) for name, command in jobs(settings)]
    explained = ["Unexplained", f"Under {UNEXPLAINED_MAX:.0%}"]
    adding_up = ["Gap in the run", "In a window", f"Within {GAP_MAX:.0%}"]
    report.table(["Job", "Wall time", "Top row", *explained, *adding_up], rows)
    report.note(
        "Unexplained is unknown plus lock. A gap is between the sum of the rows and the wall time; "
        f"a window's is the largest of {len(WINDOWS)}."
    )
