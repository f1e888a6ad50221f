"""Every CPU second of a tree is counted once, whatever becomes of the task that used it."""

import os
import signal
import sys

import psutil
import pytest

from harness import actor, wait_until
from outputs import one
from sampling import cpu_close_to, wait_for_state

FORKSERVER_JOB = """
import multiprocessing, os, time

def report():
    # One write: an unbuffered print makes two, and another worker can get between them.
    os.write(1, b"%f\\n" % time.process_time())

def burn():
    end = time.process_time() + 0.15
    while time.process_time() < end:
        pass
    report()

if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")
    workers = [context.Process(target=burn) for _ in range(3)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    report()
"""


def test_children_too_brief_to_sample_are_in_the_total(sample):
    script = actor("repeat 100 [ fork [ burn 10 ] fork [ burn 10 ] wait ] say end")
    job = sample("--", *script, interval="1s")
    cpu = job.finish()["cpu"]

    assert cpu["total_s"] == cpu_close_to(job.expect("end")["family_cpu_s"])
    assert cpu["unattributed_s"] > 0.8 * cpu["total_s"]


@pytest.mark.parametrize("lingers_as_zombie", [False, True])
def test_waiting_for_a_child_makes_no_spike_or_dip(sample, lingers_as_zombie):
    delay = "pause" if lingers_as_zombie else ""
    job = sample("--", *actor(f"fork [ burn 300 say burnt pause ] {delay} wait say waited hold"))
    burnt = job.sample_at("burnt")
    job.resume()
    job.resume()
    waited = job.sample_at("waited")
    summary = job.finish()

    tree = job.timeline().series("tree", "cpu.total")
    assert summary["cpu"]["total_s"] == cpu_close_to(waited["family_cpu_s"])
    assert tree.total == cpu_close_to(waited["family_cpu_s"])
    assert one(summary["processes"], pid=burnt["pid"])["cpu_s"] == cpu_close_to(0.3)
    assert min(tree.known) >= 0
    assert max(tree.known) <= 200


def test_sampled_child_is_kept_when_its_parent_ignores_sigchld(sample):
    script = "ignore-children fork [ burn 150 say child pause ] wait say parent hold"
    job = sample("--", *actor(script))
    child = job.sample_at("child")
    job.resume()
    parent = job.sample_at("parent")
    summary = job.finish()

    assert parent["family_cpu_s"] < child["process_cpu_s"], "the kernel should have dropped it"
    assert summary["cpu"]["total_s"] == cpu_close_to(
        parent["process_cpu_s"] + child["process_cpu_s"]
    )


def test_daemon_is_counted_and_reported_but_neither_awaited_nor_killed(sample):
    daemon_script = "setsid fork [ name lingerer burn 150 say daemon hold ]"
    job = sample("--", *actor(f"fork [ {daemon_script} ] wait pause say command"))
    daemon = job.sample_at("daemon")
    job.resume()

    assert job.wait() == 0
    assert psutil.Process(daemon["pid"]).status() == psutil.STATUS_SLEEPING
    summary = job.finish()
    assert summary["cpu"]["total_s"] == cpu_close_to(
        job.expect("command")["family_cpu_s"] + daemon["process_cpu_s"]
    )
    assert any("still run" in note for note in summary["notes"])
    assert "still run" in job.stderr


def test_orphan_that_lives_between_two_samples_is_counted_and_reaped(sample):
    script = "fork [ fork [ burn 100 say orphan ] ] wait pause say command"
    job = sample("--", *actor(script), interval="1h")
    orphan = job.expect("orphan")
    wait_until(lambda: not psutil.pid_exists(orphan["pid"]), "the orphan to be reaped")

    assert job.finish()["cpu"]["total_s"] == cpu_close_to(
        job.expect("command")["family_cpu_s"] + orphan["process_cpu_s"]
    )


def test_forkserver_workers_are_counted(sample, tmp_path):
    (tmp_path / "job.py").write_text(FORKSERVER_JOB)
    job = sample("--", sys.executable, "job.py", interval="100ms")
    total_s = job.finish()["cpu"]["total_s"]

    reported = [float(line) for line in job.stdout.split()]
    assert len(reported) == 4
    assert total_s >= sum(reported)
    # The server and the resource tracker report nothing. Each starts up as the main one does.
    assert total_s <= sum(reported) + 4 * reported[-1]


