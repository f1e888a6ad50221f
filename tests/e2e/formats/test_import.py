"""`mssample import`: each format, bad input, and large input."""

import gzip
import json
import os
import random
from pathlib import Path

import pytest

from formats import listed_formats, warning_of
from harness import MIB, MSSAMPLE, SANITIZED, run, run_program
from outputs import one
from profiles import (
    BASE_NS,
    TASKS,
    complete,
    events_of,
    imported,
    kineto_trace,
    lines_of,
    taskflow_json,
    taskflow_serialized,
    taskflow_tfpx,
    timed,
    written,
)
from recordings import KEPT, export, refusal, report, succeed


def test_pytorch_trace_keeps_its_clock_rank_steps_and_communication():
    path = imported(kineto_trace())
    summary, events = report(path), {event.name: event for event in events_of(path)}

    assert (summary["rank"], summary["complete"], summary["cpu"]["total_s"]) == (3, True, None)
    assert summary["events"] == {"recorded": 10, "dropped": 0}
    assert events["step"][1:3] == (BASE_NS + 1_000_001, BASE_NS + 1_900_001)
    (step,) = summary["steps"]
    assert step["step"] == 4
    assert [part["name"] for part in step["regions"]] == ["forward", "nccl:all_reduce"]
    assert {row["name"]: row["kind"] for row in summary["regions"] if row["kind"] != "region"} == {
        "cudaLaunchKernel": "api",
        "gemm": "kernel",
        "Memcpy HtoD": "copy",
        "allreduce": "communication",
    }
    wanted = {"deviceId": 1, "streamId": 20, "commName": "dp", "count": 2048}
    assert wanted.items() <= events["allreduce"].fields.items()
    assert events["gemm"].fields["correlationId"] == 9
    assert {row["ppid"] for row in summary["processes"]} == {None}


@pytest.mark.parametrize("backend", ["gloo", "nccl"])
def test_collective_on_the_host_is_communication_where_no_kernel_shows_it(backend):
    shapes = {"Input Dims": [[8, 16]], "Input type": ["float"]}
    (event,) = events_of(imported([complete(f"{backend}:all_reduce", 0, 9, **shapes)]))

    assert [event.fields[key] for key in ("kind", "commName", "count")] == [
        "Communication",
        backend,
        512,
    ]


def test_begins_pair_with_ends_and_what_is_left_out_is_said():
    def at(phase, ts, name="", tid=1, **more):
        return {"ph": phase, "ts": ts, "name": name, "pid": 1, "tid": tid} | more

    trace = [at("B", 1, "a"), at("B", 2, "b"), at("B", 2, "open", 2), at("b", 3, "io", id="0x1")]
    trace += [at("E", 4), at("E", 6), at("E", 7), at("e", 8, "io", 3, id="0x1"), at("i", 9, "ping")]
    result = succeed("import", written([*trace, at("C", 5, "heap")]), "-q", "-o", "run.mss")

    assert {(*event[:3], "unclosed" in event.fields) for event in events_of("run.mss")} == {
        ("a", 1000, 6000, False),
        ("b", 2000, 4000, False),
        ("io", 3000, 8000, False),
        ("ping", 9000, 9000, False),
        ("open", 2000, 9000, True),
    }
    for text in (result.stderr, succeed("report", "run.mss").stdout):
        assert "1 record that is no span, the first of the kind 'C'" in text
        assert "1 end with no begin" in text


EVENT = '{"ph":"X","name":"%s","ts":1,"dur":2,"pid":1,"tid":1,"args":{"x":%s}}'
AS_SAVED = {
    "gzip": gzip.compress(f"[{EVENT % ('a', 1)}]".encode()),
    "byte order mark": f"\ufeff[\r\n{EVENT % ('a', 1)}\r\n]\r\n",
    "never closed": f"[{EVENT % ('a', 1)},\n",
    "empty last event": f"[{EVENT % ('a', 1)},{{}}]",
    "NaN": f"[{EVENT % ('a', '[NaN,-Infinity,18446744073709551615]')}]",
    "Latin-1": f"[{EVENT % ('a', chr(34) + 'é' + chr(34))}]".encode("latin-1"),
    "quoted numbers": '[{"ph":"X","name":"a","ts":"1.0","dur":"2","pid":"1","tid":1e0}]',
    "huge member": f'{{"log":"{"x" * 5 * MIB}","traceEvents":[{EVENT % ("a", 1)}]}}',
}


@pytest.mark.parametrize("form", AS_SAVED)
def test_trace_as_tools_really_save_it(form):
    (event,) = events_of(imported(AS_SAVED[form]))

    assert (*event[:3], event.fields["threadId"]) == ("a", 1000, 3000, 1)


