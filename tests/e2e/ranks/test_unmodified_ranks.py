"""Real ranks that know nothing of mssample: one that is slow, and jobs that hang."""

import contextlib
import os
import signal
from pathlib import Path

import pytest

from harness import MSSAMPLE, SANITIZED, run, wait_until
from made_up_ranks import cluster, kinds, slow
from mpi_jobs import FAMILIES, environment, launcher, program
from outputs import strict_json
from recordings import report, succeed
from waiting import python, stacks

TRAINING = """
import torch, torch.distributed as dist

def fetch(rank, step):
    time.sleep([0.01, 0.1][rank])
    if (rank, step) == (1, 10):
        open("shard")

def train(rank):
    dist.init_process_group("gloo", f"file://{os.getcwd()}/store", rank=rank, world_size=2)
    for step in range(25):
        fetch(rank, step)
        dist.all_reduce(torch.ones(8))

torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
"""


def await_hang(said):
    """The recordings are still being written."""

    def says_so():
        printed = run("cluster", "--json", "run").stdout
        found = printed and strict_json(printed)
        return found and kinds(found) == ["stalled"] and said in found["verdict"] and found

    return wait_until(says_so, f"a hang with '{said}'")


@pytest.mark.skipif(SANITIZED, reason="PyTorch's symbols take too long to read")
def test_pytorch_rank_is_named_while_it_hangs_and_then_as_slow(start):
    os.mkfifo("shard")
    env = os.environ | {"GLOO_SOCKET_IFNAME": "lo"}
    job = start(MSSAMPLE, "-o", "run/job.mss", "--", *python(TRAINING), env=env)
    hung = await_hang("shard) in fetch (job.py:7)")

    assert hung["verdict"].startswith("Rank 0 has waited ")
    assert " in all_reduce (job.py:13); rank 1 is waiting for a pipe" in hung["verdict"]
    assert "fetch (job.py:7)" in stacks("run/job.mss")["verdict"]

    Path("shard").write_text("")
    job.wait()
    found = cluster()
    (in_summary,) = [
        each for each in report("run/job.mss")["findings"] if each["kind"] == "slow_rank"
    ]
    assert (slow(found), found["slow_ranks"][0]["cause"]) == ([1], "blocked")
    assert in_summary["ranks"] == [1] and in_summary["functions"][0]["name"] == "fetch"
    assert in_summary["headline"] in job.stderr


@pytest.mark.parametrize("family", FAMILIES)
def test_deadlocked_mpi_ranks_are_named_with_their_calls_also_once_killed(start, family):
    sampled = [MSSAMPLE, "-q", "--mpi", "-o", "run/{rank}.mss", "--", program("stuck", family)]
    job = start(*launcher(family, 2), *sampled, "receive", "barrier", env=environment())
    live = await_hang(" in MPI_Barrier")
    for rank in live["ranks"]:
        with contextlib.suppress(ProcessLookupError):  # mpiexec may be quicker
            os.kill(rank["pid"], signal.SIGKILL)
    job.wait()

    for verdict in (
        live["verdict"],
        cluster()["verdict"],
        succeed("stacks", "run/0.mss", "run/1.mss").stdout,
    ):
        assert "Rank 0 has waited " in verdict and " in MPI_Recv" in verdict
        assert " for a message from rank 1; rank 1 has waited " in verdict
    assert [(rank["call"], rank["from_rank"]) for rank in live["last_seen"]] == [
        ("MPI_Recv", 1),
        ("MPI_Barrier", None),
    ]
