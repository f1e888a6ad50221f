"""Deadlocks, stalls and `mssample stacks`."""

import os
import socket
import time

import psutil
import pytest

from harness import run, wait_until
from outputs import one
from waiting import (
    WAITER,
    await_group,
    await_row,
    kill_job,
    python,
    require_attaching,
    rows_of,
    stacks,
)

STALLED = "the job has stalled"
TWO_LOCKS = """
    locks, both = [threading.Lock(), threading.Lock()], threading.Barrier(2)
    def take(first, second):
        with first:
            both.wait()
            second.acquire()
    threading.Thread(target=take, args=locks).start()
    take(*reversed(locks))
"""
FULL_PIPE = "subprocess.Popen(['yes'], stdout=subprocess.PIPE).wait()"


def members(groups):
    return [thread for group in rows_of(groups, state="deadlock") for thread in group["threads"]]


def test_a_cycle_of_mutexes_is_a_deadlock_and_its_members_are_named(sample):
    job = sample("-o", "run.mss", "--", WAITER, "cycle")
    await_row(job, state="deadlock", inferred=False)
    groups = await_group("run.mss", state="deadlock")  # before the kill wakes its threads
    kill_job(job)

    (warning,) = (line for line in job.warnings if "deadlock" in line)
    assert "left (thread" in warning and "right (thread" in warning and "watchdog" not in warning
    left, right = sorted(members(groups), key=lambda thread: thread["operator"])
    assert (left["waits_for"], right["waits_for"]) == (right["tid"], left["tid"])
    assert (groups[0]["state"], groups[0]["blocked_in"]) == ("deadlock", "lock")
    assert one(groups, state="thread")["threads"][0]["waits_for"] == right["tid"]


@pytest.mark.parametrize(
    ("command", "count", "words"),
    [
        (lambda: [WAITER, "twice"], 1, "a lock that it holds itself"),
        (lambda: python(FULL_PIPE), 2, "wait for each other"),
        (lambda: python(TWO_LOCKS), 2, "no thread is left"),
    ],
    ids=["one mutex twice", "a child that fills its pipe", "locks with no owner"],
)
def test_other_deadlocks(sample, command, count, words):
    job = sample("-o", "run.mss", "--", *command())
    await_row(job, state="deadlock")
    assert len(members(await_group("run.mss", state="deadlock"))) == count
    kill_job(job)
    assert words in job.stderr


def test_a_deadlock_that_is_broken_ends(sample):
    job = sample("--", *python(FULL_PIPE + "; time.sleep(1000)"))
    await_row(job, state="deadlock")
    (child,) = (each for each in psutil.Process(job.pid).children(True) if each.name() == "yes")
    child.kill()
    await_row(job, state="timer")


RESTFUL = {
    "a sleep": "subprocess.run(['sleep', '1000'])",
    "a loop of sleeps": "while True: time.sleep(0.05)",
    "an idle server": """
        import http.server
        http.server.ThreadingHTTPServer(("127.0.0.1", 0), None).serve_forever()
    """,
    "an idle pool": f"os.execv('{WAITER}', ['waiter', 'pool', '4'])",
    "threads that wait for one that sleeps": """
        threading.Thread(target=(jobs := queue.Queue()).get).start()
        threading.Thread(target=time.sleep, args=[1000]).start()
        jobs.get()
    """,
    "threads that take turns": """
        there, back = queue.Queue(), queue.Queue()
        threading.Thread(target=lambda: [back.put(item) for item in iter(there.get, 0)]).start()
        while True:
            there.put(1), back.get()
    """,
}


def test_rest_and_work_are_neither_a_stall_nor_a_deadlock(sample, terminal, tmp_path, monkeypatch):
    jobs = {
        "a prompt": sample("--stall", "500ms", "--", "cat", interval="100ms", **terminal.options)
    }
    for name, code in RESTFUL.items():
        (tmp_path / name).mkdir()
        monkeypatch.chdir(tmp_path / name)
        jobs[name] = sample("--stall", "1s", "--", *python(code), interval="100ms")
    for job in jobs.values():
        job.await_samples(1)
    jobs["a prompt"].await_samples(30)
    assert {name: job.warnings for name, job in jobs.items() if job.warnings} == {}


