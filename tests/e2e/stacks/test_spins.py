"""A thread that spins in a library is waiting."""

import os
from pathlib import Path

import pytest

import mpi_jobs
from harness import output_of, require, wait_until
from outputs import dump_files, one, read_window
from waiting import await_group, await_row, kill_job, longest, python, rows_of

BOTH_RECEIVE = """
#include <mpi.h>
int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Recv(&rank, 1, MPI_INT, 1 - rank, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return MPI_Finalize();
}
"""
ONE_SLEEPS = """
#include <omp.h>
#include <unistd.h>
int main(void)
{
#pragma omp parallel num_threads(2)
    if (omp_get_thread_num() == 1)
        sleep(1000);
}
"""
STAND_IN_FOR_CUDA = """
volatile int is_done;
__attribute__((noinline)) void cudaStreamSynchronize(void) { while (!is_done); }
int main(void) { cudaStreamSynchronize(); return is_done; }
"""


def build(compiler, source, *flags):
    Path("spin.c").write_text(source)
    output_of(compiler, "-O2", "-g", *flags, "spin.c", "-o", "spin")
    return "./spin"


@pytest.mark.parametrize("family", mpi_jobs.FAMILIES)
def test_ranks_that_wait_for_each_other_are_collective_and_stalled(sample, family, perf_events):
    require(f"mpicc.{family}", "--version")
    command = [*mpi_jobs.launcher(family, 2), build(f"mpicc.{family}", BOTH_RECEIVE)]
    job = sample("--stall", "500ms", "-o", "run.mss", "--", *command, env=mpi_jobs.environment())
    await_row(job, state="collective", operator="spin")
    wait_until(lambda: "2 threads of spin: collective (spinning)" in job.stderr, "the stall")
    summary = kill_job(job)

    assert longest(summary, state="collective")["functions"][0]["name"] == "main"
    # It is on a CPU, so it is no part of the time asleep.
    spin = one(summary["operators"], name="spin")
    assert spin["run_percent"] + spin["queued_percent"] > sum(
        wait["percent"] for wait in rows_of(spin["waits"], state="collective")
    )


def test_a_spin_at_a_barrier_leads_to_the_team(sample, perf_events):
    env = os.environ | {"OMP_WAIT_POLICY": "active", "GOMP_SPINCOUNT": "infinite"}
    job = sample("--", build("gcc", ONE_SLEEPS, "-fopenmp"), env=env)
    await_row(job, state="timer", inferred=True)


def test_a_spin_for_a_device(sample, perf_events):
    job = sample("-o", "run.mss", "--", build("cc", STAND_IN_FOR_CUDA))
    await_row(job, state="device")
    assert one(await_group("run.mss", state="device"), state="device")["blocked_in"] == "running"
    assert kill_job(job)["operators"][0]["asleep_percent"] < 50


def test_a_rank_asleep_in_gloo_shares_the_time_with_the_one_that_it_waits_for(sample):
    pytest.importorskip("torch")
    code = """
        import torch, torch.distributed as dist
        def work(rank):
            dist.init_process_group("gloo", f"file://{os.getcwd()}/meet", rank=rank, world_size=2)
            if rank:
                time.sleep(1000)
            dist.all_reduce(torch.ones(1))
        torch.multiprocessing.start_processes(work, nprocs=2, start_method="fork")
    """
    job = sample("--", *python(code), env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"})

    # Until the rank's own native frames are taken, its wait is inferred from gloo's thread.
    def is_shared():
        last = [read_window(path)["wall_time"] for path in dump_files(job.dumps)[-5:]]
        known = [rows_of(rows, inferred=False) for rows in last]
        shares = [{row["state"]: round(row["percent"]) for row in rows} for rows in known]
        return shares == [{"collective": 50, "timer": 50}] * 5

    wait_until(is_shared, "half for each rank")
    row = longest(kill_job(job), state="collective")
    assert "work" in [function["name"] for function in row["functions"]]
