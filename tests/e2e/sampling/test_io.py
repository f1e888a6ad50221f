"""Bytes read and written are counted once, in the tree and in the process that moved them."""

import sys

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


WRITE_THEN_DELETE = """
import json, os, sys
with open("kept", "wb") as kept, open("scratch", "wb") as scratch:
    kept.write(bytes(2 << 20))
    scratch.write(bytes(8 << 20))
print(json.dumps({"label": "written"}), flush=True)
sys.stdin.read()
if sys.argv[1] == "itself":
    os.unlink("scratch")
else:
    os.spawnlp(os.P_WAIT, "rm", "rm", "scratch")
io = {key: int(value) for key, value in (line.split(":") for line in open("/proc/self/io"))}
print(json.dumps({"label": "end"} | io), flush=True)
"""


@pytest.mark.parametrize("deleter", ["itself", "child"])
def test_pages_deleted_before_they_reach_storage_are_not_written(sample, deleter):
    job = sample("--", sys.executable, "-c", WRITE_THEN_DELETE, deleter)
    job.sample_at("written")
    io = job.finish()["io"]

    end = job.expect("end")
    if end["cancelled_write_bytes"] < MIB:
        pytest.skip("needs a temporary folder on a disk, and no flush meanwhile")
    assert io["cancelled_bytes"] == bytes_close_to(end["cancelled_write_bytes"])
    assert io["write_bytes"] == bytes_close_to(end["write_bytes"] - end["cancelled_write_bytes"])
    assert min(job.timeline().series("tree", "io.write").known) >= 0
    assert "dirtied" in job.stderr


def test_deleting_what_another_job_wrote_gives_no_negative_figure(sample, tmp_path):
    (tmp_path / "old").write_bytes(bytes(4 * MIB))
    io = sample("--", "rm", tmp_path / "old").finish()["io"]

    if not io["cancelled_bytes"]:
        pytest.skip("needs a temporary folder on a disk, and no flush meanwhile")
    assert io["write_bytes"] == 0
