"""Waits, wall time and peers in every format that has a place for them."""

import csv
import io
import os
import signal
import socket
import sys
from itertools import pairwise
from pathlib import Path

import pytest

import talker
from harness import MSSAMPLE, actor, wait_until
from outputs import Timeline, dump_files, one, read_window
from perfetto import Trace
from prometheus_text import assert_promtool_passes, read_metrics, value_of
from recordings import (
    KEPT,
    SAMPLES,
    config,
    export,
    join,
    refusal,
    report,
    saved,
    split,
    succeed,
)
from sampling import Sampling
from viewing import Site

HOSTILE = '=a"b,\\é'
WALL = "mssample_tree_wall_seconds_total"
WAITS = "mssample_operator_waits_seconds_total"


@pytest.fixture(scope="module")
def job(tmp_path_factory):
    """`boss` waits for `napper`, which sleeps, and then for `burner`, which runs."""
    folder = tmp_path_factory.mktemp("waits")
    script = actor(
        "name boss fork [ name napper say napping sleep 600000 ] wait",
        "fork [ name burner burn 100 say burnt spin ] wait",
    )
    with Sampling(folder, "-o", folder / "run.mss", "--", *script) as job:
        napper = job.expect("napping")["pid"]
        job.await_samples(10)
        os.kill(napper, signal.SIGKILL)
        job.expect("burnt")
        job.await_samples(10)
        job.finish()
    job.path = folder / "run.mss"
    return job


def covered_s(window):
    return window["time_s"][-1] - (window["previous_time_s"] or 0)


def assert_adds_up(window, samples):
    total_s = sum(row["wall_s"] for row in window["wall_time"])
    assert total_s == pytest.approx(covered_s(window), abs=1e-6 * (samples + 1))


def seconds(rows, **fields):
    return sum(row["wall_s"] for row in rows if fields.items() <= row.items())


def csv_rows(*args):
    return list(csv.DictReader(io.StringIO(succeed("export", "--format", "csv", *args).stdout)))


def metrics_of(*args):
    return read_metrics(succeed("export", "--format", "prometheus", *args).stdout)


def test_window_has_the_rows_of_the_report_whatever_it_selects(job):
    times = export(job.path)["time_s"]
    for edges in ([], ["--from", f"{times[3]:.9f}s", "--to", f"{times[-4]:.9f}s"]):
        rows = report(job.path, *edges)["wall_time"]
        for row in rows:
            del row["functions"]
        assert one(rows, operator="napper", state="timer")["through"] == ["boss"]
        for flags in ([], ["--step=70ms"], ["--scope=cpu"], ["--metric=io.read"], ["--name=boss"]):
            window = export(job.path, *edges, *flags)
            assert window["wall_time"] == rows, flags
            assert_adds_up(window, len(times))
    succeed("export", job.path, "-o", "run.msgpack")
    assert read_window("run.msgpack") == export(job.path)


def test_each_dump_adds_up_and_together_they_are_the_run(job):
    windows = [read_window(path) for path in dump_files(job.dumps)]
    rows = [row for window in windows for row in window["wall_time"]]

    for window in windows:
        assert_adds_up(window, len(window["time_s"]))
    for state in ("timer", "running"):
        whole_s = seconds(report(job.path)["wall_time"], state=state)
        assert seconds(rows, state=state) == pytest.approx(whole_s) and whole_s > 0


def test_time_whose_rows_were_lost_is_unknown(job):
    frames = split(job.path)
    chunks = [frame.payload for frame in frames if frame.kind == SAMPLES]
    entities = [each for chunk in chunks for each in chunk["entities"]]
    lost = {each[0] for each in entities if (each[1], each[4]) == ("wall", "napper")}
    for chunk in chunks:
        chunk["columns"] = [each for each in chunk["columns"] if each[0] not in lost]
    window, whole = export(saved(join(frames))), export(job.path)["wall_time"]

    assert seconds(window["wall_time"], operator="napper") == 0
    assert seconds(window["wall_time"], state="unknown") >= seconds(whole, operator="napper") > 0
    assert_adds_up(window, 1)


