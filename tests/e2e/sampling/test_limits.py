"""In a container, the summary speaks of the container's limits."""

import os
import signal

import pytest

from cgroups import Cgroup
from harness import MIB, actor, require
from outputs import one


@pytest.fixture
def cgroup(cleanup):
    return Cgroup(cleanup)


@pytest.mark.parametrize("sampler_is_inside", [True, False], ids=["container", "launcher"])
def test_quota_memory_limit_and_throttled_time_are_reported(sample, cgroup, sampler_is_inside):
    cgroup.limit_cpus(0.5)
    cgroup.limit_memory(256 * MIB)
    script = actor("say ready pause touch 32 fork [ burn 150 ] burn 150 wait say end hold")
    if sampler_is_inside:
        job = sample("--", *script, prefix=cgroup.launcher)
    else:
        job = sample("--", *cgroup.launcher, *script)
    job.expect("ready")
    job.await_value("tree", "limit.cpus", lambda cpus: cpus == 0.5)
    before_s = cgroup.throttled_s()
    job.resume()
    job.sample_at("end")
    at_least_s = cgroup.throttled_s() - before_s
    limits = job.finish()["limits"]

    assert (limits["cpus"], limits["memory_bytes"]) == (0.5, 256 * MIB)
    assert at_least_s - 0.002 <= limits["throttled_s"] <= cgroup.throttled_s() + 0.002
    assert 32 * MIB <= limits["peak_cgroup_bytes"] <= 256 * MIB
    assert limits["oom_kills"] == 0


def test_limit_of_a_parent_cgroup_binds(sample, cgroup, cleanup):
    cgroup.limit_cpus(0.75)
    cgroup.limit_memory(512 * MIB)
    inner = Cgroup(cleanup, parent=cgroup)
    limits = sample("--", "true", prefix=inner.launcher).finish()["limits"]

    assert (limits["cpus"], limits["memory_bytes"]) == (0.75, 512 * MIB)


def test_oom_kill_is_counted(sample, cgroup):
    cgroup.limit_memory(32 * MIB)
    job = sample("--", *cgroup.launcher, *actor("pause touch 128"))
    job.await_value("tree", "limit.memory", lambda size: size == 32 * MIB)
    summary = job.finish(exit_code=128 + signal.SIGKILL)

    assert summary["signal"] == signal.SIGKILL
    assert (summary["limits"]["oom_kills"], summary["limits"]["memory_bytes"]) == (1, 32 * MIB)


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")
@pytest.mark.parametrize("sampler_is_pinned", [True, False], ids=["inherited", "launcher"])
def test_affinity_limits_the_cpus(sample, sampler_is_pinned):
    pin = ["taskset", "-c", min(os.sched_getaffinity(0))]
    script = actor("say ready hold")
    job = sample("--", *script, prefix=pin) if sampler_is_pinned else sample("--", *pin, *script)
    job.sample_at("ready")

    assert job.finish()["limits"]["cpus"] == 1


def test_targets_in_different_cgroups_are_each_judged_against_their_own(sample, start, cleanup):
    roomy, tight = Cgroup(cleanup), Cgroup(cleanup)
    for cgroup, cpus, mib in [(roomy, 0.5, 512), (tight, 0.25, 32)]:
        cgroup.limit_cpus(cpus)
        cgroup.limit_memory(mib * MIB)
    large = start(*roomy.launcher, *actor("name large touch 128 say ready hold"))
    small = start(*tight.launcher, *actor("name small say ready pause touch 128"))
    large.expect("ready")
    small.expect("ready")
    job = sample("--pid", f"{large.pid},{small.pid}")
    job.await_samples()
    small.resume()
    assert small.wait() == -signal.SIGKILL
    job.await_samples()
    large.release()
    summary = job.finish()

    limits = summary["limits"]
    assert (limits["cpus"], limits["memory_bytes"], limits["oom_kills"]) == (0.75, None, 1)
    of_large, of_small = (one(summary["processes"], pid=it.pid)["limits"] for it in (large, small))
    assert (of_large["memory_bytes"], of_large["oom_kills"]) == (512 * MIB, 0)
    assert (of_small["memory_bytes"], of_small["oom_kills"]) == (32 * MIB, 1)
    assert of_large["peak_bytes"] == pytest.approx(128 * MIB, rel=0.05)
    headline = one(summary["findings"], kind="oom_killed")["headline"]
    assert f"small (pid {small.pid}), whose limit is 32.0 MiB" in headline
    assert f"large (pid {large.pid}) peaked at 2" in job.stderr


