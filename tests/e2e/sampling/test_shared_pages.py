"""The peak of a tree whose pages are shared, against the kernel's own count of them."""

import re
from pathlib import Path

import psutil
import pytest

from harness import GIB, MIB, WORKLOADS, actor, require, wait_until
from outputs import one

SHAPES = [
    "children-write",
    "scattered-writes",
    "churn",
    "parent-writes",
    "parent-frees",
    "two-broods",
    "grandchildren",
    "zero-pages",
    "shared",
    "spawned",
    "mapped-thrice",
    "transparent-huge",
]


def kernel_figure(path, key):
    return int(re.search(rf"^{key}: +(\d+)", Path(path).read_text(), re.MULTILINE)[1])


def summed_pss(pids):
    return sum(kernel_figure(f"/proc/{pid}/smaps_rollup", "Pss") for pid in pids) * 1024


def build(sample, shape, mib, *flags):
    job = sample(*flags, "--", WORKLOADS / "pages", shape, mib)
    wait_until(lambda: "ready" in job.stdout or job.poll() is not None, "the pages")
    assert job.poll() is None, job.stderr
    return job, job.stdout.split()[:-1]


def check_peak(job, truth):
    job.await_value("tree", "memory.needed", lambda needed: needed > 0.95 * truth)
    summary = job.finish()
    assert summary["memory"]["peak_bytes"] == pytest.approx(truth, rel=0.05)
    return summary


@pytest.mark.parametrize("shape", SHAPES)
def test_peak_is_the_distinct_pages(sample, shape):
    job, pids = build(sample, shape, 160)
    truth = summed_pss(pids)
    job.await_samples()
    if shape == "mapped-thrice":  # until its last mapping is measured, that is in its PSS
        job.await_value("tree", "memory.pss", lambda pss: pss < 1.05 * truth)
    summary = check_peak(job, truth)

    assert summary["memory"]["peak_source"] in ("estimate", "hwm")
    assert 0 < summary["memory"]["peak_time_s"] <= summary["wall_s"]


def test_pages_scattered_over_a_vast_address_space_are_found(sample):
    release = tuple(map(int, re.findall(r"\d+", Path("/proc/version").read_text())[:2]))
    if release < (6, 7):
        pytest.skip("needs PAGEMAP_SCAN, from Linux 6.7")
    job, pids = build(sample, "sparse", 160)

    check_peak(job, summed_pss(pids))


def test_a_large_tree_is_measured_as_a_small_one_is(sample):
    if psutil.virtual_memory().available < 8 * GIB:
        pytest.skip("needs 8 GiB of free memory")
    job, pids = build(sample, "transparent-huge", 2304)

    notes = check_peak(job, summed_pss(pids))["notes"]
    # On a busy machine, filling the pages takes long enough to be remarked on.
    assert [note for note in notes if "grew steadily" not in note] == []


def test_a_memfd_that_nobody_maps_is_counted(sample):
    job, _ = build(sample, "unmapped-memfd", 128)

    assert check_peak(job, 128 * MIB)["memory"]["peak_rss_sum_bytes"] < 8 * MIB


@pytest.mark.parametrize(("shape", "mib"), [("hugetlb", 64), ("private-hugetlb", 96)])
def test_hugetlb_pages_count_once(sample, shape, mib):
    if kernel_figure("/proc/meminfo", "HugePages_Free") < 48:
        pytest.skip("needs 48 free pages in vm.nr_hugepages")
    job, _ = build(sample, shape, 64)

    check_peak(job, mib * MIB)


def test_a_period_reads_the_kernels_own_shares(sample):
    job, pids = build(sample, "two-broods", 64, "--pss", "20ms")
    truth = summed_pss(pids)
    job.await_value("tree", "memory.pss", lambda pss: pss == pytest.approx(truth, rel=0.01))

    check_peak(job, truth)


def test_a_peak_that_comes_once_every_process_was_read_is_from_pss(sample):
    # A fork has no share until it is read, so a peak at that moment would be an estimate.
    script = "touch 64 fork [ touch 32 say forked hold ] pause touch 64 say grown hold wait"
    job = sample("--pss", "20ms", "--", *actor(script))
    job.sample_at("forked")
    job.await_samples(10)
    job.resume()
    job.sample_at("grown")

    assert check_peak(job, 161 * MIB)["memory"]["peak_source"] == "pss"


def test_forks_that_are_attached_without_their_parent_share_their_pages(sample, start):
    family = start(*actor("touch 96 repeat 4 [ fork [ say worker hold ] ] wait"))
    pids = ",".join(str(report["pid"]) for report in family.expect_all("worker", 4))
    job = sample("--pid", pids)
    job.await_value("tree", "memory.pss", lambda pss: pss > 0)
    family.release()

    assert job.finish()["memory"]["peak_bytes"] == pytest.approx(97 * MIB, rel=0.05)


def test_pages_count_once_when_their_owner_can_no_longer_be_read(sample):
    script = (
        "touch 96 fork [ say forked hold ] pause undumpable fork [ touch 32 say late hold ] wait"
    )
    require("setpriv", "--bounding-set=-all", "true")
    job = sample("--", *actor(script), prefix=["setpriv", "--bounding-set=-all"])
    job.sample_at("forked")
    job.resume()
    job.sample_at("late")
    job.await_samples(60)

    assert 96 * MIB < job.finish()["memory"]["peak_bytes"] < 140 * MIB


@pytest.mark.parametrize("workers", [2, 8])
def test_an_operator_has_the_memory_that_it_adds(sample, workers):
    script = f"touch 128 repeat {workers} [ fork [ name worker touch 8 say worker hold ] ] wait"
    job = sample("--", *actor(script))
    job.sample_at("worker", count=workers)
    job.await_value("tree", "memory.private", lambda private: private < (8 * workers + 4) * MIB)
    operators = job.finish()["operators"]

    # Pages are measured again only once 2% of the tree may have changed.
    added = pytest.approx(workers * 8 * MIB, rel=0.1, abs=4 * MIB)
    assert one(operators, name="worker")["peak_bytes"] == added
    assert one(operators, name="actor")["peak_bytes"] == pytest.approx(128 * MIB, rel=0.05)
