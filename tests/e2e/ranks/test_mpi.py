"""--mpi on real MPICH and Open MPI: what is counted, and that it is exact."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, MSSAMPLE, ROOT, SANITIZED, run_program, wait_until
from mpi_jobs import FAMILIES, Rank, environment, job, launcher, program, record
from outputs import one, read_summary

MS = 1_000_000
unsanitized = pytest.mark.skipif(SANITIZED, reason="its program has no sanitizer's runtime")


@pytest.fixture(params=FAMILIES)
def family(request):
    program("steps", request.param)
    return request.param


def play(family, ranks, scene, **options):
    return record(family, ranks, program("calls", family), scene, **options)[1]


def check_against_own_truth(rank, truth, number):
    ((version, world),) = rank.by_name("mpi.world").items()
    assert rank.by_id("mpi.world", version) == {number: (2, 0)} and world.count == 2
    assert rank.by_name("mpi.finalized")[""].count == 1
    elapsed, in_mpi = rank.by_name("mpi.region"), rank.by_name("mpi.in_region")
    meet = [elapsed["meet"].count, elapsed["meet"].ns, in_mpi["meet"].ns, in_mpi["meet"].count]
    assert truth["asked"] == meet and meet[0] == 4 and meet[3] == 16
    assert in_mpi["work"] == (0, 0, 0)
    assert elapsed["work"].ns <= truth["work_ns"] <= elapsed["Global"].ns - in_mpi["Global"].ns
    assert in_mpi["Global"].ns == in_mpi["meet"].ns <= elapsed["meet"].ns <= truth["meet_ns"]
    assert sum(row.ns for row in rank.by_name("mpi.call").values()) == in_mpi["Global"].ns
    assert sum(step.comm - 1 for step in rank.steps) == in_mpi["Global"].ns
    assert rank.by_id("mpi.peer") == {1 - number: (4, 4 * 4096)}
    assert [span[1:5] for span in rank.collectives] == [
        ("world", "MPI_Allreduce", step, 8) for step in range(4)
    ]


def test_each_rank_has_its_own_figures_and_one_summary_is_printed(family):
    result, ranks = record(family, 2, program("steps", family), 4, "5,40", "sleep", flags=())
    for number, rank in enumerate(ranks):
        assert (rank.run["rank"], rank.run["world_size"]) == (number, 2)
        assert rank.run["host"] == os.uname().nodename
        check_against_own_truth(rank, one(result.reports("steps"), rank=number), number)
    waited = ranks[0].by_name("mpi.in_region")["Global"].ns
    assert waited > 70 * MS
    assert sum(span.length for span in ranks[0].events if "MPI_" in span.name) > 0.9 * waited
    assert result.stderr.count("sampler:") == 1 and not result.warnings


def test_ranks_that_are_given_one_path_all_run_and_are_all_recorded(family):
    sampled = [MSSAMPLE, "--mpi", "-q", "-o", "run/job.mss", "--"]
    steps = [program("steps", family), 2, "1,1", "sleep"]
    result = run_program(*launcher(family, 2), *sampled, *steps, env=environment())

    assert result.returncode == 0
    first = Rank("run/job.mss").run["rank"]
    other = f"run/job.rank{1 - first}.mss"
    assert Rank(other).run["rank"] == 1 - first
    assert len(result.warnings) == 1 and other in result.warnings[0]


def test_one_mssample_around_the_launcher_tags_each_process(family):
    steps = [program("steps", family), 4, "5,40", "sleep"]
    flags = ["--mpi", "-q", "-i", "20ms", "-o", "all.mss", "--summary", "all.json"]
    result = run_program(MSSAMPLE, *flags, "--", *launcher(family, 2), *steps, env=environment())
    assert (result.returncode, result.stderr) == (0, "")
    summary = read_summary("all.json")
    assert summary["rank"] is None and Rank("all.mss").run["world_size"] == 2
    assert one(summary["processes"], name=f"mpiexec.{family}")["rank"] is None
    for number in range(2):
        truth = one(result.reports("steps"), rank=number)
        assert one(summary["processes"], pid=truth["pid"])["rank"] == number
        check_against_own_truth(Rank("all.mss", truth["pid"]), truth, number)


def test_messages_count_what_really_moved(family):
    for number, rank in enumerate(play(family, 2, "messages")):
        calls = rank.calls
        assert calls.pop("Testsome")[0] >= 2
        assert calls == {
            "Isend": (101, 40 + 100 * 12),
            "Irecv": (101, 100 * 12),
            "Recv": (1, 40),
            "Probe": (1, 0),
            "Issend": (1, 0),
            "Mprobe": (1, 0),
            "Mrecv": (1, 0),
            "Send": (1, 0),
            "Ssend": (1, 0),
            "Sendrecv": (1, 2048),
            "Cancel": (1, 0),
            "Wait": (3, 0),
            "Waitany": (1, 0),
            "Waitall": (6, 0),
            "Send_init": (1, 5 * 64),
            "Recv_init": (1, 5 * 64),
            "Startall": (5, 0),
            "Request_free": (2, 0),
        }
        sizes = {0: (1, 0), 16: (100, 1200), 64: (6, 40 + 320), 1024: (1, 1024)}
        assert rank.by_id("mpi.size") == sizes
        assert rank.by_id("mpi.peer") == {1 - number: (108, 1200 + 360 + 1024)}


def test_collectives_count_each_ranks_share(family):
    for number, rank in enumerate(play(family, 3, "collectives")):
        assert [(span.name[4:], span.id, span.bytes) for span in rank.collectives] == [
            ("Barrier", 0, -1),
            ("Bcast", 1, 20),
            ("Gather", 2, 8),
            ("Scatterv", 3, [24, 8, 12][number]),
            ("Allgatherv", 4, 4 * (number + 1)),
            ("Alltoall", 5, 48),
            ("Reduce_scatter", 6, 24),
            ("Iallreduce", 7, 400),
            ("Cart_create", 8, -1),
            ("Neighbor_alltoall", 0, 24),
        ]
        assert rank.calls["Iallreduce"] == rank.by_id("mpi.size", "collective")[512] == (1, 400)
        assert rank.by_id("mpi.peer") == {}


def test_members_agree_on_a_groups_name_and_peers_are_world_ranks(family):
    ranks = play(family, 3, "groups")
    names = {}
    for span in (span for rank in ranks for span in rank.collectives if span.name == "MPI_Bcast"):
        names.setdefault(span.bytes, []).append((span.domain, span.id))
    assert [len(names[size]) for size in range(1, 10)] == [3, 3, 3, 2, 1, 3, 2, 2, 3]
    assert all(len(set(seen)) == 1 for seen in names.values())
    groups = [names[size][0][0] for size in range(1, 10)]
    assert len(set(groups)) == 9
    assert [name.split("@")[0] for name in groups] == (
        ["2,1,0"] * 3 + ["0,2", "1", "0|1", "0,1", "0,1", "world"]
    )
    assert [rank.by_id("mpi.peer") for rank in ranks] == [{2: (1, 100)}, {2: (1, 200)}, {}]


def test_windows_and_files_hide_the_calls_that_mpi_makes_itself(family):
    ranks = play(family, 2, "windows_and_files")
    once = "Win_allocate Win_lock Win_flush Win_unlock Win_free File_open File_sync File_close"
    for number, rank in enumerate(ranks):
        assert rank.calls == dict.fromkeys([*once.split(), "Barrier"], (1, 0)) | {
            "Win_fence": (2, 0),
            "Put": (1, 200),
            "Get": (1, 80),
            "File_write_at_all": (1, 400),
            "File_read_at": (1, 800),
        }
        assert rank.by_id("mpi.peer") == {1 - number: (1, 200)}
        assert rank.by_id("mpi.fetched") == {1 - number: (1, 80)}
    first, second = ([span[1:4] for span in rank.collectives] for rank in ranks)
    assert first == second
    assert {name.split("@")[0] for name, _, _ in first} == {"world", "win world", "file world"}


def test_threads_are_exact_and_observers_are_left_out(family):
    (rank,) = play(family, 1, "threads")
    assert rank.calls == {"Irecv": (20000, 80000), "Isend": (20000, 80000), "Waitall": (20000, 0)}
    assert rank.by_id("mpi.peer") == {0: (20000, 80000)}
    elapsed, in_mpi = rank.by_name("mpi.region"), rank.by_name("mpi.in_region")
    assert set(elapsed) == {"Global", "talking"} and not rank.by_name("mpi.unclosed")
    assert (elapsed["talking"].count, in_mpi["talking"].count) == (4, 60000)
    assert 0 < in_mpi["talking"].ns == in_mpi["Global"].ns <= elapsed["talking"].ns


def test_totals_and_steps_stay_exact_when_spans_are_dropped():
    Path("small.yaml").write_text("event_buffer: 16KiB\n")
    flags = ["-q", "-c", "small.yaml", "--summary", "run.json"]
    (rank,) = play("mpich", 1, "flood", flags=flags)
    assert rank.calls == {"Barrier": (200_000, 0)}
    dropped = read_summary("run.json")["events"]["dropped"]
    assert dropped > 0 and dropped + len(rank.collectives) == 200_000
    assert [step.id for step in rank.steps] == list(range(20))
    assert sum(step.comm - 1 for step in rank.steps) == rank.by_name("mpi.call")["MPI_Barrier"].ns


def test_regions_nest_cancel_and_stay_out_of_forks():
    (rank,) = play("mpich", 1, "regions")
    entries = {name: row.count for name, row in rank.by_name("mpi.region").items()}
    calls = {name: row.count for name, row in rank.by_name("mpi.in_region").items()}
    assert entries == {"Global": 1, "outer": 2, "undone": 0, "left open": 1}
    assert calls == {"Global": 3, "outer": 2, "undone": 0, "left open": 1}
    assert rank.by_name("mpi.region")["undone"].ns == 0
    assert list(rank.by_name("mpi.unclosed")) == ["left open"]


def test_too_many_regions_are_reported_and_the_rest_stay_exact():
    result, (rank,) = record("mpich", 1, program("calls", "mpich"), "crowd")
    calls = {name: row.count for name, row in rank.by_name("mpi.in_region").items()}
    assert calls == {"Global": 5000} | {f"region {number}": 1 for number in range(4095)}
    assert any("MPI totals are incomplete" in warning for warning in result.warnings)


def test_one_rank_alone_can_be_measured_since_nothing_is_communicated(family):
    scene = [program("calls", family), "groups"]
    result = run_program(*job(family, 1, *scene), ":", "-n", 2, *scene, env=environment())
    assert result.returncode == 0, result.stderr
    assert Rank("0.mss").by_id("mpi.peer") == {2: (1, 100)}


def test_job_that_hangs_and_is_killed_keeps_its_figures(family, start):
    steps = [program("steps", family), 2, 1, "sleep", "hang"]
    running = start(*job(family, 2, *steps), env=environment())
    pids = {report["rank"]: report["pid"] for report in running.expect_all("steps", 2)}

    def barrier_ns():
        return Rank("0.mss").by_name("mpi.call").get("MPI_Barrier", (0, 0))[1]

    wait_until(lambda: barrier_ns() > 200 * MS, "the wait to show")
    # mpiexec may kill the samplers too, and they write only once a second.
    wait_until(lambda: Rank("1.mss").calls.get("Allreduce") == (2, 16), "rank 1's calls")
    os.kill(pids[1], signal.SIGKILL)
    assert running.wait() != 0
    waiter, stuck = Rank("0.mss"), Rank("1.mss")
    assert waiter.calls["Allreduce"] == stuck.calls["Allreduce"] == (2, 16)
    assert not waiter.by_name("mpi.finalized") and "Barrier" not in stuck.calls
    elapsed, in_mpi = (waiter.by_name(f"mpi.{row}")["Global"].ns for row in ("region", "in_region"))
    assert 200 * MS < barrier_ns() < in_mpi < elapsed


@unsanitized
@pytest.mark.parametrize("binding", ["MPIF_H", "USE_MPI", "USE_F08"])
def test_fortran_calls_count_once(family, binding):
    source = ROOT / "tests/mpi/ring.F90"
    subprocess.run([f"mpifort.{family}", f"-D{binding}", source, "-o", "ring"], check=True)
    for number, rank in enumerate(record(family, 2, "./ring")[1]):
        assert rank.calls == {
            "Comm_dup": (1, 0),
            "Irecv": (1, 40),
            "Send": (1, 40),
            "Wait": (1, 0),
            "Allreduce": (1, 12),
            "Barrier": (1, 0),
        }
        assert rank.by_id("mpi.peer") == {1 - number: (1, 40)}
        assert rank.by_name("mpi.finalized")


MPI4PY_JOB = """
import threading, mssample
try:
    mssample.mpi_region()
