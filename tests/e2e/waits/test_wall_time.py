"""Where a chain of waits ends, for jobs that stay in one known wait."""

import fcntl
import os
import signal
import socket
import sys
from pathlib import Path

import psutil
import pytest

from harness import MSSAMPLE, ROOT, actor, require, run, wait_until
from outputs import dump_files, one, read_window, strict_json
from waiting import WAITER, await_group, await_row, kill_job, python, rows_of


@pytest.fixture
def silent_server(cleanup):
    """The port of a server that never answers."""
    return cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]


def await_work(job, operator):
    """Waits until all time goes to an operator, on a CPU or queued for one."""
    row = await_row(job, operator=operator)
    assert row["state"] in ("running", "queued")
    return row


def test_a_script_waits_for_its_sleep(sample):
    job = sample("-o", "run.mss", "--", "sh", "-c", "sleep 1000; true")
    row = await_row(job, state="timer", operator="sleep")
    assert (row["through"], row["inferred"], row["on"]) == (["sh"], False, None)
    await_group("run.mss", state="child", on="sleep")

    summary = kill_job(job)
    assert rows_of(one(summary["operators"], name="sh")["waits"], state="child", on="sleep")
    assert one(summary["processes"], name="sleep")["wall_time_s"] > 0


def test_a_wait_for_a_child_takes_the_name_of_what_that_becomes(sample):
    job = sample("-o", "run.mss", "--", "sh", "-c", "bash -c 'read go; exec sleep 1000'; true")
    await_group("run.mss", state="child", on="bash")
    job.resume()
    await_group("run.mss", state="child", on="sleep")


def test_a_pipeline_goes_to_the_stage_that_works(sample, actor_named):
    job = sample("-o", "run.mss", "--", "sh", "-c", f"{actor_named('stage')} spin | cat | wc -c")
    await_work(job, "stage")
    await_group("run.mss", state="pipe", on="cat")
    assert rows_of(one(kill_job(job)["operators"], name="wc")["waits"], state="pipe", on="cat")


def test_a_script_waits_for_its_foreground(sample, actor_named):
    job = sample("--", "bash", "-c", f"{actor_named('stage')} spin <&0 & sleep 1000; true")
    await_row(job, state="timer", operator="sleep")
    kill_job(job)


def test_make_waits_for_its_recipes(sample):
    Path("Makefile").write_text("all: a b\na b:\n\t@sleep 1000\n")
    job = sample("--", "make", "-j2")
    assert await_row(job, state="timer", operator="sleep")["through"] == ["make"]


@pytest.mark.parametrize("call", ["read", "poll", "select", "epoll"])
def test_a_pipe_to_the_outside_names_who_has_its_other_end(sample, call):
    job = sample("--", *(["cat"] if call == "read" else [WAITER, call]))
    await_row(job, state="pipe", on=f"{psutil.Process().name()} ({os.getpid()})")


def test_a_named_pipe_leads_to_its_writer(sample):
    os.mkfifo("fifo")
    job = sample("--", "sh", "-c", "sleep 1000 >fifo & exec cat fifo")
    await_row(job, state="timer", operator="sleep", through=["cat"], inferred=False)


def test_the_terminal(sample, terminal):
    await_row(sample("--", "cat", **terminal.options), state="terminal", operator="cat")


@pytest.mark.parametrize("kind", ["mutex", "inheriting", "robust"])
def test_a_mutex_leads_to_its_holder_and_not_to_a_bystander(sample, kind):
    job = sample("-o", "run.mss", "--", WAITER, kind)
    await_row(job, state="timer", operator="holder", inferred=False)
    await_group("run.mss", state="lock", on="holder")
    assert rows_of(
        one(kill_job(job)["operators"], name="waiter")["waits"], state="lock", on="holder"
    )


@pytest.mark.parametrize("call", ["flock", "lockf"])
def test_a_file_locked_from_outside_is_named(sample, cleanup, call):
    path = Path("busy.lock").resolve()
    getattr(fcntl, call)(cleanup.enter_context(path.open("w")), fcntl.LOCK_EX)
    code = f"import fcntl; fcntl.{call}(open('busy.lock', 'w'), fcntl.LOCK_EX)"
    await_row(sample("--", *python(code)), state="lock", on=str(path))


def test_a_file_locked_within_the_job_leads_to_the_holder(sample):
    code = """
        import fcntl
        if os.fork() == 0:
            fcntl.flock(held := open("busy.lock", "w"), fcntl.LOCK_EX)
            open("held", "w").close()
            time.sleep(1000)
        while not os.path.exists("held"):
            time.sleep(0.01)
        fcntl.flock(open("busy.lock", "w"), fcntl.LOCK_EX)
    """
    await_row(sample("--", *python(code)), state="timer", through=["main"], inferred=False)


