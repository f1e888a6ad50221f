"""A recording's files: who may read them, what they replace, and how they rotate."""

import os
import shutil
import signal
import stat
from pathlib import Path

import pytest

import recordings
from harness import MSSAMPLE, actor, run, wait_until
from outputs import read_summary
from recordings import (
    KEPT,
    STATE,
    await_frame,
    config,
    export,
    refusal,
    report,
    split,
    succeed,
    timeline,
)

BUSY_ACTOR = actor("catch-signals say ready fork [ burn 20 ] wait thread [ duty 20 300 ] hold")


def mode_of(path):
    return stat.S_IMODE(os.stat(path).st_mode)


def parts():
    return sorted(Path().glob("run.mss.part*"))


def test_recording_is_readable_while_it_is_written(start):
    job = start(MSSAMPLE, "-i", "20ms", "-o", "run.mss", "--", *actor("hold"))
    await_frame("run.mss", lambda frame: frame.until_ns > 0)
    early = timeline("run.mss")
    result = succeed("report", "run.mss")

    assert "unfinished" in result.stdout
    assert "still being written" in result.stderr and "lost" not in result.stderr
    job.release()
    assert job.wait() == 0
    assert timeline("run.mss").times[: len(early.times)] == early.times
    assert succeed("report", "run.mss").stderr == ""


def test_earlier_recordings_are_moved_aside_in_order():
    for code in "012":
        run("-o", "deep/er/run.mss", "--", *actor("exit", code))

    names = ["run.mss.1", "run.mss.2", "run.mss"]
    assert sorted(os.listdir("deep/er")) == sorted(names)
    assert [report(f"deep/er/{name}")["exit_code"] for name in names] == [0, 1, 2]


@pytest.mark.parametrize("newest", [KEPT.read_bytes(), b"", None], ids=["whole", "empty", "gone"])
def test_parts_move_aside_with_their_recording(newest):
    shutil.copy(KEPT, "run.mss.part000001")
    if newest is not None:
        Path("run.mss").write_bytes(newest)
    succeed("-o", "run.mss", "--", "true")

    assert Path("run.mss.1.part000001").read_bytes() == KEPT.read_bytes()
    assert parts() == []
    assert report("run.mss")["command"] == ["true"]


def test_recording_that_is_being_written_is_refused(start):
    job = start(MSSAMPLE, "-o", "run.mss", "--", *actor("say ready hold"))
    job.expect("ready")

    assert "still being written" in refusal(125, "-o", "run.mss", "--", "touch", "ran")
    assert "still being written" in refusal(1, "-o", "run.mss", "--system")
    job.release()
    assert job.wait() == 0
    assert os.listdir() == ["run.mss"]
    assert report("run.mss")["complete"]


@pytest.mark.parametrize(
    ("keys", "umask", "mode"), [({}, 0, 0o600), ({"file_mode": "0640"}, 0o077, 0o640)]
)
def test_mode_is_private_unless_the_config_says_otherwise(keys, umask, mode):
    flags = config(output="run.mss", summary="run.json", **keys)
    assert run(*flags, "--", "true", umask=umask).returncode == 0
    succeed("export", "run.mss", "-o", "run.csv")

    assert [mode_of(f"run.{suffix}") for suffix in ("mss", "json", "csv")] == [mode] * 3


def test_only_environment_values_that_a_rule_names_are_stored(sample, monkeypatch):
    monkeypatch.setenv("TOKEN", "value-unmentioned")
    monkeypatch.setenv("ROLE", "value-only-matched")
    monkeypatch.setenv("SHARD", "value-named")
    rule = {"name": "shard {env:SHARD}", "match": {"env": "ROLE=value-*"}}
    job = sample("-o", "run.mss", "--", *actor("say ready hold"), config={"operators": [rule]})
    job.sample_at("ready")
    job.finish()

    stored = repr(split("run.mss"))
    assert "shard value-named" in stored
    assert "value-unmentioned" not in stored and "value-only-matched" not in stored


def rotate(start, times, **keys):
    """Runs until it has rotated `times` times, hurried along by SIGUSR1."""
    flags = config(output="run.mss", summary="run.json", rotate={"size": "1KiB", **keys})
    job = start(MSSAMPLE, *flags, "-i", "20ms", "--", *BUSY_ACTOR)
    job.expect("ready")

    def has_rotated():
        job.send_signal(signal.SIGUSR1)
        return any(int(path.name[-6:]) >= times for path in parts())

    wait_until(has_rotated, "rotations")
    assert "still being written" in succeed("report", "run.mss").stderr
    job.release()
    assert job.wait() == 0
    return read_summary("run.json")


def test_rotated_parts_read_as_one_recording(start):
    summary = rotate(start, 6)

    files = [*parts(), Path("run.mss")]
    openings = [split(path)[0] for path in files]
    assert {frame.kind for frame in openings} == {STATE}
    assert len({frame.until_ns for frame in openings}) == len(files)
    assert {mode_of(path) for path in files} == {0o600}
    assert report("run.mss") == summary
    window = export("run.mss")
    assert len(window["time_s"]) == summary["samples"]
    recordings.assert_doc_reader_agrees(window, *files)
    assert export(*reversed(files), files[0]) == window

    assert "the parts after" in succeed("report", files[3]).stderr
    alone = timeline(files[3])
    inside = timeline("run.mss").series("tree", "cpu.total").points
    assert alone.series("tree", "cpu.total").points == [
        point for point in inside if openings[3].until_ns / 1e9 < point.time_s <= alone.times[-1]
    ]

    files[3].write_bytes(b"overwritten by something else")
    assert "lost the samples" in succeed("report", "run.mss").stderr
    files[3].unlink()
    assert "lost the samples" in succeed("report", "run.mss").stderr
    assert report("run.mss") == summary | {"complete": False}


def test_rotation_keeps_the_newest_parts_and_the_whole_runs_totals(start):
    summary = rotate(start, 5, keep=3)

    assert len(parts()) == 2
    assert not list(Path().glob(".*")), "a temporary file is left"
    assert report("run.mss") == summary
    kept = succeed("export", "run.mss", "--format", "json")
    assert "the parts before" in kept.stderr
    window = export("run.mss")
    assert window["previous_time_s"] == split(parts()[0])[0].until_ns / 1e9
    assert window["time_s"][-1] == pytest.approx(summary["wall_s"], abs=1e-6)
    assert not report("run.mss", "--from", "0")["complete"]


def test_files_of_two_runs_are_not_read_as_one():
    succeed("-o", "run.mss", "--", "true")

    assert "not parts of one run" in refusal(1, "report", KEPT, "run.mss")
