"""Periodic dumps: consecutive windows that hold every sample once."""

import socket
import time

import pytest

from harness import actor, wait_until
from outputs import Timeline, dump_files, read_dumps, read_window
from sampling import cpu_close_to

TASK_METRICS = {"cpu.total", "cpu.user", "cpu.system", "cpu.wait"}
MEMORY_METRICS = {"memory.vss", "memory.rss", "memory.pss"}
PROCESS_METRICS = TASK_METRICS | MEMORY_METRICS | {"io.read", "io.write"}
PROMISED_METRICS = {
    "system": {f"cpu.{name}" for name in ("total", "user", "system", "iowait", "idle", "steal")}
    | {"sched.running", "sched.switches", "memory.total", "memory.available", "memory.used"},
    "tree": PROCESS_METRICS,
    "process": PROCESS_METRICS,
    "thread": TASK_METRICS,
    "operator": TASK_METRICS | MEMORY_METRICS | {"tasks"},
}
WHOLE_TARGET = {"name": "all", "match": {"depth": 0}}
CHURN = "repeat 6 [ fork [ burn 15 write 1 ] thread [ burn 15 sleep 20 ] join wait ] say end"


def dumps(*formats, **keys):
    return {"dumps": [{"format": name, "dir": "dumps", **keys} for name in formats]}


def test_json_and_msgpack_hold_every_sample_once_with_the_same_values(sample):
    job = sample("--", *actor(CHURN), config=dumps("json", "msgpack", every="70ms"))
    summary = job.finish()

    from_json, from_msgpack = (
        [read_window(path) for path in dump_files("dumps", suffix)]
        for suffix in ("json", "msgpack")
    )
    assert len(from_json) >= 2
    assert from_json == from_msgpack
    timeline = Timeline(from_json)
    assert len(timeline.times) == summary["samples"]
    assert timeline.series("tree", "cpu.total").total == cpu_close_to(summary["cpu"]["total_s"])
    assert len(dump_files("dumps", "*")) == 2 * len(from_json), "a temporary file is left"


def test_window_has_the_promised_fields_and_metrics(sample):
    before_ns = time.time_ns()
    job = sample("--", *actor("say ready hold"), config={"operators": [WHOLE_TARGET]})
    ready = job.sample_at("ready")
    summary = job.finish()

    first = read_window(dump_files(job.dumps)[0])
    assert (first["host"], first["rank"]) == (socket.gethostname(), None)
    assert first["start_unix_ns"] == summary["start_unix_ns"]
    assert before_ns < int(first["start_unix_ns"]) < time.time_ns()
    assert (first["previous_time_s"], first["time_s"][0]) == (None, 0)
    timeline = job.timeline()
    ids = {"system": 0, "tree": 0, "process": ready["pid"], "thread": ready["tid"], "operator": 0}
    for scope, metrics in PROMISED_METRICS.items():
        found = timeline.select(scope=scope, id=ids[scope])
        assert {series.about["metric"] for series in found if series.known} >= metrics, scope
    assert timeline.series("thread", "cpu.total").about["pid"] == ready["pid"]
    assert timeline.series("process", "cpu.total").about["ppid"] == job.pid
    rates = [point for series in timeline.select(unit="percent") for point in series.points]
    assert {point.value for point in rates if point.time_s == 0} <= {None}


def test_short_lived_task_costs_only_its_own_samples(sample):
    job = sample("--", *actor("pause thread [ say born pause ] join say gone hold"))
    job.await_samples()
    job.resume()
    born = job.sample_at("born")
    job.resume()
    gone = job.sample_at("gone")
    job.await_samples()
    job.finish()

    timeline = job.timeline()
    points = timeline.series("thread", "cpu.total", id=born["tid"]).points
    later = [time_s for time_s in timeline.times if time_s > timeline.time_of(gone)]
    assert timeline.times[2] < points[0].time_s <= points[-1].time_s <= later[1]


def test_keep_leaves_the_newest_files_and_those_of_others(sample, tmp_path):
    stranger = tmp_path / "dumps" / "0-notes.json"
    stranger.parent.mkdir()
    stranger.write_text("{}")
    job = sample("--", *actor("hold"), config=dumps("json", every="20ms", keep=3))
    seen = set()
    wait_until(lambda: seen.update(dump_files("dumps")) or len(seen) > 7, "several dumps")
    summary = job.finish()

    stranger.unlink()
    assert len(dump_files("dumps")) == 3
    assert read_dumps("dumps").times[-1] == pytest.approx(summary["wall_s"], abs=0.001)


def test_dumps_and_totals_outlast_small_rings(sample):
    script = f"repeat 8 [ thread [ repeat 40 [ burn 1 sleep 20 ] ] ] {CHURN} join say all"
    job = sample("--capacity", 32, "--", *actor(script), every="1h")
    summary = job.finish()

    timeline, losses = job.timeline(), summary["losses"]
    assert losses["evicted_samples"] > 0
    assert losses["unwritten_samples"] == 0
    assert len(timeline.times) == summary["samples"]
    truth = cpu_close_to(job.expect("all")["family_cpu_s"])
    assert summary["cpu"]["total_s"] == truth
    assert timeline.series("tree", "cpu.total").total == truth


def test_second_run_keeps_the_dumps_of_the_first(sample):
    counts = [sample("--", "true", config=dumps("json")).finish()["samples"] for _ in range(2)]

    assert [len(read_window(path)["time_s"]) for path in dump_files("dumps")] == counts