AWAITS_ALARM = """
    import signal
    signal.signal(signal.SIGALRM, lambda *_: ring.set())
    threading.Thread(target=(ring := threading.Event()).wait).start()
    ring.wait()
"""


def test_a_cycle_with_a_way_out_is_no_deadlock(sample, cleanup):
    ends = os.pipe()
    for end in ends:
        cleanup.callback(os.close, end)
    shares_pipe = ["bash", "-c", f"head -c1 <&{ends[0]}; true"]
    jobs = [
        sample("--stall", "2s", "--", *python(AWAITS_ALARM)),
        sample("--", *shares_pipe, pass_fds=ends),
    ]
    wait_until(lambda: STALLED in jobs[0].stderr, "the stall")
    assert not any("deadlock" in job.stderr for job in jobs)


HUNG = {
    "a silent server": "socket.create_connection(('127.0.0.1', PORT)).recv(1)",
    "a timed retry": """
        while True:
            try:
                queue.Queue().get(timeout=0.2)
            except queue.Empty:
                pass
    """,
    "a lock, with a watchdog": """
        def watch():
            while True:
                time.sleep(0.1)
        threading.Thread(target=watch, daemon=True).start()
        queue.Queue().get()
    """,
}


@pytest.mark.parametrize("how", HUNG)
def test_a_stall_is_printed_once_and_the_job_lives(sample, cleanup, how):
    port = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    job = sample("--stall", "1s", "--", *python(HUNG[how].replace("PORT", str(port))))
    wait_until(lambda: STALLED in job.stderr, "the stall")
    job.await_samples(10)
    assert job.stderr.count(STALLED) == 1
    assert "1 thread of main: " in job.stderr and "deadlock" not in job.stderr
    assert kill_job(job)["signal"] == 15


def test_stacks_groups_alike_threads_and_dates_waits_from_before_it_came(start):
    require_attaching()
    before = time.monotonic()
    target = start(WAITER, "pool", 40)
    await_group("--pid", target.pid, state="idle", count=40)
    asleep = time.monotonic()
    stacks("--pid", target.pid)
    least = time.monotonic() - asleep

    group = one(stacks("--pid", target.pid)["groups"], count=40)
    assert {thread["operator"] for thread in group["threads"]} == {"idler"}
    assert len({thread["tid"] for thread in group["threads"]}) == 40
    # The scheduler's clock leaves out stolen time, and that makes a wait look shorter.
    assert least / 2 < group["since_s"] < time.monotonic() - before + 0.5
    assert "40 threads of idler: idle, for " in run("stacks", "--pid", target.pid).stdout


def test_stacks_finds_a_deadlock_that_is_already_there(start):
    require_attaching()
    assert len(members(await_group("--pid", start(WAITER, "cycle").pid, state="deadlock"))) == 2


def test_stacks_of_a_recording_at_a_time_and_while_it_is_written(sample):
    job = sample("-o", "run.mss", "--", "sh", "-c", "read line; exec sleep 1000")
    await_row(job, state="pipe")
    moment = job.timeline().times[-1]
    job.resume()
    await_row(job, state="timer")
    wait_until(lambda: "timer" in run("stacks", "run.mss").stdout, "the recording to have it")

    assert [each["state"] for each in stacks("run.mss", "--at", f"{moment}s")["groups"]] == ["pipe"]
    assert "has samples from" in run("stacks", "run.mss", "--at", "1h").stderr
    assert len(stacks("run.mss", "run.mss")["groups"][0]["threads"]) == 1


@pytest.mark.parametrize(
    ("args", "code", "words"),
    [
        (["stacks"], 2, "needs one of"),
        (["stacks", "--pid", "1", "run.mss"], 2, "only one of"),
        (["stacks", "--name", "x", "--at", "1s"], 2, "--at is for a recording"),
        (["stacks", "missing.mss"], 1, "missing.mss"),
        (["--stall", "soon", "--", "true"], 125, "--stall"),
        (["--stall", "1s", "--inspect", "off", "--", "true"], 125, "--inspect off"),
        (["--inspect", "some", "--", "true"], 125, "off, waits or all"),
    ],
)
def test_bad_input_gets_one_clear_error(args, code, words):
    result = run(*args)
    assert result.returncode == code
    assert len(result.warnings) == 1 and words in result.stderr
