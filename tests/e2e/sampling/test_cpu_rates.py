"""Each sample's rates are ones that a thread can really have."""

import contextlib
import os
import shutil
import time
from itertools import pairwise

import pytest

from harness import ACTOR, actor, require
from outputs import one
from sampling import cpu_close_to

FULL = 100.1  # one core, and room for rounding


def assert_never_seemed_asleep(timeline, first, last):
    """Between two reports of a thread that never slept, run plus queued fills each sample.

    No sample may pass 100%, so a mean that is right leaves no room for gaps.
    """
    start_s, end_s = timeline.time_of(first), timeline.time_of(last)
    run, wait = (
        timeline.series("thread", metric, id=first["tid"]).between(start_s, end_s).known[1:]
        for metric in ("cpu.total", "cpu.wait")
    )
    busy = [a + b for a, b in zip(run, wait, strict=True)]
    true_busy_s = sum(last[key] - first[key] for key in ("thread_cpu_s", "thread_wait_s"))
    assert max(busy) <= FULL
    assert sum(busy) / len(busy) == pytest.approx(100 * true_busy_s / (end_s - start_s), abs=15)


def test_spinner_sampled_every_10ms_never_passes_one_core_and_loses_nothing(sample):
    job = sample("--", *actor("say start spin say end"), interval="10ms", every="1h")
    first = job.expect("start")
    time.sleep(0.5)  # how long it spins
    summary = job.finish()

    timeline, last = job.timeline(), job.expect("end")
    run = timeline.series("thread", "cpu.total", id=last["tid"])
    assert max(run.known) <= FULL
    assert run.total == cpu_close_to(last["thread_cpu_s"])
    assert summary["cpu"]["total_s"] == cpu_close_to(last["thread_cpu_s"])
    assert max(timeline.series("tree", "cpu.total").known) <= FULL
    assert_never_seemed_asleep(timeline, first, last)