def test_without_inspection_nothing_is_added_but_a_null():
    succeed("--inspect=off", "-o", "off.mss", "--", *actor("sleep 30"))

    for path in (KEPT, "off.mss"):
        assert export(path)["wall_time"] is None
        for name in ("json", "csv", "perfetto", "prometheus"):
            text = succeed("export", path, "--format", name).stdout
            for word in ("wall.", "_wall_", "network", "waits", "tree_stalled"):
                assert word not in text, (name, word)


def test_series_that_stay_zero_and_the_new_scopes_come_only_when_asked_for(job):
    usual, rows = export(job.path)["series"], csv_rows(job.path)
    states = {f"wall.{row['state']}" for row in report(job.path)["wall_time"]}

    for found in (usual, rows):
        assert not {each["scope"] for each in found} & {"wait", "wall", "peer"}
        assert {e["metric"] for e in found if e["metric"].startswith(("wall", "net"))} == states
    assert list(rows[0])[-1] == "value"
    (asked,) = export(job.path, "--metric", "wall.deadlock")["series"]
    assert set(asked["values"]) == {None, 0}


def test_scopes_that_are_asked_for_say_what_each_series_is(job):
    flags = (job.path, "--scope", "wait,wall")
    timeline, rows = Timeline([export(*flags)]), csv_rows(*flags)
    slept = timeline.select(scope="wall", name="napper", state="timer")

    assert sum(each.total for each in slept) == pytest.approx(
        seconds(report(job.path)["wall_time"], operator="napper", state="timer"), abs=1e-4
    )
    assert max(timeline.series("wait", "tasks", name="boss", state="child", on="napper").known) == 1
    assert {(int(row["uid"]), row["state"], row["on"] or None) for row in rows} == {
        (each.about["uid"], each.about["state"], each.about["on"]) for each in timeline.select()
    }


def test_peer_is_named_where_it_is_asked_for_and_never_in_prometheus(sample, cleanup):
    listener = cleanup.enter_context(talker.listen())
    cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
    port = talker.serve(listener)
    job = sample("-o", "run.mss", "--", sys.executable, "-B", talker.__file__)
    job.await_samples(1)
    job.send(f"kept = connect({port}); trade(kept, 5000, 70000)\n".encode())
    job.sample_at("done")
    wait_until(lambda: any(s.known for s in job.timeline().select(metric="network.sent")), "bytes")
    received = job.finish()["network"]["received_bytes"]
    peer, flags = f"127.0.0.1:{port}", ("run.mss", "--scope", "peer")
    text = succeed("export", "run.mss", "--format", "prometheus").stdout

    series = Timeline([export(*flags)]).series("peer", "network.received", on=peer)
    assert series.total == pytest.approx(70000, abs=10)
    assert {row["on"] for row in csv_rows(*flags)} == {peer}
    assert {each["on"] for each in export(*flags, "--redact")["series"]} == {None}
    assert f"{peer} network.received" in succeed("export", *flags, "--format=perfetto").stdout
    assert value_of(read_metrics(text), "mssample_tree_network_received_bytes_total") == received
    assert "127.0.0.1" not in text
    assert "no label" in refusal(2, "export", *flags, "--format", "prometheus")


def test_prometheus_counts_wall_time_and_waits_by_state(job):
    succeed("export", job.path, "-o", "run.prom")
    rows, wall_time = read_metrics(Path("run.prom").read_text()), report(job.path)["wall_time"]
    by_state = {labels["state"]: value for name, labels, value in rows if name == WALL}
    waits = Timeline([export(job.path, "--scope=wait", "--metric=tasks.time")])

    assert_promtool_passes("run.prom")
    assert by_state == pytest.approx({key: seconds(wall_time, state=key) for key in by_state})
    assert sum(by_state.values()) == pytest.approx(seconds(wall_time))
    for name, state in (("boss", "child"), ("napper", "timer")):
        total_s = sum(each.total for each in waits.select(name=name, state=state))
        assert value_of(rows, WAITS, operator=name, state=state) == pytest.approx(total_s, abs=1e-4)
    assert {key for _, labels, _ in rows for key in labels} == {"operator", "id", "state"}


