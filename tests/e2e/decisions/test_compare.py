"""Comparisons of folders of runs, and budgets on a change."""

import os
import shutil
import signal
import sys
from pathlib import Path

import pytest

from harness import MSSAMPLE, actor, run, wait_until
from outputs import one
from recordings import KEPT, config, refusal, report, succeed
from repeats import repeat, side, steady

BUDGET = "change.cpu.total_s > 10%"


def compare(before, after):
    return report(before, "--compare", after)


def cpu_change(before, after):
    return one(compare(before, after)["changes"], field="cpu.total_s")


def hold(before, after, budget=BUDGET):
    return run("report", before, "--compare", after, "--fail-if", budget)


@pytest.mark.parametrize(("scale", "verdict"), [(1.2, "higher"), (1, "same"), (0.7, "lower")])
def test_change_has_an_interval_and_a_verdict(scale, verdict):
    comparison = compare(steady("a"), steady("b", scale))
    change = one(comparison["changes"], field="cpu.total_s")
    truth = 100 * (scale - 1)

    assert (change["percent"], change["verdict"]) == (pytest.approx(truth), verdict)
    # Student's t of 8 degrees, times the error of a ratio of two such means.
    assert change["low_percent"] == pytest.approx(truth - 2.306 * scale, abs=0.06)
    assert change["high_percent"] == pytest.approx(truth + 2.306 * scale, abs=0.06)
    assert comparison["runs"] == [5, 5] and comparison["notes"] == []
    assert comparison["totals"]["cpu.total_s"] == pytest.approx([0.501647, 0.501647 * scale], 1e-5)


def test_text_gives_the_answer_first_and_only_the_operator_that_moved():
    text = succeed("report", steady("a"), "--compare", steady("b", 1.2)).stdout
    (moved,) = [part.splitlines()[1:] for part in text.split("\n\n") if part.startswith("what")]

    assert text.startswith("Higher: CPU (+20.0%). The same: wall time, peak memory.\n")
    assert [line.split("  ")[0] for line in moved] == ["CPU of decode"]


def test_wait_function_and_region_are_compared():
    Path("job.py").write_text("import time\ndef fetch():\n    time.sleep(0.6)\nfetch()\n")
    succeed("-q", "-i", "20ms", "-o", "real.mss", "--", sys.executable, "job.py")
    steady("a", of="real.mss", only="timer"), steady("b", 3, of="real.mss", only="timer")
    changes = compare("a", "b")["changes"]
    moved = [change for change in changes if change["verdict"] in ("higher", "lower")]
    text = succeed("report", "a", "--compare", "b").stdout

    assert one(moved, kind="wait")["state"] == "timer"
    assert (one(moved, name="fetch")["file"], one(moved, name="fetch")["line"]) == ("job.py", 3)
    assert ": timer" in text and "time in fetch (job.py:3)" in text
    # A side that was never inspected has no waits to compare, which is not the same as none.
    assert {change["kind"] for change in compare("a", KEPT)["changes"]} == {"total", "operator"}
    events = steady("events", of=KEPT.with_name("version1-events.mss"))
    regions = [row for row in compare(events, events)["changes"] if row["kind"] == "region"]
    assert regions and {row["verdict"] for row in regions} == {"same"}


@pytest.mark.parametrize(
    ("scale", "budget", "said"),
    [
        (1.2, BUDGET, "budget broken: change.cpu.total_s is +20.0%"),
        (1.05, BUDGET, None),
        (1.09, BUDGET, "more runs are needed, perhaps 25 a side"),
        (1.1, BUDGET, "more runs are needed, perhaps over 100 a side"),
        (0.8, "change.cpu.total_s < -10%", "budget broken"),
        (0.8, "change.cpu.total_s>-10 %", None),
        (0.8, "change.cpu.total_s >= 0", None),
        (1.2, "change.operators.decode.cpu_s > 10%", "budget broken"),
        (1.2, "change.operators.loader.cpu_s > 10%", None),
        (1, "change.operators.nobody.cpu_s > 10%", "missing or null in every run of a"),
        (1, "change.limits.memory_bytes > 10%", "is null in every run of a"),
        (1, "change.io.read_bytes > 10%", None),
        (9, "cpu.total_s > 0.51", "budget broken: cpu.total_s is 0.51 s"),
        (9, "cpu.total_s > 0.52", None),
    ],
)
def test_budget_holds_only_if_the_whole_interval_keeps_it(scale, budget, said):
    result = hold(steady("a"), steady("b", scale), budget)

    assert result.returncode == (3 if said else 0), result.stderr
    assert said in result.stderr if said else result.stderr == ""


def test_one_run_a_side_cannot_tell():
    change = cpu_change(KEPT, repeat("b.mss", 2))
    result = hold(KEPT, repeat("same.mss"))

    assert [change[key] for key in ("percent", "low_percent", "verdict")] == [100, None, "unknown"]
    assert result.returncode == 3 and "more runs are needed" in result.stderr


