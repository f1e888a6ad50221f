"""SIGUSR1 dumps now, and SIGHUP rereads the config."""

import signal
from pathlib import Path

import pytest

from harness import MSSAMPLE, actor, wait_until
from outputs import dump_files, read_dumps, read_summary, read_window
from recordings import STATE, await_frame, config, report, timeline

RARE_DUMPS = [{"format": "json", "every": "1h", "dir": "dumps"}]


def test_usr1_writes_everything_now_and_reaches_the_command(start):
    flags = config(interval="1h", output="run.mss", dumps=RARE_DUMPS)
    job = start(MSSAMPLE, *flags, "--", *actor("catch-signals say ready hold"))
    job.expect("ready")
    assert dump_files("dumps") == []
    job.send_signal(signal.SIGUSR1)

    wait_until(lambda: dump_files("dumps"), "a dump")
    await_frame("run.mss", lambda frame: frame.kind == STATE and frame.until_ns >= 0)
    assert job.expect("signal")["number"] == signal.SIGUSR1
    job.release()
    assert job.wait() == 0
    assert read_dumps("dumps").times == timeline("run.mss").times


def settings(name, interval="20ms"):
    return {
        "interval": interval,
        "output": "run.mss",
        "summary": "run.json",
        "operators": [{"name": name, "match": {"thread": "worker"}}],
        "dumps": [{"format": "json", "every": "20ms", "dir": name}],
    }


def await_member(name):
    """Waits for a new dump in the folder `name`, in which the operator `name` has a task."""
    seen = set(dump_files(name))
    wait_until(
        lambda: any(
            (each["name"], each["metric"], each["values"][-1]) == (name, "tasks", 1)
            for path in set(dump_files(name)) - seen
            for each in read_window(path)["series"]
        ),
        f"a member of {name}",
    )


@pytest.fixture
def attached(start):
    target = start(*actor("thread [ name worker say ready hold ] join"))
    job = start(MSSAMPLE, *config(**settings("old")), "--pid", target.expect("ready")["pid"])
    await_member("old")
    return job


def hang_up(job):
    job.send_signal(signal.SIGHUP)
    return wait_until(lambda: [line for line in job.warnings if "config" in line], "an answer")[0]


def stop(job):
    job.send_signal(signal.SIGINT)
    assert job.wait() == 0
    return read_summary("run.json")


def test_hup_takes_the_new_interval_operators_and_dumps(attached):
    config(**settings("new", interval="50ms"))
    assert "reread config.yaml" in hang_up(attached)
    await_member("new")
    summary = stop(attached)

    assert summary["interval_s"] == 0.05
    whole = timeline("run.mss")
    assert read_dumps("old").times + read_dumps("new").times == whole.times
    later = read_dumps("new").times
    assert len(later) <= (later[-1] - later[0]) / 0.05 + 3
    assert whole.series("operator", "tasks", name="new").known[-1] == 1
    assert report("run.mss") == summary


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda: Path("config.yaml").write_text("interval: 50ms\noperators: [\n"), "config.yaml:"),
        (lambda: Path("config.yaml").unlink(), "No such file"),
        (lambda: config(**settings("config.yaml/below", interval="50ms")), "config.yaml/below"),
    ],
    ids=["malformed", "missing", "unwritable dumps"],
)
def test_hup_with_a_bad_config_leaves_the_old_one_running(attached, spoil, cause):
    spoil()
    answer = hang_up(attached)
    await_member("old")
    summary = stop(attached)

    assert cause in answer and "the old config goes on" in answer
    assert summary["interval_s"] == 0.02
    assert len(read_dumps("old").times) == summary["samples"]
