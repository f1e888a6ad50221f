"""A task that is stuck on a dead mount holds up neither the samples, nor signals, nor the exit."""

import signal
from pathlib import Path

import pytest

from harness import SANITIZED, WORKLOADS, require, wait_until
from outputs import one, read_summary

# Each of these keys makes the sampler read a file that waits for the task's mmap lock.
RULES = [
    {"name": "by_arguments", "match": {"cmdline": "*no such words*"}},
    {"name": "by_library", "match": {"library": "*no such library*"}},
]


@pytest.fixture
def stuck(tmp_path):
    if SANITIZED:
        pytest.skip("a sanitizer waits for every thread at exit")
    (tmp_path / "mount").mkdir()
    require("unshare", "--mount", "sh", "-c", f"{WORKLOADS}/stuck munmap mount </dev/null")
    return lambda how: ["unshare", "--mount", WORKLOADS / "stuck", how, tmp_path / "mount"]


def await_locked(process):
    """The pid of its child, once a thread of that waits for the mmap lock."""
    pid = process.expect("stuck")["pid"]
    side = next(task for task in Path(f"/proc/{pid}/task").iterdir() if task.name != str(pid))
    wait_until(lambda: ") D " in (side / "stat").read_text(), "the lock to be contended")
    if ") Z " in Path(f"/proc/{pid}/stat").read_text():
        pytest.skip("this kernel's munmap doesn't wait for the file system")
    return pid


def await_naming(job, pid):
    wait_until(lambda: f"process {pid} (stuck) is stuck" in job.stderr, "the task to be named")


def test_samples_go_on_and_a_signal_reaches_the_job(sample, stuck):
    job = sample("--pss", "20ms", "--", *stuck("munmap"), config={"operators": RULES})
    pid = await_locked(job)
    await_naming(job, pid)
    job.await_samples()
    job.send_signal(signal.SIGTERM)

    assert job.wait() == 128 + signal.SIGTERM
    assert read_summary(job.summary_path)["losses"]["stuck_tasks"] == 1


def test_a_duration_ends_while_the_target_stays_stuck(sample, start, stuck):
    target = start(*stuck("munmap"))
    pid = await_locked(target)
    job = sample("--pid", pid, "--duration", "300ms")
    summary = job.finish()

    assert target.poll() is None
    assert f"process {pid} (stuck) is stuck" in job.stderr
    assert summary["memory"]["peak_bytes"] > 0


def test_the_others_pages_are_still_measured(sample, start, stuck):
    target = start(*stuck("munmap"))
    pid = await_locked(target)
    job = sample("--pid", target.pid)
    await_naming(job, pid)
    job.await_value("process", "memory.pss", lambda pss: pss > 0)
    job.send_signal(signal.SIGINT)

    assert one(job.finish()["processes"], pid=target.pid)["peak_private_bytes"] > 0


def test_an_exec_that_never_ends_holds_up_nothing(sample, stuck):
    """On some kernels, its stat and io can't be read meanwhile."""
    job = sample("--", *stuck("exec"))
    job.sample_at("stuck")

    assert job.finish()["complete"]