def test_throttling_is_that_of_the_quota_that_binds(sample, start, cgroup, cleanup):
    """The job stays within its own quota, but its sibling uses up their parent's."""
    cgroup.limit_cpus(0.2)
    inner, sibling = Cgroup(cleanup, parent=cgroup), Cgroup(cleanup, parent=cgroup)
    inner.limit_cpus(0.19)
    start(*sibling.launcher, *actor("say ready spin")).expect("ready")
    job = sample("--", *inner.launcher, *actor("pause burn 60 say end hold"))
    job.await_value("tree", "limit.cpus", lambda cpus: cpus == 0.19)
    before_s = cgroup.throttled_s()
    job.resume()
    job.expect("end")
    at_least_s = cgroup.throttled_s() - before_s
    limits = job.finish()["limits"]

    assert at_least_s - 0.002 <= limits["throttled_s"] <= cgroup.throttled_s() + 0.002


def test_limits_are_found_from_a_cgroup_namespace_with_no_mount_of_its_own(sample, cgroup):
    require("unshare", "--cgroup", "true")
    cgroup.limit_cpus(0.5)
    cgroup.limit_memory(256 * MIB)
    job = sample("--", "true", prefix=[*cgroup.launcher, "unshare", "--cgroup"])
    limits = job.finish()["limits"]

    assert (limits["cpus"], limits["memory_bytes"]) == (0.5, 256 * MIB)


@pytest.mark.parametrize("mounts", ["the host's", "its own"])
def test_target_outside_the_cgroup_namespace_has_its_own_limits(sample, start, cleanup, mounts):
    require("unshare", "--cgroup", "--mount", "true")
    ours, other = Cgroup(cleanup), Cgroup(cleanup)
    for cgroup, cpus, mib in [(ours, 0.75, 512), (other, 0.5, 256)]:
        cgroup.limit_cpus(cpus)
        cgroup.limit_memory(mib * MIB)
    target = start(*other.launcher, *actor("say ready hold"))
    target.expect("ready")
    prefix = ours.container() if mounts == "its own" else [*ours.launcher, "unshare", "--cgroup"]
    job = sample("--pid", target.pid, prefix=prefix)
    job.await_samples()
    target.release()
    limits = job.finish()["limits"]

    assert (limits["cpus"], limits["memory_bytes"]) == (0.5, 256 * MIB)


def test_version_1_tells_of_a_memory_limit_above_the_mount(sample, cgroup, cleanup):
    require("unshare", "--cgroup", "--mount", "true")
    if not (cgroup.memory / "memory.limit_in_bytes").exists():
        pytest.skip("needs cgroup version 1")
    cgroup.limit_memory(256 * MIB)
    job = sample("--", "true", prefix=Cgroup(cleanup, parent=cgroup).container())

    assert job.finish()["limits"]["memory_bytes"] == 256 * MIB


@pytest.mark.parametrize(
    ("parent_name", "victim", "kills"),
    [
        ("job_7", "stranger", 1),
        ("work", "child", 1),
        ("work", "stranger", 0),
        ("kubepods", "stranger", 0),
    ],
)
def test_kill_in_a_sibling_counts_if_it_is_the_jobs(
    sample, start, cgroup, cleanup, parent_name, victim, kills
):
    parent = Cgroup(cleanup, parent=cgroup, name=parent_name)
    parent.limit_memory(48 * MIB)
    ours, sibling = Cgroup(cleanup, parent=parent), Cgroup(cleanup, parent=parent)
    hog = [*sibling.launcher, *actor("touch 256")]
    script = 'read go; "$@"; read go; true' if victim == "child" else "read go; true"
    job = sample("--", *ours.launcher, "sh", "-c", script, "sh", *hog)
    job.await_value("tree", "limit.memory", lambda size: size == 48 * MIB)
    if victim == "stranger":
        assert start(*hog).wait() == -signal.SIGKILL
    summary = job.finish()

    assert summary["limits"]["oom_kills"] == kills
    is_noted = any("OOM killer" in note for note in summary["notes"])
    assert is_noted == (parent_name == "work" and victim == "stranger")
