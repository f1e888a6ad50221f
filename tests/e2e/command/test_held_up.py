"""Whatever holds mssample up, the command gets its signals and the figures stay true."""

import contextlib
import fcntl
import os
import signal
import time
from pathlib import Path

import psutil
import pytest

from harness import MIB, actor, wait_until
from outputs import read_summary
from sampling import wait_for_state


@pytest.fixture
def full_pipe(cleanup):
    """The reading end of the FIFO `pipe`, which has no room left."""
    os.mkfifo("pipe")
    fd = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, fd)
    Path("pipe").write_bytes(bytes(fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, 4096)))
    return fd


def test_full_error_output_holds_up_neither_ticks_nor_term(sample, full_pipe):
    with open("pipe", "wb") as pipe:
        job = sample("--", *actor("say ready hold"), interval="10ms", stderr=pipe)
    job.sample_at("ready")
    job.send_signal(signal.SIGTERM)

    assert job.wait() == 143
    assert read_summary(job.summary_path)["signal"] == signal.SIGTERM


def test_slow_reader_of_the_error_output_misses_nothing(sample, full_pipe):
    with open("pipe", "wb") as pipe:
        job = sample("--", "true", interval="10ms", stderr=pipe)
    wait_until(job.summary_path.exists, "the end of the run")
    os.set_blocking(full_pipe, True)
    text = b"".join(iter(lambda: os.read(full_pipe, 1 << 16), b"")).lstrip(b"\0").decode()

    assert text.startswith("mssample: below an interval of 20ms") and "CPU" in text
    assert job.wait() == 0


def test_int_ends_the_wait_for_a_stalled_disk(sample, full_pipe):
    job = sample("-o", "pipe", "--", *actor("say ready hold exit 43"), every="1h")
    job.expect("ready")
    job.release()
    wait_until(lambda: not psutil.Process(job.pid).children(), "the end of the run")
    job.send_signal(signal.SIGINT)
    summary = job.finish(exit_code=43)

    assert job.warnings == ["mssample: gave up on pipe at a signal: its disk has not answered"]
    assert summary["losses"]["failed_writes"] == 1


def end_while_stopped(job, pid, stopped):
    """Returns a time, on the job's clock, that is well after its end and before mssample wakes."""
    with contextlib.ExitStack() as stops:
        for each in stopped:
            stops.enter_context(job.stopped(each))
        job.release()
        wait_for_state(pid, psutil.STATUS_ZOMBIE)
        time.sleep(0.6)  # the error that must not appear
        return {"unix_ns": time.time_ns()}


def test_command_that_ends_while_mssample_is_stopped_keeps_its_wall_time(sample):
    job = sample("--", *actor("say ready hold say end"))
    woken = end_while_stopped(job, job.sample_at("ready")["pid"], [job.pid])
    summary = job.finish()

    time_of = job.timeline().time_of
    assert time_of(job.expect("end")) - 0.01 < summary["wall_s"] < time_of(woken) - 0.1
    assert job.warnings == []


def test_end_that_nobody_saw_is_flagged(sample):
    job = sample("--", *actor("say ready hold"))
    pid = job.sample_at("ready")["pid"]
    (witness,) = [child.pid for child in psutil.Process(job.pid).children() if child.pid != pid]
    end_while_stopped(job, pid, [job.pid, witness])
    job.finish()

    (warning,) = job.warnings
    assert "may have ended up to" in warning


def test_backlog_of_orphans_keeps_its_totals(sample):
    orphans = "repeat 100 [ fork [ fork [ burn 1 write 1 say orphan ] ] wait ]"
    job = sample("--", *actor("say ready pause", orphans, "hold"), interval="1h")
    job.expect("ready")
    with job.stopped():
        job.resume()
        reports = job.expect_all("orphan", 100)
        for report in reports:
            wait_for_state(report["pid"], psutil.STATUS_ZOMBIE)
    summary = job.finish()

    assert summary["io"]["write_all_bytes"] == 100 * MIB + len(job.stdout)
    assert summary["cpu"]["total_s"] >= sum(report["process_cpu_s"] for report in reports)
