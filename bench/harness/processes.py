"""Starting, measuring and ending processes. None outlives the benchmark that started it."""

import contextlib
import ctypes
import os
import resource
import signal
import subprocess
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

import psutil

from harness.settings import BenchError

PR_SET_PDEATHSIG = 1
PR_SET_CHILD_SUBREAPER = 36

libc = ctypes.CDLL(None, use_errno=True)


def become_subreaper() -> None:
    """Orphans then come here, where they can be counted and ended."""
    if libc.prctl(PR_SET_CHILD_SUBREAPER, ctypes.c_ulong(1)):
        raise OSError(ctypes.get_errno(), "can't become a subreaper")


def descendants(pid: int) -> list[int]:
    return [child.pid for child in psutil.Process(pid).children(recursive=True)]


def end_descendants() -> None:
    while children := psutil.Process().children():
        for child in children:
            child.kill()
        for child in children:
            os.waitpid(child.pid, 0)


@contextlib.contextmanager
def running(
    command: Sequence[str],
    *,
    stdin: int = subprocess.DEVNULL,
    stdout: int = subprocess.DEVNULL,
    descriptor_limit: int | None = None,
) -> Iterator[subprocess.Popen[bytes]]:
    """Runs a command in a process group of its own, which is killed on leaving."""

    def prepare() -> None:
        libc.prctl(PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        limit = descriptor_limit or resource.getrlimit(resource.RLIMIT_NOFILE)[1]
        resource.setrlimit(resource.RLIMIT_NOFILE, (limit, limit))

    with subprocess.Popen(
        command,
        stdin=stdin,
        stdout=stdout,
        process_group=0,
        preexec_fn=prepare,  # noqa: PLW1509 (this program has no threads)
    ) as process:
        try:
            yield process
        finally:
            if process.returncode is None:  # once it is reaped, its id may be another's
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                with contextlib.suppress(ChildProcessError):
                    while True:
                        os.waitpid(-process.pid, 0)


@contextlib.contextmanager
def workload(command: Sequence[str], processes: int = 1) -> Iterator[int]:
    """Gives a workload's pid, once this many of its processes have said that they are ready."""
    with running(command, stdout=subprocess.PIPE) as process:
        for _ in range(processes):
            expect_line(process, "ready")
        yield process.pid


def expect_line(process: subprocess.Popen[bytes], word: str) -> None:
    assert process.stdout
    if process.stdout.readline().decode().strip() != word:
        raise BenchError(f"{process.args!r} did not print '{word}'")


def output_of(command: Sequence[str]) -> bytes:
    return subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout


def wall_time(command: Sequence[str]) -> float:
    """Times a command whose output is discarded, adding as little as Python can."""
    discard = [(os.POSIX_SPAWN_OPEN, fd, os.devnull, os.O_WRONLY, 0) for fd in (1, 2)]
    environment = dict(os.environb)
    started = time.perf_counter()
    pid = os.posix_spawn(command[0], list(command), environment, file_actions=discard)
    _, status = os.waitpid(pid, 0)
    elapsed = time.perf_counter() - started
    if status:
        raise subprocess.CalledProcessError(os.waitstatus_to_exitcode(status), command)
    return elapsed


def time_and_peak(command: Sequence[str]) -> tuple[float, int]:
    """Through time(1), since a child of Python would inherit Python's peak."""
    started = time.perf_counter()
    result = subprocess.run(
        ["/usr/bin/time", "-f", "%M", *command],
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        check=True,
    )
    return time.perf_counter() - started, int(result.stderr.split()[-1]) * 1024


def cpu_seconds(pid: int) -> float:
    """User and system time of all of a process's threads, without its children's."""
    clock = ctypes.c_int()
    if libc.clock_getcpuclockid(pid, ctypes.byref(clock)):
        raise BenchError(f"process {pid} has no CPU clock")
    return time.clock_gettime(clock.value)


def status_field(pid: int, key: str) -> str:
    for line in Path(f"/proc/{pid}/status").read_text().splitlines():
        if line.startswith(f"{key}:"):
            return line.split()[1]
    raise BenchError(f"process {pid} has no {key}")


def is_asleep(pid: int) -> bool:
    state = status_field(pid, "State")
    if state == "Z":
        raise BenchError(f"{status_field(pid, 'Name')} ended early")
    return state == "S"
