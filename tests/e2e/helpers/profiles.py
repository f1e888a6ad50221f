"""Small files in other profilers' formats, and the events of a recording."""

import json
import struct
from pathlib import Path
from typing import NamedTuple

from outputs import strict_json
from recordings import succeed

BASE_NS = 1_790_000_000_000_000_000


class Event(NamedTuple):
    name: str
    start_ns: int
    end_ns: int
    fields: dict


def events_of(path, *flags):
    """A recording's events, in their order in it."""
    text = succeed("export", path, "-f", "jsonl", *flags).stdout
    rows = [strict_json(line) for line in text.split("\n")[:-1]]
    return [Event(r["name"], r["startNs"], r["endNs"], r) for r in rows if "startNs" in r]


def written(data, name="profile.json"):
    """Bytes and text are written as they are, and anything else as JSON."""
    data = data if isinstance(data, bytes | str) else json.dumps(data, indent=1)
    Path(name).write_bytes(data.encode() if isinstance(data, str) else data)
    return name


def imported(data, *flags, name="profile.json"):
    succeed("import", written(data, name), "-o", "imported.mss", *flags)
    return "imported.mss"


def complete(name, ts, dur, *, pid=7, tid=7, cat="cpu_op", **args):
    place = {"pid": pid, "tid": tid}
    return {"ph": "X", "cat": cat, "name": name, "ts": ts, "dur": dur, **place, "args": args}


def kineto_trace(base_ns=BASE_NS):
    """As PyTorch 2 writes a step on a GPU."""
    device = {"pid": 1, "tid": 20, "device": 1, "stream": 20}
    collective = {"Collective name": "allreduce", "Process Group Name": "dp", "dtype": "BFloat16"}
    events = [
        {"ph": "M", "name": "process_name", "pid": 7, "tid": 0, "args": {"name": "python3"}},
        complete("ProfilerStep#4", 1000.001, 900, cat="user_annotation"),
        complete("forward", 1100, 300, cat="user_annotation"),
        complete("aten::mm", 1100, 50.5),
        complete("cudaLaunchKernel", 1110, 5, cat="cuda_runtime", correlation=9),
        complete("nccl:all_reduce", 1500, 20, cat="user_annotation"),
        complete("gemm", 1120, 200, cat="kernel", correlation=9, **device),
        complete("Memcpy HtoD", 1020, 10, cat="gpu_memcpy", bytes=512, **device),
        complete("ncclDevKernel", 1530, 80, cat="kernel", **device, **collective),
        complete("ProfilerStep#4", 1020, 590, cat="gpu_user_annotation", pid=1, tid=20),
        complete("PyTorch Profiler (0)", 900, 1100, cat="Trace", pid="Spans", tid="Profiler"),
        {"ph": "s", "id": 9, "pid": 7, "tid": 7, "ts": 1110, "cat": "ac2g", "name": "ac2g"},
    ]
    events[8]["args"]["In msg nelems"] = 1024
    return {
        "schemaVersion": 1,
        "distributedInfo": {"backend": "nccl", "rank": 3, "world_size": 8},
        "traceEvents": events,
        "baseTimeNanoseconds": base_ns,
    }


def lines_of(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def timed(kind, name, start, end, **fields):
    return {"kind": kind, "name": name, "startNs": BASE_NS + start, "endNs": BASE_NS + end} | fields


# (worker, level): [(start_us, end_us, name)]
TASKS = {(0, 0): [(5, 300, "outer"), (300, 70_000, "")], (0, 1): [(9, 200, "inner")]}
TASKS[2, 0] = [(40, 41, "käse")]


def taskflow_json():
    def task(worker, place, start, end, name):
        return {"span": [start, end], "name": name or f"{worker}_{place}", "type": "static"}

    blocks = [
        {"worker": w, "level": level, "data": [task(w, i, *t) for i, t in enumerate(tasks)]}
        for (w, level), tasks in TASKS.items()
    ]
    return [{"executor": "0", "data": blocks}]


def leb128(number):
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + leb128(number >> 7)


def taskflow_tfpx():
    names, blocks = b"", b""
    for (worker, level), tasks in TASKS.items():
        blocks += struct.pack("<3I", worker, level, len(tasks))
        before = 0
        for start, end, name in tasks:
            blocks += leb128(start - before) + leb128(end - start)
            blocks += struct.pack("<IB", len(names), 1 << 5 | len(name.encode()))
            names, before = names + name.encode(), start
    return b"TFPX" + struct.pack("<2HI2Q2I", 1, 0, 1, 0, 0, len(names), len(TASKS)) + names + blocks


def taskflow_serialized():
    data = struct.pack("<4Q", 1, 0, 0, 3)
    for worker in range(3):
        levels = [tasks for (w, _), tasks in TASKS.items() if w == worker]
        data += struct.pack("<Q", len(levels))
        for tasks in levels:
            data += struct.pack("<Q", len(tasks))
            for start, end, name in tasks:
                data += struct.pack("<Q", len(name.encode())) + name.encode()
                data += struct.pack("<i2q", 1, start * 1000, end * 1000)
    return data


def on_device(name, ts, dur, correlation=None, *, cat="kernel", device=0, stream=7):
    ids = {} if correlation is None else {"correlation": correlation}
    return complete(
        name, ts, dur, cat=cat, pid=device, tid=stream, device=device, stream=stream, **ids
    )


def call(ts, dur, correlation, name="cudaLaunchKernel"):
    return complete(name, ts, dur, cat="cuda_runtime", correlation=correlation)


def step(number, ts, dur):
    return complete(f"ProfilerStep#{number}", ts, dur, cat="user_annotation")
