"""Findings on real jobs whose cause is a wait, which other programs' load can't take away."""

import os
import signal
import socket
from pathlib import Path

import pytest

from cgroups import Cgroup
from harness import MIB, ROOT, TIMEOUT_S, actor, run, wait_until
from outputs import one, read_summary, strict_json
from waiting import WAITER, kill_job, python


def sampled(*command, flags=()):
    result = run("--summary", "s.json", *flags, "--", *command)
    assert result.returncode == 0, result.stderr
    return read_summary(Path("s.json")), result.stderr


def summary_so_far():
    return strict_json(run("report", "run.mss", "--json").stdout or "{}")


def await_finding(kind):
    def find():
        return any(finding["kind"] == kind for finding in summary_so_far().get("findings", []))

    wait_until(find, f"a finding of the kind {kind}")


def test_the_answer_comes_first_with_its_line_its_time_and_its_gain():
    command = python("""
        def nap():
            time.sleep(2)
        nap()
    """)
    summary, text = sampled(*command, flags=["-o", "run.mss"])

    finding = one(summary["findings"], kind="sleeping")
    assert finding["operator"] == "main"
    assert (finding["functions"][0]["name"], finding["functions"][0]["line"]) == ("nap", 3)
    assert finding["wall_s"] == finding["gain_s"] == pytest.approx(2, abs=0.7)
    assert finding["percent"] == pytest.approx(100 * finding["wall_s"] / summary["wall_s"], abs=0.1)
    assert "nap (job.py:3)" in finding["advice"] and "nap (job.py:3)" in summary["verdict"]
    assert text.index(finding["headline"]) < text.index("where the time went")
    assert strict_json(run("report", "run.mss", "--json").stdout)["findings"] == summary["findings"]


def test_a_slow_peer_is_named_and_redaction_drops_it(sample):
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(TIMEOUT_S)
        port = server.getsockname()[1]
        command = python(f"socket.create_connection(('127.0.0.1', {port})).recv(1)")
        job = sample("-o", "run.mss", "--", *command)
        connection, _ = server.accept()
        await_finding("stalled")
        connection.close()
    summary = job.finish()

    assert "stalled" not in {finding["kind"] for finding in summary["findings"]}
    assert one(summary["findings"], kind="network_bound")["on"] == f"127.0.0.1:{port}"
    redacted = strict_json(run("report", "run.mss", "--redact", "--json").stdout)
    assert "127.0.0.1" not in one(redacted["findings"], kind="network_bound")["text"]
    assert "127.0.0.1" not in redacted["verdict"]


def test_a_job_that_is_killed_in_a_deadlock_is_told_so(sample):
    job = sample("-o", "run.mss", "--", WAITER, "cycle")
    await_finding("deadlock")
    finding = one(kill_job(job)["findings"], kind="deadlock")

    assert "left" in finding["headline"] and "right" in finding["headline"]
    assert finding["wall_s"] >= 1


def test_a_job_that_is_killed_in_a_stall_is_told_where(sample):
    os.mkfifo("rows")
    held = os.open("rows", os.O_RDWR)
    job = sample("-o", "run.mss", "--", *python("open('rows').read()"))
    await_finding("stalled")
    finding = one(kill_job(job)["findings"], kind="stalled")
    os.close(held)

    assert finding["operator"] == "main" and "job.py:2" in finding["advice"]


def test_the_victim_of_an_oom_kill_is_named(sample, cleanup, actor_named):
    cgroup = Cgroup(cleanup)
    cgroup.limit_memory(64 * MIB)
    hog = actor("touch 16 say ready pause touch 128", program=actor_named("hog"))
    job = sample("--", *cgroup.launcher, "sh", "-c", '"$@"; exit', "sh", *hog)
    pid = job.expect("ready")["pid"]
    job.await_value("tree", "limit.memory", lambda size: size == 64 * MIB)
    job.await_samples(2)
    job.resume()
    finding = job.finish(exit_code=128 + signal.SIGKILL)["findings"][0]

    assert (finding["kind"], finding["operator"]) == ("oom_killed", "hog")
    assert finding["figures"]["pid"] == pid and f"(pid {pid})" in finding["text"]


@pytest.mark.parametrize("level", ["off", "waits", "all"])
def test_every_run_has_a_verdict(level):
    summary, text = sampled(*actor("burn 200"), flags=["--inspect", level])

    assert "actor" in summary["verdict"] and summary["verdict"].endswith(".")
    assert summary["findings"] or summary["verdict"] in text


def test_a_recording_of_the_first_release_has_a_verdict():
    def verdict_of(name):
        return strict_json(run("report", ROOT / "tests" / "data" / name, "--json").stdout)[
            "verdict"
        ]

    assert "of its time, queued " in verdict_of("version1.mss")
    assert "imported" in verdict_of("version1-import.mss")


def test_titles_give_roles_under_their_operator_with_no_user_or_peer(sample):
    titles = ["srv: worker process", "srv: worker process", "srv: main: alice db 10.0.0.1(5) idle"]
    script = "".join(f"(exec -a '{title}' cat) <&0 & " for title in titles) + "wait"
    job = sample("-o", "run.mss", "--", "bash", "-c", script)

    def has_roles(summary):
        roles = [role for row in summary.get("operators", []) for role in row["roles"]]
        return {role["name"]: role["processes"] for role in roles} == {"worker": 2, "session": 1}

    wait_until(lambda: has_roles(summary_so_far()), "the titles")
    assert len(one(job.finish()["operators"], name="cat")["roles"]) == 2
    assert "  worker " in job.stderr and "alice" not in job.stderr
