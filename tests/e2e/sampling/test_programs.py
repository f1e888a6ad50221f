"""--programs names the processes that are too brief to sample."""

import resource

import psutil
import pytest

from harness import WORKLOADS, actor, require
from outputs import one
from sampling import cpu_close_to

BRIEF_CHILDREN = "repeat 20 [ fork [ burn 5 ] wait ] say end"


def test_brief_processes_are_named_by_their_program(sample, actor_named, perf_events):
    compile_one = ["fork [ exec", actor_named("compiler"), "[ burn 8 say compiler ] ]"]
    assemble_one = ["fork [ exec", actor_named("assembler"), "[ burn 3 say assembler ] ]"]
    script = actor("repeat 30 [", *compile_one, *assemble_one, "wait ] say end")
    job = sample("--programs", "--", *script, interval="1s")
    summary = job.finish()

    cpu = summary["cpu"]
    assert cpu["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])
    assert cpu["unattributed_s"] <= 0.1 * cpu["total_s"]
    for name in ("compiler", "assembler"):
        row = one(summary["programs"], name=name)
        truth_s = sum(report["process_cpu_s"] for report in job.reports(name))
        assert row["count"] == 30
        # Each goes on to print its report and to exit.
        assert 0.9 * truth_s <= row["cpu_s"] <= truth_s + 30 * 0.003
    assert summary["losses"]["lost_exit_records"] == 0
    assert "--programs" not in job.stderr


def test_child_that_never_execs_has_its_parents_name(sample, actor_named, perf_events):
    script = actor(BRIEF_CHILDREN, program=actor_named("forker"))
    job = sample("--programs", "--", *script, interval="1h")

    assert [(row["name"], row["count"]) for row in job.finish()["programs"]] == [("forker", 21)]


def test_children_of_a_parent_that_ignores_sigchld_are_all_counted(sample, perf_events):
    script = "ignore-children repeat 20 [ fork [ burn 10 say child ] wait ] say parent"
    stolen_before_s = psutil.cpu_times().steal
    job = sample("--programs", "--", *actor(script), interval="1h")
    total_s = job.finish()["cpu"]["total_s"]
    stolen_s = psutil.cpu_times().steal - stolen_before_s

    # Only perf saw them. Its clock runs on while they exit, and while a hypervisor has the CPU.
    truth_s = sum(each["process_cpu_s"] for each in job.reports("child") + job.reports("parent"))
    assert truth_s - 0.02 - 2 * stolen_s <= total_s <= truth_s + 0.02 + stolen_s + 21 * 0.001


def quick_children(count):
    return f"repeat {count} [ fork [ exit 0 ] wait ]"


def processes_named(summary):
    return sum(row["count"] for row in summary["programs"])


def test_exits_on_several_cpus_at_once_are_all_recorded(sample, perf_events):
    script = f"repeat 4 [ fork [ {quick_children(500)} ] ] wait say end"
    job = sample("--programs", "--", *actor(script))
    summary = job.finish()

    assert processes_named(summary) == 1 + 4 + 4 * 500
    assert summary["losses"]["lost_exit_records"] == 0


def test_attach_follows_the_children_of_every_thread(sample, start, perf_events):
    worker = f"thread [ say ready pause {quick_children(20)} ]"
    target = start(*actor(f"repeat 4 [ {worker} ] join say end hold"))
    target.expect_all("ready", 4)
    job = sample("--programs", "--pid", target.pid)
    job.await_samples(1)
    for _ in range(4):
        target.resume()
    target.expect("end")
    job.await_samples()
    target.release()
    summary = job.finish()

    assert processes_named(summary) == 1 + 4 * 20
    assert summary["losses"]["lost_exit_records"] == 0


def test_exits_past_a_full_ring_are_counted_as_lost(sample, start, perf_events):
    # With this many threads, each one's exits get the smallest ring.
    idlers = "repeat 32 [ thread [ sleep 600000 ] ]"
    count = 2 * resource.getpagesize() // 32
    target = start(*actor(f"{idlers} say ready pause {quick_children(count)} say end hold"))
    target.expect("ready")
    job = sample("--programs", "--pid", target.pid)
    job.await_samples(1)
    if "--programs is off" in job.stderr:
        pytest.skip("too many CPUs to follow this many threads")
    with job.stopped():
        target.resume()
        target.expect("end")
    job.await_samples()
    target.release()
    summary = job.finish()

    lost = summary["losses"]["lost_exit_records"]
    assert lost > 0
    assert processes_named(summary) + lost == 1 + count


def test_refusal_by_the_kernel_is_one_line_and_sampling_goes_on(sample):
    require(WORKLOADS / "deny_perf", "true")
    job = sample("--programs", "-q", "--", *actor(BRIEF_CHILDREN), prefix=[WORKLOADS / "deny_perf"])
    summary = job.finish()

    (line,) = job.stderr.splitlines()
    assert line.startswith("mssample: ") and "perf" in line
    assert summary["cpu"]["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])


@pytest.mark.parametrize(
    ("script", "is_suggested"),
    [(BRIEF_CHILDREN, True), ("fork [ burn 3 ] wait burn 150", False)],
    ids=["most", "a fiftieth"],
)
def test_flag_is_suggested_when_over_a_tenth_is_unattributed(sample, script, is_suggested):
    job = sample("--", *actor(script), interval="1h")
    cpu = job.finish()["cpu"]

    assert (cpu["unattributed_s"] > cpu["total_s"] / 10) == is_suggested
    assert ("--programs" in job.stderr) == is_suggested
