"""A run's and a process's rank, from what each launcher puts in the environment."""

import os
import signal
import sys

import pytest

from cgroups import Cgroup
from harness import MIB, MSSAMPLE, SANITIZED, actor, run, run_program
from mpi_jobs import Rank
from outputs import one, read_summary

SLURM = "SLURM_PROCID=5 SLURM_NTASKS=9 SLURM_STEP_NUM_TASKS=6"


def with_variables(words):
    return os.environ | dict(word.split("=") for word in words.split())


@pytest.mark.parametrize(
    ("variables", "rank", "size"),
    [
        ("", None, None),
        (SLURM, 5, 6),
        ("SLURM_PROCID=0 SLURM_NTASKS=9 SLURM_JOB_ID=7", None, None),
        ("SLURM_PROCID=0 SLURM_NTASKS=9 SLURM_JOB_ID=7 SLURM_STEP_ID=0", 0, 9),
        (f"{SLURM} PMIX_RANK=4", 4, 6),
        (f"{SLURM} PMI_RANK=3 PMI_SIZE=4", 3, 4),
        (f"{SLURM} PMIX_RANK=4 OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3", 2, 3),
        (f"{SLURM} PMI_RANK=3 RANK=1 WORLD_SIZE=2", 1, 2),
        (f"{SLURM} RANK=captain", 5, 6),
        ("RANK=-1 WORLD_SIZE=2", None, None),
        ("RANK=99999999999", None, None),
        ("RANK=2 WORLD_SIZE=2", 2, None),
        (f"{SLURM} FLUX_TASK_RANK=1 FLUX_JOB_SIZE=3 FLUX_JOB_ID=f2", 1, 3),
        (f"{SLURM} PALS_RANKID=5", 5, 6),
        ("PALS_RANKID=5 PALS_APID=a1", 5, None),
        (f"{SLURM} LOCAL_RANK=1 NODE_RANK=0 WORLD_SIZE=4", 1, 4),
        ("LOCAL_RANK=1 NODE_RANK=1 WORLD_SIZE=4", None, None),
        ("LOCAL_RANK=1 NODE_RANK=0", None, None),
    ],
)
def test_innermost_launcher_gives_the_rank_and_size(variables, rank, size):
    run("-q", "-o", "{rank}.mss", "--", "true", env=with_variables(variables))
    recorded = Rank(f"{rank or 0}.mss").run
    assert (recorded["rank"], recorded["world_size"]) == (rank, size)


def test_launches_have_different_jobs():
    def job_of(step, rank):
        variables = f"SLURM_PROCID={rank} SLURM_JOB_ID=7 SLURM_STEP_ID={step} PMI_RANK={rank}"
        run("-q", "-o", "run.mss", "--", "true", env=with_variables(variables))
        return Rank("run.mss").run["job"]

    assert job_of(0, 0) == job_of(0, 1) != job_of(1, 0)


@pytest.mark.parametrize(
    ("rank", "path", "warns"),
    [
        (1, "s.json", True),
        (2, "s.json", False),
        (1, "{rank}.json", False),
        (1, "{pid}.json", False),
        (1, "rank1/s.json", False),
    ],
)
def test_one_rank_warns_of_a_summary_path_that_all_share(rank, path, warns):
    result = run("--summary", path, "--", "true", env=with_variables(f"RANK={rank} WORLD_SIZE=3"))

    assert result.returncode == 0
    assert ["replace each other's summary" in line for line in result.warnings] == [True] * warns


@pytest.mark.parametrize(
    ("variables", "prints"),
    [
        ("PMIX_RANK=1 PMIX_NAMESPACE=a1", False),
        ("PMIX_RANK=0 PALS_APID=a1", True),
        ("RANK=1", True),
    ],
)
def test_without_a_size_only_a_launchers_first_rank_prints(variables, prints):
    assert ("sampler:" in run("--", "true", env=with_variables(variables)).stderr) == prints