def test_one_run_borrows_the_noise_of_a_folder():
    assert hold(steady("a"), repeat("b.mss", 1.01)).returncode == 0
    assert "budget broken" in hold("a", repeat("c.mss", 1.3)).stderr


def test_noisy_runs_cannot_tell():
    side("a", 0.7, 1, 1.3), side("b", 0.8, 1, 1.2)

    assert cpu_change("a", "b")["verdict"] == "unknown"
    assert "Too noisy to tell without more runs: CPU." in hold("a", "b").stdout


def test_rise_from_nothing_has_no_percent_and_breaks_a_budget():
    change = cpu_change(side("a", 0, 0, 0), steady("b"))

    assert (change["percent"], change["verdict"]) == (None, "higher")
    assert "budget broken: change.cpu.total_s is a rise from 0" in hold("a", "b").stderr


@pytest.mark.parametrize(
    ("ending", "said"),
    [
        ({"exit_code": 2}, "exited with 2"),
        ({"exit_code": None, "signal": 9}, "was killed by signal 9"),
        ({"exit_code": None, "ended": False}, "is unfinished"),
    ],
)
def test_failed_run_is_left_out_and_no_budget_holds(ending, said):
    steady("a"), steady("b"), repeat("b/short.mss", 0.1, **ending)
    comparison, result = compare("a", "b"), hold("a", "b")

    assert comparison["runs"] == [5, 5]
    assert comparison["notes"] == [f"b/short.mss {said}, and is left out."]
    assert result.returncode == 3 and f"can't be checked: b/short.mss {said}" in result.stderr


def test_job_that_now_always_fails_is_no_gain_but_one_that_always_did_is_compared():
    assert hold(steady("a"), steady("b", 0.1, exit_code=1)).returncode == 3
    assert hold(steady("c", exit_code=1), "b").returncode == 0


def test_copies_of_a_run_are_no_evidence():
    for folder in "ab":
        repeat(f"{folder}/0.mss")
        shutil.copy(f"{folder}/0.mss", f"{folder}/1.mss")
    comparison = compare("a", "b")

    assert comparison["runs"] == [1, 1] and "copies" in comparison["notes"][0]


def test_folder_has_its_subfolders_and_earlier_runs_and_nothing_else():
    for path in ("run.mss", "run.mss.1", "more/run.mss"):
        repeat(f"a/{path}")
    for path in ("._run.mss", "run.json", "run.json.1"):
        Path("a", path).write_text("no recording")
    comparison = compare("a", steady("b", host="other"))

    assert comparison["runs"] == [3, 5]
    assert "earlier runs" in comparison["notes"][0] and "hosts" in comparison["notes"][1]


def test_rotated_parts_are_one_run(start):
    flags = config(rotate={"size": "1KiB", "keep": 100})
    command = actor("catch-signals say ready hold")  # since it gets SIGUSR1 too
    job = start(MSSAMPLE, "-q", "-i", "20ms", "-o", "a/run.mss", *flags, "--", *command)
    job.expect("ready")
    wait_until(lambda: job.send_signal(signal.SIGUSR1) or len(os.listdir("a")) > 2, "a rotation")
    job.release()
    assert job.wait() == 0
    parts = sorted(Path("a").iterdir())
    whole = report("a/run.mss")["wall_s"]

    assert len(parts) > 1
    for before in (["a"], parts, parts[::-1]):
        comparison = report(*before, "--compare", "a")
        assert (comparison["runs"], comparison["totals"]["wall_s"]) == ([1, 1], [whole, whole])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("a --compare empty", "empty holds no recording"),
        ("missing --compare a", "missing"),
        ("a --compare broken", "broken/1.mss is not an mssample recording"),
        ("a --compare ranks", "different ranks"),
        ("a --compare b/0.mss b/1.mss", "name their folder"),
    ],
)
def test_bad_side_is_refused(arguments, cause):
    side("a", 1, 1), side("b", 1, 1), side("broken", 1), Path("empty").mkdir()
    Path("broken/1.mss").write_text("no recording")
    repeat("ranks/0.mss", rank=0), repeat("ranks/1.mss", rank=1)

    assert cause in refusal(1, "report", *arguments.split())


@pytest.mark.parametrize(
    ("budget", "cause"),
    [
        ("change.cpu.total > 10%", "cpu.total_s"),
        ("change.cpu.total_s > 10", "in percent"),
        ("change.cpu.total_s > 2s", "in percent"),
        ("change.cpu.total_s >", "in percent"),
        ("change.cpu.total_s == 1%", "one of >"),
        ("change.complete > 1%", "true or false"),
    ],
)
def test_bad_budget_is_refused(budget, cause):
    assert cause in refusal(2, "report", KEPT, "--compare", KEPT, "--fail-if", budget)


def test_change_needs_a_comparison():
    assert "two sides" in refusal(2, "report", KEPT, "--fail-if", BUDGET)
    assert "two sides" in refusal(125, "--fail-if", BUDGET, "--", "true")
