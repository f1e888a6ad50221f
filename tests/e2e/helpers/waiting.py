"""Jobs that stay in one wait, and what mssample says of them."""

import contextlib
import os
import signal
import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from harness import ROOT, WORKLOADS, run, wait_until
from outputs import dump_files, read_summary, read_window, strict_json

WAITER = WORKLOADS / "waiter"
INSTALLED = {path.parents[1].name: path for path in ROOT.glob("build-pythons/*/bin/python")}
PYTHONS = {"debian": Path("/usr/bin/python3"), **dict(sorted(INSTALLED.items()))}


def python(code, interpreter=sys.executable):
    """A command that runs `code` from job.py, with the usual modules imported in its first line."""
    imports = "import asyncio, multiprocessing, os, queue, socket, subprocess, sys, threading, time"
    Path("job.py").write_text(imports + "\n" + textwrap.dedent(code).lstrip("\n"))
    return [interpreter, "-B", "job.py"]


def kill_job(job):
    """Ends what a Sampling has launched, and returns the summary."""
    descendants = psutil.Process(job.pid).children(recursive=True)
    job.send_signal(signal.SIGTERM)
    job.wait()
    for process in descendants:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    return read_summary(job.summary_path)


def await_row(job, **fields):
    """Waits until five dumps in a row give all their time to rows with these fields; gives one."""
    seen = []

    def find_row():
        assert job.poll() is None, job.stderr
        seen[:] = [read_window(path)["wall_time"] for path in dump_files(job.dumps)[-5:]]
        is_steady = len(seen) == 5 and all(
            rows and rows == rows_of(rows, **fields) for rows in seen
        )
        return is_steady and seen[-1][0]

    try:
        return wait_until(find_row, f"wall time with {fields}")
    except AssertionError as error:
        raise AssertionError(f"{error}; the last was {seen}") from None


def rows_of(rows, **fields):
    return [row for row in rows if all(row[key] == fields[key] for key in fields)]


def longest(summary, **fields):
    """The first such row of wall time. A wait's first look may make another, with less known."""
    rows = rows_of(summary["wall_time"], **fields)
    assert rows, f"no row has {fields}, among {summary['wall_time']}"
    return rows[0]


def stacks(*args):
    result = run("stacks", "--json", *args)
    assert result.returncode == 0, result.stderr
    document = strict_json(result.stdout)
    assert (document["format"], document["version"]) == ("mssample.stacks", 1)
    return document


def groups_so_far(*args):
    """The groups that `stacks` shows. A new recording has no sample yet, and so has none."""
    printed = run("stacks", "--json", *args).stdout
    return strict_json(printed)["groups"] if printed else []


def await_group(*args, **fields):
    """Runs `stacks` until a group has these fields, and returns the groups."""

    def has_group():
        groups = groups_so_far(*args)
        return rows_of(groups, **fields) and groups

    return wait_until(has_group, f"a group with {fields}")


def require_attaching():
    scope = Path("/proc/sys/kernel/yama/ptrace_scope")
    if os.geteuid() and scope.exists() and int(scope.read_text()):
        pytest.skip("needs root, or kernel.yama.ptrace_scope at 0")
