"""`mssample size`, and the summary's request and allocation."""

import os
import re
import signal
from pathlib import Path

import pytest
import yaml

from cgroups import Cgroup
from harness import (
    ACTOR,
    GIB,
    MIB,
    MSSAMPLE,
    SANITIZED,
    actor,
    require,
    run,
    run_program,
    wait_until,
)
from made_up_ranks import Rank, write
from outputs import strict_json
from recordings import KEPT, refusal, report, succeed

NO_RANK = -1
OUTSIDE_SLURM = {name: value for name, value in os.environ.items() if "SLURM" not in name}


def size(*paths):
    return strict_json(succeed("size", "--json", *paths).stdout)


def doubts(answer):
    return [doubt["kind"] for doubt in answer["doubts"]]


def reason(answer, about):
    (text,) = [each["text"] for each in answer["reasons"] if each["about"] == about]
    return text


def made_up(rank, world_size, cores, mib, **options):
    job = Rank(rank, world_size, wall=options.pop("wall", 10_000), **options)
    return job.uses("cpu.total", cores).add("tree", "memory.needed", mib * MIB)


def record(*command, launcher=(), path="run.mss", **environment):
    sampler = [*launcher, MSSAMPLE, "-o", path, "--"]
    return run_program(*sampler, *command, env=OUTSIDE_SLURM | environment)


def test_request_of_a_window_has_a_doubt():
    write(made_up(NO_RANK, -1, 1, 100, path="run.mss"))

    assert "window" in report("run.mss", "--to", "5s")["request"]["doubts"]
    assert "window" not in report("run.mss")["request"]["doubts"]


def test_many_runs_take_the_most_of_each_and_name_its_run():
    write(
        made_up(NO_RANK, -1, 1, 1000, path="runs/large.mss"),
        made_up(NO_RANK, -1, 6, 10, path="runs/wide.mss", start=1),
        made_up(NO_RANK, -1, 2, 20, path="runs/deep/cut.mss", start=2, whole=False),
    )
    answer = size("runs", "runs/wide.mss")

    assert (answer["format"], answer["version"]) == ("mssample.size", 1)
    assert (answer["runs"], answer["cpus"], answer["memory_bytes"]) == (3, 6, 1216 * MIB)
    assert reason(answer, "memory").startswith("runs/large.mss needs the most. The peak was 1000")
    assert reason(answer, "cpus").startswith("runs/wide.mss needs the most.")
    assert answer["wall_s"] is None and "--time" not in answer["slurm"]


def test_text_has_what_each_scheduler_takes():
    record(*actor("touch 200 sleep 250"))
    answer, text = size("run.mss"), succeed("size", "run.mss").stdout
    summary = report("run.mss")
    cpus, mib = answer["cpus"], answer["memory_bytes"] // MIB

    assert answer["memory_bytes"] >= 1.2 * summary["memory"]["peak_bytes"] >= 1.2 * 190 * MIB
    assert (summary["request"]["cpus"], summary["request"]["memory_bytes"]) == (cpus, mib * MIB)
    assert 0 < answer["wall_s"] - 1.5 * summary["wall_s"] <= 1.001
    assert re.findall(r"(?m)^#SBATCH (.*)", text) == [
        "--nodes=1",
        "--ntasks=1",
        f"--cpus-per-task={cpus}",
        f"--mem={mib}M",
        "--time=00:02:00",
    ]
    amounts = {"cpu": str(cpus), "memory": f"{mib}Mi"}
    assert yaml.safe_load(answer["kubernetes"]) == {
        "resources": {"requests": amounts, "limits": amounts}
    }
    assert answer["kubernetes"] in text
    assert f"\ndocker run --cpus={cpus} --memory={mib}m" in text


def test_ranks_add_up_by_node_and_launches_do_not():
    write(
        *(
            made_up(rank, 5, 2 if rank else 3, mib, host=f"n{rank // 2}", start=at, path=path)
            for at, sizes in [(0, [100, 900, 100, 100, 100]), (60_000, [10, 10, 600, 600, 10])]
            for rank, mib in enumerate(sizes)
            for path in [f"runs/{at}/{rank}.mss"]
        )
    )
    answer = size("runs")

    assert (answer["runs"], answer["tasks"], answer["nodes"]) == (2, 5, 3)
    assert answer["per_task"] == {"cpus": 3, "memory_bytes": 1088 * MIB}
    assert answer["per_node"] == {"tasks": 2, "cpus": 6, "memory_bytes": 1440 * MIB}
    assert answer["slurm"].replace("#SBATCH ", "").split() == [
        "--nodes=3",
        "--ntasks=5",
        "--ntasks-per-node=2",
        "--cpus-per-task=3",
        "--mem=1440M",
    ]
    assert "missing_ranks" not in doubts(answer)
    assert "missing_ranks" in doubts(size("runs/0/0.mss", "runs/0/1.mss"))