@pytest.mark.parametrize(
    "data",
    [
        taskflow_json(),
        taskflow_json()[0],
        json.dumps([{}, *taskflow_json()], sort_keys=True),
        taskflow_tfpx(),
        taskflow_serialized(),
    ],
    ids=["json", "one executor", "sorted keys", "tfpx", "serialized"],
)
def test_taskflow_profile(data):
    path = imported(data)

    assert {(*event[:3], event.fields["threadId"]) for event in events_of(path)} == {
        (name or "0_1", start * 1000, end * 1000, worker)
        for (worker, _), tasks in TASKS.items()
        for start, end, name in tasks
    }
    assert {row["name"] for row in report(path)["threads"]} == {"worker 0", "worker 2"}


def test_rotated_msmonitor_files_make_one_recording_of_their_rank():
    device = {"deviceId": 2, "streamId": 5, "correlationId": 77}
    host = {"sourceKind": "Host", "domain": "default", "id": 1, "processId": 9, "threadId": 10}
    first = lines_of(
        timed(
            "Communication", "AllReduce", 30, 61, dataType="FP16", count=8, commName="tp", **device
        ),
        timed("Kernel", "MatMul", 11, 29, type="AI_CORE", **device),
    )
    last = lines_of(
        timed("Marker", "step 12", 1, 99, **host), {"kind": "rank_device_map", "rank": 6}
    )
    names = [written(first, "msmonitor_9_1_6.jsonl"), written(last, "renamed.jsonl")]
    succeed("import", *names, "-o", "{rank}.mss")
    succeed("import", names[0], "-o", "first-{rank}.mss")
    kernel, comm, _ = events_of("6.mss")

    assert kernel.fields == json.loads(first.splitlines()[1]) | {"processId": 9}
    assert (comm.start_ns, comm.fields["commName"], comm.fields["count"]) == (
        BASE_NS + 30,
        "tp",
        16,
    )
    assert one(report("6.mss")["steps"], step=12)["pid"] == 9
    assert report("first-6.mss")["rank"] == 6
    other = written(first, "msmonitor_9_1_7.jsonl")
    assert "of rank 6 and" in refusal(1, "import", *names, other, "-o", "mixed.mss")
    succeed("import", *names, other, "--rank", "2", "-o", "given.mss")
    assert report("given.mss")["rank"] == 2


def test_imported_recording_exports_in_every_format():
    path = imported(kineto_trace())

    for name in listed_formats():
        assert succeed("export", path, "-f", name).stderr == warning_of(name), name
    assert {value for series in export(path)["series"] for value in series["values"]} == {None}


def test_own_jsonl_comes_back_the_same_with_its_losses():
    text = succeed("export", imported(kineto_trace()), "-f", "jsonl").stdout
    text = text.replace('"dropped_events","count":0', '"dropped_events","count":4')
    with open(written(text, "own.jsonl")) as file:
        assert run("import", "-", "-o", "again.mss", stdin=file).returncode == 0

    assert succeed("export", "again.mss", "-f", "jsonl").stdout == text


def test_msmonitor_records_in_one_list_and_of_several_ranks():
    ranks = [{"kind": "rank_device_map", "rank": rank} for rank in (0, 1)]
    summary = report(imported([timed("API", "a", 1, 2), *ranks]))

    assert (summary["rank"], summary["events"]["recorded"]) == (None, 1)


@pytest.mark.parametrize(
    "text",
    [
        f'{{"kind":"API","name":"startNs","startNs": {BASE_NS + 1}.0,"endNs":"{BASE_NS + 3}.0"}}',
        f'[{{"ph":"X","args":{{"ts":5}},"ts":{BASE_NS // 1000}.001,"dur":0.002}}]',
    ],
    ids=["msmonitor", "chrome"],
)
def test_wall_clock_time_with_a_decimal_point_keeps_its_nanoseconds(text):
    assert succeed("import", written(text), "-q", "-o", "run.mss").stderr == ""

    assert [event[1:3] for event in events_of("run.mss")] == [(BASE_NS + 1, BASE_NS + 3)]


def test_times_that_were_rounded_to_floats_are_said_to_be():
    record = timed("API", "a", 0, 0) | {"endNs": float(BASE_NS + 1_020_000)}

    assert "round them" in succeed("import", written(lines_of(record)), "-q", "-o", "a.mss").stderr


