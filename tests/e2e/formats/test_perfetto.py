"""The Perfetto format and --merge, as Perfetto's trace processor reads them."""

import gzip
import json
import random
import sys
from pathlib import Path

import pytest

from harness import BUILD, SANITIZED
from outputs import dump_files, strict_json
from perfetto import Trace
from profiles import (
    BASE_NS,
    complete,
    events_of,
    imported,
    kineto_trace,
    lines_of,
    taskflow_json,
    timed,
    written,
)
from recordings import KEPT, config, refusal, split, succeed, timeline

needs_library = pytest.mark.skipif(SANITIZED, reason="Python can't load a sanitized library")
KEPT_RUN = split(KEPT)[0].payload["run"]


def trace_of(path, *flags):
    succeed("export", path, "--format", "perfetto", "-o", "trace.json", *flags)
    return Trace("trace.json")


def merged(path, trace, *flags):
    result = succeed("export", path, "--merge", written(trace, "theirs"), "-o", "both.json", *flags)
    return strict_json(Path("both.json").read_bytes()), result.stderr


def test_spans_nest_on_their_threads_and_each_stream_has_a_track():
    host = {"sourceKind": "Host", "processId": 9, "threadId": 9}
    kernels = [(9, 0, 7), (9, 0, 8), (9, 1, 7), (10, 0, 7)]
    records = lines_of(
        timed("Marker", 'in"ner\\', 0, 290, **host),
        timed("Marker", "outer", 0, 1000, **host),
        timed("Marker", "step 1", 500, 2000, **host),
        timed("Marker", "ping", 1500, 1500, **host),
        *(timed("Kernel", "k", 5, 9, processId=p, deviceId=d, streamId=s) for p, d, s in kernels),
    )
    trace = trace_of(imported(records))

    assert {each[:4] for each in trace.slices if each.name != "k"} == {
        ("outer", 0, 1000, 0),
        ('in"ner\\', 0, 290, 1),
        ("step", 500, 1500, 0),
        ("ping", 1500, 0, 0),
    }
    assert {(each.process, each.thread, each.depth) for each in trace.named("k")} == {
        (f"device {device}", f"stream {stream} of pid {pid}", 0) for pid, device, stream in kernels
    }


def test_spans_that_overlap_without_nesting_all_keep_their_times():
    rng = random.Random(1)
    spans = [complete(str(n), rng.randrange(400) * 5, rng.randrange(900)) for n in range(2000)]
    path = imported([complete("first", 0, 1), *spans])
    trace = trace_of(path)

    assert sorted(each[:3] for each in trace.slices) == sorted(
        (event.name, event.start_ns, event.end_ns - event.start_ns) for event in events_of(path)
    )
    around = {}
    for each in trace.slices:
        end_ns = around[each.track, each.depth] = each.start_ns + each.length_ns
        assert each.depth == 0 or end_ns <= around[each.track, each.depth - 1], each


def test_workers_of_the_same_number_in_two_executors_stay_apart():
    (first,) = taskflow_json()
    trace = trace_of(imported([first, first | {"executor": "1"}]))

    assert {(each.process, each.thread, each.depth) for each in trace.named("inner")} == {
        ("executor 0", "worker 0", 1),
        ("executor 1", "worker 0", 1),
    }
    assert {each.process for each in trace.named("käse")} == {"executor 0", "executor 1"}


MARKS = """
import ctypes, sys, time
for n in range(10):
    ctypes.CDLL(sys.argv[1]).mss_mark(b"%d" % n)
    time.sleep(0.02)
"""


@needs_library
def test_dumps_are_windows_that_hold_each_event_once():
    dumps = [{"format": "perfetto", "every": "20ms", "dir": "dumps"}]
    job = ["--", sys.executable, "-c", MARKS, BUILD / "libmssample.so"]
    succeed(*config(interval="20ms", dumps=dumps), "-q", *job)
    traces = [strict_json(path.read_bytes()) for path in dump_files("dumps", "perfetto")]

    assert len(traces) > 1
    marks = [e["name"] for trace in traces for e in trace["traceEvents"] if e["ph"] == "i"]
    assert marks == [str(n) for n in range(10)]


