"""Batch systems checkpoint with signals, so each must reach the command exactly once."""

import os
import signal

import pytest

from harness import actor
from sampling import cpu_close_to

FORWARDED = [
    signal.Signals[f"SIG{name}"] for name in ("INT", "TERM", "HUP", "QUIT", "USR1", "USR2")
]


def received(job):
    return [report["number"] for report in job.reports("signal")]


def send_each_while_stopped(job, sends):
    """The command takes its own copy first, so that a second can't merge with it unseen."""
    for count, send in enumerate(sends, 1):
        with job.stopped():
            send()
            job.expect_all("signal", count)
        job.await_samples()


def test_signal_to_mssample_alone_reaches_the_command_once(sample):
    job = sample("--", *actor("catch-signals say ready hold"))
    job.expect("ready")
    for count, number in enumerate(FORWARDED * 2, 1):
        job.send_signal(number)
        job.expect_all("signal", count)
    job.await_samples()
    job.finish()

    assert received(job) == FORWARDED * 2


def test_signal_to_the_process_group_reaches_the_command_once(sample):
    job = sample("--", *actor("catch-signals say ready hold"))
    job.sample_at("ready")
    send_each_while_stopped(job, [lambda n=number: os.killpg(job.pid, n) for number in FORWARDED])
    job.finish()

    assert received(job) == FORWARDED


def test_signal_to_the_group_does_not_swallow_a_later_one_to_mssample(sample):
    job = sample("--", *actor("catch-signals say ready hold"))
    job.expect("ready")
    for count, send in enumerate([os.killpg, os.kill, os.killpg, os.kill], 1):
        send(job.pid, signal.SIGUSR1)
        job.sample_at("signal", count)
    job.finish()

    assert received(job) == [signal.SIGUSR1] * 4


def test_signal_to_the_group_reaches_a_command_that_left_it(sample):
    job = sample("--", *actor("setsid catch-signals say ready hold"))
    job.expect("ready")
    for count, number in enumerate(FORWARDED, 1):
        os.killpg(job.pid, number)
        job.expect_all("signal", count)
    job.await_samples()
    job.finish()

    assert received(job) == FORWARDED


def test_keys_of_the_terminal_reach_the_command_once(sample, terminal):
    job = sample("--", *actor("catch-signals say ready pause"), **terminal.options)
    job.sample_at("ready")
    send_each_while_stopped(job, [lambda k=key: terminal.type(k) for key in (b"\x03", b"\x1c")])
    terminal.type(b"\n")
    job.finish()

    assert received(job) == [signal.SIGINT, signal.SIGQUIT]


def test_ctrl_c_ends_the_command_and_all_files_are_finished(sample, terminal):
    job = sample("--", *actor("say ready pause"), every="1h", **terminal.options)
    job.expect("ready")
    terminal.type(b"\x03")
    summary = job.finish(exit_code=-signal.SIGINT)

    assert (summary["exit_code"], summary["signal"], summary["complete"]) == (130, 2, True)
    assert len(job.timeline().times) == summary["samples"]


def test_int_that_is_not_from_the_terminal_gives_an_exit_code(sample):
    job = sample("--", *actor("say ready hold"))
    job.expect("ready")
    os.killpg(job.pid, signal.SIGINT)

    assert job.wait() == 130


def test_term_ends_the_command_and_all_files_are_finished(sample):
    job = sample("--", *actor("burn 50 say ready hold"), every="1h")
    ready = job.expect("ready")
    job.send_signal(signal.SIGTERM)

    assert job.wait() == 143
    summary = job.finish(exit_code=143)
    assert (summary["exit_code"], summary["signal"], summary["complete"]) == (143, 15, True)
    assert summary["cpu"]["total_s"] == cpu_close_to(ready["process_cpu_s"])
    assert len(job.timeline().times) == summary["samples"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
def test_signal_ends_an_attached_sampler_and_spares_its_target(sample, start, number):
    target = start(*actor("catch-signals say ready hold"))
    target.expect("ready")
    job = sample("--pid", target.pid)
    job.await_samples()
    job.send_signal(number)
    summary = job.finish()

    assert summary["complete"]
    assert len(job.timeline().times) == summary["samples"]
    assert (target.poll(), received(target)) == (None, [])
