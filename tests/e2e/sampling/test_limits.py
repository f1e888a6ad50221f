"""In a container, the summary speaks of the container's limits."""

import os
import signal

import pytest

from cgroups import Cgroup
from harness import MIB, actor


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
