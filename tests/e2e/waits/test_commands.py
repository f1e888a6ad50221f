"""A process keeps its command, start and end, and no secret."""

import json
import re
import sys
from pathlib import Path

import psutil
import pytest

from formats import listed_formats
from harness import ACTOR, ROOT, actor, run
from outputs import one, strict_json
from recordings import split
from sampling import wait_for_state

# Takes any arguments, and holds until its input ends.
HOLDER = [sys.executable, "-c", 'print(\'{"label": "up"}\', flush=True); open(0).read()']


def output(*args):
    result = run(*args)
    assert result.returncode == 0, result.stderr
    return result.stdout


def report(*args):
    return strict_json(output("report", "run.mss", "--json", *args))


def stored():
    return repr([frame.payload for frame in split(Path("run.mss"))])


def exports(*flags):
    return {name: output("export", "run.mss", "-f", name, *flags) for name in listed_formats()}


def table_of(text):
    """The commands in the table of the slowest."""
    found = re.search(r"^slowest commands .*\n((?:.+\n)+)", text, re.MULTILINE)
    return [re.split("  +", line)[0] for line in found[1].splitlines()] if found else []


def run_child(sample, *argv, **options):
    """Records a shell that runs `argv`, and gives the summary and that child's row."""
    sampling = sample("-o", "run.mss", "--", "sh", "-c", '"$@"; true', "sh", *argv, **options)
    sampling.sample_at("up")
    summary = sampling.finish()
    return summary, one(summary["processes"], ppid=one(summary["processes"], name="sh")["pid"])


def test_steps_of_a_script_have_their_commands_and_times(sample):
    script = f"{ACTOR} say one pause say one-ends; {ACTOR} say two pause say two-ends; true"
    sampling = sample("-o", "run.mss", "--", "sh", "-c", script)
    for step in ("one", "two"):
        sampling.sample_at(step)
        sampling.resume()
    summary = sampling.finish()
    timeline = sampling.timeline()

    earliest_s = 0
    for step in ("one", "two"):
        began, ended = sampling.expect(step), sampling.expect(f"{step}-ends")
        row = one(summary["processes"], pid=began["pid"])
        assert row["command"] == [str(ACTOR), "say", step, "pause", "say", f"{step}-ends"]
        assert earliest_s - 0.01 <= row["start_s"] <= timeline.time_of(began) + 0.01
        assert row["start_s"] < row["end_s"] <= summary["wall_s"]
        last_seen_s = timeline.series("process", "cpu.total", id=row["pid"]).points[-1].time_s
        assert last_seen_s - 1e-6 <= row["end_s"]
        assert len([t for t in timeline.times if last_seen_s < t < row["end_s"] - 1e-6]) == 0
        earliest_s = timeline.time_of(ended)
    assert report()["processes"] == summary["processes"]

    first = one(summary["processes"], pid=sampling.expect("one")["pid"])
    window = report("--to", f"{first['end_s'] - 0.001:.6f}s")
    within = one(window["processes"], pid=first["pid"])
    assert (within["command"], within["end_s"]) == (first["command"], None)


def test_fork_has_its_parents_command_until_it_execs(sample):
    later = ["say", "execed", "hold"]
    argv = actor("fork [ say stays raise 19 ] fork [ say forked pause exec", ACTOR, "[", *later)
    sampling = sample("--", *argv, "]", "]", "wait")
    stays = sampling.sample_at("stays")
    sampling.sample_at("forked")
    sampling.resume()
    execed = sampling.sample_at("execed")
    wait_for_state(stays["pid"], psutil.STATUS_STOPPED)
    psutil.Process(stays["pid"]).resume()
    rows = sampling.finish()["processes"]

    assert one(rows, pid=stays["pid"])["command"] == [*map(str, argv), "]", "]", "wait"]
    assert one(rows, pid=execed["pid"])["command"] == [str(ACTOR), *later]


def test_command_is_null_rather_than_that_of_an_earlier_program(sample, actor_named):
    child = actor("fork [ say first raise 19 exec", actor_named("other"), "[ exit 0 ] ]")
    sampling = sample("--", *child, "hold")
    first = sampling.sample_at("first")
    wait_for_state(first["pid"], psutil.STATUS_STOPPED)
    with sampling.stopped():
        psutil.Process(first["pid"]).resume()
        wait_for_state(first["pid"], psutil.STATUS_ZOMBIE)
    sampling.await_samples()

    row = one(sampling.finish()["processes"], pid=first["pid"])
    assert (row["name"], row["command"]) == ("other", None)


def test_command_too_brief_to_sample_is_the_one_that_was_launched(sample):
    (row,) = sample("--", "true", "--token", "made-up").finish()["processes"]

    assert row["command"] == ["true", "--token", "***"]


