"""A damaged recording gives every intact chunk, and says what was lost."""

import functools
from itertools import accumulate
from pathlib import Path

import pytest

from harness import MSSAMPLE, actor, run
from outputs import Timeline, strict_json
from recordings import (
    HEADER_BYTES,
    KEPT,
    SAMPLES,
    STATE,
    await_frame,
    export,
    report,
    saved,
    split,
    timeline,
)

DATA = KEPT.read_bytes()
FRAMES = split(KEPT)
CHUNKS = [frame for frame in FRAMES if frame.kind == SAMPLES]
STATES = [frame for frame in FRAMES if frame.kind == STATE]


@functools.cache
def whole_timeline():
    return timeline(KEPT)


def times_of(chunks):
    return [time_ns / 1e9 for chunk in chunks for time_ns in accumulate(chunk.payload["times"])]


def flipped(*offsets):
    data = bytearray(DATA)
    for offset in offsets:
        data[offset] ^= 1
    return bytes(data)


def read(data, *flags):
    """The timeline of a damaged file, and the one warning about it."""
    result = run("export", saved(data), "--format", "json", *flags)
    assert result.returncode == 0, result.stderr
    (warning,) = result.warnings
    return Timeline([strict_json(result.stdout)]), warning


def assert_same_values(found, times):
    """Only of metrics that are never revised, since a lost chunk takes its revisions with it."""
    for metric in ("cpu.total", "memory.rss", "memory.needed", "io.write_all", "threads"):
        actual, wanted = (
            [point for point in each.series("tree", metric).points if point.time_s in times]
            for each in (found, whole_timeline())
        )
        assert actual == wanted, metric


@pytest.mark.parametrize("frame", FRAMES[2:], ids=lambda frame: str(frame.start))
def test_cut_file_gives_the_chunks_before_the_cut(frame):
    times = times_of(chunk for chunk in CHUNKS if chunk.end <= frame.start)

    for kept in (0, 1, HEADER_BYTES - 1, HEADER_BYTES, frame.end - frame.start - 1):
        found, warning = read(DATA[: frame.start + kept])
        assert found.times == times
        assert f"cut short: whatever came after {times[-1]:.2f} s is lost" in warning
    assert_same_values(found, times)
    summary = report("changed.mss")
    assert (summary["complete"], summary["exit_code"]) == (False, None)
    assert summary["samples"] == len(times)
    total_s = found.series("tree", "cpu.total").total
    assert summary["cpu"]["total_s"] == pytest.approx(total_s, abs=1e-5)


@pytest.mark.parametrize("size", [1, 15, 16, 17, FRAMES[0].end - 1])
def test_file_cut_before_its_first_frame_ends_is_refused(size):
    result = run("report", saved(DATA[:size]))

    assert result.returncode == 1
    assert "cut short" in result.stderr


def test_file_cut_before_its_first_sample_has_no_totals():
    summary = report(saved(DATA[: FRAMES[0].end]))

    assert (summary["complete"], summary["host"]) == (False, "example")
    assert summary["cpu"]["total_s"] is None
    assert export("changed.mss")["time_s"] == []


def test_zero_filled_tail_is_skipped():
    found, warning = read(DATA[: CHUNKS[3].start + 100] + bytes(100_000))

    assert found.times == times_of(CHUNKS[:3])
    assert "1 damaged chunk" in warning and "after 0.50 s is lost" in warning


@pytest.mark.parametrize("index", [1, 2, 3, 4])
@pytest.mark.parametrize("offset", [0, 13, HEADER_BYTES + 50], ids=["sync", "size", "payload"])
def test_damaged_chunk_becomes_one_sample_and_keeps_the_totals(index, offset):
    lost = CHUNKS[index]
    found, warning = read(flipped(lost.start + offset))

    intact = times_of(chunk for chunk in CHUNKS if chunk is not lost)
    assert found.times == sorted([*intact, lost.until_ns / 1e9])
    assert f"samples from {lost.after_ns / 1e9:.2f} s to {lost.until_ns / 1e9:.2f} s" in warning
    assert_same_values(found, intact)
    whole = report(KEPT)
    total_s = found.series("tree", "cpu.total").total
    assert total_s == pytest.approx(whole["cpu"]["total_s"], abs=1e-5)
    whole["losses"]["damaged_chunks"] = 1
    assert report("changed.mss") == whole | {"complete": False}


def test_two_gaps_are_both_named():
    _, warning = read(flipped(CHUNKS[1].end - 1, CHUNKS[4].end - 1))

    assert "2 damaged chunks" in warning
    assert "from 0.00 s to 0.25 s, from 0.75 s to 1.00 s" in warning


@pytest.mark.parametrize("state", STATES, ids=["opening", "middle", "last"])
def test_damaged_state_loses_no_sample(state):
    _, warning = read(flipped(state.end - 1))

    assert "1 damaged chunk" in warning and "lost the samples" not in warning
    for flags in ([], ["--from", "900ms"]):
        assert export("changed.mss", *flags) == export(KEPT, *flags)
    summary, whole = report("changed.mss"), report(KEPT)
    for key in ("cpu", "memory", "operators", "processes", "threads"):
        assert summary[key] == whole[key]


def test_run_that_is_killed_early_survives_a_damaged_opening(start):
    job = start(MSSAMPLE, "-o", "run.mss", "--", *actor("hold"))
    await_frame("run.mss", lambda frame: frame.kind == SAMPLES and frame.after_ns > 1e9)
    job.close()
    data = bytearray(Path("run.mss").read_bytes())
    data[split("run.mss")[0].end - 1] ^= 1

    assert export(saved(data)) == export("run.mss")
    assert report("changed.mss")["command"][1:] == ["hold"]


def test_zeroed_start_leaves_the_later_chunks():
    size = CHUNKS[1].start + 10
    found, warning = read(bytes(size) + DATA[size:])

    assert found.times[-19:] == times_of(CHUNKS[2:])
    assert "lost the samples from 0.00 s to 0.25 s" in warning
    assert_same_values(found, times_of(CHUNKS[2:]))


def test_window_after_a_state_does_not_read_what_lies_before_it():
    path = saved(flipped(CHUNKS[2].end - 1))
    result = run("export", path, "--format", "json", "--from", "800ms")

    assert result.stderr == ""
    assert strict_json(result.stdout) == export(KEPT, "--from", "800ms")
