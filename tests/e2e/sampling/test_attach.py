"""--pid, --name and --system."""

import os

import psutil
import pytest

from harness import actor
from outputs import one
from sampling import cpu_close_to


def test_attach_counts_from_the_attach_and_ends_with_the_target(sample, start):
    script = (
        "fork [ burn 60 write 8 ] wait burn 60 say ready pause fork [ burn 80 ] wait say end hold"
    )
    target = start(*actor(script))
    ready = target.expect("ready")
    job = sample("--pid", target.pid)
    job.await_samples(1)
    target.resume()
    end = target.expect("end")
    job.await_samples()
    target.release()
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(end["family_cpu_s"] - ready["family_cpu_s"])
    assert summary["io"]["write_all_bytes"] < 4096
    assert (summary["exit_code"], summary["signal"], summary.get("events")) == (None, None, None)


def test_child_from_before_the_attach_adds_nothing_old_when_it_is_waited_for(sample, start):
    target = start(*actor("fork [ burn 150 write 8 say ready pause ] wait say waited hold"))
    target.expect("ready")
    job = sample("--pid", target.pid)
    job.await_samples()
    target.resume()
    target.expect("waited")
    job.await_samples()
    target.release()
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(0)
    assert summary["io"]["write_all_bytes"] < 4096


def test_several_pids_are_followed_once_each_until_the_last_ends(sample, start):
    first = start(*actor("fork [ say child pause burn 60 say done hold ] wait"))
    second = start(*actor("say ready pause burn 90 say done hold"))
    child = first.expect("child")
    second.expect("ready")
    job = sample("--pid", f"{child['pid']},{first.pid},{second.pid},{second.pid}")
    for target in (first, second):
        job.await_samples()
        target.resume()
        target.expect("done")
        job.await_samples()
        target.release()
        target.wait()
    summary = job.finish()

    pids = sorted(row["pid"] for row in summary["processes"])
    assert pids == sorted([first.pid, child["pid"], second.pid])
    assert summary["cpu"]["total_s"] == cpu_close_to(0.15)


def test_descendant_stays_in_the_tree_when_it_is_orphaned(sample, start):
    script = "fork [ fork [ say ready hold ] pause ] wait say orphaned hold"
    target = start(*actor(script))
    orphan = target.expect("ready")
    job = sample("--pid", target.pid)
    job.await_samples()
    target.resume()
    orphaned = target.expect("orphaned")
    job.await_samples(5)
    target.release()
    job.finish()

    timeline = job.timeline()
    rss = timeline.series("process", "memory.rss", id=orphan["pid"])
    assert len(rss.between(timeline.time_of(orphaned), timeline.times[-1]).known) >= 5


def test_name_chooses_processes_by_glob(sample, start, actor_named):
    stem = f"t{os.getpid()}"
    targets = [
        start(*actor("fork [ name kid say ready hold ] wait", program=actor_named(name)))
        for name in (f"{stem}-a", f"{stem}-b", f"x{stem}-c")
    ]
    children = [target.expect("ready")["pid"] for target in targets]
    summary = sample("--name", f"{stem}-*", "--duration", "100ms").finish()

    assert {row["pid"] for row in summary["processes"]} == {
        *children[:2],
        *(target.pid for target in targets[:2]),
    }


def test_duration_ends_an_attach_and_spares_the_target(sample, start):
    target = start(*actor("hold"))
    summary = sample("--pid", target.pid, "--duration", "200ms", interval="1h").finish()

    assert summary["wall_s"] >= 0.2
    assert (summary["samples"], summary["complete"]) == (2, True)
    assert one(summary["processes"], pid=target.pid)["ppid"] == os.getpid()
    assert target.poll() is None


def test_system_shares_add_up_and_memory_agrees_with_psutil(sample):
    job = sample("--system", "--duration", "300ms", interval="100ms")
    summary = job.finish()

    timeline = job.timeline()
    assert {series.about["scope"] for series in timeline.select()} == {"system"}
    assert summary["processes"] == []
    total, *shares = (
        timeline.series("system", f"cpu.{name}").known
        for name in ("total", "user", "system", "iowait", "idle", "steal")
    )
    assert total
    for busy, user, system, *rest in zip(total, *shares, strict=True):
        assert user + system == pytest.approx(busy, abs=0.2)
        assert busy + sum(rest) == pytest.approx(100, abs=0.3)
    size, available, used = (
        timeline.series("system", f"memory.{name}").known[-1]
        for name in ("total", "available", "used")
    )
    assert size == available + used == psutil.virtual_memory().total
    assert summary["system"]["peak_used_bytes"] >= used
    assert min(timeline.series("system", "sched.running").known) >= 1


def test_system_counts_at_least_a_known_load_and_at_most_the_kernels_account(sample):
    def account():
        times = psutil.cpu_times()
        return times.user + times.nice + times.system + times.irq + times.softirq

    busy_before, switches_before = account(), psutil.cpu_stats().ctx_switches
    job = sample("--", *actor("burn 300 repeat 20 [ sleep 1 ]"), interval="100ms")
    job.finish()
    busy_s, switches = account() - busy_before, psutil.cpu_stats().ctx_switches - switches_before

    timeline = job.timeline()
    seen_s = timeline.series("system", "cpu.total").total * os.cpu_count()
    assert 0.15 <= seen_s <= 1.25 * busy_s + 0.05  # /proc/stat counts in coarse ticks
    assert 20 <= timeline.series("system", "sched.switches").total <= switches + 1


def test_per_cpu_adds_a_series_for_each_cpu(sample):
    job = sample("--system", "--per-cpu", "--duration", "200ms", interval="100ms")
    job.finish()

    cpus = job.timeline().select(scope="cpu", metric="cpu.total")
    assert len({series.about["id"] for series in cpus}) == os.cpu_count()
    assert all(0 <= min(series.known) <= max(series.known) <= 100 for series in cpus)
