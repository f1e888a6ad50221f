"""A made-up run of minutes, so that the reader must let go of samples as it goes."""

import random
from itertools import pairwise

import pytest

import recordings
from outputs import Timeline
from recordings import KEPT, SAMPLES, Frame, export, join, report, saved, split, timeline

INTERVAL_NS = 250_000_000
CHUNK_SAMPLES, CHUNKS = 10, 70
REVISED_SAMPLES = 100  # with the chunk's own, just under the 30 s that the format allows
TREE = 2


def make_run():
    """A tree whose wait is revised in every chunk, and a thread that lives into the next."""
    opening = split(KEPT)[0]
    place = {}
    for number, metric in enumerate(opening.payload["metrics"]):
        place.setdefault(metric["name"], number)
    chance = random.Random(1)
    frames, waits, rss = [opening], [], -1
    for index in range(CHUNKS):
        first, uid = index * CHUNK_SAMPLES, 100 + index
        start = max(1, first - REVISED_SAMPLES)
        waits += [0] * CHUNK_SAMPLES
        waits[start:] = [wait + chance.randrange(999) for wait in waits[start:]]
        sizes = [rss, *(chance.randrange(1 << 40) for _ in range(CHUNK_SAMPLES))]
        rss = sizes[-1]
        entities = [
            [TREE, "tree", 0, 0, "tree", 0, None],
            [uid, "thread", 7, 6, "t", first + 3, None],
        ]
        if index:
            entities.append([uid - 1, "thread", 7, 6, "t", first - 7, first - 1 + index % 5])
        columns = [
            [TREE, place["cpu.wait"], start - first, sum(waits[:start]), *waits[start:]],
            [TREE, place["memory.rss"], 0, sizes[0], *(b - a for a, b in pairwise(sizes))],
            [uid, place["cpu.total"], 3, 0, *[1000] * 7],
        ]
        times = [first * INTERVAL_NS] + [INTERVAL_NS] * (CHUNK_SAMPLES - 1)
        payload = {"first": first, "times": times, "entities": entities, "columns": columns}
        frames.append(Frame(SAMPLES, max(-1, times[0] - INTERVAL_NS), sum(times), payload))
    return join(frames), sum(waits) / 1e6


DATA, WAIT_S = make_run()


def test_export_equals_the_reader_from_the_page():
    path = saved(DATA)

    recordings.assert_doc_reader_agrees(export(path), path)


def test_windows_wait_for_their_revisions_and_add_up():
    path = saved(DATA)
    spans = [("--from", a, "--to", b) for a, b in pairwise(["0", "10s", "64s", "131.1s", "1h"])]

    pieces, whole = Timeline([export(path, *span) for span in spans]), timeline(path)
    assert {(s.about["uid"], s.about["metric"]): s.points for s in pieces.select()} == {
        (s.about["uid"], s.about["metric"]): s.points for s in whole.select()
    }
    assert sum(report(path, *span)["cpu"]["wait_s"] for span in spans) == pytest.approx(WAIT_S)
    assert report(path)["cpu"]["wait_s"] == WAIT_S


@pytest.mark.parametrize("step", ["600ms", "45s"])
def test_step_keeps_totals_and_peaks(step):
    path = saved(DATA)
    coarse, fine = timeline(path, "--step", step), timeline(path, "--metric", "memory.rss")

    assert coarse.series("tree", "cpu.wait").total == pytest.approx(WAIT_S, rel=1e-5)
    threads = coarse.select(scope="thread", metric="cpu.total")
    assert [thread.total for thread in threads] == pytest.approx([0.007] * CHUNKS, abs=3e-5)
    sizes = fine.series("tree", "memory.rss")
    for before, point in pairwise(coarse.series("tree", "memory.rss").points):
        assert point.value == max(sizes.between(before.time_s, point.time_s).known)
