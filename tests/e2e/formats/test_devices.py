"""How devices spent their time, what steps launched, and launch_bound, from made-up traces."""

import json
import random
from pathlib import Path

import pytest

from cuda import needs_adapter
from cuda import trace as trace_cuda
from outputs import one
from profiles import call, complete, imported, lines_of, on_device, step, timed
from recordings import report, succeed

PARTS = ("computing", "communication", "overlapped", "copying", "idle")


def microseconds(device):
    return {part: round(device[f"{part}_s"] * 1e6) for part in PARTS}


def counted(spans, start, end):
    """The parts, a microsecond at a time."""
    kernel, comm, copy = (
        {at for kind, ts, dur in spans if kind == wanted for at in range(ts, ts + dur)}
        for wanted in ("gemm", "ncclKernel", "Memcpy")
    )
    busy = kernel | comm | copy
    whole = set(range(max(start, min(busy)), min(end, max(busy) + 1)))
    parts = (kernel, comm, kernel & comm, copy - kernel - comm, whole - busy)
    return {name: len(part & whole) for name, part in zip(PARTS, parts, strict=True)}


@pytest.mark.parametrize("seed", range(3))
def test_parts_are_exact_for_a_run_and_for_windows(seed):
    chance = random.Random(seed)
    spans = [
        (kind, chance.randrange(100, 18_000), chance.randrange(1, longest))
        for kind, longest, count in [("gemm", 90, 150), ("ncclKernel", 1500, 6), ("Memcpy", 80, 60)]
        for _ in range(count)
    ]
    trace = [
        on_device(kind, ts, dur, cat="gpu_memcpy" if kind == "Memcpy" else "kernel", stream=at % 5)
        for at, (kind, ts, dur) in enumerate(spans)
    ]
    path = imported([complete("all", 0, 20_000), *trace, on_device("gemm", 5, 7, device=1)])
    first, second = report(path)["devices"]

    assert microseconds(first) == counted(spans, 0, 20_000)
    assert (second["device"], second["computing_s"], second["idle_s"]) == (1, 7e-6, 0)
    assert sum(first["idle"].values()) == pytest.approx(first["idle_s"])
    for start, end in [(0, 7), (7, 8), (8, 20)]:
        devices = report(path, "--from", f"{start}ms", "--to", f"{end}ms")["devices"]
        assert microseconds(devices[0]) == counted(spans, start * 1000, end * 1000)
        assert len(devices) == (1 if start else 2)


def test_window_inside_one_kernel_or_one_gap():
    path = imported([on_device("gemm", 0, 9000), on_device("gemm", 19_000, 1000)])
    (busy,) = report(path, "--from", "2ms", "--to", "3ms")["devices"]
    (idle,) = report(path, "--from", "12ms", "--to", "13ms")["devices"]

    assert (busy["computing_s"], busy["idle_s"]) == (0.001, 0)
    assert (idle["computing_s"], idle["idle_s"]) == (0, 0.001)


def test_processes_that_share_a_device_number_are_kept_apart():
    kernels = [timed("Kernel", "a", 0, 500 * pid, deviceId=0, processId=pid) for pid in (1, 2)]
    path = imported(lines_of(*kernels))

    assert [(row["pid"], row["computing_s"]) for row in report(path)["devices"]] == [
        (1, 5e-7),
        (2, 1e-6),
    ]
    assert "0 of pid 2" in succeed("report", path).stdout


