"""`mssample report`: whole runs, windows and comparisons."""

from itertools import pairwise
from pathlib import Path

import pytest

from harness import actor, run
from outputs import one
from recordings import KEPT, join, refusal, report, saved, split, succeed, timeline

SCRIPT = "thread [ name decode-1 burn 60 ] repeat 3 [ fork [ touch 8 burn 30 ] wait ] join exit 4"


def assert_report_equals_the_summary(*args):
    result = run("-i", "20ms", "-o", "run.mss", "--summary", "run.json", *args)

    text = succeed("report", "run.mss")
    assert text.stderr + text.stdout == result.stderr
    assert succeed("report", "run.mss", "--json").stdout == Path("run.json").read_text()


@pytest.mark.parametrize(
    "args",
    [
        ["--", *actor(SCRIPT)],
        ["--", *actor("burn 30 raise 9")],
        ["--system", "--per-cpu", "-d", "100ms"],
    ],
    ids=["command", "killed command", "system"],
)
def test_report_equals_the_summary_at_the_end_of_the_run(args):
    assert_report_equals_the_summary(*args)


def test_report_of_an_attached_run_equals_its_summary(start):
    target = start(*actor("burn 30 say ready duty 20 1000 hold"))
    assert_report_equals_the_summary("--pid", target.expect("ready")["pid"], "-d", "100ms")


def test_report_names_brief_programs_as_the_summary_does(perf_events):
    script = "repeat 20 [ fork [ name brief ] wait ]"
    assert_report_equals_the_summary("--programs", "--", *actor(script))
    assert one(report("run.mss")["programs"], name="brief")["count"] == 20


def test_window_over_everything_has_the_totals_of_the_run():
    assert report(KEPT, "--from", "0") == report(KEPT)


def test_adjacent_windows_add_up():
    edges = ["0", "251363267ns", "610ms", "750140858ns", "0.9s", "1h"]
    windows = [report(KEPT, "--from", start, "--to", end) for start, end in pairwise(edges)]
    whole = report(KEPT)

    assert [window["samples"] for window in windows][:2] == [6, 7]
    for figure in (
        lambda summary: summary["samples"],
        lambda summary: summary["wall_s"],
        lambda summary: summary["cpu"]["total_s"],
        lambda summary: summary["cpu"]["wait_s"],
        lambda summary: summary["io"]["write_all_bytes"],
        lambda summary: one(summary["operators"], name="decode")["cpu_s"],
        lambda summary: sum(row["wait_s"] for row in summary["threads"]),
    ):
        assert sum(map(figure, windows)) == pytest.approx(figure(whole), abs=1e-5)
    assert max(window["memory"]["peak_bytes"] for window in windows) == 35106816


def test_window_has_only_its_own_tasks_and_peak():
    summary = report(KEPT, "--from", "900ms", "--to", "1.1s")

    assert [row["name"] for row in summary["processes"]] == ["actor"]
    needed = timeline(KEPT).series("tree", "memory.needed").between(0.9, 1.1)
    assert summary["memory"]["peak_bytes"] == max(needed.known) == 1548288


@pytest.mark.parametrize(
    ("flags", "code", "cause"),
    [
        (["--from", "1m"], 1, "covers 0.00 s to 1.20 s"),
        (["--from", "1ms", "--to", "2ms"], 1, "no sample"),
        (["--from", "2s", "--to", "1s"], 2, "--from 2s is after --to 1s"),
        (["--from", "5"], 2, "unit"),
        (["--compare", "missing.mss"], 1, "missing.mss"),
    ],
    ids=str,
)
def test_bad_request_is_refused(flags, code, cause):
    assert cause in refusal(code, "report", KEPT, *flags)


@pytest.fixture
def changed():
    """The kept run, with decode twice as costly and under a new id, and loader renamed."""
    frames = split(KEPT)
    operators = {item[4]: item for item in frames[-1].payload["entities"] if item[1] == "operator"}
    operators["decode"][2] = 70
    operators["decode"][7][1] *= 2
    operators["loader"][4] = "reader"
    return saved(join(frames))


def test_compare_pairs_operators_by_name(changed):
    comparison = report(KEPT, "--compare", changed)

    assert comparison["totals"]["cpu.total_s"] == [0.501647, 0.501647]
    assert [(row["name"], row["cpu_s"]) for row in comparison["operators"]] == [
        ("decode", [0.30442, 0.60884]),
        ("loader", [0.148943, None]),
        ("reader", [None, 0.148943]),
        ("actor", [0.047991, 0.047991]),
    ]


def test_compare_says_what_changed(changed):
    lines = succeed("report", KEPT, "--compare", changed).stdout.splitlines()
    rows = {line.split()[0]: line for line in lines if line}

    assert "0.30 s → 0.61 s" in rows["decode"] and "+0.30 s (+100%)" in rows["decode"]
    assert "gone" in rows["loader"] and "new" in rows["reader"] and "same" in rows["actor"]