except mssample.Error as error:
    assert "after MPI_Init" in str(error)
else:
    raise AssertionError
from mpi4py import MPI

def observe():
    mssample.thread_observer()
    MPI.COMM_SELF.Barrier()

observer = threading.Thread(target=observe)
observer.start()
observer.join()
world = MPI.COMM_WORLD
with mssample.region("swap"):
    world.Sendrecv_replace(bytearray(1000), 1 - world.rank)
    world.Allreduce(MPI.IN_PLACE, [bytearray(64), MPI.INT])
swap, whole = mssample.mpi_region("swap"), mssample.mpi_region()
assert (swap.count, swap.mpi_calls, whole.mpi_calls) == (1, 2, 2)
assert 0 < swap.mpi_ns == whole.mpi_ns == swap.elapsed_ns - swap.useful_ns
try:
    mssample.mpi_region("other")
except mssample.NotFoundError:
    assert world.allgather(world.rank) == [0, 1]
"""


@unsanitized
def test_mpi4py_which_loads_its_mpi_late():
    """MSSAMPLE_MPI4PY=PYTHON tries another Python's mpi4py, and its MPI."""
    python = os.environ.get("MSSAMPLE_MPI4PY", sys.executable)
    ask = "from mpi4py import MPI; print(MPI.get_vendor())"
    vendor = run_program(python, "-c", ask, env=environment(MPI4PY_RC_INITIALIZE="0")).stdout
    family = "openmpi" if "Open MPI" in vendor else "mpich"
    program("steps", family)
    paths = {"PYTHONPATH": f"{ROOT}/adapters/python", "MSSAMPLE_LIBRARY": f"{BUILD}/libmssample.so"}
    for number, rank in enumerate(record(family, 2, python, "-Bc", MPI4PY_JOB, **paths)[1]):
        assert rank.calls["Sendrecv_replace"] == (1, 2000) and rank.calls["Allreduce"] == (1, 64)
        assert rank.calls["Allgatherv"][0] == 1 and "Barrier" not in rank.calls
        assert rank.by_id("mpi.peer") == {1 - number: (1, 1000)}
        assert rank.by_name("mpi.finalized")
