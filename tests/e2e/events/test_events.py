"""Events from a C program, on their way to the summary, the recording and JSON Lines."""

import os
import re
import time
from pathlib import Path

import pytest

import doc_reader
from harness import MIB, MSSAMPLE, WORKLOADS, run, run_program, wait_until
from outputs import one, read_summary, strict_json
from recordings import report, succeed

EMIT = WORKLOADS / "emit"
CLOSING = ["dropped_events", "rank_device_map", "parallel_group_info"]
FLOOD_MARKS = 400000
CROWD_EVENTS = 5 * 2000 + 1


def emit(scenario, config="", code=0, interval="20ms"):
    Path("config.yaml").write_text(config)
    flags = ["-c", "config.yaml", "-i", interval, "-o", "run.mss", "--summary", "s.json"]
    result = run(*flags, "--", EMIT, scenario)
    assert result.returncode == code, result.stderr
    return read_summary("s.json"), result


def lines_of(text):
    return [strict_json(line) for line in text.splitlines()]


def exported():
    return lines_of(succeed("export", "run.mss", "-f", "jsonl").stdout)


def test_regions_have_their_counts_times_and_own_cpu():
    summary, result = emit("steps")
    work, wait = (one(summary["regions"], name=name) for name in ("work", "wait"))

    assert {row["name"] for row in summary["regions"]} == {"wait", "work", "inner", "allreduce"}
    assert (work["count"], work["domain"], work["unclosed"]) == (5, "model", 0)
    assert 0.1 <= work["wall_s"] <= int(result.stdout) / 1e9
    assert work["cpu_s"] == pytest.approx(0.1, abs=0.015)
    assert 0.02 <= work["min_s"] <= work["p50_s"] <= work["p99_s"] <= work["max_s"]
    assert wait["wall_s"] >= 0.05 and wait["cpu_s"] < 0.015
    assert one(summary["regions"], kind="communication", domain="dp0")["bytes"] == 5 * 4096
    assert summary["events"] == {"recorded": 26, "dropped": 0}
    assert re.search(r"^work +5 ", result.stderr, re.MULTILINE)
    assert report("run.mss") == summary


def test_step_is_split_among_its_outermost_regions():
    summary, _ = emit("steps")

    assert sorted(step["step"] for step in summary["steps"]) == [10, 11, 12, 13, 14]
    for step in summary["steps"]:
        parts = {part["name"]: part["wall_s"] for part in step["regions"]}
        assert set(parts) == {"wait", "work", "allreduce"}
        assert 0.03 <= sum(parts.values()) <= step["wall_s"] + 1e-9


def test_region_has_the_memory_that_was_sampled_while_it_was_open():
    summary, _ = emit("memory")
    small, large = (one(summary["regions"], name=name) for name in ("small", "large"))

    assert large["peak_bytes"] >= 64 * MIB
    assert small["peak_bytes"] < large["peak_bytes"] - 48 * MIB
    after = one(summary["regions"], name="after")
    assert after["peak_bytes"] < summary["memory"]["peak_bytes"] - 100 * MIB


def test_every_thread_and_forked_child_is_heard_once():
    summary, _ = emit("crowd", "event_buffer: 4MiB")

    assert summary["events"] == {"recorded": CROWD_EVENTS, "dropped": 0}
    assert one(summary["regions"], name="around")["count"] == 1
    pairs = [line for line in exported() if line.get("name") == "pair"]
    assert len({line["processId"] for line in pairs}) == 2
    assert len({line["threadId"] for line in pairs}) == 5


def test_full_ring_drops_and_counts():
    summary, result = emit("crowd", "event_buffer: 4KiB", interval="1h")
    events = summary["events"]

    assert events["dropped"] > 0 and events["recorded"] > 0
    assert events["dropped"] + events["recorded"] == CROWD_EVENTS
    assert one(exported(), kind="dropped_events")["count"] == events["dropped"]
    assert "dropped" in result.stderr


def flood_config():
    """A queue that holds the whole flood, and rings that hold an eighth of it."""
    shm = os.statvfs("/dev/shm")
    if shm.f_bavail * shm.f_frsize < 1100 * MIB:
        pytest.skip("needs over 1 GiB free in /dev/shm")
    return "{event_buffer: 32MiB, memory_limit: 8MiB, sync: off}"


def assert_flood_is_recorded(summary):
    assert summary["events"] == {"recorded": FLOOD_MARKS, "dropped": 0}
    assert summary["losses"]["unwritten_events"] == 0
    assert one(report("run.mss", "--from", "0")["marks"], name="flood")["count"] == FLOOD_MARKS


def test_flood_that_waits_at_the_end_is_all_written():
    summary, _ = emit("flood", flood_config(), interval="1h")

    assert_flood_is_recorded(summary)


def test_flood_leaves_its_queue_no_faster_than_it_is_written(start):
    Path("config.yaml").write_text(flood_config())
    flags = ["-c", "config.yaml", "-o", "run.mss", "--summary", "s.json"]
    job = start(MSSAMPLE, *flags, "--", EMIT, "flood-and-stay")

    def recorded():
        result = run("report", "--json", "run.mss")
        return result.returncode == 0 and (strict_json(result.stdout)["events"] or {}).get(
            "recorded"
        )

    wait_until(lambda: recorded() == FLOOD_MARKS, "the flood")
    job.release()
    assert job.wait() == 0
    assert_flood_is_recorded(read_summary("s.json"))