def test_step_has_the_kernels_that_it_launched_whenever_they_ran():
    trace = [step(1, 0, 1000), step(2, 1000, 1000), step(3, 2000, 1000)]
    trace += [on_device("before the trace", 0, 400, 3), call(100, 10, 11), call(1100, 10, 12)]
    trace += [on_device("gemm", 500, 10_000, 11), call(1200, 10, 13, "cudaMemcpyAsync")]
    trace += [on_device("graph", 10_500 + 2000 * n, 2000, 12) for n in range(3)]
    trace += [on_device("Memcpy", 16_500, 500, 13, cat="gpu_memcpy")]
    path = imported(trace)

    assert [row["launched_s"] for row in report(path)["steps"]] == [0.01, 0.006, 0]
    assert [row["launched_s"] for row in report(path, "--to", "2ms")["steps"]] == [0.01, 0.006]
    assert one(report(path, "--from", "1.05ms")["steps"], step=2)["launched_s"] is None
    assert "Step 1 took 1.00 ms on the host, but launched 10.0 ms" in succeed("report", path).stdout


def test_launched_time_is_unknown_where_a_kernel_has_no_call():
    trace = [step(n, 100 * n, 100) for n in range(3)]
    trace += [call(100 * n + 5, 1, 10 * n) for n in range(3)]
    trace += [on_device("gemm", 100 * n + 10, 20, 10 * n) for n in range(3)]
    steps = report(imported([*trace, on_device("triton", 150, 20, 15)]))["steps"]

    assert [row["launched_s"] for row in steps] == [20e-6, None, 20e-6]
    assert one(report(imported([step(1, 0, 9)]))["steps"], step=1)["launched_s"] is None