def test_prometheus_counters_never_fall(job):
    times = export(job.path)["time_s"]
    pages = [metrics_of(job.path, "--to", f"{time_s:.9f}s") for time_s in times[1::3]]
    counters = [
        {(name, *labels.values()): value for name, labels, value in page if name in (WALL, WAITS)}
        for page in pages
    ]

    assert any(key[0] == WAITS for key in counters[-1])
    for before, after in pairwise(counters):
        assert [key for key in before if after[key] < before[key]] == []


def test_prometheus_says_while_a_job_is_stalled(start):
    script = actor("say up raise 19 spin")  # SIGSTOP
    flags = (*config(interval="20ms"), "--listen", "127.0.0.1:0")
    job = start(MSSAMPLE, *flags, "--", "sh", "-c", '"$@"; true', "sh", *script)
    site, pid = Site(job), job.expect("up")["pid"]

    def stalled():
        return value_of(read_metrics(site.request("/metrics")[1]), "mssample_tree_stalled")

    wait_until(lambda: stalled() == 1, "a stall")
    os.kill(pid, signal.SIGCONT)
    wait_until(lambda: stalled() == 0, "progress")


def test_perfetto_has_each_threads_waits_and_the_wall_time(job):
    succeed("export", job.path, "--format", "perfetto", "-o", "trace.json")
    trace, window = Trace("trace.json"), export(job.path, "--scope=wait,thread", "--metric=*s")
    boss = [each for each in trace.waits if each.thread.startswith("waits of boss ")]
    nap = max((each for each in trace.waits if each.name == "timer"), key=lambda s: s.length_ns)
    tasks = Timeline([window]).series("wait", "tasks", name="napper", state="timer")
    asleep_s = sum(point.covered_s for point in tasks.points if point.value)

    assert {"child: napper", "child: burner"} <= {each.name for each in boss}
    assert {each.depth for each in trace.waits} == {0} and nap.process == "napper"
    # The sample in which it ended counts no task.
    assert asleep_s - 1e-6 <= nap.length_ns / 1e9
    assert nap.length_ns / 1e9 <= asleep_s + max(point.covered_s for point in tasks.points) + 1e-6
    points = trace.tracks["mssample tree", "wall.timer percent"]
    drawn_s = sum((b[0] - a[0]) * a[1] for a, b in pairwise(points)) / 1e11
    assert drawn_s == pytest.approx(seconds(window["wall_time"], state="timer"), abs=1e-4)
    assert not {process for process, _ in trace.tracks} & {"mssample wait", "mssample wall"}


def test_a_name_that_is_waited_for_stays_text(sample):
    script = actor("fork [ name", HOSTILE.encode(), "say up hold ] wait")
    job = sample("-o", "run.mss", "--", *script)
    wait_until(
        lambda: any(
            row["operator"] == HOSTILE
            for path in dump_files(job.dumps)
            for row in read_window(path)["wall_time"]
        ),
        "the child's time",
    )
    job.await_samples()
    job.finish()
    for name in ("perfetto", "prometheus"):
        succeed("export", "run.mss", "--format", name, "-o", name)

    assert HOSTILE in {each["on"] for each in export("run.mss", "--scope=wait")["series"]}
    assert f"'{HOSTILE}" in {row["on"] for row in csv_rows("run.mss", "--scope=wait")}
    assert_promtool_passes("prometheus")
    assert f"child: {HOSTILE}" in {each.name for each in Trace("perfetto").waits}
