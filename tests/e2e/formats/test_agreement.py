"""Every export format, and the server, gives the same values for the same recording."""

import csv
import re
from pathlib import Path

import pytest

from formats import listed_formats
from harness import MIB, MSSAMPLE, WORKLOADS, actor
from outputs import Timeline, read_window, strict_json
from perfetto import Trace
from profiles import events_of
from prometheus_text import read_metrics, value_of
from recordings import config, report, succeed
from viewing import Site

# What each reader is asked for: (scope, name, metric).
CPU = ("tree", "tree", "cpu.total")
SYSTEM_CPU = ("operator", "work", "cpu.system")
OPERATOR_CPU = ("operator", "work", "cpu.total")
RSS = ("tree", "tree", "memory.rss")


def same(expected, within=1e-4):
    return pytest.approx(expected, abs=within)


class Truth:
    """The json export and the summary, which other tests hold to the workloads' own figures."""

    def __init__(self, path):
        self.timeline, self.summary = Timeline([read_window(path)]), report("run.mss")
        self.times = self.timeline.times
        self.regions = {row["name"]: row for row in self.summary["regions"]}

    def series(self, scope, name, metric):
        return self.timeline.series(scope, metric, name=name)

    def values(self, key):
        """By time."""
        return {point.time_s: point.value for point in self.series(*key).points}

    def check_spans(self, spans, within=1e-6):
        """`spans` has (name, seconds)."""
        for name, row in self.regions.items():
            lengths = [seconds for found, seconds in spans if found == name]
            assert (len(lengths), sum(lengths)) == (row["count"], same(row["wall_s"], within)), name


def check_json(path, truth):
    assert truth.series(*CPU).total == same(truth.summary["cpu"]["total_s"], 1e-3)


def check_msgpack(path, truth):
    assert read_window(path) == read_window("run.json")


def check_folded(path, truth):
    lines = [line.rpartition(" ") for line in Path(path).read_text().splitlines()]
    operators = {series.about["name"] for series in truth.timeline.select(scope="operator")}
    assert "work" in {stack.split(";")[0] for stack, _, _ in lines} <= operators
    # It has one thread, which can't be anywhere for longer than the run.
    work_us = sum(int(us) for stack, _, us in lines if stack.split(";")[0] == "work")
    assert 0 < work_us <= truth.timeline.times[-1] * 1.01e6


def check_csv(path, truth):
    with open(path, newline="") as file:
        found = {
            (int(row["uid"]), row["metric"], float(row["time_s"])): row["value"]
            for row in csv.DictReader(file)
        }
    # A state of wall time has rows from its first growth.
    found = {k: v for k, v in found.items() if not k[1].startswith("wall.") or float(v)}
    assert {key: float(text) if text else None for key, text in found.items()} == {
        (series.about["uid"], series.about["metric"], point.time_s): point.value
        for series in truth.timeline.select()
        for point in series.points
        # An optional metric's nulls get no row.
        if point.value is not None or series.about["metric"] != "io.cancelled"
        if point.value or not series.about["metric"].startswith("wall.")
    }


def check_jsonl(path, truth):
    events = events_of("run.mss")
    assert len(events) == truth.summary["events"]["recorded"]
    truth.check_spans([(event.name, (event.end_ns - event.start_ns) / 1e9) for event in events])


def check_perfetto(path, truth):
    trace = Trace(path)
    truth.check_spans([(each.name, each.length_ns / 1e9) for each in trace.slices])
    for (scope, name, metric), track in {
        CPU: "cpu.total percent",
        OPERATOR_CPU: "work cpu.total percent",
        RSS: "memory.rss bytes",
    }.items():
        for point in truth.series(scope, name, metric).points:
            # A rate is drawn over the time that it covers, and a gauge from its reading on.
            at_ns = round(point.time_s * 1e9) + (-2 if metric == "cpu.total" else 2)
            if point.value is not None:
                found = trace.value_at(f"mssample {scope}", track, at_ns)
                assert (found or 0) == same(point.value), (track, point)


def check_metrics(text, truth):
    rows = read_metrics(text)
    for name, labels, key in [
        ("mssample_tree_cpu_seconds_total", {}, CPU),
        ("mssample_operator_cpu_seconds_total", {"operator": "work"}, OPERATOR_CPU),
        ("mssample_operator_cpu_system_seconds_total", {"operator": "work"}, SYSTEM_CPU),
        ("mssample_tree_io_write_all_bytes_total", {}, ("tree", "tree", "io.write_all")),
    ]:
        assert value_of(rows, name, **labels) == pytest.approx(truth.series(*key).total, 1e-6, 1e-3)
    used = truth.series("system", "system", "memory.used")
    assert value_of(rows, "mssample_system_memory_used_bytes") == used.points[-1].value


def check_prometheus(path, truth):
    check_metrics(Path(path).read_text(), truth)


def check_mindspore(path, truth):
    file = strict_json(Path(path).read_bytes())
    (work,) = [op for op in file["op_info"] if op["name"] == "work"]
    system, rss = truth.values(SYSTEM_CPU), truth.values(RSS)

    assert work["metrics"]["sys_utilization"] == same(
        [system.get(t) or 0 for t in truth.times], 0.5
    )
    assert file["process_memory_info"]["rss_mbytes"] == same(
        [(rss[t] or 0) / MIB for t in truth.times], 0.001
    )


def check_page_data(summary, timeline, truth):
    assert summary == truth.summary
    edges = timeline["edges_s"]
    for key in (CPU, OPERATOR_CPU, RSS):
        (drawn,) = [s for s in timeline["series"] if (s["scope"], s["name"], s["metric"]) == key]
        series, means = truth.series(*key), list(enumerate(drawn["mean"], drawn["first"]))
        highest = max(value or 0 for value in drawn.get("max", drawn["mean"]))
        assert highest == pytest.approx(max(series.known), rel=1e-3), key
        if key != RSS:
            total = sum((mean or 0) * (edges[at + 1] - edges[at]) for at, mean in means) / 100
            assert total == pytest.approx(series.total, rel=1e-3, abs=1e-4), key
    spans = [span for lane in timeline["lanes"] for span in lane["spans"]]
    truth.check_spans([(span[6], span[1] - span[0]) for span in spans], within=1e-4)


def check_html(path, truth):
    pattern = r'<script id="data" type="application/json">(.*?)</script>'
    data = strict_json(re.search(pattern, Path(path).read_text(), re.DOTALL)[1])
    check_page_data(data["summary"], data["timeline"], truth)


def test_every_format_and_the_server_agree(start):
    work = actor("touch 20 burn 60 write 3 burn-kernel 60 sleep 50")
    flags = config(interval="20ms", operators=[{"name": "work", "match": {"process": "actor"}}])
    job = ["sh", "-c", '"$0" steps; "$@"', WORKLOADS / "emit", *work]
    succeed(*flags, "-q", "-o", "run.mss", "--", *job)
    for name in listed_formats():
        succeed("export", "run.mss", "--format", name, "-o", f"run.{name}")
    truth = Truth("run.json")
    assert truth.regions and truth.series(*OPERATOR_CPU).total > 0.1

    site = Site(start(MSSAMPLE, "view", "run.mss", "--listen", "0"))
    check_page_data(site.api("summary"), site.api("timeline"), truth)
    check_metrics(site.request("/metrics")[1], truth)
    # Perfetto comes last, since it skips the rest where its processor can't be had.
    for name in sorted(listed_formats(), key="perfetto".__eq__):
        globals()[f"check_{name}"](f"run.{name}", truth)  # a new format needs its check here
