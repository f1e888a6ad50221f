"""A command runs under mssample as it would without, and mssample ends as the command did."""

import os
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from harness import MSSAMPLE, actor, run, run_program, wait_until
from outputs import strict_json

SIGNAL_STATE = ["grep", "-E", "^Sig(Blk|Ign|Pnd)|^ShdPnd", "/proc/self/status"]


def assert_same_as_without_mssample(*command, prefix=(), **popen_options):
    alone = run_program(*prefix, *command, **popen_options)
    sampled = run_program(
        *prefix, MSSAMPLE, "--programs", "--summary", "s.json", "--", *command, **popen_options
    )
    assert alone.stdout and alone.returncode == 0
    assert (sampled.returncode, sampled.stdout) == (0, alone.stdout)


@pytest.mark.parametrize(
    ("script", "exit_code", "signal_number"),
    [("exit 0", 0, None), ("exit 43", 43, None), ("exit 137", 137, None), ("raise 9", 137, 9)],
)
def test_ends_as_the_command_did(sample, script, exit_code, signal_number):
    job = sample("--", *actor(script), every="1h")
    summary = job.finish(exit_code)

    assert (summary["exit_code"], summary["signal"]) == (exit_code, signal_number)
    assert summary["complete"]
    assert len(job.timeline().times) == summary["samples"]


@pytest.mark.parametrize(
    ("command", "exit_code"),
    [("no-such-program", 127), ("./missing", 127), ("./not-executable", 126), ("./folder", 126)],
)
def test_command_that_cannot_run_gets_the_shells_code_and_one_line(command, exit_code):
    Path("not-executable").write_text("#!/bin/sh\n")
    Path("folder").mkdir()
    result = run("--", command, env=os.environ | {"PATH": os.defpath})

    assert result.returncode == exit_code
    (line,) = result.stderr.splitlines()
    assert line.startswith("mssample: ") and command in line


def test_arguments_after_the_dashes_are_the_commands():
    assert run("--", "printf", "<%s>", "-q", "--pid", "", "a b", "--").stdout == (
        "<-q><--pid><><a b><-->"
    )


def test_command_keeps_its_input_and_output(start):
    job = start(MSSAMPLE, "-q", "--", "sh", "-c", "cat; echo complaint >&2")
    job.send(b"one\ntwo")
    job.release()

    assert (job.wait(), job.stdout, job.stderr) == (0, "one\ntwo", "complaint\n")


def test_command_keeps_its_descriptors_and_gains_none():
    with open(os.devnull) as extra:
        assert_same_as_without_mssample("ls", "/proc/self/fd", pass_fds=[extra.fileno()])


def test_summary_can_go_to_an_inherited_descriptor():
    reader, writer = os.pipe()
    result = run("--summary", f"/dev/fd/{writer}", "--", *actor("exit 43"), pass_fds=[writer])
    os.close(writer)

    with open(reader) as pipe:
        assert strict_json(pipe.read())["exit_code"] == result.returncode == 43


def test_command_that_asks_to_be_traced_runs_to_its_end():
    program = (
        "import ctypes, signal; ctypes.CDLL(None).ptrace(0, 0, 0, 0);"
        "signal.signal(signal.SIGALRM, lambda *_: exit(43)); signal.raise_signal(signal.SIGALRM)"
    )
    assert run("--", sys.executable, "-c", program).returncode == 43


def test_closed_input_stays_closed():
    without_input = ["sh", "-c", 'exec "$@" <&-', "sh"]
    assert_same_as_without_mssample("ls", "/proc/self/fd", prefix=without_input)


def test_command_keeps_its_limits():
    assert_same_as_without_mssample("cat", "/proc/self/limits", prefix=["prlimit", "--nofile=100:"])


def test_command_keeps_default_signals():
    assert_same_as_without_mssample(*SIGNAL_STATE)


def test_command_keeps_blocked_and_ignored_signals():
    def set_up():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1, signal.SIGALRM])
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGPIPE, signal.SIGCHLD):
            signal.signal(number, signal.SIG_IGN)

    assert_same_as_without_mssample(*SIGNAL_STATE, preexec_fn=set_up)


def test_exit_code_survives_an_inherited_ignored_sigchld():
    result = run(
        "--", *actor("exit 43"), preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    )
    assert result.returncode == 43


def test_command_keeps_its_environment_folder_and_umask():
    without_events_folder = ["env", "-u", "MSSAMPLE_EVENTS"]
    assert_same_as_without_mssample(
        *without_events_folder, env=os.environ | {"EMPTY": "", "ODD": "a=b\nc"}
    )
    assert_same_as_without_mssample("sh", "-c", "pwd; umask", umask=0o027)


def test_command_keeps_its_terminal_in_the_foreground(start, terminal):
    program = "import os; print(os.ttyname(0), os.tcgetpgrp(0) == os.getpgrp(), input())"
    job = start(MSSAMPLE, "--", sys.executable, "-c", program, **terminal.options)
    terminal.type(b"typed\n")

    assert (job.wait(), job.stdout) == (0, f"{terminal.name} True typed\n")


def test_duration_ends_the_sampling_but_not_the_command(sample):
    job = sample("--duration", "100ms", "--", *actor("sleep 300 burn 100 say late hold exit 43"))
    late = job.expect("late")
    assert job.poll() is None
    summary = job.finish(exit_code=43)

    assert summary["exit_code"] == 43
    assert summary["cpu"]["total_s"] < late["process_cpu_s"]
    assert job.timeline().times[-1] < job.timeline().time_of(late)


def test_later_failure_is_reported_and_leaves_the_command_alone(sample):
    job = sample("--", *actor("hold say survived exit 43"))
    job.await_samples(1)
    with job.stopped():
        shutil.rmtree(job.dumps)
        job.dumps.touch()
    wait_until(lambda: job.warnings, "a warning")
    summary = job.finish(exit_code=43)

    assert job.reports("survived")
    assert summary["losses"]["failed_writes"] >= 1
    assert "dumps" in job.warnings[0]


def test_closed_error_output_does_not_change_the_exit_code():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as broken:
        assert run("--", *actor("exit 43"), stderr=broken).returncode == 43


def test_helper_is_not_counted_and_does_not_outlive_mssample(sample):
    job = sample("--", *actor("say ready hold"))
    pid = job.sample_at("ready")["pid"]
    (helper,) = [child for child in psutil.Process(job.pid).children() if child.pid != pid]
    assert helper.name() == "signal-witness"
    summary = job.finish()

    assert [row["pid"] for row in summary["processes"]] == [pid]
    wait_until(lambda: has_ended(helper), "the helper to end")


def test_command_outlives_a_killed_mssample_and_the_helper_does_not(sample):
    job = sample("--", *actor("say ready pause say survived"))
    pid = job.expect("ready")["pid"]
    (helper,) = [child for child in psutil.Process(job.pid).children() if child.pid != pid]
    job.send_signal(signal.SIGKILL)
    wait_until(lambda: has_ended(helper), "the helper to end")
    job.resume()

    wait_until(lambda: job.reports("survived"), "the command to go on")


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
