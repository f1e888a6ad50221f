"""Who held the memory at the peak, with each page counted once."""

import re

import pytest

from harness import ACTOR, MIB, actor, run
from outputs import strict_json


def about(mebibytes):
    return pytest.approx(mebibytes * MIB, rel=0.05, abs=4 * MIB)


def held(summary):
    """Bytes by pid. They are in order, and within the peak."""
    holders = summary["memory"]["peak_holders"]
    sizes = [holder["bytes"] for holder in holders]
    assert sizes == sorted(sizes, reverse=True)
    assert sum(sizes) <= summary["memory"]["peak_bytes"]
    return {holder["pid"]: holder["bytes"] for holder in holders}


def report(*args):
    return strict_json(run("report", "run.mss", "--json", *args).stdout)


def test_shared_pages_count_for_the_parent_and_a_fork_has_its_own(sample):
    script = "touch 96 fork [ name worker touch 48 say child hold ] say parent wait"
    rules = [{"name": "pool", "match": {"process": "worker"}}]
    sampling = sample("-o", "run.mss", "--", *actor(script), config={"operators": rules})
    parent, child = sampling.expect("parent"), sampling.sample_at("child")
    summary = sampling.finish()

    assert held(summary) == {parent["pid"]: about(96), child["pid"]: about(48)}
    assert sum(held(summary).values()) == pytest.approx(summary["memory"]["peak_bytes"], rel=0.001)
    assert [(row["name"], row["operator"]) for row in summary["memory"]["peak_holders"]] == [
        ("actor", "actor"),
        ("worker", "pool"),
    ]
    assert re.search(
        rf"^At the peak, actor \(pid {parent['pid']}\) held [\d.]+ MiB"
        rf" and pool \(pid {child['pid']}\) [\d.]+ MiB\.$",
        run("report", "run.mss").stdout,
        re.MULTILINE,
    )


def test_peak_outlives_the_rings_and_a_window_has_its_own(sample):
    script = f"{ACTOR} touch 128 say large pause; {ACTOR} touch 48 say small hold; true"
    sampling = sample("-o", "run.mss", "--", "sh", "-c", script, config={"capacity": 16})
    large = sampling.sample_at("large")
    sampling.resume()
    small = sampling.sample_at("small")
    sampling.await_samples(20)
    summary = sampling.finish()

    assert summary["losses"]["evicted_samples"] > 0
    assert held(summary)[large["pid"]] == about(128) and small["pid"] not in held(summary)
    assert report()["memory"] == summary["memory"]
    assert held(report("--from", "0s")) == held(summary)
    timeline = sampling.timeline()
    later_s = [time_s for time_s in timeline.times if time_s > timeline.time_of(small)][1]
    window = report("--from", f"{later_s:.6f}s")
    assert held(window)[small["pid"]] == about(48) and large["pid"] not in held(window)
    assert window["memory"]["peak_holders"][0]["operator"] == "actor"


def test_only_the_largest_few_are_listed(sample):
    forks = " ".join(f"fork [ touch {8 * i} say child hold ]" for i in range(1, 8))
    sampling = sample("--", *actor(forks, "wait"))
    sampling.sample_at("child", 7)

    assert list(held(sampling.finish()).values()) == [about(size) for size in (56, 48, 40, 32, 24)]


def test_spike_between_samples_goes_to_the_process_that_made_it(sample):
    script = "touch 32 fork [ say ready pause touch 128 free say freed hold ] say parent wait"
    sampling = sample("--", *actor(script))
    child = sampling.sample_at("ready")
    with sampling.stopped():
        sampling.resume()
        sampling.expect("freed")
    sampling.await_samples()
    summary = sampling.finish()

    assert summary["memory"]["peak_source"] == "hwm"
    assert next(iter(held(summary))) == child["pid"]
    assert held(summary)[child["pid"]] >= 120 * MIB


def test_spike_of_a_fork_leaves_the_inherited_pages_with_its_parent(sample):
    script = "touch 96 fork [ say ready pause touch 48 touch 16 free say freed hold ] say top wait"
    sampling = sample("--", *actor(script))
    parent, child = sampling.expect("top"), sampling.sample_at("ready")
    with sampling.stopped():
        sampling.resume()
        sampling.expect("freed")
    sampling.await_samples()

    assert held(sampling.finish()) == {parent["pid"]: about(96), child["pid"]: about(64)}


def test_nobody_is_named_for_the_mark_of_a_child_that_no_sample_saw(sample):
    sampling = sample("--", *actor("say ready pause fork [ touch 128 ] wait say done hold"))
    sampling.sample_at("ready")
    with sampling.stopped():
        sampling.resume()
        sampling.expect("done")
    sampling.await_samples()
    memory = sampling.finish()["memory"]

    assert (memory["peak_bytes"], memory["peak_holders"]) == (about(128), None)


def test_lone_process_holds_all_and_needs_no_sentence(sample):
    sampling = sample("-o", "run.mss", "--", *actor("touch 64 say up hold"))
    pid = sampling.sample_at("up")["pid"]
    summary = sampling.finish()

    assert held(summary) == {pid: summary["memory"]["peak_bytes"]}
    assert "At the peak" not in run("report", "run.mss").stdout
