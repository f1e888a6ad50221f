"""The peak is what the tree needed at once: shared pages once, brief spikes included."""

import array
import mmap
import os
import signal

import psutil
import pytest

from harness import ACTOR, MIB, MSSAMPLE, SANITIZED, actor, run
from outputs import one, read_summary, strict_json

PAGE_IS_PRESENT = 1 << 63
PAGE_FRAME = (1 << 55) - 1


def near_mib(mib):
    return pytest.approx(mib * MIB, rel=0.1)


def physical_pages(pid):
    frames = set()
    with open(f"/proc/{pid}/maps") as maps, open(f"/proc/{pid}/pagemap", "rb") as pagemap:
        for line in maps:
            start, end = (int(part, 16) // mmap.PAGESIZE for part in line.split()[0].split("-"))
            entries = array.array("Q", os.pread(pagemap.fileno(), 8 * (end - start), 8 * start))
            frames.update(entry & PAGE_FRAME for entry in entries if entry & PAGE_IS_PRESENT)
    return frames


@pytest.mark.parametrize(
    "script",
    [
        "touch 64 repeat 4 [ fork [ say child hold ] ] wait",
        "touch-shared 64 repeat 4 [ fork [ scan say child hold ] ] wait",
        "touch 64 repeat 2 [ fork [ fork [ say child hold ] say child wait ] ] wait",
    ],
    ids=["forks", "shared mapping", "grandchildren"],
)
def test_shared_pages_count_once(sample, script):
    job = sample("--", *actor(script))
    job.sample_at("child", count=4)
    job.await_value("tree", "memory.pss", lambda pss: pss == near_mib(64))
    memory = job.finish()["memory"]

    assert memory["peak_bytes"] == near_mib(64)
    assert memory["peak_rss_sum_bytes"] >= 5 * 64 * MIB


def test_private_pages_of_several_processes_add_up(sample):
    job = sample("--", *actor("repeat 3 [ fork [ touch 32 say child hold ] ] wait"))
    job.sample_at("child", count=3)

    assert job.finish()["memory"]["peak_bytes"] == near_mib(96)


def test_spike_between_two_samples_is_in_the_peak(sample):
    job = sample("--", *actor("fork [ say ready pause touch 256 free say freed hold ] wait"))
    job.sample_at("ready")
    with job.stopped():
        job.resume()
        job.expect("freed")
    job.await_samples()
    memory = job.finish()["memory"]

    assert 256 * MIB <= memory["peak_bytes"] <= 280 * MIB
    assert memory["peak_source"] == "hwm"


@pytest.mark.parametrize(
    "script",
    ["touch 64 free", "fork [ touch 64 ] wait", "touch 64 exec true [ ]"],
    ids=["command", "child", "before exec"],
)
def test_spike_that_no_sample_saw_is_in_the_peak(sample, tmp_path, script):
    (tmp_path / "true").symlink_to("/bin/true")
    job = sample("--", *actor(script), interval="1h")

    assert job.finish()["memory"]["peak_bytes"] == near_mib(64)


def report_from(start_s):
    return strict_json(run("report", "run.mss", "--json", "--from", f"{start_s:.6f}s").stdout)


@pytest.mark.parametrize("script", ["{}", "fork [ {} ] wait"], ids=["command", "child"])
def test_spike_appears_once_when_it_happened(sample, script):
    steps = script.format("pause touch 128 say high pause free say low hold")
    job = sample("-o", "run.mss", "--", *actor(steps))
    job.await_samples()
    job.resume()
    job.sample_at("high")
    job.resume()
    job.sample_at("low")
    memory = job.finish()["memory"]

    points = job.timeline().series("tree", "memory.needed").points
    high = [point.time_s for point in points if (point.value or 0) > 16 * MIB]
    assert high[0] <= memory["peak_time_s"] + 1e-5 <= high[-1] + 1e-4
    assert high[-1] < points[-2].time_s
    assert report_from(high[-1] + 0.001)["memory"]["peak_bytes"] < 16 * MIB
    assert report_from(0.001)["memory"]["peak_time_s"] == memory["peak_time_s"]


def test_spike_of_unknown_time_is_in_the_peak_and_in_no_window(sample):
    job = sample("-o", "run.mss", "--", *actor("pause fork [ touch 128 ] wait say over hold"))
    job.await_samples()
    with job.stopped():
        job.resume()
        job.expect("over")
    job.await_samples()
    memory = job.finish()["memory"]

    assert memory["peak_bytes"] == near_mib(128)
    assert (memory["peak_source"], memory["peak_time_s"]) == ("hwm", None)
    assert strict_json(run("report", "run.mss", "--json").stdout)["memory"] == memory
    assert report_from(0.001)["memory"]["peak_bytes"] < 16 * MIB


def test_high_water_marks_are_never_summed(sample):
    job = sample("--", *actor("repeat 3 [ fork [ pause touch 64 free say freed hold ] ] wait"))
    for turn in (1, 2, 3):
        job.resume()
        job.sample_at("freed", count=turn)

    assert job.finish()["memory"]["peak_bytes"] == near_mib(64)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer makes the fork of mssample itself large")
def test_tiny_command_of_a_huge_parent_has_a_tiny_peak(start):
    launcher = start(*actor("touch 256 exec", MSSAMPLE, "[ --summary summary.json -- true ]"))

    assert launcher.wait() == 0
    summary = read_summary("summary.json")
    assert 0 < summary["memory"]["peak_bytes"] < 16 * MIB
    assert summary["sampler"]["peak_rss_bytes"] < 32 * MIB


def test_attach_ignores_a_high_water_mark_until_it_rises(sample, start):
    target = start(*actor("touch 64 free say freed pause touch 96 free say again hold"))
    target.expect("freed")
    early, late = sample("--pid", target.pid), sample("--pid", target.pid)
    early.await_samples()
    early.send_signal(signal.SIGTERM)
    assert early.finish()["memory"]["peak_bytes"] < 16 * MIB

    late.await_samples()
    with late.stopped():
        target.resume()
        target.expect("again")
    late.await_samples()
    target.release()
    assert late.finish()["memory"]["peak_bytes"] == near_mib(96)


def test_copy_on_write_growth_shows_while_rss_stays_flat(sample):
    job = sample("--", *actor("touch 64 fork [ say forked pause rewrite 48 say grown hold ] wait"))
    forked = job.sample_at("forked")
    # Only a reading moves the parent's pages between shared and private.
    job.await_value("tree", "memory.private", lambda private: private < 8 * MIB)
    job.resume()
    job.sample_at("grown")
    # The last 2% of the tree's memory is too little doubt for one, and is missing on both sides.
    job.await_value("tree", "memory.private", lambda private: private > 88 * MIB)
    summary = job.finish()

    assert summary["memory"]["peak_bytes"] == near_mib(64 + 48)
    child = one(summary["processes"], pid=forked["pid"])
    assert child["peak_rss_bytes"] == near_mib(64)
    assert child["peak_private_bytes"] == near_mib(48)
    private = job.timeline().series("process", "memory.private", id=forked["pid"]).known
    assert min(private) < 8 * MIB
    assert max(private) == near_mib(48)


def test_peak_of_a_forked_loader_is_within_a_tenth_of_its_physical_pages(sample):
    if physical_pages(os.getpid()) <= {0}:
        pytest.skip("needs the privilege to read page frame numbers")
    workers = [
        f"fork [ rewrite {mib // 2} sleep 40 rewrite {mib} touch 8 say worker hold ]"
        for mib in (8, 24, 40, 56)
    ]
    job = sample("--", *actor("touch 96", *workers, "touch 16 say main wait"))
    pids = [report["pid"] for report in [job.expect("main"), *job.expect_all("worker", 4)]]
    truth = len(set().union(*map(physical_pages, pids))) * mmap.PAGESIZE
    job.await_value("tree", "memory.needed", lambda needed: needed > 0.9 * truth)
    memory = job.finish()["memory"]

    assert memory["peak_bytes"] == pytest.approx(truth, rel=0.1)
    assert memory["peak_rss_sum_bytes"] > 1.8 * truth


def test_copies_are_measured_between_the_readings_of_a_long_period(sample):
    script = "touch 256 fork [ say forked pause rewrite 256 say grown hold ] wait"
    job = sample("--pss", "1h", "--", *actor("pause", script))
    job.await_value("tree", "memory.pss", lambda pss: pss > 0)
    job.resume()
    job.sample_at("forked")
    job.resume()
    job.await_value("tree", "memory.needed", lambda needed: needed > 490 * MIB)
    memory = job.finish()["memory"]

    assert memory["peak_bytes"] == near_mib(512)
    assert memory["peak_source"] == "estimate"


def test_period_is_not_waited_out_when_an_exec_has_voided_the_reading(sample):
    job = sample("--pss", "1h", "--", *actor("pause exec", ACTOR, "[ touch 16 say new hold ]"))
    job.await_value("tree", "memory.pss", lambda pss: pss > 0)
    job.resume()
    job.sample_at("new")
    job.await_value("tree", "memory.pss", lambda pss: pss > 16 * MIB)

    assert 2 <= job.finish()["sampler"]["pss_reads"] <= 6


def test_pss_off_reads_none_and_does_not_claim_to(sample):
    job = sample("--pss", "off", "--", *actor("touch 32 fork [ say child hold ] wait"))
    job.sample_at("child")
    summary = job.finish()

    assert summary["sampler"]["pss_reads"] == 0
    assert summary["memory"]["peak_source"] != "pss"
    assert summary["memory"]["peak_bytes"] >= 32 * MIB


def test_pss_of_an_idle_tree_is_reread_only_if_a_period_asks(sample, start):
    target = start(*actor("touch 8 fork [ say child hold ] wait"))
    target.expect("child")
    auto = sample("--pid", target.pid)
    periodic = sample("--pid", target.pid, "--pss", "20ms")
    periodic.await_samples(20)
    auto.await_samples()
    target.release()

    assert 2 <= auto.finish()["sampler"]["pss_reads"] <= 6
    assert periodic.finish()["sampler"]["pss_reads"] > 6


def test_process_memory_agrees_with_psutil(sample):
    job = sample("--", *actor("touch 32 say ready hold"))
    pid = job.sample_at("ready")["pid"]
    truth = psutil.Process(pid).memory_info()
    job.finish()

    timeline = job.timeline()
    for scope in ("process", "tree"):
        assert max(timeline.series(scope, "memory.rss").known[1:]) == pytest.approx(
            truth.rss, abs=MIB
        )
        assert truth.vms in timeline.series(scope, "memory.vss").known