GOOD = EVENT % ("a", 1)
BAD = [
    ("", "in is empty"),
    ("time,name\n", "in:1:1: it is not a Chrome"),
    (KEPT.read_bytes(), "in is a recording already"),
    (f"[{GOOD}]".encode("utf-16"), "in looks like UTF-16"),
    ('{"a": 1}', "in:1:1: this object has no 'traceEvents'"),
    ("[]", "in has no spans"),
    ('[\n {"ph": X}]', "in:2:9: invalid JSON"),
    ('[\n{"ph": "', "in:2:9: the file is cut short"),
    ('[\n{"ph":"X","dur":1}]', "in:2:1: this record has no 'ts'"),
    ('[\n{"ph":"X","ts":NaN,"dur":1}]', "in:2:1: 'ts' must be a number"),
    ('[\n{"ph":"X","ts":1e300,"dur":1}]', "in:2:1: 'ts' must be within 73 years"),
    ('[\n{"ph":"X","ts":9,"dur":-5}]', "in:2:1: this span ends before it starts"),
    ("[" * 100_000, "maximum parsing depth"),
    (f"[{EVENT % ('a' * 5 * MIB, 1)}]", "in:1:2: this value is over the limit of 4 MiB"),
    (lines_of(timed("Kernel", "a", 1, 2, deviceId="x")), "in:1:1: 'deviceId' must be a whole"),
    ('[{"executor":"0","data":[{"worker":1,"data":[\n{"span":[1]}]}]}]', "in:2:1: a task needs"),
    (b"TFPX\x09" + taskflow_tfpx()[5:], "in: byte 4: it is version 9"),
]


@pytest.mark.parametrize(("data", "message"), BAD, ids=[message for _, message in BAD])
def test_bad_input_gets_its_position_and_cause_and_leaves_the_output_alone(data, message):
    Path("out.mss").write_text("earlier")

    assert message in refusal(1, "import", written(data, "in"), "-o", "out.mss")
    assert (sorted(os.listdir()), Path("out.mss").read_text()) == (["in", "out.mss"], "earlier")


def test_mistakes_on_the_command_line():
    trace, flow = written(kineto_trace()), written(taskflow_json(), "flow.json")

    assert "-o run.mss" in refusal(2, "import", trace)
    assert "--rank" in refusal(2, "import", trace, "-o", "a.mss", "--rank", "x")
    assert "/dev/stdout" in refusal(2, "import", trace, "-o", "-")
    assert "No such file" in refusal(1, "import", "absent", "-o", "a.mss")
    assert "Is a directory" in refusal(1, "import", ".", "-o", "a.mss")
    assert "is the file to import" in refusal(1, "import", trace, "-o", trace)
    assert "given twice" in refusal(1, "import", trace, f"./{trace}", "-o", "a.mss")
    assert "import them apart" in refusal(1, "import", trace, flow, "-o", "a.mss")
    assert "No space left" in refusal(1, "import", trace, "-o", "/dev/full")


def shuffled_trace(count, name):
    """Every span has a name of its own, which gives its times."""
    places = list(range(count))
    random.Random(1).shuffle(places)
    line = '{"ph":"X","name":"%d %s","ts":%d,"dur":%d,"pid":1,"tid":%d}'
    events = (line % (n, "x" * 200, n, n % 50, n % 64) for n in places)
    return written("[" + ",\n".join(events) + "]", name)


def test_spans_in_any_order_end_up_in_the_windows_that_they_end_in():
    count = 70_000  # several of the sorter's batches
    succeed("import", shuffled_trace(count, "trace.json"), "-o", "run.mss")
    events = events_of("run.mss")

    assert sorted((int(e.name.split()[0]), e.start_ns, e.end_ns) for e in events) == [
        (n, n * 1000, (n + n % 50) * 1000) for n in range(count)
    ]
    assert events_of("run.mss", "--from", "30ms", "--to", "31ms") == [
        event for event in events if 30_000_000 < event.end_ns <= 31_000_000
    ]


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_file():
    def peak_bytes(count):
        trace = shuffled_trace(count, "trace.json")
        command = (MSSAMPLE, "import", "-q", trace, "-o", f"{count}.mss")
        result = run_program("/usr/bin/time", "-f", "%M", *command)
        assert report(f"{count}.mss")["events"]["recorded"] == count
        return int(result.stderr) * 1024

    assert peak_bytes(250_000) < min(peak_bytes(50_000) + 4 * MIB, 40 * MIB)


def test_crowd_of_spans_in_one_instant_is_kept_whole():
    spans = [complete("a", 5, 0)] * 20_000
    path = imported(json.dumps([complete("first", 0, 1), *spans, complete("last", 1e9, 1)]))

    assert len(events_of(path)) == 20_002
    assert export(path)["time_s"][-1] == 1000.000001