def test_new_title_replaces_the_command_and_is_masked(sample):
    script = r"""$| = 1; print qq({"label": "up"}\n); <STDIN>;
                 $0 = "perl: busy --token made-up"; print qq({"label": "titled"}\n); <STDIN>"""
    sampling = sample("--", "perl", "-e", script)
    sampling.sample_at("up")
    sampling.resume()
    sampling.sample_at("titled")

    assert sampling.finish()["processes"][0]["command"] == ["perl: busy --token ***"]


def test_attached_process_has_a_command_but_no_start_or_end(sample, start):
    target = start(*HOLDER, "--password", "made-up")
    target.expect("up")
    sampling = sample("--pid", target.pid, "--duration", "60ms", config={"inspect": "off"})
    summary = sampling.finish()

    (row,) = summary["processes"]
    assert row["command"] == summary["command"] == [*HOLDER, "--password", "***"]
    assert (row["start_s"], row["end_s"], row["wall_time_s"]) == (None, None, None)


def test_odd_arguments_stay_text(sample):
    _, row = run_child(sample, *HOLDER, b"\xff\xfe", "", "</script>\x1b[2J\n", "é", "")

    assert row["command"] == [*HOLDER, "\ufffd\ufffd", "", "</script>\x1b[2J\n", "é", ""]


def test_huge_command_is_cut_and_says_so(sample):
    flags = [f"-DFLAG_{i}" for i in range(5000)]
    _, row = run_child(sample, *HOLDER, *flags, "src/big.c", *flags, "last")

    assert row["command"][:3] == HOLDER and row["command"][-1] == "last"
    assert "… src/big.c …" in " ".join(row["command"])
    assert len(" ".join(row["command"]).encode()) < 1024


def test_secret_is_in_no_file(sample):
    secrets = ["--password=made-up", "https://me:made-up@a.example/x", "--max-tokens", "512"]
    summary, row = run_child(sample, *HOLDER, *secrets)

    masked = ["--password=***", "https://***@a.example/x", "--max-tokens", "512"]
    assert row["command"][-4:] == summary["command"][-4:] == masked
    assert "a.example" in stored() and "made-up" not in stored()


def test_arguments_off_keeps_them_out_of_every_output(sample):
    summary, row = run_child(sample, *HOLDER, "private-word", config={"arguments": "off"})

    assert (summary["command"], row["command"]) == (["sh"], None)
    assert row["start_s"] < row["end_s"]
    assert "private-word" not in stored() + json.dumps(summary)


def test_redact_drops_the_commands_from_every_export_and_report(sample):
    run_child(sample, *HOLDER, "private-word")

    holding = {name for name, text in exports().items() if "private-word" in text}
    assert holding == {"html", "perfetto"}
    assert [name for name, text in exports("--redact").items() if "private-word" in text] == []
    for window in ([], ["--from", "1ms"]):
        assert "private-word" in json.dumps(report(*window))
        redacted = report("--redact", *window)
        assert (redacted["command"], redacted["host"]) == (["sh"], None)
        assert [row["command"] for row in redacted["processes"]] == [None, None]


def test_table_names_the_slow_file_and_not_the_shell_that_waits(sample, actor_named):
    flags = " ".join(f"setenv FLAG_{i} 1" for i in range(200))
    cc1, tool = actor_named("cc1"), actor_named("tool")
    script = f"""{cc1} {flags} setenv FILE src/big.c {flags} burn 250 say big pause
                 {tool} setenv X "$1" burn 250 say odd pause; true"""
    sampling = sample("-o", "run.mss", "--", "sh", "-c", script, "sh", "\x1b[2J" * 30)
    for step in ("big", "odd"):
        sampling.sample_at(step)
        sampling.resume()
    sampling.finish()

    big, odd = sorted(table_of(output("report", "run.mss")))
    assert big == "cc1 … src/big.c …"
    assert odd.startswith(r"tool setenv X \x1b[2J") and odd.endswith("say odd pause")
    assert len(odd) <= 60


def test_table_names_a_step_that_only_sleeps_once_however_often_it_ran(sample):
    script = f"for i in 1 2; do {ACTOR} say up pause sleep 250; done; true"
    sampling = sample("-o", "run.mss", "--", "sh", "-c", script, config={"inspect": "off"})
    for count in (1, 2):
        sampling.sample_at("up", count)
        sampling.resume()
    sampling.finish()

    assert table_of(output("report", "run.mss")) == ["actor say up pause sleep 250 (1 of 2)"]


def test_no_table_for_one_program_and_its_forks(sample):
    sampling = sample("-o", "run.mss", "--", *actor("fork [ burn 250 say up hold ] burn 250 wait"))
    sampling.sample_at("up")
    sampling.finish()

    assert "slowest commands" not in output("report", "run.mss")


@pytest.mark.parametrize("window", [[], ["--from", "1ms"]])
def test_recording_of_version_1_has_nulls(window):
    summary = strict_json(output("report", ROOT / "tests/data/version1.mss", "--json", *window))

    keys = ["command", "start_s", "end_s", "wall_time_s"]
    assert {row[key] for row in summary["processes"] for key in keys} == {None}
    assert summary["memory"]["peak_holders"] is None
