"""`mssample export`: windows, steps, selection and formats."""

import io
import math
import shutil
from itertools import pairwise
from pathlib import Path

import pandas
import pytest

from formats import listed_formats
from harness import WORKLOADS, run
from outputs import Timeline, read_window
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
    timeline,
)

RATES = ("percent", "per_second", "bytes_per_second")


def key_of(series):
    return series.about["uid"], series.about["metric"]


def points_of(found):
    return {key_of(series): series.points for series in found.select()}


def table(*args):
    text = succeed("export", "--format", "csv", *args).stdout
    return pandas.read_csv(io.StringIO(text), float_precision="round_trip")


def test_export_equals_the_dumps_of_the_same_run(sample):
    job = sample("-o", "run.mss", "--", "sh", "-c", "sleep 0.05; sleep 0.05", every="1h")
    job.finish()

    assert points_of(timeline("run.mss")) == points_of(job.timeline())


def test_adjacent_windows_hold_every_sample_once():
    edges = ["0", "251363267ns", "610ms", "700ms", "750140858ns", "0.9s", "1h"]
    windows = [export(KEPT, "--from", start, "--to", end) for start, end in pairwise(edges)]

    assert windows[0]["time_s"][-1] == 0.251363267, "a window holds its end"
    assert points_of(Timeline(windows)) == points_of(timeline(KEPT))


@pytest.mark.parametrize("window", [["--from", "1m"], ["--from", "1ms", "--to", "2ms"]], ids=str)
def test_window_with_no_sample_is_empty_and_says_so(window):
    assert export(KEPT, *window)["series"] == []
    assert "no sample" in succeed("export", KEPT, "-f", "csv", *window).stderr


@pytest.mark.parametrize("window", [[], ["--from", "130ms", "--to", "1s"]], ids=["all", "part"])
@pytest.mark.parametrize("step_ms", [10, 170, 60_000])
def test_step_keeps_totals_and_the_peaks_of_gauges(step_ms, window):
    fine, coarse = timeline(KEPT, *window), timeline(KEPT, *window, "--step", f"{step_ms}ms")

    origin_ms = 130 if window else 0
    last_of_step = {math.ceil((time * 1000 - origin_ms) / step_ms): time for time in fine.times}
    assert coarse.times == list(last_of_step.values())
    assert points_of(coarse).keys() == points_of(fine).keys()
    for merged in coarse.select():
        (series,) = fine.select(uid=merged.about["uid"], metric=merged.about["metric"])
        if merged.about["unit"] not in RATES:
            for before, point in pairwise([None, *merged.points]):
                inside = series.between(before.time_s if before else -1, point.time_s)
                assert point.value == max(inside.known, default=None), merged
        elif merged.about["scope"] != "system":  # whose shares are of ticks, and not of time
            assert merged.total == pytest.approx(series.total, rel=1e-6, abs=1e-3), merged


@pytest.mark.parametrize(
    ("flags", "is_chosen"),
    [
        (["--scope", "tree,thread"], lambda each: each["scope"] in ("tree", "thread")),
        (["--scope", "tree thread, "], lambda each: each["scope"] in ("tree", "thread")),
        (["--name", "decode-*", "--name", "tree"], lambda each: each["uid"] in (2, 5, 10)),
        (["--metric", "io.*,tasks"], lambda each: each["metric"][:3] in ("io.", "tas")),
        (
            ["--scope", "process", "--name", "loader", "--metric", "memory.rss"],
            lambda each: (each["uid"], each["metric"]) == (11, "memory.rss"),
        ),
    ],
    ids=["scope", "spaces", "name", "metric", "together"],
)
def test_selection_keeps_just_what_it_names(flags, is_chosen):
    wanted = {(each["uid"], each["metric"]): each for each in export(KEPT)["series"]}
    wanted = {key: each for key, each in wanted.items() if is_chosen(each)}

    found = export(KEPT, *flags)["series"]
    assert wanted and {(each["uid"], each["metric"]): each for each in found} == wanted
    rows = table(KEPT, *flags)
    assert set(zip(rows.uid, rows.metric, strict=True)) == wanted.keys()


@pytest.mark.parametrize("name", ["json", "csv", "perfetto"])
def test_name_that_matches_nothing_gets_a_warning(name):
    missed = run("export", KEPT, "--format", name, "--name", "decoder")
    matched = run("export", KEPT, "--format", name, "--name", "decoder", "--name", "decode-*")

    assert (missed.returncode, len(missed.warnings)) == (0, 1) and "--name" in missed.stderr
    assert (matched.returncode, matched.stderr) == (0, "")


