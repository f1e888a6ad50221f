"""A mistake gets one clear line and the promised exit code, before the command starts."""

import os
from pathlib import Path

import pytest

from harness import run

COMMAND = ["--", "echo", "started"]
NO_SUCH_PID = 2**22 - 1  # the highest there can be


def only_line(result, exit_code):
    assert (result.returncode, result.stdout) == (exit_code, ""), result.stderr
    (line,) = result.stderr.splitlines()
    return line


@pytest.mark.parametrize(("target", "exit_code"), [(["--system"], 2), (COMMAND, 125)], ids=str)
@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--no-such-flag"], "--no-such-flag"),
        (["--interval", "100"], "100ms"),
        (["--interval", "500us"], "1ms"),
        (["--interval", "2h"], "1h"),
        (["--duration", "soon"], "soon"),
        (["--capacity", "1"], "capacity"),
        (["--pss", "sometimes"], "sometimes"),
        (["--summary", "{nope}.json"], "nope"),
        (["--config", "missing.yaml"], "missing.yaml"),
    ],
    ids=str,
)
def test_bad_flag_is_refused(flags, words, target, exit_code):
    assert words in only_line(run(*flags, *target), exit_code)


@pytest.mark.parametrize(
    "args",
    [["--pid"], ["--pid", "abc"], ["--pid", "-5"], ["--pid", "1", "--system"], ["-q"], ["--"]],
    ids=" ".join,
)
def test_missing_or_unclear_target_is_refused(args):
    result = run(*args)

    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr


@pytest.mark.parametrize(
    "pids", [f"{NO_SUCH_PID}", f"{os.getpid()},{NO_SUCH_PID}"], ids=["alone", "among others"]
)
def test_missing_pid_is_named(pids):
    assert str(NO_SUCH_PID) in only_line(run("--pid", pids), 1)


def test_name_that_matches_nothing_is_named():
    assert "no-such-name*" in only_line(run("--name", "no-such-name*"), 1)


def test_missing_proc_root_is_named():
    assert "nowhere" in only_line(run("--system", "--proc-root", "nowhere"), 1)


@pytest.mark.parametrize(("target", "exit_code"), [(["--system"], 1), (COMMAND, 125)], ids=str)
@pytest.mark.parametrize(
    "setting", ["summary: blocked/summary.json", "dumps: [{format: json, dir: blocked/dumps}]"]
)
def test_folder_that_cannot_be_made_is_named(setting, target, exit_code):
    Path("blocked").touch()
    Path("config.yaml").write_text(setting)

    assert "blocked" in only_line(run("-c", "config.yaml", *target), exit_code)


def test_help_goes_to_standard_output():
    result = run("--help")

    assert (result.returncode, result.stderr) == (0, "")
    for flag in ("--pid", "--name", "--system", "--interval", "--summary", "--programs", "check"):
        assert flag in result.stdout