def test_zombie_keeps_its_cpu_and_is_counted_once(sample):
    job = sample("--", *actor("fork [ name undead burn 100 say child ] pause wait say end hold"))
    child = job.expect("child")
    wait_for_state(child["pid"], psutil.STATUS_ZOMBIE)
    job.await_samples()
    job.resume()
    end = job.sample_at("end")
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(end["family_cpu_s"])
    assert one(summary["processes"], name="undead")["cpu_s"] == cpu_close_to(0.1)


def test_stopped_command_is_followed_when_it_continues(sample):
    job = sample("--", *actor(f"burn 60 say stopping raise {signal.SIGSTOP:d} burn 60 say end"))
    pid = job.expect("stopping")["pid"]
    wait_for_state(pid, psutil.STATUS_STOPPED)
    job.await_samples()
    os.kill(pid, signal.SIGCONT)
    summary = job.finish()

    assert one(summary["processes"], pid=pid)["cpu_s"] == cpu_close_to(
        job.expect("end")["process_cpu_s"]
    )


def test_threads_that_come_and_go_belong_to_their_process(sample):
    job = sample("--", *actor("repeat 50 [ thread [ burn 2 ] thread [ burn 3 ] join ] say end"))
    summary = job.finish()

    end = job.expect("end")
    assert summary["cpu"]["total_s"] == cpu_close_to(end["process_cpu_s"])
    assert one(summary["processes"], pid=end["pid"])["cpu_s"] == cpu_close_to(end["process_cpu_s"])


def test_process_is_followed_after_its_main_thread_exits(sample, start):
    target = start(*actor("thread [ say ready pause touch 32 burn 100 say end hold ] exit-thread"))
    ready = target.expect("ready")
    wait_for_state(target.pid, psutil.STATUS_ZOMBIE)
    job = sample("--pid", target.pid)
    job.await_samples()
    target.resume()
    end = target.expect("end")
    job.await_samples()
    target.release()
    summary = job.finish()

    assert summary["cpu"]["total_s"] == cpu_close_to(end["process_cpu_s"] - ready["process_cpu_s"])
    assert summary["memory"]["peak_bytes"] >= 32 << 20


@pytest.mark.parametrize(("main_ms", "thread_ms"), [(150, 30), (30, 150)])
def test_exec_by_another_thread_is_counted_once(sample, actor_named, main_ms, thread_ms):
    before = f"burn {main_ms} thread [ burn {thread_ms} say before pause exec"
    job = sample("--", *actor(before, actor_named("next"), "[ burn 60 say after hold ] ] hold"))
    job.sample_at("before")
    job.resume()
    after = job.sample_at("after")
    summary = job.finish()

    truth = cpu_close_to(after["process_cpu_s"])
    assert summary["cpu"]["total_s"] == truth
    assert one(summary["processes"], name="next")["cpu_s"] == truth
    assert sum(row["cpu_s"] for row in summary["operators"]) == truth
    assert sum(row["cpu_s"] for row in summary["threads"]) <= after["process_cpu_s"] + 0.020


def test_child_of_another_thread_is_followed(sample):
    script = "thread [ say thread pause fork [ name nephew burn 80 say child hold ] wait ] join"
    job = sample("--", *actor(script))
    job.sample_at("thread")
    job.resume()
    child = job.sample_at("child")

    row = one(job.finish()["processes"], name="nephew")
    assert (row["pid"], row["ppid"]) == (child["pid"], child["ppid"])
    assert row["cpu_s"] == cpu_close_to(child["process_cpu_s"])


def test_user_and_kernel_time_are_told_apart(sample):
    job = sample("--", *actor("burn 100 burn-kernel 250 say end hold"))
    end = job.sample_at("end")
    cpu = job.finish()["cpu"]

    assert cpu["system_s"] == pytest.approx(end["process_system_s"], abs=0.04)
    assert cpu["user_s"] + cpu["system_s"] == pytest.approx(cpu["total_s"], abs=0.002)
