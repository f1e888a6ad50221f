"""`mssample cluster` on real jobs, which measure their own truth."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from cgroups import Cgroup
from gpus import PROCESS_BYTES, Driver
from harness import BUILD, MSSAMPLE, ROOT, SANITIZED, actor, run_program
from made_up_ranks import cluster, column, problems, slow, text
from mpi_jobs import FAMILIES, environment, job, launcher, program
from profiles import lines_of, timed, written
from recordings import succeed

STEPS = 8

TRAINING = f"""
import json, time
import mssample, torch, torch.distributed as dist

dist.init_process_group("gloo")
rank, gradients, work_ns = dist.get_rank(), torch.ones(1024), 0
dist.barrier()
for step in range({STEPS}):
    mssample.step(step)
    started = time.monotonic_ns()
    with mssample.region("train"):
        time.sleep([0.025, 0.1][rank])
    work_ns += time.monotonic_ns() - started
    with mssample.comm("allreduce", "dp", 4096):
        dist.all_reduce(gradients)
mssample.end_step()
assert gradients[0] == 2**{STEPS}
print(json.dumps(dict(label="steps", rank=rank, work_ns=work_ns)) + "\\n", end="", flush=True)
"""


def assert_25_and_100_ms(report, result):
    truths = sorted(result.reports("steps"), key=lambda truth: truth["rank"])
    work = column(truths, "work_ns")
    truth = sum(work) / 2 / max(work)
    # A loaded machine may stretch the work, but never the error beyond that.
    allowed = max(0.03, abs(truth - 0.625) + 0.02)

    assert report["regions"][0]["name"] == "Global"
    assert report["regions"][0]["load_balance"] == pytest.approx(0.625, abs=allowed)
    assert (slow(report), report["missing_ranks"]) == ([1], [])
    assert [(cell["from"], cell["to"], cell["bytes"]) for cell in report["matrix"]] == [
        (0, 1, STEPS * 4096),
        (1, 0, STEPS * 4096),
    ]
    for rank, work_ns in enumerate(work):
        steps = [step for step in report["steps"] if step["rank"] == rank]
        assert column(steps, "step") == list(range(STEPS))
        assert sum(column(steps, "computing_s")) == pytest.approx(work_ns / 1e9, abs=0.04)


def launch(*command, **env):
    result = run_program(*command, env=environment(**env))
    assert result.returncode == 0, result.stderr
    return result


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("is_around", [False, True], ids=["each rank", "around the launcher"])
def test_mpi_ranks_that_work_25_and_100_ms(family, is_around):
    command = [program("steps", family), STEPS, "25,100"]
    around = [MSSAMPLE, "-q", "--mpi", "-o", "all.mss", "--", *launcher(family, 2), *command]
    result = launch(*(around if is_around else job(family, 2, *command)))
    report = cluster(".")

    assert_25_and_100_ms(report, result)
    assert problems(report) == []
    assert set(column(report["ranks"], "pid")) == set(column(result.reports("steps"), "pid"))
    assert set(column(report["regions"], "name")) == {"Global", "work", "meet"}
    assert all(rank["cpu_s"] > 0.02 for rank in report["ranks"])


def test_balanced_mpi_job_has_no_slow_rank():
    launch(*job("mpich", 2, program("steps", "mpich"), 5, "250", "sleep"))
    assert text(".").startswith("No rank is slow.\n")


@pytest.fixture
def solver():
    if "thread" in os.environ.get("MSSAMPLE_SANITIZER", ""):
        pytest.skip("a program that has no sanitizer can't load an adapter that has this one")
    program("steps", "mpich")
    subprocess.run(["mpicc.mpich", "-o", "solver", ROOT / "examples/solver.c"], check=True)
    return "./solver"


def test_unmodified_binary_gets_its_slow_rank_named(solver):
    launch(*job("mpich", 2, solver, 8, 10, 80))
    report = cluster(".")

    assert (slow(report), report["steps"]) == ([1], [])
    assert report["slow_ranks"][0]["operations"][0]["name"] == "MPI_Allreduce"


def test_script_that_runs_two_mpi_programs_is_not_taken_for_one_job(solver):
    script = f"mpiexec.mpich -n 3 {solver} 1 1 && mpiexec.mpich -n 2 {solver} 1 1"
    launch(MSSAMPLE, "-q", "--mpi", "-o", "all.mss", "--", "sh", "-c", script)

    assert "warning: ranks 0-1 ran more than one MPI program" in text("all.mss")


def test_rank_with_equal_work_and_a_quota_is_throttled(solver, cleanup):
    cgroup = Cgroup(cleanup)
    cgroup.limit_cpus(0.1)
    rank = [MSSAMPLE, "-q", "--mpi", "-o", "{rank}.mss", "--"]
    work = [solver, 8, 20]
    launch(*launcher("mpich", 1), *rank, *work, ":", "-n", 1, *rank, *cgroup.launcher, *work)

    assert [(each["rank"], each["cause"]) for each in cluster(".")["slow_ranks"]] == [
        (1, "cpu_throttled")
    ]


def test_job_killed_before_finalize_still_gets_its_figures():
    command = [*launcher("mpich", 2), program("steps", "mpich"), STEPS, "25,100", "kill"]
    result = run_program(MSSAMPLE, "--mpi", "-o", "all.mss", "--", *command, env=environment())
    report = cluster("all.mss")

    assert result.returncode != 0
    assert (slow(report), problems(report)) == ([1], [("unfinished", "")])
    assert report["ranks"][1]["useful_s"] >= STEPS * 0.1
    assert column(report["ranks"], "complete") == [False, False]


@pytest.mark.skipif(SANITIZED, reason="Python can't load a library that has a sanitizer")
@pytest.mark.parametrize("is_around", [False, True], ids=["each rank", "around the launcher"])
def test_torch_ranks_on_gloo_that_work_25_and_100_ms(is_around):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--no_python"]
    torchrun += ["--master_addr=127.0.0.1", f"--master_port={port}", "--monitor_interval=0.1"]
    torchrun += ["--redirects=2", "--tee=2"]  # PyTorch 1.13's defaults fail on Python 3.11
    sampler = [MSSAMPLE, "-q", "-o", "{rank}.mss", "--"]
    result = launch(
        *(sampler + torchrun if is_around else torchrun + sampler),
        *[sys.executable, "-B", written(TRAINING, "train.py")],
        GLOO_SOCKET_IFNAME="lo",
        PYTHONPATH=str(ROOT / "adapters/python"),
        PYTHONDONTWRITEBYTECODE="1",
        MSSAMPLE_LIBRARY=str(BUILD / "libmssample.so.1"),
        TMPDIR=os.getcwd(),
    )
    report = cluster(".")

    assert_25_and_100_ms(report, result)
    assert problems(report) == []
    assert column(report["slow_ranks"][0]["operations"], "name") == ["allreduce"]


def msmonitor_file(rank, work_ms, clock_error_ms):
    def span(kind, name, start_ms, end_ms, **fields):
        times = (round((ms + clock_error_ms) * 1e6) for ms in (start_ms, end_ms))
        return timed(kind, name, *times, **fields)

    host = {"sourceKind": "Host", "domain": "default", "processId": 40 + rank, "threadId": 1}
    collective = {"commName": "dp", "dataType": "FP16", "count": 512, "algType": "RING"}
    records = []
    for step in range(STEPS):
        at, place = 100 * step, {"deviceId": rank, "correlationId": 7 * step + rank}
        records += [
            span("Marker", f"step {step}", at, at + 100, id=step, **host),
            span("Kernel", "MatMul", at, at + work_ms, streamId=1, type="AI_CORE", **place),
            span("Communication", "AllReduce", at + work_ms - 5, at + 90, **collective, **place)
            | {"streamId": 2},
        ]
    records.append({"kind": "rank_device_map", "rank": rank, "device": [rank]})
    return written(lines_of(*records), f"msmonitor_{40 + rank}_20260101120000000_{rank}.jsonl")


def test_imported_msmonitor_files():
    for file in (msmonitor_file(0, 20, 0), msmonitor_file(1, 80, 4000)):
        succeed("import", file, "-o", "run/{rank}.mss")
    report = cluster()

    assert (slow(report), problems(report)) == ([1], [])
    assert "0.64 s of kernels against rank 0's 0.16 s" in report["verdict"]
    assert [list(step.values())[3:10] for step in report["steps"][2:4]] == [
        [0.1, 0.1, 0.02, 0.075, 0.005, 0.07, 0.01],
        [0.1, 0.1, 0.08, 0.015, 0.005, 0.01, 0.01],
    ]
    assert column(report["ranks"], "clock_correction_s") == [0, -4]
    assert column(report["ranks"], "cpu_s") == [None, None]
    assert [column(rank["devices"], "device") for rank in report["ranks"]] == [[0], [1]]
    assert column(report["matrix"], "bytes") == [STEPS * 1024] * 2


def test_rank_under_slurms_variables_has_its_gpu(sample):
    driver = Driver("devices 2")
    driver.env |= {"SLURM_PROCID": "2", "SLURM_NTASKS": "3"}
    rank = sample("-o", Path("2.mss").resolve(), "--", *actor("say ready hold"), env=driver.env)
    driver.show("devices 2", f"1.process {rank.expect('ready')['pid']} {PROCESS_BYTES} 30")
    rank.await_value("process", "gpu.utilization", lambda value: value > 0)
    truth = rank.finish()
    report = cluster("2.mss")
    (found,) = report["ranks"]

    assert (found["rank"], report["missing_ranks"]) == (2, [0, 1])
    assert found["devices"] == [{"uuid": truth["gpus"][1]["uuid"], "gpu": 1, "device": None}]
    assert found["gpu_percent"] == pytest.approx(truth["gpu"]["utilization_percent"], abs=0.01)
    assert (found["gpu_peak_bytes"], found["cpu_s"]) == (PROCESS_BYTES, truth["cpu"]["total_s"])
    assert "GPU memory" in text("2.mss")