CLIENTS = {
    "blocking": "socket.create_connection(PEER).recv(1)",
    "with a timeout": "socket.create_connection(PEER, 1000).recv(1)",
    "asyncio": """
        async def ask():
            reader, writer = await asyncio.open_connection(*PEER)
            writer.write(b"?")
            await asyncio.wait_for(reader.read(1), 1000)
        asyncio.run(ask())
    """,
    "a pool of threads": """
        from concurrent.futures import ThreadPoolExecutor
        list(ThreadPoolExecutor(3).map(lambda _: socket.create_connection(PEER).recv(1), range(3)))
    """,
    "a pool of processes": """
        def ask(_):
            socket.create_connection(PEER).recv(1)
        multiprocessing.get_context("fork").Pool(2).map(ask, range(2))
    """,
}


@pytest.mark.parametrize("client", CLIENTS)
def test_a_silent_server_is_named(sample, silent_server, client):
    code = CLIENTS[client].replace("PEER", f"('127.0.0.1', {silent_server})")
    await_row(sample("--", *python(code)), state="network", on=f"127.0.0.1:{silent_server}")


@pytest.mark.parametrize("is_accepted", [True, False])
def test_a_unix_socket_is_named_by_its_path(sample, cleanup, is_accepted):
    name = f"mssample-test-{os.getpid()}"
    server = cleanup.enter_context(socket.create_server(f"\0{name}", family=socket.AF_UNIX))
    code = f"s = socket.socket(socket.AF_UNIX); s.connect('\\0{name}'); s.recv(1)"
    job = sample("--", *python(code))
    if is_accepted:
        cleanup.enter_context(server.accept()[0])
    await_row(job, state="network", on=f"@{name}")


def test_connections_too_brief_to_be_found_lead_to_the_listener(sample):
    code = """
        listener = socket.create_server("door", family=socket.AF_UNIX)
        if os.fork() == 0:
            files = [os.dup(0) for _ in range(900)]  # too many to list at each look
            while True:
                with listener.accept()[0]:
                    time.sleep(0.02)
        listener.close()
        sys.stdin.readline()
        while True:
            with socket.socket(socket.AF_UNIX) as client:
                client.connect("door")
                client.recv(1)
    """
    job = sample("-o", "run.mss", "--", *python(code))
    await_group("run.mss", state="idle", on="requests on door")
    job.resume()
    job.await_samples(100)
    rows = kill_job(job)["wall_time"]

    def seconds(state):
        return sum(row["wall_s"] for row in rows_of(rows, state=state))

    assert seconds("network") < seconds("timer") / 4


def test_a_connection_that_is_not_yet_accepted_leads_to_the_listener(sample):
    code = """
        listener = socket.create_server("door", family=socket.AF_UNIX)
        if os.fork() == 0:
            listener.set_inheritable(True)
            os.execvp("sleep", ["sleep", "1000"])
        listener.close()
        client = socket.socket(socket.AF_UNIX)
        client.connect("door")
        client.recv(1)
    """
    await_row(sample("--", *python(code)), state="timer", operator="sleep", inferred=False)


def test_a_server_within_the_job_is_followed(sample):
    code = """
        listener = socket.create_server(("127.0.0.1", 0))
        address = listener.getsockname()
        if os.fork() == 0:
            client = listener.accept()
            os.set_inheritable(client[0].fileno(), True)
            os.execvp("sleep", ["sleep", "1000"])
        listener.close()
        socket.create_connection(address).recv(1)
    """
    await_row(sample("--", *python(code)), state="timer", operator="sleep", inferred=False)


def test_a_server_leaves_out_the_threads_that_wait_for_requests(sample):
    code = """
        listener = socket.create_server(("127.0.0.1", 0))
        print('{"label": "up", "port": %d}' % listener.getsockname()[1], flush=True)
        while client := listener.accept()[0]:
            threading.Thread(target=lambda c=client: c.recv(1) and time.sleep(1000)).start()
    """
    job = sample("--", *python(code))
    address = ("127.0.0.1", job.expect("up")["port"])
    with socket.create_connection(address), socket.create_connection(address) as busy:
        await_row(job, state="network", on=f"requests on 127.0.0.1:{address[1]}")
        busy.send(b"?")
        await_row(job, state="timer")


@pytest.mark.parametrize(
    "code", ["threading.Event().wait(1000)", "asyncio.run(asyncio.sleep(1000))"]
)
def test_a_timeout_with_nobody_at_work_is_a_timer(sample, code):
    await_row(sample("--", *python(code)), state="timer", operator="main")


def test_a_loop_that_polls_a_child_leads_to_it(sample, actor_named):
    code = f"""
        child = subprocess.Popen(["{actor_named("stage")}", "spin"])
        while child.poll() is None:
            time.sleep(0.05)
    """
    assert await_work(sample("--", *python(code)), "stage")["inferred"]


def test_a_thread_that_runs_within_one_sleep_is_not_polling(sample, actor_named):
    code = f"""
        import signal
        subprocess.Popen(["{actor_named("stage")}", "spin"])
        signal.signal(signal.SIGALRM, lambda *_: None)
        signal.setitimer(signal.ITIMER_REAL, 0.03, 0.03)
        open("began", "w").close()
        time.sleep(1000)
    """
    job = sample("--", *python(code))
    wait_until(Path("began").exists, "the sleep")
    job.await_samples(50)

    rows = [row for path in dump_files(job.dumps)[-25:] for row in read_window(path)["wall_time"]]
    assert rows_of(rows, state="timer", operator="main")
    assert not rows_of(rows, operator="stage")