def test_more_spans_and_steps_than_are_held_at_once():
    line = '{"ph":"X","cat":"%s","name":"%s","ts":%d,"dur":%d,"args":{"correlation":%d}}'
    count, per_step = 72_000, 12
    trace = [line % ("cuda_runtime", "launch", 10 * n + 1, 2, n) for n in range(count)]
    trace += [line % ("kernel", "k", 10 * n + 500, 4, n) for n in range(count)]
    trace += [line % ("", f"ProfilerStep#{n}", 120 * n, 120, 0) for n in range(count // per_step)]
    trace += [line % ("kernel", "nccl", 0, 10 * count + 494, -1)]
    summary = report(imported("[" + ",".join(trace) + "]"))
    (device,) = summary["devices"]

    assert device["computing_s"] == 4 * count / 1e6
    assert device["unplaced_s"] > 0
    assert device["communication_s"] + device["unplaced_s"] == pytest.approx(device["wall_s"])
    assert {row["launched_s"] for row in summary["steps"] if "other" not in row} == {48e-6}

    # Without its last state, the totals go on from an earlier one.
    Path("cut.mss").write_bytes(Path("imported.mss").read_bytes()[:-20])
    cut = report("cut.mss")
    assert cut["devices"][0]["computing_s"] == device["computing_s"] and not cut["complete"]
    assert {row.get("launched_s") for row in cut["steps"]} <= {48e-6, None}


@needs_adapter
def test_recorded_kernels_give_the_same_live_and_from_the_file():
    summary, _ = trace_cuda("steps")
    (device,) = summary["devices"]

    assert [device[f"{part}_s"] for part in PARTS[:3]] == pytest.approx(
        [0.04, 0.024, 0.008], abs=2e-4
    )
    assert report("run.mss")["devices"] == report("run.mss", "--from", "0s")["devices"] == [device]
    assert [row["launched_s"] for row in summary["steps"]] == pytest.approx([0.016] * 4, abs=1e-4)


def loop(between=None, period=100):
    """A 10 µs kernel in each period. `between` makes what the host does after each launch."""
    trace = []
    for n in range(1, 60):
        trace += [call(n * period, 5, n), on_device("add", n * period + 8, 10, n)]
        trace += [between(n * period + 6, n)] if between else []
    return trace


def test_host_that_launches_slowly_is_named():
    path = imported(loop())
    (finding,) = report(path)["findings"]

    assert (finding["kind"], finding["wall_s"]) == ("launch_bound", 58 * 90 / 1e6)
    assert (finding["figures"]["gaps"], finding["figures"]["mean_gap_us"]) == (58, 90)
    assert "idle for 90%" in report(path)["verdict"]
    assert "can't launch kernels fast enough: device 0" in succeed("report", path).stdout


IDLE_FOR = {
    "data": loop(lambda ts, _: complete("enumerate(DataLoader)#_Iter.__next__", ts, 60)),
    "synchronizing": loop(lambda ts, n: call(ts, 15, 900 + n, "cudaStreamSynchronize")),
    "communication": loop(lambda ts, _: complete("gloo:all_reduce", ts, 60)),
    "other_host_work": loop(period=5000),
    "unknown": [event for event in loop() if event["cat"] == "kernel"],
    "queued": [event | {"ts": 1} if event["cat"] != "kernel" else event for event in loop()],
}


@pytest.mark.parametrize("cause", IDLE_FOR)
def test_device_that_idles_for_another_cause_is_not_launch_bound(cause):
    summary = report(imported(IDLE_FOR[cause]))
    (device,) = summary["devices"]

    assert device["idle"][f"{cause}_s"] == device["idle_s"] > 0.8 * device["wall_s"]
    assert summary["findings"] == []


def test_mtia_events_are_the_devices():
    place = {"cat": "mtia_ccp_events", "pid": 9, "tid": 4, "stream": 1}
    trace = [step(1, 0, 10_000), complete("run", 10, 5, cat="mtia_runtime", correlation=1)]
    trace += [complete("fc", 2000, 4000, correlation=1, **place)]
    summary = report(imported([*trace, complete("dma_request", 7000, 500, size=8, **place)]))

    assert list(microseconds(one(summary["devices"], device=9)).values()) == [4000, 0, 0, 500, 1000]
    assert summary["steps"][0]["launched_s"] == 0.004


@pytest.mark.parametrize(
    ("hardware", "hccl", "analysis"),
    [
        (803, 7001003, 7001103),
        (7 << 10 | 13 << 5 | 3, 7 << 10 | 15 << 5 | 3, 7 << 10 | 23 << 5 | 3),
    ],
    ids=["older", "newer"],
)
def test_ascend_timeline(hardware, hccl, analysis):
    def named(what, pid, name):
        return {"ph": "M", "name": f"{what}_name", "pid": pid, "tid": 0, "args": {"name": name}}

    def span(name, ts, dur, pid, tid, **args):
        return {"ph": "X", "name": name, "ts": str(ts), "dur": dur, "pid": pid, "tid": tid} | {
            "args": args
        }

    def task(name, kind, ts, dur, connection):
        args = {"Task Type": kind, "Task Id": 1, "connection_id": connection}
        return span(name, ts, dur, hardware, 2, **args)

    def launch(ts, connection):
        args = {"Thread Id": 7, "level": "node", "connection_id": connection}
        return span("Node@launch", ts, 1, 3170822369, 7, **args)

    collective = {"alg_type": "RING", "data_type": "FP32", "count": 9, "connection_id": 2}
    trace = [step(1, 0, 50), named("process", hardware, "Ascend Hardware"), launch(1, 1)]
    trace += [named("process", analysis, "Overlap Analysis"), launch(3, 2)]
    trace += [named("thread", hccl, "Group dp Communication"), span("Free", 180, 10, analysis, 3)]
    trace += [
        task("aclnnMatmul", "AI_CORE", 100, 30, 1),
        task("Notify Wait", "Notify Wait", 120, 50, 2),
    ]
    trace += [task("EVENT_WAIT", "EVENT_WAIT_SQE", 130, 60, 3)]
    trace += [task("MEMCPY_ASYNC", "PCIE_DMA_SQE", 190, 10, 4)]
    trace += [span("hcom_allReduce__586_0_1", 120, 60, hccl, 0, **collective)]
    summary = report(imported(json.dumps(trace)))

    assert list(microseconds(one(summary["devices"], device=3)).values()) == [30, 60, 10, 10, 10]
    assert one(summary["regions"], name="hcom_allReduce", domain="dp")["bytes"] == 36
    assert summary["steps"][0]["launched_s"] == 90e-6
    assert "1 span of the profiler's own overlap analysis" in summary["notes"][0]
