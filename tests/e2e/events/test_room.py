"""Queues leave a small /dev/shm to the job."""

import os

import pytest

from harness import MIB, MSSAMPLE, WORKLOADS, require, wait_until
from outputs import one, read_summary

WORKERS = 48


@pytest.fixture
def in_shm_of(start):
    def start_job(size, scenario, interval="20ms"):
        mount = f'mount -t tmpfs -o size={size} tmpfs /dev/shm && exec "$@"'
        prefix = ["unshare", "--mount", "sh", "-c", mount, "sh"]
        require(*prefix, "true")
        flags = ["-i", interval, "--summary", "s.json"]
        return start(*prefix, MSSAMPLE, *flags, "--", WORKLOADS / "emit", scenario)

    return start_job


def used_bytes(job):
    shm = os.statvfs(f"/proc/{job.pid}/root/dev/shm")
    return (shm.f_blocks - shm.f_bfree) * shm.f_frsize


def await_workers(job):
    wait_until(lambda: job.stdout.count("up") == WORKERS, "the workers")


def finish(job):
    job.release()
    assert job.wait() == 0
    return read_summary("s.json")


def test_every_worker_is_heard_within_an_eighth_of_dockers_default(in_shm_of):
    job = in_shm_of("64m", "workers")
    await_workers(job)

    assert used_bytes(job) <= 8 * MIB
    assert finish(job)["events"] == {"recorded": WORKERS, "dropped": 0}
    assert not job.warnings


def test_workers_that_find_no_room_are_a_counted_loss(in_shm_of):
    job = in_shm_of("1m", "workers")
    await_workers(job)

    assert used_bytes(job) <= MIB / 4  # workers that start at once each see the others' as free
    events = finish(job)["events"]
    assert 0 < events["recorded"] < WORKERS <= events["recorded"] + events["dropped"]
    assert "1/8 of what is free in /dev/shm" in job.stderr


def test_drops_from_a_queue_that_was_made_smaller_name_the_cause(in_shm_of):
    job = in_shm_of("1m", "crowd", interval="1h")

    assert finish(job)["events"]["dropped"] > 0
    assert "had room for only" in job.stderr


def test_ended_workers_give_their_room_back_between_ticks(in_shm_of):
    job = in_shm_of("64m", "workers", interval="1h")
    await_workers(job)
    shm = f"/proc/{job.pid}/root/dev/shm"
    (folder,) = os.listdir(shm)
    wait_until(lambda: os.listdir(f"{shm}/{folder}") == ["room"], "the sampler to take the queues")
    job.send(b"x" * WORKERS)

    wait_until(lambda: used_bytes(job) <= os.sysconf("SC_PAGESIZE"), "the room")
    with open(f"{shm}/{folder}/room", "rb") as taken:
        assert not any(taken.read())
    summary = finish(job)
    assert one(summary["marks"], name="up")["count"] == WORKERS
    assert not job.warnings
