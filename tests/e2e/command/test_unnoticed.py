"""A job can't tell that it is wrapped: each scene ends the same, bare and under mssample."""

import contextlib
import ctypes
import fcntl
import os
import re
import select
import shlex
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

import signal_probe
from harness import MSSAMPLE, SANITIZED, TIMEOUT_S, run_program, wait_until
from sampling import wait_for_state
from tmux import Tmux

PROBE = [sys.executable, signal_probe.__file__]
SI_USER, SI_QUEUE, SI_KERNEL = 0, -1, 128


@pytest.fixture(params=[[], [str(MSSAMPLE), "-q", "--"]], ids=["bare", "wrapped"])
def wrapper(request):
    return request.param


def queue(pid, number, value):
    assert ctypes.CDLL(None).sigqueue(pid, number, ctypes.c_void_p(value)) == 0


def heard(job, count=0):
    """The probe's signals, once there are `count`."""
    wait_until(lambda: job.stdout.count("\n") > count, f"{count} signals")
    return [tuple(map(int, line.split())) for line in job.stdout.split("\n")[1:-1]]


def all_heard(job):
    """Signals are passed on in order, so any copy comes before this last one."""
    last = (signal.SIGRTMAX, SI_QUEUE, 999)
    queue(job.pid, signal.SIGRTMAX, 999)
    wait_until(lambda: last in heard(job), "the last signal")
    job.release()
    assert job.wait() == 0
    return [each for each in heard(job) if each != last]


@pytest.mark.parametrize("send", [os.kill, os.killpg], ids=["process", "group"])
def test_every_signal_arrives_once(wrapper, start, send):
    job = start(*wrapper, *PROBE)
    heard(job)
    # ThreadSanitizer has a thread of its own, which leaves SYS unblocked.
    numbers = [each for each in signal_probe.CATCHABLE if each != signal.SIGSYS or not SANITIZED]
    others = [number for number in numbers if number != signal.SIGCONT]
    for number in others:
        send(job.pid, number)
    heard(job, len(others))
    queue(job.pid, signal.SIGRTMIN, 1)
    heard(job, len(others) + 1)
    send(job.pid, signal.SIGCONT)  # apart, since it would discard the stop signals

    expected = [(number, SI_USER, 0) for number in numbers]
    assert sorted(all_heard(job)) == sorted([*expected, (signal.SIGRTMIN, SI_QUEUE, 1)])


def test_queued_signals_keep_their_values_and_order(wrapper, start):
    job = start(*wrapper, *PROBE)
    heard(job)
    values = [2**40 + index for index in range(300)]
    for value in values:
        queue(job.pid, signal.SIGRTMIN + 1, value)

    assert all_heard(job) == [(signal.SIGRTMIN + 1, SI_QUEUE, value) for value in values]


def test_signals_of_the_terminal_arrive_once(wrapper, start, terminal):
    job = start(*wrapper, *PROBE, **terminal.options)
    heard(job)
    for count, key in enumerate([b"\x03", b"\x1c", b"\x1a"], 1):
        terminal.type(key)
        heard(job, count)
    run_program("stty", "-F", terminal.name, "cols", "33")
    heard(job, 4)
    queue(job.pid, signal.SIGRTMAX, 1)

    numbers = [signal.SIGINT, signal.SIGQUIT, signal.SIGTSTP, signal.SIGWINCH]
    assert heard(job, 5) == [(n, SI_KERNEL, 0) for n in numbers] + [(signal.SIGRTMAX, SI_QUEUE, 1)]


def test_inherited_alarm_is_the_jobs(wrapper):
    program = "import signal; print(signal.alarm(0) > 0)"
    job = run_program(
        *wrapper, sys.executable, "-c", program, preexec_fn=lambda: signal.alarm(1000)
    )
    assert job.stdout == "True\n"


class Shell:
    """An interactive bash, in which `$W` is the wrapper."""

    def __init__(self, tmux, wrapper):
        self.tmux = tmux
        Path("wrapper").write_text(f'#!/bin/sh\nexec {shlex.join(wrapper)} "$@"\n')
        Path("wrapper").chmod(0o755)
        self.type("export W=./wrapper; set -b; PS1='[code $?] '")
        self.codes(1)

    def type(self, line):
        self.tmux.keys(line, "Enter")

    def codes(self, count):
        """What each command since the first has ended with, once there are `count` prompts."""
        prompt = re.compile(r"\[code (\d+)\]")
        screen = self.tmux.until(lambda screen: len(prompt.findall(screen)) >= count)
        return [int(code) for code in prompt.findall(screen)[1:]]

    def job_pid(self):
        return int(re.search(r"pid (\d+)", self.tmux.until(re.compile(r"pid \d+").search))[1])


@pytest.fixture
def shell(wrapper, cleanup):
    if not shutil.which("tmux"):
        pytest.skip("needs tmux")
    return Shell(cleanup.enter_context(contextlib.closing(Tmux(columns=200))), wrapper)


