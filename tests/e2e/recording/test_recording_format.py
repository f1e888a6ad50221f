"""The format: what its page says, what it must keep reading, and what it refuses."""

import os
import struct

import pytest

import recordings
from harness import MIB, MSSAMPLE, SANITIZED, actor, run_program
from outputs import one, strict_json
from recordings import (
    KEPT,
    PREAMBLE,
    SAMPLES,
    STATE,
    Frame,
    export,
    join,
    refusal,
    report,
    saved,
    split,
    succeed,
    timeline,
)


def test_kept_version_1_file_has_its_known_summary():
    summary = report(KEPT)

    assert (summary["host"], summary["command"][0]) == ("example", "./actor")
    assert summary["start_unix_ns"] == "1798200583652922538"
    assert (summary["complete"], summary["exit_code"]) == (True, 0)
    assert (summary["wall_s"], summary["samples"]) == (1.199245, 25)
    assert (summary["cpu"]["total_s"], summary["cpu"]["wait_s"]) == (0.501647, 0.678324)
    assert (summary["memory"]["peak_bytes"], summary["limits"]["cpus"]) == (35106816, 1)
    assert one(summary["operators"], id=7, name="decode", tasks=2)["cpu_s"] == 0.30442
    assert one(summary["processes"], pid=10, ppid=6, name="loader")["write_all_bytes"] == 4 * MIB
    assert one(summary["threads"], tid=7, pid=6, name="decode-1")["cpu_s"] == 0.150056


def test_kept_version_1_file_has_its_known_series():
    whole = timeline(KEPT)

    assert (len(whole.times), whole.times[5], whole.times[-1]) == (25, 0.251363267, 1.199245728)
    child = whole.series("process", "cpu.total", name="loader")
    assert [point.time_s for point in child.points] == whole.times[3:15]
    assert child.total == pytest.approx(0.148943, abs=1e-6)
    assert whole.series("operator", "cpu.wait", id=7).total == pytest.approx(0.490525, abs=1e-6)
    assert max(whole.series("tree", "memory.rss").known) == 36167680


def test_reader_from_the_page_agrees_on_the_kept_file():
    columns = [each for frame in split(KEPT) for each in frame.payload.get("columns", [])]
    assert any(offset < 0 for _, _, offset, *_ in columns), "it has no revision"

    recordings.assert_doc_reader_agrees(export(KEPT), KEPT)


def test_reader_from_the_page_agrees_on_a_new_recording():
    script = "repeat 3 [ fork [ touch 4 burn 30 write 1 ] thread [ burn 30 name late ] join wait ]"
    succeed("-i", "20ms", "--per-cpu", "-o", "run.mss", "--", *actor(script))

    recordings.assert_doc_reader_agrees(export("run.mss"), "run.mss")


def test_frames_pair_the_wall_clock_with_the_monotonic_one():
    succeed("-o", "run.mss", "--", "true")

    opening, samples, *_ = split("run.mss")
    run, (monotonic_ns, unix_ns) = opening.payload["run"], samples.payload["clock"]
    assert monotonic_ns > run["start_ns"]
    assert unix_ns - monotonic_ns == pytest.approx(run["start_unix_ns"] - run["start_ns"], abs=2e9)


def add_frames(frames):
    for frame in list(frames):
        event = Frame(99, frame.until_ns, frame.until_ns, b"not msgpack \xc1")
        frames.insert(frames.index(frame) + 1, event)


def add_keys_and_items(frames):
    for frame in frames:
        for known in (frame.payload, frame.payload.get("run", {}), *metrics_of(frame)):
            known |= {"later": {"deep": [1.5, b"x"]}}
        frame.payload.get("ledger", {})["fpgas"] = [[900, "fpga"]]
        for entity in frame.payload.get("entities", []):
            entity.append("later")


def add_scope_and_metric(frames):
    """The new metric takes place 0, so every other one moves."""
    for frame in frames:
        payload = frame.payload
        if frame.kind == SAMPLES:
            for column in payload["columns"]:
                column[1] += 1
            payload["entities"].append([900, "fpga", 0, 0, "card", 0, None])
            payload["columns"] += [[900, 0, 0, 0, 5], [900, 1, 0, 0, 5], [2, 0, 0, 0, 5]]
            continue
        payload["metrics"].insert(0, {"name": "fpga.busy", "scopes": ["fpga", "tree"]})
        for values in (entity[7] for entity in payload.get("entities", [])):
            values[::3] = [metric + 1 for metric in values[::3]]
            values += [0, 5, 0]
        for totals in (row[7] for rows in payload.get("ledger", {}).values() for row in rows):
            totals[::2] = [metric + 1 for metric in totals[::2]]