def test_nested_samplers_each_get_every_event():
    inner = [MSSAMPLE, "-q", "--summary", "inner.json", "--", EMIT, "steps"]
    assert run("--summary", "outer.json", "--", *inner).returncode == 0

    for name in ("inner.json", "outer.json"):
        assert read_summary(name)["events"] == {"recorded": 26, "dropped": 0}


def test_range_ends_on_another_thread_and_what_is_left_open_is_flagged():
    summary, result = emit("range")

    assert one(summary["regions"], name="batch", kind="range", unclosed=0)["wall_s"] >= 0.02
    flagged = {line["name"] for line in exported() if line.get("unclosed")}
    assert flagged == {"never ended", "left by a thread"}
    assert "2 left open" in result.stderr


def test_what_a_killed_process_wrote_is_kept():
    summary, _ = emit("crash", code=137, interval="1h")

    assert one(summary["regions"], name="pair")["count"] == 2000
    assert one(summary["regions"], name="fatal")["unclosed"] == 1


def test_regions_past_the_deepest_level_are_counted_and_a_spare_end_is_harmless():
    summary, _ = emit("deep")

    assert summary["events"] == {"recorded": 64, "dropped": 6}
    assert one(summary["regions"], name="level")["unclosed"] == 0


def test_threads_join_an_operator_by_name():
    summary, _ = emit("join")

    assert one(summary["operators"], name="stage", tasks=2)["cpu_s"] == pytest.approx(0.2, abs=0.04)


@pytest.mark.parametrize("value", ["", "/no/such/folder.1024", ":::.0:.-4", "x" * 9000])
def test_program_runs_alike_with_no_sampler(value):
    result = run_program(EMIT, "crowd", env=os.environ | {"MSSAMPLE_EVENTS": value})

    assert (result.returncode, result.stderr, os.listdir()) == (0, "", [])


@pytest.mark.parametrize("damage", ["truncate -s 0", "shred -n 1"])
def test_damaged_ring_is_a_counted_loss_and_the_folder_is_removed(damage):
    script = (
        f'kill -STOP $PPID; {EMIT} deep; {damage} "$MSSAMPLE_EVENTS"/ring-*; '
        'kill -CONT $PPID; echo "$MSSAMPLE_EVENTS"'
    )
    result = run("--summary", "s.json", "--", "sh", "-c", script)

    assert result.returncode == 0
    assert read_summary("s.json")["events"]["dropped"] > 0
    assert "events are lost" in result.stderr
    assert not Path(result.stdout.strip()).exists()


def test_jsonl_has_msmonitors_keys_on_the_wall_clock():
    before_ns = time.time_ns()
    summary, _ = emit("steps")
    lines = exported()
    timed = {"kind", "name", "startNs", "endNs"}

    assert [line["kind"] for line in lines[-3:]] == CLOSING
    work = one(lines, name="work", id=3)
    assert set(work) == timed | {"sourceKind", "domain", "id", "processId", "threadId"}
    assert (work["kind"], work["sourceKind"], work["domain"]) == ("Marker", "Host", "model")
    assert before_ns < work["startNs"] < work["endNs"] < time.time_ns()
    mark = one(lines, name=summary["marks"][0]["name"])
    assert mark["startNs"] == mark["endNs"] and mark["name"].startswith('say "done"')
    comm = next(line for line in lines if line["kind"] == "Communication")
    assert set(comm) >= timed | {"deviceId", "streamId", "dataType", "algType", "correlationId"}
    assert (comm["commName"], comm["count"]) == ("dp0", 4096)
    assert "dp0" in strict_json(lines[-1]["value"])


def test_jsonl_dump_rotates_and_equals_the_export():
    emit("steps", "dumps: [{format: jsonl, every: 40ms, dir: d, lines: 7}]")
    files = sorted(Path("d").iterdir())
    parts = [lines_of(path.read_text()) for path in files]

    assert all(re.fullmatch(r"msmonitor_\d+_\d{17}_-1\.jsonl", path.name) for path in files)
    assert [len(part) for part in parts] == [7, 7, 7, 7, 1]
    assert [line for part in parts for line in part] == exported()


def test_jsonl_dump_keeps_its_newest_files():
    emit("steps", "dumps: [{format: jsonl, every: 40ms, dir: d, lines: 7, keep: 2}]")
    kept = [line for path in sorted(Path("d").iterdir()) for line in lines_of(path.read_text())]

    assert kept == exported()[-8:]


def test_reader_from_the_page_finds_the_same_events():
    emit("crowd", "event_buffer: 4MiB")
    read = [event[2:] for event in doc_reader.events(Path("run.mss").read_bytes())]

    assert len(read) == CROWD_EVENTS
    assert read == [
        (line["name"], line["endNs"] - line["startNs"], line["threadId"])
        for line in exported()[:-3]
    ]