def test_gpus_are_asked_for_and_a_shared_one_counts_once():
    ranks = [made_up(rank, 4, 1, 100).add("gpu", 0, f"GPU-{rank // 2}") for rank in range(4)]
    write(*(rank.add("tree", "gpu.devices", 1) for rank in ranks))
    answer = size("run")

    assert "#SBATCH --gres=gpu:2" in answer["slurm"] and "--gpus=2" in answer["docker"]
    assert yaml.safe_load(answer["kubernetes"])["resources"]["limits"]["nvidia.com/gpu"] == 2


def ranks_holding(sample, sizes, world_size, **options):
    """Records a launcher, whose ranks stay until it has seen them all."""
    script = [
        word
        for rank, mib in sizes.items()
        for word in (
            f"fork [ setenv RANK {rank} setenv WORLD_SIZE {world_size} exec",
            ACTOR,
            f"[ touch {mib} say ready hold ] ]",
        )
    ]
    path = Path(f"{min(sizes)}.mss").absolute()
    job = sample("-o", path, "--", *actor(*script, "wait"), **options)
    job.sample_at("ready", len(sizes))
    job.await_value("tree", "memory.needed", lambda held: held >= 0.95 * sum(sizes.values()) * MIB)
    job.finish()
    return path


def test_launchers_recording_is_sized_by_task_and_by_node(sample):
    answer = size(ranks_holding(sample, {0: 200, 1: 100, 2: 100}, 3))

    assert (answer["tasks"], answer["nodes"], answer["per_node"]["tasks"]) == (3, 1, 3)
    assert answer["cpus"] == 3 * answer["per_task"]["cpus"]
    assert answer["memory_bytes"] >= 1.2 * 380 * MIB
    assert 1.2 * 190 * MIB <= answer["per_task"]["memory_bytes"] < 0.8 * answer["memory_bytes"]


def test_a_launcher_on_each_node_makes_one_run(sample):
    nodes = [ranks_holding(sample, {first: 30, first + 1: 30}, 4) for first in (0, 2)]

    assert "missing_ranks" in doubts(size(nodes[0])) and size(nodes[0])["nodes"] == 2
    assert "missing_ranks" not in doubts(size(*nodes)) and size(*nodes)["runs"] == 1


def test_launcher_that_is_itself_a_task_counts_as_one(sample):
    step = {"SLURM_PROCID": "0", "SLURM_STEP_ID": "0", "SLURM_STEP_NUM_TASKS": "1"}
    answer = size(ranks_holding(sample, {0: 30, 1: 30}, 2, env=os.environ | step))

    assert answer["tasks"] == 1 and "missing_ranks" not in doubts(answer)


@pytest.mark.parametrize(
    ("slurm", "cpus", "memory"),
    [
        ({"CPUS_ON_NODE": "8", "MEM_PER_NODE": "4096"}, 8, 4 * GIB),
        ({"CPUS_ON_NODE": "8", "MEM_PER_CPU": "256"}, 8, 2 * GIB),
        (
            {"CPUS_ON_NODE": "8", "MEM_PER_NODE": "4096", "CPUS_PER_TASK": "2"}
            | {"PROCID": "0", "STEP_ID": "0", "STEP_NUM_TASKS": "4"},
            2,
            None,
        ),
    ],
    ids=["by node", "by cpu", "one rank"],
)
def test_summary_says_how_much_of_slurms_allocation_was_used(slurm, cpus, memory):
    environment = {f"SLURM_{name}": value for name, value in (slurm | {"JOB_ID": "7"}).items()}
    text = record(*actor("touch 100 burn 50"), **environment).stderr
    summary = report("run.mss")
    given = summary["allocation"]
    used = 100 * summary["cpu"]["total_s"] / summary["wall_s"] / cpus

    assert (given["source"], given["cpus"], given["memory_bytes"]) == ("slurm", cpus, memory)
    assert given["cpu_percent"] == pytest.approx(used, abs=0.02)
    assert given["memory_percent"] == (
        memory and pytest.approx(100 * summary["memory"]["peak_bytes"] / memory, abs=0.01)
    )
    assert len(re.findall(rf"(?m)^Of its Slurm allocation, it used \d+% of {cpus} CPUs", text)) == 1


