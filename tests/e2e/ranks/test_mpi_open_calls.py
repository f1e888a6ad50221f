"""Which call a rank that hangs is in, whom it waits for, and since when."""

import os
import signal
import time

import pytest

from harness import MSSAMPLE, WORKLOADS, run_program, wait_until
from mpi_jobs import FAMILIES, Rank, environment, launcher, program
from outputs import strict_json

MS = 1_000_000
UNKNOWN = -1


def call(name, peer=UNKNOWN, source=None, dest=None, tag=UNKNOWN, is_polling=False):
    return {
        "name": f"MPI_{name}",
        "peer": peer,
        "receives": source is not None,
        "source": UNKNOWN if source is None else source,
        "sends": dest is not None,
        "dest": UNKNOWN if dest is None else dest,
        "tag": tag,
        "is_polling": is_polling,
    }


# Rank r plays the r-th scene of tests/mpi/stuck.c, and its peer is the next rank.
JOBS = {
    "blocking": {
        "receive": call("Recv", 1, source=1, tag=7),
        "send": call("Ssend", 2, dest=2, tag=8),
        "probe": call("Probe", 3, source=3, tag=7),
        "barrier": call("Barrier"),
    },
    "requests": {
        "wait_for_one": call("Waitall", 1, source=1, tag=7),
        "wait_for_two": call("Waitany", source=UNKNOWN, tag=7),
        "wait_for_barrier_too": call("Waitall", source=UNKNOWN),
        "shift": call("Sendrecv", source=0, dest=2),
    },
    "polls": {
        "spin": call("Test", 1, source=1, tag=7, is_polling=True),
        "poll_slowly": call("Iprobe", 2, source=2, tag=7, is_polling=True),
        "poll_once": None,
    },
    "others": {
        "threads": call("Recv", 1, source=1, tag=7),
        "receive_any": call("Recv", source=UNKNOWN, tag=9),
        "finalize": call("Finalize"),
    },
}


def open_calls(pids):
    printed = run_program(WORKLOADS / "open_calls", "run.mss", *pids).stdout
    return [strict_json(line) for line in printed.splitlines()]


def without_times(calls):
    return [found and {key: found[key] for key in found if key != "open_ns"} for found in calls]


def hang(start, family, scenes):
    """Returns the job and its ranks' pids, once its recording has the calls that it should."""
    stuck = [*launcher(family, len(scenes)), program("stuck", family), *scenes]
    flags = ["--mpi", "-q", "-i", "50ms", "-o", "run.mss"]
    job = start(MSSAMPLE, *flags, "--", *stuck, env=environment())
    reports = sorted(job.expect_all("stuck", len(scenes)), key=lambda report: report["rank"])
    pids = [report["pid"] for report in reports]

    def is_shown():
        calls = open_calls(pids)
        have_lasted = all(found["open_ns"] > 100 * MS for found in calls if found)
        time.sleep(0.05)
        return have_lasted and without_times(calls) == list(scenes.values())

    wait_until(is_shown, f"the open calls of {list(scenes)}")
    return job, pids


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("family", FAMILIES)
def test_recording_that_is_being_written_has_each_ranks_call_and_peer(start, family, name):
    start_ns = time.monotonic_ns()
    _, pids = hang(start, family, JOBS[name])

    times = [found["open_ns"] for found in open_calls(pids) if found]
    assert max(times) < time.monotonic_ns() - start_ns


def test_ranks_that_are_killed_keep_their_calls(start):
    scenes = {name: JOBS["blocking"][name] for name in ("receive", "barrier")}
    job, pids = hang(start, "mpich", scenes)
    os.kill(pids[1], signal.SIGKILL)
    assert job.wait() != 0

    calls = open_calls(pids)
    assert without_times(calls) == list(scenes.values())
    assert calls[0]["open_ns"] == Rank("run.mss", pids[0]).by_name("mpi.call")["MPI_Recv"].ns


def test_job_that_ends_well_has_no_open_call():
    polls = [program("polls", "mpich"), "small"]
    flags = ["--mpi", "-q", "-o", "run.mss"]
    assert run_program(MSSAMPLE, *flags, "--", *polls, env=environment()).returncode == 0

    assert open_calls([Rank("run.mss").run["pid"]]) == [None]
