"""--fail-if, on a run and on a report."""

import os

import pytest

from harness import actor, run
from recordings import KEPT, join, refusal, saved, split, succeed

# Each pair is true of the kept recording, and then only just false.
EXPRESSIONS = [
    ("memory.peak_bytes > 35106815", "memory.peak_bytes > 35106816"),
    ("memory.peak_bytes>35mb", "memory.peak_bytes>35MiB"),
    ("cpu.total_s >= 0.501647", "cpu.total_s >= 0.501648"),
    ("cpu.total_s < 502ms", "cpu.total_s < 501ms"),
    ("samples <= 25", "samples <= 24"),
    ("exit_code == 0", "exit_code != 0"),
    ("complete == true", "complete == false"),
    ("operators.decode.queued_percent > 29%", "operators.decode.queued_percent > 30"),
    ("processes.loader.peak_rss_bytes > 33M", "processes.loader.peak_rss_bytes > 34M"),
]


@pytest.mark.parametrize(("broken", "held"), EXPRESSIONS)
def test_report_exits_3_if_the_expression_is_true(broken, held):
    result = run("report", KEPT, "--fail-if", held, "--fail-if", broken)

    assert result.returncode == 3
    (line,) = result.warnings
    assert "budget broken" in line and broken in line
    assert result.stdout == succeed("report", KEPT, "--fail-if", held).stdout


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("limits.memory_bytes > 1G", "is null"),
        ("operators.decode.peak_bytes > 1G", "is null"),
        ("operators.decoder.cpu_s > 1h", "none of the operators is named 'decoder'"),
    ],
)
def test_budget_that_cannot_be_checked_fails(expression, cause):
    result = run("report", KEPT, "--fail-if", expression)

    assert result.returncode == 3
    assert cause in result.stderr


def test_budget_holds_for_every_process_of_a_name():
    frames = split(KEPT)
    for row in frames[-1].payload["ledger"]["processes"]:
        row[4] = "worker"
    budget = "processes.worker.peak_rss_bytes > 30M"  # true only of the one with less CPU

    assert run("report", saved(join(frames)), "--fail-if", budget).returncode == 3


def test_budget_applies_to_the_window():
    budget = ["--fail-if", "memory.peak_bytes > 30M"]

    assert run("report", KEPT, "--to", "900ms", *budget).returncode == 3
    assert run("report", KEPT, "--from", "900ms", "--to", "1.1s", *budget).returncode == 0


@pytest.mark.parametrize(
    ("bound", "ending", "code", "is_broken"),
    [("1TiB", "", 0, False), ("15MiB", "", 3, True), ("15MiB", "exit 9", 9, True)],
)
def test_run_exits_3_unless_its_command_failed(bound, ending, code, is_broken):
    budget = f"memory.peak_bytes > {bound}"
    result = run("-q", "--fail-if", budget, "--", *actor("touch 16", ending))

    assert result.returncode == code
    assert ("budget broken: memory.peak_bytes is" in result.stderr) == is_broken


def test_budget_holds_with_no_command():
    assert run("--system", "-d", "30ms", "--fail-if", "samples > 1").returncode == 3


@pytest.mark.parametrize(
    ("expression", "cause"),
    [
        ("memory.peak_byte > 2GiB", "memory.peak_bytes"),
        ("memory.peak_bytes", "needs a comparison"),
        ("memory.peak_bytes > 1,5GiB", "1,5GiB"),
        ("cpu.total_s > 2GiB", "2GiB"),
        ("operators.decode > 1", "operators.NAME.cpu_s"),
        ("samples > 1 or wall_s > 1", "just one"),
        ("complete == 1", "true or false"),
    ],
)
def test_bad_expression_is_refused_before_the_launch(expression, cause):
    line = refusal(125, "--fail-if", expression, "-o", "run.mss", "--", "touch", "ran")

    assert line.count("--fail-if") == 1 and cause in line.split("': ", 1)[1]
    assert os.listdir() == []
    assert refusal(2, "report", KEPT, "--fail-if", expression) == line
