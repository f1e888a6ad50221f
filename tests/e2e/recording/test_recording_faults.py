"""A killed sampler, and a disk that is full or stalled."""

import contextlib
import fcntl
import os
import resource
import signal
from pathlib import Path

import pytest

from harness import MSSAMPLE, actor, require, run, run_program, wait_until
from outputs import dump_files, read_dumps, read_summary
from recordings import await_frame, config, report, saved, split, succeed, timeline

HOLDS = actor("catch-signals say ready hold")


def complaints(job):
    return [line for line in job.warnings if "can't write" in line]


def test_kill_9_loses_at_most_the_last_second(sample):
    job = sample("-o", "run.mss", "--", *actor("hold"), interval="250ms")
    await_frame("run.mss", lambda frame: frame.until_ns > 0)
    job.await_samples(1)
    job.send_signal(signal.SIGKILL)
    job.wait()

    sampled, recorded = job.timeline().times, timeline("run.mss").times
    assert len(recorded) > 1 and recorded[: len(sampled)] == sampled[: len(recorded)]
    # Four samples make a second, and counting them leaves out any time that it was not run.
    assert max(len(frame.payload.get("times", [])) for frame in split("run.mss")) <= 4
    assert len(sampled) - len(recorded) <= 4
    assert "cut short" in succeed("report", "run.mss").stderr
    assert report("run.mss")["samples"] == len(recorded)

    succeed("-o", "run.mss", "--", "true")
    assert timeline("run.mss.1").times == recorded, "the command, which lives on, held the lock"


def test_disk_that_is_always_full_changes_no_exit_code():
    result = run("-o", "/dev/full", "--summary", "run.json", "--", *actor("sleep 50 exit 7"))

    assert result.returncode == 7
    (line,) = complaints(result)
    assert "No space left" in line
    summary = read_summary("run.json")
    assert summary["losses"]["failed_writes"] > 0
    assert summary["losses"]["unwritten_samples"] == summary["samples"]
    assert run("-o", "/dev/full", "--system", "-d", "30ms").returncode == 1


def limit_file_size(job, size):
    resource.prlimit(job.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))


def test_recording_catches_up_after_a_write_that_was_torn(start):
    flags = ["-i", "20ms", "-o", "run.mss", "--summary", "run.json"]
    job = start(MSSAMPLE, *flags, "--", *HOLDS)
    job.expect("ready")
    size = await_frame("run.mss", lambda frame: frame.until_ns >= 0).end + 30
    limit_file_size(job, size)
    job.send_signal(signal.SIGUSR1)
    wait_until(lambda: complaints(job), "a warning")
    limit_file_size(job, resource.RLIM_INFINITY)
    await_frame("run.mss", lambda frame: frame.start > size)
    job.release()

    assert job.wait() == 0
    assert len(complaints(job)) == 1
    summary = read_summary("run.json")
    assert summary["losses"]["failed_writes"] > 0
    assert (summary["complete"], summary["losses"]["unwritten_samples"]) == (True, 0)
    assert report("run.mss") == summary
    assert len(timeline("run.mss").times) == summary["samples"]


@pytest.fixture
def small_disk(tmp_path):
    folder = tmp_path / "disk"
    folder.mkdir()
    require("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", folder)
    yield folder
    run_program("umount", "--lazy", folder)


@contextlib.contextmanager
def filled(folder):
    with contextlib.suppress(OSError), open(folder / "filler", "wb", buffering=0) as filler:
        while True:
            filler.write(bytes(1 << 16))
    yield
    (folder / "filler").unlink()


def test_recording_and_dumps_catch_up_when_a_full_disk_is_cleared(small_disk, sample):
    dumps = [
        {"format": "json", "every": "20ms", "dir": "witness"},
        {"format": "msgpack", "every": "20ms", "dir": str(small_disk)},
    ]
    with filled(small_disk):
        job = sample("-o", small_disk / "run.mss", "--", *HOLDS, config={"dumps": dumps})
        job.dumps = "witness"
        wait_until(lambda: len(complaints(job)) == 2, "a warning for each")
        job.await_samples(5)
    wait_until(lambda: dump_files(small_disk, "msgpack"), "a dump")
    summary = job.finish()

    assert len(complaints(job)) == 2
    assert summary["losses"]["unwritten_samples"] == 0
    times = job.timeline().times
    assert timeline(small_disk / "run.mss").times == times
    assert read_dumps(small_disk, "msgpack").times == times
    assert report(small_disk / "run.mss") == summary


def read_all(fd):
    os.set_blocking(fd, True)
    return b"".join(iter(lambda: os.read(fd, 1 << 16), b""))


@pytest.mark.parametrize("capacity", [1000, 8], ids=["rings hold it", "rings overflow"])
def test_stalled_disk_holds_up_neither_sampling_nor_the_command(sample, cleanup, capacity):
    os.mkfifo("pipe")
    fd = os.open("pipe", os.O_RDONLY | os.O_NONBLOCK)
    cleanup.callback(os.close, fd)
    filler = bytes(fcntl.fcntl(fd, fcntl.F_SETPIPE_SZ, 4096))
    Path("pipe").write_bytes(filler)
    job = sample("-o", "pipe", "--capacity", capacity, "--", *actor("burn 50 say ready hold"))
    job.expect("ready")
    job.await_samples(24)
    job.release()
    path = saved(read_all(fd).removeprefix(filler))
    summary = job.finish()

    recorded = timeline(path)
    total_s = recorded.series("tree", "cpu.total").total
    assert total_s == pytest.approx(summary["cpu"]["total_s"], abs=1e-4)
    if capacity > summary["samples"]:
        assert recorded.times == job.timeline().times
        assert report(path) == summary
    else:
        assert (
            summary["losses"]["unwritten_samples"] >= summary["samples"] - len(recorded.times) > 0
        )
        assert "lost the samples" in succeed("report", path).stderr
        assert report(path) == summary | {"complete": False}


@pytest.mark.parametrize(("period", "is_synced"), [("1ms", True), ("off", False)])
def test_sync_follows_its_period(start, period, is_synced):
    require("strace", "-o", "/dev/null", "true")
    flags = config(output="run.mss", sync=period, capacity=4, interval="20ms")
    tracer = ["strace", "-f", "-e", "trace=fdatasync", "-o", "calls"]
    job = start(*tracer, MSSAMPLE, *flags, "--", *actor("hold"))
    wait_until(lambda: os.path.exists("run.mss") and len(split("run.mss")) > 5, "chunks")

    assert ("fdatasync(" in Path("calls").read_text()) == is_synced
    job.release()
    wait_until(lambda: "fdatasync(" in Path("calls").read_text(), "the last sync")