def test_merge_copies_the_trace_and_puts_the_run_on_its_clock():
    theirs = kineto_trace(KEPT_RUN["start_unix_ns"] - 500_007)
    both, said = merged(KEPT, gzip.compress(json.dumps(theirs).encode()))
    trace, tree = Trace("both.json"), timeline(KEPT).series("tree", "cpu.total").points

    assert said == ""
    assert both | {"traceEvents": both["traceEvents"][: len(theirs["traceEvents"])]} == theirs
    assert trace.named("gemm")[0][1:3] == (1_120_000, 200_000)
    first = trace.tracks["mssample tree", "cpu.total percent"][0]
    assert first == (round(tree[0].time_s * 1e9) + 500_007, tree[1].value)


@pytest.mark.parametrize("clock", ["start_unix_ns", "start_ns"])
def test_merge_knows_the_wall_clock_and_the_monotonic_one(clock):
    start_us = KEPT_RUN[clock] / 1000
    both, said = merged(KEPT, [complete("a", int(start_us) + 1000, 5)])
    times = [event["ts"] for event in both["traceEvents"] if event["ph"] == "C"]

    assert said == ""
    assert min(times) - start_us == pytest.approx(timeline(KEPT).times[0] * 1e6, abs=1.5)


def test_merge_lines_up_by_a_name_that_both_have_equally_often():
    ours = [complete(name, 100 + 10 * n, 5) for n, name in enumerate("aabab")]
    both, said = merged(
        imported(ours), [complete("a", 7010, 5), complete("b", 7020, 1), complete("b", 7040, 1)]
    )

    assert "lined up by the start of 'b'" in said
    assert [e["ts"] for e in both["traceEvents"][3:] if e["name"] == "a"] == [7000, 7010, 7030]


def test_merge_says_when_it_cannot_tell_the_clock_or_the_times_are_apart():
    bare = written([complete("a", 10, 5)])

    assert "--trace-start 2.5s" in refusal(1, "export", KEPT, "--merge", bare, "-o", "both.json")
    assert not Path("both.json").exists()
    both, said = merged(KEPT, [complete("a", 10, 5)], "--trace-start", "0.5s")
    assert "before the trace's time 0" in said
    assert max(e.get("ts", 0) for e in both["traceEvents"]) == pytest.approx(700_000, abs=2000)
    assert "before the recording" in merged(KEPT, kineto_trace(BASE_NS))[1]


@pytest.mark.parametrize(
    ("code", "flags", "message"),
    [
        (2, ["-f", "csv", "--merge", "a"], "--merge goes with --format perfetto"),
        (2, ["-f", "perfetto", "--trace-start", "1s"], "--trace-start goes with --merge"),
        (2, ["--merge", "a", "--redact"], "--redact can't clean"),
        (1, ["--merge", "absent"], "No such file"),
        (1, ["--merge", "cut"], "cut:1:18: the file is cut short"),
        (1, ["--merge", "a", "-o", "a"], "is the trace itself"),
    ],
)
def test_merge_refuses(code, flags, message):
    written([complete("a", 10, 5)], "a")
    written('{"traceEvents":[{', "cut")

    assert message in refusal(code, "export", KEPT, "-o", "out.json", *flags)


TORCH_JOB = """
import ctypes, sys, time, torch, torch.distributed as dist
from torch.profiler import profile, record_function, schedule

mss = ctypes.CDLL(sys.argv[1])
dist.init_process_group("gloo", store=dist.HashStore(), rank=0, world_size=1)
x = torch.ones(64, 64)
save = lambda profiler: profiler.export_chrome_trace("torch.json")
with profile(schedule=schedule(wait=0, warmup=1, active=3, repeat=1), on_trace_ready=save) as p:
    for step in range(4):
        if step == 2:
            with record_function("sync"):
                mss.mss_mark(b"sync")
        mss.mss_region_begin(b"ours")
        with record_function("theirs"):
            time.sleep(0.1)
        mss.mss_region_end()
        dist.all_reduce(x @ x)
        p.step()
"""


@needs_library
def test_real_pytorch_trace_merges_and_imports():
    succeed("-q", "-o", "run.mss", "--", sys.executable, "-c", TORCH_JOB, BUILD / "libmssample.so")
    trace = trace_of("run.mss", "--merge", "torch.json")
    ours, theirs = trace.named("ours")[-3:], trace.named("theirs")

    assert len(theirs) == 3
    for outer, inner in zip(ours, theirs, strict=True):
        assert 0 < inner.start_ns + inner.length_ns / 2 - outer.start_ns < outer.length_ns
    assert ("mssample tree", "cpu.total percent") in trace.tracks

    events = events_of(imported(Path("torch.json").read_bytes()))
    assert len([event for event in events if event.name == "step"]) == 3
    assert {e.fields["kind"] for e in events if e.name == "gloo:all_reduce"} == {"Communication"}