@pytest.mark.parametrize(
    "work",
    [
        "repeat 20 [ fork [ fork [ burn 30 ] wait ] wait ]",
        "repeat 40 [ fork [ burn 8 ] wait ]",
        "repeat 10 [ repeat 3 [ thread [ burn 15 ] ] join ]",
    ],
    ids=["grandchildren", "brief children", "threads"],
)
def test_pinned_tree_never_passes_its_one_cpu_and_loses_nothing(sample, work):
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    # The sleep leaves room for what it ran before the first sample.
    job = sample("--", *actor(f"sleep 200 {work} say end"), prefix=pin, every="1h")
    summary = job.finish()

    run = job.timeline().series("tree", "cpu.total")
    assert max(run.known) <= FULL
    assert run.total == pytest.approx(summary["cpu"]["total_s"], abs=0.002)
    assert summary["cpu"]["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
def test_children_that_leave_the_pinned_cpu_lose_none_of_their_time(sample):
    first, second = sorted(os.sched_getaffinity(0))[:2]
    children = [
        f"fork [ exec {shutil.which('taskset')} [ -c {cpu} {ACTOR} burn 12 ] ]"
        for cpu in (first, second)
    ]
    script = actor("repeat 25 [", *children, "wait ] say end")
    job = sample("--", *script, prefix=["taskset", "-c", first], every="1h")
    total_s = job.finish()["cpu"]["total_s"]

    assert total_s == cpu_close_to(job.expect("end")["family_cpu_s"])
    assert job.timeline().series("tree", "cpu.total").total == pytest.approx(total_s, abs=0.002)


def test_child_that_is_learned_of_at_its_end_fills_no_more_than_the_one_cpu(sample):
    hide = 'mount -t proc -o hidepid=2 proc /proc && exec "$@"'
    # Without CAP_SYS_PTRACE and outside the group 0, even root can't see an undumpable process.
    prefix = ["unshare", "--pid", "--fork", "--kill-child", "--mount", "sh", "-c", hide, "sh"]
    prefix += ["setpriv", "--bounding-set=-sys_ptrace", "--regid=65534", "--clear-groups"]
    prefix += ["taskset", "-c", min(os.sched_getaffinity(0))]
    require(*prefix, "true")
    script = actor("sleep 200 fork [ undumpable burn 400 ] wait say end")
    job = sample("--", *script, prefix=prefix, every="1h")
    cpu = job.finish()["cpu"]

    assert cpu["unattributed_s"] > 0.3
    assert max(job.timeline().series("tree", "cpu.total").known) <= FULL
    assert cpu["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])


def test_starved_thread_reads_as_queued_not_asleep(sample, start):
    cpu = min(os.sched_getaffinity(0))
    hog = start("taskset", "-c", cpu, *actor("say ready spin"))
    hog.expect("ready")
    script = "name starved say ready pause say start spin say end"
    # One dump at the end: wait is booked late, and a dump can't be corrected once it is written.
    job = sample("--", "taskset", "-c", cpu, *actor(script), interval="50ms", every="1h")
    tid = job.expect("ready")["tid"]
    job.resume()
    first = job.expect("start")
    os.sched_setscheduler(tid, os.SCHED_IDLE, os.sched_param(0))
    time.sleep(0.6)  # how long it starves
    hog.release()
    with contextlib.suppress(PermissionError):
        os.sched_setscheduler(tid, os.SCHED_OTHER, os.sched_param(0))
    summary = job.finish()

    timeline, last = job.timeline(), job.expect("end")
    assert_never_seemed_asleep(timeline, first, last)
    assert one(summary["threads"], tid=tid)["wait_s"] == pytest.approx(
        last["thread_wait_s"], abs=0.05
    )
    row = one(summary["operators"], name="starved")
    assert row["queued_percent"] > row["asleep_percent"]
    shares = row["run_percent"] + row["queued_percent"] + row["asleep_percent"]
    assert shares == pytest.approx(100, abs=1.5)


def test_threads_at_30_and_70_percent_read_within_3_points(sample):
    operators = [{"name": name, "match": {"thread": f"{name}-*"}} for name in ("light", "heavy")]
    script = (
        "thread [ name light-0 say light duty 30 2000 say light ]"
        " thread [ name heavy-0 say heavy duty 70 2000 say heavy ] join"
    )
    job = sample("--", *actor(script), every="1h", config={"operators": operators})
    job.finish()

    timeline = job.timeline()
    for operator_id, name in enumerate(("light", "heavy")):
        first, last = job.reports(name)
        start_s, end_s = timeline.time_of(first), timeline.time_of(last)
        truth = 100 * (last["thread_cpu_s"] - first["thread_cpu_s"]) / (end_s - start_s)
        series = timeline.series("operator", "cpu.total", id=operator_id, name=name)
        window = series.between(start_s, end_s)
        covered_s = sum(point.covered_s for point in window.points)
        assert 100 * window.total / covered_s == pytest.approx(truth, abs=3)


def test_reused_pid_starts_a_new_series(sample):
    namespace = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
    require(*namespace, *actor("fork-as 500 [ ] wait"))
    script = (
        "fork-as 500 [ name first burn 200 say first pause ] wait"
        " fork-as 500 [ name second burn 40 say second hold ] say parent wait"
    )
    job = sample("--", *actor(script), prefix=namespace)
    first = job.sample_at("first")
    with job.stopped(job.only_child()):
        job.resume()
        second, parent = job.expect("second"), job.expect("parent")
    job.await_samples()
    summary = job.finish()

    old, new = job.timeline().select(scope="process", id=500, metric="cpu.total")
    for series, report in ((old, first), (new, second)):
        assert series.about["name"] == report["label"]
        assert series.total == cpu_close_to(report["process_cpu_s"])
        assert 0 <= min(series.known) <= max(series.known) <= FULL
        row = one(summary["processes"], pid=500, name=report["label"])
        assert row["cpu_s"] == cpu_close_to(report["process_cpu_s"])
    assert summary["cpu"]["total_s"] == cpu_close_to(
        parent["family_cpu_s"] + second["process_cpu_s"]
    )


def test_stopped_sampler_counts_its_missed_ticks_and_makes_no_burst(sample):
    interval_s = 0.05
    job = sample("--", *actor("pause burn 100 sleep 425 say end hold"), interval="50ms")
    job.await_samples(2)
    with job.stopped():
        job.resume()
        end = job.expect("end")
    job.await_samples(8)
    summary = job.finish()

    times = job.timeline().times
    ticks = [int(time_s / interval_s + 0.02) for time_s in times[:-1]]  # the last is at the exit
    assert all(before < after for before, after in pairwise(ticks))
    assert summary["losses"]["missed_ticks"] >= 9
    assert summary["losses"]["missed_ticks"] == pytest.approx(ticks[-1] + 1 - len(ticks), abs=2)
    assert summary["cpu"]["total_s"] == cpu_close_to(end["process_cpu_s"])
    # Load can make any sample late, but a grid that had moved would make all of them so.
    assert min((time_s / interval_s + 0.02) % 1 for time_s in times[-8:-1]) < 0.2
