"""Very large targets give the same results as small ones."""

import os

import pytest

from harness import actor, wait_until
from outputs import one
from sampling import cpu_close_to


def test_more_threads_than_descriptors(sample):
    script = (
        "repeat 200 [ thread [ name crowd say ready pause burn 2 say done hold ] ] join say end"
    )
    job = sample("--", *actor(script), interval="50ms", prefix=["prlimit", "--nofile=48:48"])
    job.sample_at("ready", count=200)
    job.send(b"\n" * 200)
    burnt_s = sum(report["thread_cpu_s"] for report in job.expect_all("done", 200))
    # Past the descriptor limit, a sweep may take any number of ticks.
    wait_until(
        lambda: (
            job.timeline().series("operator", "cpu.total", name="crowd").total
            >= burnt_s - sum(report["thread_cpu_s"] for report in job.reports("ready"))
        ),
        "the sweep",
    )
    job.await_samples(10)
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(job.expect("end")["process_cpu_s"])
    assert one(summary["operators"], name="crowd")["tasks"] == 200
    cpu_by_tid = {row["tid"]: row["cpu_s"] for row in summary["threads"]}
    for report in job.reports("done"):
        assert cpu_by_tid[report["tid"]] >= report["thread_cpu_s"] - 0.001
    assert not job.warnings
    assert summary["losses"]["unreadable_tasks"] == summary["losses"]["failed_writes"] == 0


def test_long_lists_of_children_are_read_whole_and_summed_past_the_top_1000(sample):
    script = actor("repeat 1100 [ fork [ hold ] ] say forked wait say end")
    job = sample("--", *script, interval="200ms", every="200ms")
    job.expect("forked")
    job.await_value("tree", "processes", lambda count: count == 1101)
    summary = job.finish()

    *top, rest = summary["processes"]
    assert len({row["pid"] for row in top}) == 1000
    assert (rest["other"], rest["count"], rest["pid"]) == (True, 101, None)
    assert [row["cpu_s"] for row in top] == sorted((row["cpu_s"] for row in top), reverse=True)
    cpu = summary["cpu"]
    named_s = sum(row["cpu_s"] for row in summary["processes"])
    assert named_s + cpu["unattributed_s"] == pytest.approx(cpu["total_s"], abs=0.005)
    assert cpu["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])


def test_rules_see_the_end_of_a_long_command_line_and_environment(sample):
    match = {"cmdline": "* say last-word hold", "env": "LAST=entry"}
    job = sample(
        "--",
        *actor("burn 0 " * 10000, "say last-word hold"),
        config={"operators": [{"name": "long", "match": match}]},
        env=os.environ | {"PADDING": "x" * 100000, "LAST": "entry"},
    )
    job.sample_at("last-word")

    assert one(job.finish()["operators"], name="long")["tasks"] == 1
