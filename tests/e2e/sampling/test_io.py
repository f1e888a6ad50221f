"""Bytes read and written are counted once, in the tree and in the process that moved them."""

import pytest

from harness import MIB, actor
from outputs import one


def bytes_close_to(truth):
    return pytest.approx(truth, abs=MIB / 4)


def test_waited_child_keeps_its_bytes_and_its_parent_gains_none(sample):
    script = "fork [ read 24 write 40 say child pause ] wait write 8 say parent hold"
    job = sample("--", *actor(script))
    child = job.sample_at("child")
    job.resume()
    parent = job.sample_at("parent")
    summary = job.finish()

    for row, read_mib, written_mib in [
        (summary["io"], 24, 48),
        (one(summary["processes"], pid=child["pid"]), 24, 40),
        (one(summary["processes"], pid=parent["pid"]), 0, 8),
    ]:
        assert row["read_all_bytes"] == bytes_close_to(read_mib * MIB)
        assert row["write_all_bytes"] == bytes_close_to(written_mib * MIB)
    assert job.timeline().series("tree", "io.write_all").total == bytes_close_to(48 * MIB)


def test_storage_bytes_leave_out_cache_and_devices(sample):
    script = "fork [ store 4 file load 4 file load 4 file read 16 write 16 ] wait say end"
    job = sample("--", *actor(script))
    io = job.finish()["io"]

    end = job.expect("end")
    if not end["family_write_bytes"]:
        pytest.skip("needs a temporary folder on a disk")
    assert io["write_bytes"] == bytes_close_to(end["family_write_bytes"])
    assert io["read_bytes"] == bytes_close_to(end["family_read_bytes"])
    assert io["read_all_bytes"] == bytes_close_to(24 * MIB)


def test_bytes_that_mssample_writes_while_it_waits_for_orphans_are_not_the_jobs(sample):
    orphans = "repeat 400 [ fork [ fork [ sleep 1 ] ] wait ] sleep 50"
    summary = sample("-o", "run.mss", "--", *actor(orphans), interval="1ms", every="1ms").finish()

    assert summary["io"]["write_all_bytes"] == 0
