"""An import keeps what it can read of a damaged or disorderly file, and counts the rest."""

import gzip
import json
import random

import pytest

from outputs import one
from profiles import (
    complete,
    events_of,
    imported,
    lines_of,
    taskflow_json,
    taskflow_serialized,
    taskflow_tfpx,
    timed,
    written,
)
from recordings import report, succeed


def salvage(*files):
    """The names that were kept, and what was said. The summary must say it too."""
    said = succeed("import", *files, "-q", "-o", "run.mss").stderr
    assert said.removeprefix("mssample: ").strip() in report("run.mss")["notes"]
    return [event.name for event in events_of("run.mss")], said


def lengths(path):
    return sorted(
        (event.name, (event.end_ns - event.start_ns) // 1000) for event in events_of(path)
    )


def edge(phase, ts, name="", **more):
    return {"ph": phase, "ts": ts, "name": name, "cat": "c", "pid": 1, "tid": 1} | more


def text_of(name, ts=1, dur=1):
    return f'{{"ph":"X","name":"{name}","ts":{ts},"dur":{dur},"args":{{"a":[{{"b":1}},{{}}]}}}}'


BROKEN = {
    "backslash": text_of(r"lib\model.py"),
    "two quotes": text_of('f("x")'),
    "one quote": text_of('5" disk'),
    "quoted brace": text_of('a"}]"b'),
    "newline": text_of("a\nb"),
    "negative length": text_of("a", dur=-1700),
    "no time": text_of("a", ts="null"),
    "no object": "7",
}


@pytest.mark.parametrize("joint", [",", ",\n"])
@pytest.mark.parametrize("fault", BROKEN)
def test_bad_events_are_counted_and_all_around_them_is_kept(fault, joint):
    bad = BROKEN[fault]
    events = joint.join([bad, text_of("a", 1), bad, bad, text_of("b", 2), bad, text_of("c", 3)])
    names, said = salvage(written(f'{{"traceEvents":[{events}],"distributedInfo":{{"rank":5}}}}'))

    assert names == ["a", "b", "c"]
    assert "rank 5. Left out 4 records that could not be read. The first fault: profile" in said


def test_bad_last_event_does_not_take_what_follows_the_list():
    events = f"{text_of('a')},{BROKEN['backslash']}"
    _, said = salvage(written(f'{{"traceEvents":[{events}\n],"distributedInfo":{{"rank":5}}}}'))

    assert "rank 5. Left out 1 record that could not be read. The first" in said


TWO = f"{text_of('a', 1)},\n{text_of('b', 2)}"
CUT = {
    "the file is cut short": (f'{{"traceEvents":[{TWO},\n{{"ph": "', 2),
    "expected the end of the file": (f"[{TWO}]\n[]", 2),
    "its gzip data is cut short": (gzip.compress(f"[{TWO}]".encode())[:-7], 2),
    "cut short in a task": (taskflow_tfpx()[:-3], 3),
    "name lies outside the table": (taskflow_tfpx()[:-5] + b"\xff\0\0\0\x21", 3),
    "more follows the last executor": (taskflow_serialized() + b"x", 4),
    "cut short": (json.dumps(taskflow_json())[:-30], 3),
}


@pytest.mark.parametrize("cause", CUT)
def test_file_is_kept_as_far_as_it_can_be_read(cause):
    data, count = CUT[cause]
    names, said = salvage(written(data))

    assert len(names) == count
    assert "1 file could not be read to the end" in said and cause in said


def test_rotated_files_that_are_cut_or_empty_leave_the_rest():
    kinds = ["API", "AclAPI", "NodeAPI", "RuntimeAPI"]
    whole = lines_of(*(timed(kind, kind, at, at + 1) for at, kind in enumerate(kinds)))
    holed = '{"kind":"API","na\n' + lines_of(timed("API", "last", 8, 9)) + '{"kind":"API","na'
    parts = ['{"ki', "", whole, holed]
    names, said = salvage(
        *(written(part, f"msmonitor_9_{i}_0.jsonl") for i, part in enumerate(parts))
    )

    assert names == [*kinds, "last"]
    assert {row["kind"] for row in report("run.mss")["regions"]} == {"api"}
    assert "Left out 2 records that could not be read. 2 files could not be read" in said


def test_ranges_that_share_an_id_pair_by_name():
    trace = [edge("b", 0, "load", id=5), edge("b", 1, "save", id=5), edge("b", 3, "inner", id=5)]
    trace += [edge("e", 2, "load", id=5), edge("e", 7, id=5), edge("e", 9, "save", id=5)]

    assert lengths(imported(trace)) == [("inner", 4), ("load", 2), ("save", 8)]


def test_begins_and_ends_pair_by_time_in_any_order():
    trace = [edge("B", 0, "outer"), edge("B", 1, "inner"), edge("E", 3), edge("E", 9)]
    trace += [edge("S", 1, "tap", id=5), edge("F", 5, "tap", id=5, tid=2)]

    for seed in range(4):
        random.Random(seed).shuffle(trace)
        assert lengths(imported(trace)) == [("inner", 2), ("outer", 9), ("tap", 4)]


def test_time_zero_is_left_out_only_far_from_the_rest():
    far = 1_700_000_000_000_000
    names, said = salvage(written([complete("a", far, 10_000), complete("lost", 0, far)]))

    assert (names, report("run.mss")["wall_s"]) == (["a"], 0.01)
    assert "1 span at time 0" in said
    assert len(events_of(imported([complete("a", 0, 1), complete("b", 9e7, 1)]))) == 2


def test_older_taskflow_profile():
    text = json.dumps(taskflow_json()).replace('"span"', '"timeRange"')

    assert ("outer", 295) in lengths(imported(text))


@pytest.mark.parametrize("window", [[], ["--from", "0s"]])
def test_largest_of_too_many_names_are_kept(window):
    spans = [(f"small {n}", 10 + n % 7) for n in range(3000)]
    spans += [("long", 5000), *[("frequent", 2)] * 1000]
    trace = [complete(name, at * 10_000, dur) for at, (name, dur) in enumerate(spans)]
    rows = report(imported(json.dumps(trace)), *window)["regions"]

    assert len(rows) == 1001
    assert sum(row["count"] for row in rows) == len(spans)
    assert sum(row["wall_s"] for row in rows) == pytest.approx(sum(d for _, d in spans) / 1e6)
    assert [row["name"] for row in rows[:2]] == ["long", "frequent"]
    assert rows[0]["wall_s"] == 0.005 and "partial" not in rows[0]
    assert 980 < one(rows, name="frequent", partial=True)["count"] < 1000
