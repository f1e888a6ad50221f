"""Ranks that no starting environment gives, and which are read from the job's Python."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from harness import SANITIZED, run, wait_until
from mpi_jobs import Rank
from outputs import one
from waiting import PYTHONS, python

REPORT = """
def report(label):
    os.write(1, f'{{"label": "{label}", "pid": {os.getpid()}}}\\n'.encode())
def hold(label):
    report(label)
    os.read(0, 1)
"""
# Stands in for a rank whose peers have not come. Its arguments are in PyTorch's order.
C10D = """
_pg_group_ranks = {}
def init_process_group(backend, init_method=None, timeout=None, world_size=-1, rank=-1):
    backend()
"""
TRAIN = """
import signal, torch, torch.distributed as dist
def load(_):
    hold("loader")
def train(index):
    signal.signal(signal.SIGBUS, print)  # as a loader does, and faulthandler
    dist.init_process_group("gloo", f"file://{os.getcwd()}/meet", rank=1 - index, world_size=2)
    dist.barrier()
    report(f"rank{1 - index}")
    if index == 0:
        list(torch.utils.data.DataLoader([0], num_workers=1, collate_fn=load))
    dist.barrier()
torch.multiprocessing.start_processes(train, nprocs=2, start_method="fork")
"""
LAUNCH = """
if "LOCAL_RANK" not in os.environ:
    os.environ.update(NODE_RANK="0", LOCAL_RANK="0", WORLD_SIZE="3", MASTER_PORT="1")
    for rank in range(int(sys.argv[1]), 3):
        subprocess.Popen([sys.executable, "job.py"], env=os.environ | {"LOCAL_RANK": str(rank)})
    hold("first")
else:
    hold("rank" + os.environ["LOCAL_RANK"])
"""


def job(code, interpreter=sys.executable):
    return python(REPORT + code, interpreter)


def recording():
    return ["-o", os.path.abspath("run.mss")]


def await_ranks(*wanted):
    def ranks():
        report = run("report", "--json", "run.mss").stdout
        return {row["rank"] for row in json.loads(report)["processes"]} if report else set()

    wait_until(lambda: ranks() >= set(wanted), f"ranks {wanted}")


def write_c10d():
    Path("torch/distributed").mkdir(parents=True)
    Path("torch/__init__.py").touch()
    Path("torch/distributed/distributed_c10d.py").write_text(C10D)
    return "from torch.distributed.distributed_c10d import init_process_group\n"


@pytest.mark.parametrize("version", PYTHONS)
def test_rank_that_is_set_late_and_one_that_waits_for_its_group(sample, version):
    code = """
if os.fork():
    init_process_group(lambda: hold("joining"), world_size=3, rank=1)
else:
    os.environ.update(RANK="2", WORLD_SIZE="3")
    init_process_group(lambda: hold("late"))
"""
    command = job(write_c10d() + code, PYTHONS[version])
    sampling = sample(*recording(), "--inspect", "waits", "--", *command)
    await_ranks(1, 2)
    pids = [sampling.expect(label)["pid"] for label in ("joining", "late")]
    processes = sampling.finish()["processes"]

    assert [one(processes, pid=pid)["rank"] for pid in pids] == [1, 2]


@pytest.mark.parametrize(("outer_size", "rank"), [(2, 3), (8, 1)])
def test_group_overrules_a_schedulers_rank_unless_it_is_only_a_part(sample, outer_size, rank):
    code = """
helper = subprocess.Popen(["cat"], stdin=subprocess.PIPE)
def join():
    if os.fork() == 0:  # a later rank to wait for, whatever becomes of the first
        os.execve(sys.executable, [sys.executable, "-c", LATER], {})
    hold("up")
LATER = "import os; os.environ.update(RANK='7', WORLD_SIZE='9'); os.read(0, 1)"
init_process_group(join, world_size=4, rank=3)
"""
    env = os.environ | {"SLURM_PROCID": "1", "SLURM_NTASKS": str(outer_size)}
    sampling = sample(*recording(), "--", *job(write_c10d() + code), env=env)
    pid = sampling.expect("up")["pid"]
    await_ranks(7, rank)
    processes = sampling.finish()["processes"]

    assert one(processes, pid=pid)["rank"] == one(processes, name="cat")["rank"] == rank


@pytest.mark.parametrize(("first_child", "own_rank"), [(1, 0), (0, None)])
def test_lightnings_first_process_is_rank_0_and_a_launcher_is_none(sample, first_child, own_rank):
    sampling = sample("--inspect", "off", "--", *job(LAUNCH), first_child)
    pids = [sampling.sample_at(label)["pid"] for label in ("first", "rank1", "rank2")]
    processes = sampling.finish()["processes"]

    assert [one(processes, pid=pid)["rank"] for pid in pids] == [own_rank, 1, 2]


def test_recording_that_is_cut_short_has_a_world_that_was_found_late(sample):
    code = """
time.sleep(1)  # past the recording's early state
os.environ.update(RANK="2", WORLD_SIZE="3", MASTER_PORT="1")
hold("up")
"""
    sampling = sample(*recording(), "--", *job(code))
    sampling.expect("up")
    wait_until(lambda: Rank("run.mss").run["world_size"] == 3, "the size to be recorded")
    sampling.send_signal(signal.SIGKILL)
    sampling.release()

    assert Rank("run.mss").run["job"] is not None


@pytest.mark.skipif(SANITIZED, reason="slow, and the unit tests read the same structures")
def test_started_ranks_have_their_groups_rank_and_are_no_loader(sample):
    sampling = sample(*recording(), "--", *job(TRAIN))
    pids = [sampling.expect(label)["pid"] for label in ("rank0", "rank1", "loader")]
    await_ranks(0, 1)
    sampling.await_value("operator", "tasks", lambda tasks: tasks == 1, name="loader")
    sampling.await_value("operator", "tasks", lambda tasks: tasks >= 2, name="workers")
    processes = sampling.finish()["processes"]

    assert [one(processes, pid=pid)["rank"] for pid in pids] == [0, 1, 1]
    assert [process["rank"] for process in processes].count(None) == len(processes) - 3
    assert Rank("run.mss").run["world_size"] == 2
