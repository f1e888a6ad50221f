"""--name GLOB --follow."""

import os

import pytest

from harness import MSSAMPLE, actor, run
from sampling import await_processes, cpu_close_to, stop


@pytest.fixture
def name():
    return f"late-{os.getpid()}"


def test_it_waits_for_the_name_and_outlasts_each_process(sample, start, actor_named, name):
    job = sample("--name", name, "--follow")
    job.await_samples(5)
    used_s, pids = 0, set()
    for _ in range(2):
        script = "say ready pause fork [ burn 60 ] wait burn 60 say end hold"
        target = start(*actor(script, program=actor_named(name)))
        ready = target.expect("ready")
        await_processes(job, 1)
        target.resume()
        used_s += target.expect("end")["family_cpu_s"] - ready["family_cpu_s"]
        job.await_samples()
        target.release()
        await_processes(job, 0)
        pids.add((target.pid, ready["family_cpu_s"]))
    summary = stop(job)

    # What each used to start counts too, if it was found at once.
    assert used_s - 0.02 <= summary["cpu"]["total_s"] <= used_s + sum(s for _, s in pids) + 0.03
    assert {pid for pid, _ in pids} <= {row["pid"] for row in summary["processes"]}
    wall_s = {row["state"]: row["wall_s"] for row in summary["wall_time"]}
    assert wall_s["absent"] > 0
    assert sum(row["wall_s"] for row in summary["wall_time"]) == pytest.approx(
        summary["wall_s"], abs=0.01
    )


def test_an_old_process_that_takes_the_name_counts_from_then(sample, start, name):
    target = start(
        *actor(f"burn 150 say old pause name {name} say ready pause burn 80 say end hold")
    )
    target.expect("old")
    job = sample("--name", name, "--follow")
    job.await_samples()
    target.resume()
    ready = target.expect("ready")
    await_processes(job, 1)
    target.resume()
    end = target.expect("end")

    assert stop(job)["cpu"]["total_s"] == cpu_close_to(end["family_cpu_s"] - ready["family_cpu_s"])


def test_mssample_is_no_target_and_nothing_is_said_of_a_job_that_never_came(sample, tmp_path, name):
    program = tmp_path / name
    program.symlink_to(MSSAMPLE)
    job = sample("--name", name, "--follow", "--stall", "1ms", program=program)
    job.await_samples(10)
    summary = stop(job)

    assert (summary["processes"], summary["findings"], summary["cpu"]["total_s"]) == ([], [], 0)
    assert [row["state"] for row in summary["wall_time"]] == ["absent"]
    assert summary["verdict"].endswith("there was no process to follow.")
    assert job.warnings == []


def test_follow_needs_a_name():
    result = run("--pid", "1", "--follow")
    assert (result.returncode, result.warnings) == (2, ["mssample: --follow goes with --name"])
