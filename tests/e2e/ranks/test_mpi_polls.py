"""Polls that come too fast to time: counts and bytes stay exact, and their time is flagged."""

import pytest

from harness import SANITIZED
from mpi_jobs import FAMILIES, program, record
from outputs import one, read_summary

STEPS, MESSAGES, BYTES = 4, 5, 100  # of tests/mpi/polls.c
POLLS = ("Test", "Testany", "Testall", "Testsome", "Iprobe")


def poll(family, scene):
    """Checks all that is exact, and returns the job's Process, its Rank and its summary's `mpi`."""
    flags = ["--summary", "run.json"]
    result, (rank,) = record(family, 1, program("polls", family), scene, flags=flags)
    (truth,) = result.reports("polls")
    each = STEPS * MESSAGES
    assert rank.calls == {name: (truth[name], 0) for name in POLLS} | {
        "Irecv": (4 * each + 1, 4 * each * BYTES),
        "Recv": (each, each * BYTES),
        "Isend": (5 * each, 5 * each * BYTES),
        "Wait": (5 * each + 1, 0),
        "Cancel": (1, 0),
    }
    elapsed, in_mpi = rank.by_name("mpi.region"), rank.by_name("mpi.in_region")
    total = sum(count for count, _ in rank.calls.values())
    assert (in_mpi["Global"].count, in_mpi["polling"].count) == (total, total - 3)
    assert in_mpi["resting"] == (0, 0, 0)
    assert sum(row.ns for row in rank.by_name("mpi.call").values()) == in_mpi["Global"].ns
    assert sum(step.comm - 1 for step in rank.steps) == in_mpi["polling"].ns
    assert in_mpi["polling"].ns <= elapsed["polling"].ns
    return result, rank, read_summary("run.json")["mpi"]


@pytest.mark.parametrize("family", FAMILIES)
def test_fast_polls_are_counted_exactly_and_their_time_is_flagged(family):
    result, rank, mpi = poll(family, "small")
    if SANITIZED:
        return  # its polls may be slow enough to time

    sampled = rank.by_name("mpi.sampled")
    assert set(sampled) == {f"MPI_{name}" for name in POLLS}
    assert 0 < mpi["sampled_s"] == sum(row.ns for row in sampled.values()) / 1e9 < mpi["mpi_s"]
    for name, row in sampled.items():
        assert 0 < one(mpi["calls"], name=name)["untimed"] == row.count
    assert one(mpi["calls"], name="MPI_Isend")["untimed"] == 0
    untimed = sum(row.count for row in sampled.values())
    assert f"{untimed} polls came too fast to time each one, so their ~" in result.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_every_poll_is_timed_while_a_large_message_may_move_and_the_cost_is_shown(family):
    result, rank, mpi = poll(family, "large")

    assert mpi["sampled_s"] == 0 and "~" not in result.stderr
    cost_ns = min(rank.by_name("mpi.cost")[""].ns, rank.by_name("mpi.region")["Global"].ns)
    assert 0 < mpi["adapter_s"] == cost_ns / 1e9
    is_shown = "Measuring the calls took about" in result.stderr
    assert is_shown == (mpi["adapter_s"] >= (mpi["useful_s"] + mpi["mpi_s"]) / 100)


def test_polls_of_an_observer_are_left_out():
    poll("mpich", "observed")