@pytest.mark.parametrize(
    ("variables", "path", "own", "advice"),
    [
        ("PMIX_RANK=2 PMIX_NAMESPACE=a1", "0.mss", "0.rank2.mss", "{rank} in"),
        ("SLURM_ARRAY_TASK_ID=7", "{rank}.mss", "0.task7.mss", "{task} in"),
        ("SLURM_ARRAY_TASK_ID=7 RANK=0 WORLD_SIZE=2", "{rank}.mss", "0.task7.mss", "{task} in"),
        (
            "PBS_ARRAY_INDEX=7 RANK=1 WORLD_SIZE=2",
            "0.mss",
            "0.task7.rank1.mss",
            "{task} and {rank}",
        ),
    ],
)
def test_rank_or_task_whose_path_is_taken_still_runs(sample, variables, path, own, advice):
    first = sample("-o", os.path.abspath("0.mss"), "--", *actor("say up pause"))
    first.expect("up")
    result = run("-o", path, "--", "true", env=with_variables(variables))
    first.finish()

    assert result.returncode == 0
    assert own in result.stderr and advice in result.stderr
    assert Rank(own).run["exit_code"] == 0


@pytest.mark.parametrize(("path", "warns"), [("{task}.json", False), ("{rank}.json", True)])
def test_task_placeholder_tells_an_arrays_tasks_apart(path, warns):
    result = run("--summary", path, "--", "true", env=with_variables("SLURM_ARRAY_TASK_ID=7"))

    assert os.path.exists("0.json" if warns else "7.json")
    assert ["{task} in the path" in line for line in result.warnings] == [True] * warns


def test_descendant_inherits_the_rank_without_its_variable(sample):
    script = 'RANK=3 WORLD_SIZE=4 sh -c \'env -u RANK "$@"; true\' sh "$@"; true'
    sampling = sample("--", "sh", "-c", script, "sh", *actor("say up pause"))
    pid = sampling.sample_at("up")["pid"]
    processes = sampling.finish()["processes"]
    assert one(processes, pid=pid)["rank"] == 3
    assert sorted(str(process["rank"]) for process in processes) == ["3", "3", "None"]


def test_rank_that_is_learned_late_reaches_the_descendants_that_have_none(sample, actor_named):
    exec_actor = ["exec", actor_named("actor")]
    script = [
        "fork [ fork [ say grandchild hold ] wait ] fork [ setenv RANK 1",
        *exec_actor,
        "[ say other hold ] ] pause setenv RANK 3",
        *exec_actor,
        "[ say parent wait ]",
    ]
    sampling = sample("--", *actor(*script))
    other = sampling.expect("other")["pid"]
    sampling.sample_at("grandchild")
    sampling.resume()
    sampling.sample_at("parent")
    processes = sampling.finish()["processes"]

    assert one(processes, pid=other)["rank"] == 1
    assert sorted(process["rank"] for process in processes) == [1, 3, 3, 3]


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ("kill -KILL $$", "was killed by signal 9"),
        ("kill -USR1 $$", "was killed by signal 10"),
        ("kill -TERM $$", None),
        ("exit 137", None),
        ("exit 0", None),
    ],
)
def test_later_rank_says_only_that_it_was_killed(ending, said):
    result = run("--", "sh", "-c", ending, env=with_variables(SLURM))
    assert [line.partition(" after ")[0] for line in result.stderr.splitlines()] == (
        [f"mssample: rank 5 on {os.uname().nodename} {said}"] if said else []
    )


def test_later_rank_says_that_it_ran_out_of_memory(sample, cleanup):
    cgroup = Cgroup(cleanup)
    cgroup.limit_memory(32 * MIB)
    rank = sample("--", *cgroup.launcher, *actor("pause touch 128"), env=with_variables(SLURM))
    rank.await_value("tree", "limit.memory", lambda size: size == 32 * MIB)
    rank.finish(exit_code=128 + signal.SIGKILL)

    (line,) = rank.stderr.splitlines()
    assert "rank 5 on" in line and "The OOM killer ended 1 process" in line


@pytest.mark.skipif(SANITIZED, reason="slow, and no different under a sanitizer")
def test_torchrun_gives_each_worker_its_recording():
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--nproc_per_node=2", "--no_python"]
    options = ["--monitor_interval=0.1", "--master_port=0", "--redirects=0:1", "--tee=0:1"]
    flags = ["-o", "{rank}.mss", "--summary", "{rank}.json"]
    result = run_program(*torchrun, *options, MSSAMPLE, *flags, "--", "true")
    assert result.returncode == 0, result.stderr
    assert [read_summary(f"{rank}.json")["rank"] for rank in range(2)] == [0, 1]
    assert Rank("1.mss").run["world_size"] == 2
    assert result.stderr.count("sampler:") == 1
