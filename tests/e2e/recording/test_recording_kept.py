"""Recordings that the first release wrote keep their figures. Never write these files again.

version1-events.mss   tests/emit.c's steps
version1-rankN.mss    tests/mpi/steps.c under --mpi: 4 steps of 20 ms and of 60 ms
version1-gpus.mss     the stand-in for NVML, and then tests/cuda/job.c's `each` under --cuda
version1-import.mss   an import of kineto_trace()
"""

import pytest

from formats import listed_formats, warning_of
from gpus import PROCESS_BYTES, TOTAL_BYTES, WATTS
from outputs import one, strict_json
from profiles import BASE_NS, events_of
from recordings import KEPT, assert_doc_reader_agrees, export, report, succeed, timeline

NAMES = ("events", "rank0", "rank1", "gpus", "import")
EVENTS, RANK_0, RANK_1, GPUS, IMPORT = (KEPT.with_stem(f"version1-{name}") for name in NAMES)

# A whole run's summary comes from the totals in its last state, and a window's from its frames.
both_ways = pytest.mark.parametrize("window", [[], ["--from", "0"]], ids=["state", "frames"])


def assert_has(found, **wanted):
    """Later releases may add fields."""
    assert {key: found[key] for key in wanted} == wanted


@both_ways
def test_regions_steps_and_marks(window):
    summary = report(EVENTS, *window)

    assert_has(summary, complete=True, host="example", wall_s=1.026904, samples=19)
    assert_has(summary["events"], recorded=26, dropped=0)
    work = one(summary["regions"], name="work")
    assert_has(work, domain="model", count=5, wall_s=0.879630591, cpu_s=0.1000306)
    assert_has(work, min_s=0.150064428, max_s=0.190052386, peak_bytes=2170880)
    assert work["p50_s"] == pytest.approx(0.18, rel=0.04)
    assert_has(one(summary["regions"], name="allreduce"), kind="communication", bytes=5 * 4096)
    assert_has(one(summary["marks"], count=1), name='say "done"\n\x1b[31m\ufffd')
    assert_has(summary["step_totals"], count=5, wall_s=0.971727383)
    step = one(summary["steps"], step=11)
    assert_has(step, pid=5, start_s=0.239008033, wall_s=0.184151403, cpu_s=0.020049869)
    assert_has(one(step["regions"], name="wait"), wall_s=0.01027558)


def test_mpi_counters():
    mpi = report(RANK_0)["mpi"]

    assert_has(mpi, useful_s=0.080984584, mpi_s=0.241484194)
    assert_has(one(mpi["calls"], name="MPI_Send"), count=4, wall_s=0.000160488, bytes=4 * 4096)


def test_ranks_merge():
    job = strict_json(succeed("cluster", RANK_0, RANK_1, "--json").stdout)

    assert_has(one(job["ranks"], rank=1), cpu_s=0.061677, useful_s=0.244396756, mpi_s=0.080096945)
    assert_has(one(job["regions"], name="Global"), elapsed_s=0.324493701, load_balance=0.6657)
    assert_has(one(job["matrix"], to=0), bytes=4 * 4096, messages=4)
    assert [row["rank"] for row in job["slow_ranks"]] == [1]


@both_ways
def test_gpu_totals(window):
    summary = report(GPUS, *window)

    used = one(summary["gpus"], id=1, uuid="GPU-a0000001-1111-2222-3333-444444444444")
    assert_has(used, utilization_percent=30, peak_power_w=WATTS, energy_j=177.216, pids=[27])
    assert_has(used, peak_used_bytes=PROCESS_BYTES, memory_bytes=TOTAL_BYTES)
    assert_has(one(summary["processes"], pid=27), gpu_percent=30, peak_gpu_bytes=PROCESS_BYTES)
    assert_has(one(summary["regions"], name="spin"), kind="kernel", wall_s=0.003, cpu_s=None)


def test_gpu_series_and_events():
    events = {event.name: event for event in events_of(GPUS)}

    busy = timeline(GPUS).series("gpu", "gpu.utilization", id=1)
    assert busy.total == pytest.approx(0.472496, abs=1e-5)
    assert events["spin"][1:3] == (1798215984469704275, 1798215984472704275)
    assert_has(events["spin"].fields, deviceId=1, streamId=7, processId=27, correlationId=3)
    assert_has(events["Memcpy HtoD"].fields, streamId=13, bytes=5 << 30)


@both_ways
def test_import(window):
    summary = report(IMPORT, *window)

    assert_has(summary, mode="imported", rank=3, start_unix_ns=str(BASE_NS + 900_000))
    assert_has(summary["cpu"], total_s=None)
    assert_has(summary["events"], recorded=10)
    assert_has(one(summary["regions"], name="allreduce"), domain="dp", wall_s=80e-6, bytes=2048)
    assert_has(one(summary["steps"], step=4), start_s=0.000100001, wall_s=0.0009)


@pytest.mark.parametrize("path", [EVENTS, RANK_0, GPUS, IMPORT], ids=lambda path: path.stem)
def test_every_format_and_the_reader_from_the_page_read_it(path):
    for name in listed_formats():
        said = succeed("export", path, "-f", name, "-o", "out").stderr
        assert said == warning_of(name) or (name == "mindspore" and "ids from 0" in said), name
    assert_doc_reader_agrees(export(path), path)