def metrics_of(frame):
    return frame.payload.get("metrics", [])


@pytest.mark.parametrize("extend", [add_frames, add_keys_and_items, add_scope_and_metric])
def test_reader_skips_what_it_does_not_know(extend):
    frames = split(KEPT)
    extend(frames)
    path = saved(join(frames))

    assert succeed("report", path).stderr == ""
    assert report(path) == report(KEPT)
    assert export(path) == export(KEPT)
    assert export(path, "--from", "900ms") == export(KEPT, "--from", "900ms")


def test_metric_that_the_file_lacks_is_null():
    frames = split(KEPT)
    for metric in (each for frame in frames for each in metrics_of(frame)):
        metric["name"] = metric["name"].replace("cpu.wait", "retired")
    path = saved(join(frames))

    assert report(path)["cpu"]["wait_s"] is None
    assert timeline(path).series("tree", "cpu.wait").known == []


def state(payload, **sizes):
    return PREAMBLE + Frame(STATE, -1, -1, payload).encode(**sizes)


REFUSED = {
    "empty": (b"", "is empty"),
    "text": (b"interval: 100ms\n" * 9, "not an mssample recording"),
    "zeros": (bytes(4096), "not an mssample recording"),
    "newlines changed": (KEPT.read_bytes().replace(b"\r\n", b"\n"), "not an mssample recording"),
    "later version": (PREAMBLE[:12] + struct.pack("<I", 2) + KEPT.read_bytes()[16:], "version 2"),
    "huge raw size": (state({}, raw_bytes=0xFFFFFFFF), "limit is 64"),
    "huge packed size": (state({}, packed_bytes=0xFFFFFFFF), "limit is 64"),
    "understated size": (state(bytes(80 * MIB), raw_bytes=100), "declared size"),
    "huge array": (state(b"\xdd\xff\xff\xff\xff"), "declares more than"),
    "huge string": (state(b"\xdb\xff\xff\xff\xff"), "declares more than"),
    "many objects": (state(b"\xdd\x00\x80\x00\x00" + bytes(8 * MIB)), "declares more than"),
    "deep nesting": (state(b"\x91" * 100000 + b"\x00"), "not valid msgpack"),
    "backward times": (PREAMBLE + Frame(STATE, 5, 1, {}).encode(), "impossible time"),
}


@pytest.mark.parametrize("case", REFUSED)
def test_bad_file_is_refused_in_one_line_and_little_memory(case):
    data, cause = REFUSED[case]
    limit = () if SANITIZED else ("prlimit", f"--data={32 * MIB}")

    for command in (["report"], ["export", "-o", "out.csv"]):
        result = run_program(*limit, MSSAMPLE, *command, saved(data, "bad.mss"))
        assert (result.returncode, result.stdout) == (1, "")
        (line,) = result.stderr.splitlines()
        assert "bad.mss" in line and cause in line
    assert os.listdir() == ["bad.mss"]


def test_huge_file_of_another_kind_is_refused_unread():
    with open("huge", "wb") as sparse:
        sparse.truncate(1 << 40)

    assert "not an mssample recording" in refusal(1, "report", "huge")


def test_what_is_no_file_is_refused_without_waiting():
    os.mkfifo("pipe")

    assert "not a regular file" in refusal(1, "report", "pipe")
    assert "folder" in refusal(1, "report", ".")
    assert "No such file" in refusal(1, "report", "missing.mss")


def test_text_in_a_file_cannot_drive_the_terminal():
    frames = split(KEPT)
    last = frames[-1].payload
    evil = "a\x1b[2J\nb"
    last["run"] |= {"command": [evil], "notes": [[evil, False], [evil + "!", True]]}
    for entity in last["entities"]:
        entity[4] = evil
    path = saved(join(frames))

    for flags in ([], ["--compare", KEPT], ["--json"]):
        result = succeed("report", path, *flags)
        assert "[2J" in result.stdout and "\x1b" not in result.stdout + result.stderr
    assert strict_json(result.stdout)["command"] == [evil]