def test_summary_says_how_much_of_a_cgroups_limits_was_used(cleanup):
    cgroup = Cgroup(cleanup)
    cgroup.limit_cpus(0.5)
    cgroup.limit_memory(GIB)
    text = record(*actor("burn 20"), launcher=cgroup.launcher).stderr
    given = report("run.mss")["allocation"]

    assert (given["source"], given["cpus"], given["memory_bytes"]) == ("cgroup", 0.5, GIB)
    assert re.search(r"limits, it used \d+% of 0.5 CPUs and \d+% of 1.00 GiB\.", text)
    assert "Its peak was" not in text


@pytest.mark.skipif(SANITIZED, reason="the limit is on the sanitizer's memory too")
def test_job_that_leaves_files_in_tmpfs_fits_its_request_and_not_its_peak(sample, cleanup):
    require("unshare", "--mount", "mount", "-t", "tmpfs", "none", "/dev/shm")
    script = (
        "mount -t tmpfs none /dev/shm && read go; for n in 1 2 3 4 5 6; do "
        "head -c 30M /dev/zero > /dev/shm/$n || exit; done; : > written; read go; :"
    )
    command = ["unshare", "--mount", "sh", "-c", script]
    path = Path("run.mss").absolute()
    job = sample("-o", path, "--", *command, prefix=Cgroup(cleanup).launcher)
    job.await_value("tree", "memory.needed", lambda held: held > 0)
    job.resume()
    wait_until(Path("written").exists, "its files")
    job.await_samples()
    peak = job.finish()["memory"]["peak_bytes"]
    answer = size(path)

    def ending_in(limit):
        cgroup = Cgroup(cleanup)
        cgroup.limit_memory(limit)
        return run_program(*cgroup.launcher, *command).returncode

    assert "files left in tmpfs" in reason(answer, "memory") and "--shm-size" in answer["docker"]
    assert answer["memory_bytes"] < 300 * MIB
    assert ending_in(answer["memory_bytes"]) == 0
    assert ending_in(min(2 * peak, 150 * MIB)) != 0


def test_page_tables_count_and_shared_memory_counts_once(sample, cleanup):
    path = Path("run.mss").absolute()
    script = actor("touch-shared 128 repeat 16 [ fork [ scan say ready hold ] ] wait")
    job = sample("-o", path, "--", *script, prefix=Cgroup(cleanup).launcher)
    job.sample_at("ready", 16)
    tables = sum(
        int(re.search(r"VmPTE:\s*(\d+)", Path(f"/proc/{each['pid']}/status").read_text())[1]) << 10
        for each in job.reports("ready")
    )
    job.finish()
    text = reason(size(path), "memory")

    assert float(re.search(r"kernel memory \(([\d.]+) MiB", text)[1]) * MIB >= tables > 0
    assert 120 <= float(re.search(r"Up to ([\d.]+) MiB is shared", text)[1]) < 200


def test_killed_run_says_so_first():
    record(*actor(f"touch 20 raise {signal.SIGTERM:d}"))
    lines = succeed("size", "run.mss").stdout.splitlines()

    assert lines[2] == "Can't know for sure:" and "killed by signal 15" in lines[3]
    assert report("run.mss")["request"]["doubts"][0] == "killed"


def test_recording_of_the_first_release_is_sized():
    assert size(KEPT)["memory_bytes"] > 1.2 * report(KEPT)["memory"]["peak_bytes"]


def test_paths_stay_text():
    name = os.fsdecode(b"a\n#SBATCH --x\x1b[2J\xff.mss")
    write(*(made_up(NO_RANK, -1, 1, mib, path=f"{mib}.mss", start=mib) for mib in (5, 9)))
    Path("9.mss").rename(name)
    text = succeed("size", ".").stdout

    assert "\x1b" not in text and "\n#SBATCH --x" not in text
    assert "a\n#SBATCH --x\x1b[2J\ufffd.mss needs" in reason(size("."), "memory")


def test_what_cannot_be_sized_gets_one_error():
    write(made_up(0, 2, 1, 9, path="two.mss"), made_up(0, 4, 1, 9, path="four.mss", start=1))
    run("--system", "-d", "10ms", "-o", "machine.mss")

    assert "needs recordings" in refusal(2, "size")
    assert "absent.mss" in refusal(1, "size", "two.mss", "absent.mss")
    assert "of a machine, not of a job" in refusal(1, "size", "machine.mss")
    assert "with 2 tasks, and four.mss of one with 4" in refusal(1, "size", "two.mss", "four.mss")
    assert (report("machine.mss")["request"], report("machine.mss")["allocation"]) == (None, None)