def test_a_stopped_child(sample):
    job = sample("--", "sh", "-c", "sleep 1000; true")
    await_row(job, state="timer", operator="sleep")
    (sleeper,) = (each for each in psutil.Process(job.pid).children(True) if each.name() == "sleep")
    sleeper.send_signal(signal.SIGSTOP)
    await_row(job, state="stopped", operator="sleep")
    sleeper.send_signal(signal.SIGCONT)
    await_row(job, state="timer", operator="sleep")


def test_children_too_brief_for_a_sample_are_named(sample):
    script = "for i in $(seq 30); do sleep 0.02; done"
    summary = sample("--", "sh", "-c", script, interval="1h", every="1h").finish()
    assert not rows_of(summary["processes"], name="sleep")
    assert rows_of(summary["wall_time"], operator="sleep", state="timer")


def test_the_rows_add_up_to_the_run_and_to_any_window(sample):
    job = sample(
        "-o", "run.mss", "--", "sh", "-c", "while :; do sleep 0.01; seq 99999 | sort; done"
    )
    job.await_samples(25)
    summary = kill_job(job)
    cut = f"{summary['wall_s'] / 3:.3f}s"
    parts = [strict_json(run("report", "--json", "run.mss", *flags).stdout)
             for flags in ([], ["--to", cut], ["--from", cut])]  # fmt: skip

    for each in (summary, *parts):
        times = [row["wall_s"] for row in each["wall_time"]]
        assert times == sorted(times, reverse=True)
        assert sum(times) == pytest.approx(each["wall_s"], abs=0.001)
        for op in each["operators"]:
            if op["asleep_percent"] is not None:
                assert sum(wait["percent"] for wait in op["waits"]) == pytest.approx(
                    op["asleep_percent"]
                )
    assert parts[0]["wall_time"] == summary["wall_time"]


def test_it_leads_the_text(sample):
    job = sample("--", "sh", "-c", "sleep 1000; true")
    await_row(job, state="timer")
    job.await_samples(10)
    kill_job(job)
    assert job.stderr.index("where the time went") < job.stderr.index("mostly on")
    assert any(
        line.split()[1:] == ["sleep", "timer", "(for", "sh)"] for line in job.stderr.splitlines()
    )


def test_arguments_off_and_redact_drop_the_peer(sample, silent_server):
    command = python(f"socket.create_connection(('127.0.0.1', {silent_server})).recv(1)")
    await_row(sample("--", *command, config={"arguments": False}), state="network", on=None)

    job = sample("-o", "run.mss", "--", *command)
    await_row(job, state="network")
    kill_job(job)
    for tool in ("report", "stacks"):
        assert f":{silent_server}" in run(tool, "run.mss").stdout
        redacted = run(tool, "run.mss", "--redact").stdout
        assert "network" in redacted and f":{silent_server}" not in redacted


def test_without_inspection_it_is_null(sample):
    job = sample("--inspect", "off", "--", *actor("say up hold"))
    job.sample_at("up")
    summary = job.finish()
    assert summary["wall_time"] is None
    assert [op["waits"] for op in summary["operators"]] == [None]
    assert "where the time went" not in job.stderr and "mostly on" not in job.stderr


def test_a_recording_of_the_first_release_has_null():
    path = ROOT / "tests/data/version1.mss"
    assert strict_json(run("report", "--json", path).stdout)["wall_time"] is None
    assert "has no waits" in run("stacks", path).stderr


AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


@pytest.fixture
def as_nobody():
    """Runs mssample as an ordinary user, who may not be able to reach the build folder."""
    require(*AS_NOBODY, "true")
    with MSSAMPLE.open() as program:
        yield [*AS_NOBODY, f"/proc/self/fd/{program.fileno()}"], [program.fileno()]


def test_it_needs_no_root(start, as_nobody):
    command, fds = as_nobody
    script = "sleep 0.5 | cat"
    job = start(*command, "--", "sh", "-c", script, pass_fds=fds, cwd="/")
    assert job.wait() == 0
    assert "% sleep timer (for sh)" in " ".join(job.stderr.split())
    assert "won't say" not in job.stderr


def test_another_users_job_is_unknown_and_says_once_what_would_allow_it(start, as_nobody):
    command, fds = as_nobody
    target = start(sys.executable, "-c", "import os, time; os.fork(); time.sleep(1000)")
    wait_until(lambda: psutil.Process(target.pid).children(), "the fork")
    job = start(*command, "stacks", "--json", "--pid", target.pid, pass_fds=fds, cwd="/")
    assert job.wait() == 0
    assert {group["state"] for group in strict_json(job.stdout)["groups"]} == {"unknown"}
    assert job.stderr.count("ptrace_scope") == 1