def test_glob_finds_the_samplers_own_metrics_within_its_scope():
    found = export(KEPT, "--scope", "sampler", "--metric", "missed*")["series"]

    assert [each["metric"] for each in found] == ["missed_ticks"]


def test_json_and_msgpack_hold_the_same():
    for name in ("out.json", "out.msgpack"):
        succeed("export", KEPT, "-o", name)

    assert read_window("out.json") == read_window("out.msgpack") == export(KEPT)


def test_csv_is_a_tidy_table_of_the_same_values():
    rows = table(KEPT)

    assert " ".join(rows.columns) == "time_s scope id uid pid name metric unit value"
    assert (rows.time_s.dtype, rows.uid.dtype, rows.value.dtype) == (float, int, float)
    assert rows.time_s.is_monotonic_increasing
    found = [
        (row.time_s, row.uid, row.name, row.metric, None if math.isnan(row.value) else row.value)
        for row in rows.itertuples()
    ]
    wanted = {
        (point.time_s, each.about["uid"], each.about["name"], each.about["metric"], point.value)
        for each in timeline(KEPT).select()
        for point in each.points
    }
    assert len(found) == len(wanted) and set(found) == wanted
    assert set(rows[rows.name == "decode-1"].pid) == {6}


def test_csv_name_cannot_become_a_formula_or_break_a_row():
    cells = {
        "=1+1": "'=1+1",
        "+1": "'+1",
        "-bash": "'-bash",
        " @SUM(A1)": "' @SUM(A1)",
        "a;=1+1;": "a;'=1+1;",
        'a,"b";c-d': 'a,"b";c-d',
        "解码": "解码",
    }
    names = [*cells, "\t=1", "\r=1", "a\n=1"]
    frames = split(KEPT)
    chunk = next(frame for frame in frames if frame.kind == SAMPLES)
    chunk.payload["entities"] += [[n, "cpu", n, 0, name, 0, 0] for n, name in enumerate(names, 90)]

    rows = table(saved(join(frames)), "--scope", "cpu", "--metric", "cpu.idle")
    found = list(rows.sort_values("uid").name)
    assert len(found) == len(names) and found[: len(cells)] == list(cells.values())
    assert all(cell.isprintable() and cell[0] not in "=+-@" for cell in found)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "needs a format"),
        (["-f", "jsno"], "json"),
        (["-o", "out.xlsx"], "csv"),
        (["-f", "csv", "--step", "0"], "more than 0"),
        (["-f", "csv", "--scope", "threads"], "thread"),
        (["-f", "csv", "--metric", "memory.rs"], "memory.rss"),
        (["-f", "csv", "--scope", "thread", "--metric", "memory.*"], "of that scope"),
        (["-f", "csv", "--metric", "missed*"], "no metric matches"),
        (["-f", "csv", "-o", ""], "is empty"),
    ],
    ids=str,
)
def test_bad_flag_is_refused(flags, cause):
    assert cause in refusal(2, "export", KEPT, *flags)


def test_export_never_replaces_its_recording():
    shutil.copy(KEPT, "run.mss")

    assert "itself" in refusal(1, "export", "run.mss", "-f", "json", "-o", "./run.mss")
    assert Path("run.mss").read_bytes() == KEPT.read_bytes()


def test_full_disk_fails_the_export():
    result = run("export", KEPT, "-f", "csv", "-o", "/dev/full")

    assert result.returncode == 1
    assert "No space left" in result.stderr


def test_redact_leaves_the_host_and_the_arguments_out_of_every_format():
    frames = split(KEPT)
    for frame in frames:
        if "run" in frame.payload:
            frame.payload["run"] |= {"host": "secret-host", "command": ["job", "secret-word"]}
    path = saved(join(frames))

    assert "secret-host" in succeed("export", path, "-f", "json").stdout
    for name in listed_formats():
        assert "secret" not in succeed("export", path, "-f", name, "--redact").stdout, name


@pytest.mark.parametrize("name", ["perfetto", "jsonl", "html"])
def test_export_of_spans_says_that_the_run_lost_some(name):
    succeed(*config(event_buffer="4KiB"), "-o", "run.mss", "--", WORKLOADS / "emit", "crowd")
    dropped = report("run.mss")["events"]["dropped"]

    assert f"lost {dropped} events" in succeed("export", "run.mss", "-f", name).stderr
    assert succeed("export", "run.mss", "-f", "csv").stderr == ""


def test_every_format_works_as_a_dump():
    names = listed_formats()
    flags = config(dumps=[{"format": name, "dir": name} for name in names])

    assert succeed(*flags, "-q", "--", WORKLOADS / "emit", "steps").stderr == ""
    for name in names:
        path = min(Path(name).iterdir())
        assert (b"allreduce" if name == "jsonl" else b"emit") in path.read_bytes(), name