def test_ctrl_c_ends_a_loop(shell):
    Path("loop").write_text("for i in 1 2; do $W sh -c 'echo pid $$; exec cat'; done\n")
    shell.type("bash loop")
    pid = shell.job_pid()
    wait_until(lambda: psutil.Process(pid).name() == "cat", "the job")
    shell.tmux.keys("C-c")

    assert shell.codes(2) == [130]


def test_loop_goes_on_when_the_job_handles_ctrl_c(shell):
    Path("job").write_text("trap 'exit 130' INT; echo pid $$; read line\n")
    shell.type("""bash -c '$W sh job; exit 43'""")
    wait_for_state(shell.job_pid(), psutil.STATUS_SLEEPING)
    shell.tmux.keys("C-c")

    assert shell.codes(2) == [43]


@pytest.mark.parametrize("name", ["TSTP", "STOP", "TTIN"])
def test_job_that_stops_itself_returns_to_the_shell(shell, name):
    shell.type(f"$W sh -c 'kill -{name} $$; exit 43'")
    shell.codes(2)
    shell.type("fg")

    assert shell.codes(3) == [128 + signal.Signals[f"SIG{name}"], 43]


@pytest.mark.parametrize("launcher", ["", "timeout 100"], ids=["same group", "own group"])
def test_ctrl_z_and_fg(shell, launcher):
    os.mkfifo("gate")
    shell.type(f"$W {launcher} sh -c 'echo pid $$; read line < gate; exit 43'")
    pid = shell.job_pid()
    for prompts in (2, 3):
        shell.tmux.keys("C-z")
        shell.codes(prompts)
        wait_for_state(pid, psutil.STATUS_STOPPED)
        shell.type("fg")
        wait_for_state(pid, psutil.STATUS_SLEEPING)
    Path("gate").write_text("\n")

    assert shell.codes(4) == [148, 148, 43]


def test_job_that_ignores_ctrl_z_keeps_the_terminal(shell):
    shell.type("""$W sh -c 'trap "" TSTP; echo pid $$; read code; exit $code'""")
    shell.job_pid()
    shell.tmux.keys("C-z")
    shell.type("43")

    assert shell.codes(2) == [43]


def test_tostop_stops_a_job_that_writes_in_the_background(shell):
    shell.type("stty tostop; $W sh -c 'echo pid $$; exit 43' & wait $!")
    assert shell.codes(2) == [128 + signal.SIGTTOU]
    shell.type("fg")

    assert shell.codes(3)[-1] == 43
    assert shell.job_pid()


def test_stopped_job_can_be_continued_by_its_own_pid(shell):
    shell.type("$W sh -c 'echo pid $$; kill -TSTP $$; exit 43'")
    shell.codes(2)
    os.kill(shell.job_pid(), signal.SIGCONT)

    assert "Exit 43" in shell.tmux.until("Exit")


@pytest.mark.parametrize("is_output", [False, True], ids=["pipe", "output"])
def test_closed_pipe_closes_at_once(wrapper, start, is_output):
    reader, writer = os.pipe()
    options = {"stdout": writer} if is_output else {"pass_fds": [writer]}
    script = f"exec {1 if is_output else writer}>&-; read line"
    job = start(*wrapper, "bash", "-c", script, **options)
    os.close(writer)

    with open(reader, "rb") as pipe:
        assert select.select([pipe], [], [], TIMEOUT_S)[0] and pipe.read() == b""
    assert job.poll() is None


def is_free(lock):
    with open("lock", "w") as file:
        try:
            lock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_closed_flock_is_released_at_once(wrapper, start):
    with open("lock", "w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        script = f"read line; exec {file.fileno()}>&-; read line"
        job = start(*wrapper, "bash", "-c", script, pass_fds=[file.fileno()])
    assert not is_free(fcntl.flock)
    job.resume()

    wait_until(lambda: is_free(fcntl.flock), "the lock")
    assert job.poll() is None


def test_inherited_record_lock_is_kept(wrapper, start):
    locker = (
        "import fcntl, os, sys; fd = os.open('lock', os.O_WRONLY | os.O_CREAT);"
        "fcntl.lockf(fd, fcntl.LOCK_EX); os.dup2(fd, 9); os.dup2(fd, 10);"
        "os.set_inheritable(fd, True); os.execv(sys.argv[1], sys.argv[1:])"
    )
    job = start(sys.executable, "-c", locker, *wrapper, *PROBE)
    heard(job)
    job.send_signal(signal.SIGUSR2)  # mssample has let go of the rest by the time that it arrives
    heard(job, 1)

    assert not is_free(fcntl.lockf)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs a large stack")
def test_small_stack_limit(wrapper):
    flags = ["-o", "run.mss", "--summary", "summary.json"] if wrapper else []
    command = [*wrapper[:1], *flags, *wrapper[2:], "sh", "-c", "ulimit -s; ulimit -Hs; sleep 0.2"]
    job = run_program("prlimit", "--stack=65536", *command)

    assert (job.returncode, job.stdout) == (0, "64\n64\n")
