"""The tools that mssample's cost is compared with, each run as cheaply as it can be.

All are handed the pids, so unlike mssample they never look for new processes.
"""

import os
import signal
import time
from collections.abc import Callable, Sequence

from harness import processes
from harness.settings import INTERVAL_MS, INTERVAL_S, BenchError, Settings, python_job

WARM_UP_SAMPLES = 3
START_TIMEOUT_S = 30
POLL_S = 0.005

CpuPerSample = Callable[[Settings, Sequence[int], float], float]


def wait_until(is_done: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + START_TIMEOUT_S
    while not is_done():
        if time.monotonic() > deadline:
            raise BenchError(f"gave up waiting for {what}")
        time.sleep(POLL_S)


def between_samples(pid: int, count_samples: Callable[[], int]) -> tuple[float, int]:
    """Reads CPU time and samples while the tool sleeps, so that no sample is split."""
    while True:
        wait_until(lambda: processes.is_asleep(pid), "a pause between samples")
        cpu_s = processes.cpu_seconds(pid)
        samples = count_samples()
        if processes.is_asleep(pid) and processes.cpu_seconds(pid) == cpu_s:
            return cpu_s, samples


def self_paced(command: Sequence[str], marker: bytes, seconds: float) -> float:
    """CPU per sample of a tool that prints the marker once in each."""
    with (
        open(os.memfd_create("output"), "rb") as output,
        processes.running(command, stdout=output.fileno()) as tool,
    ):

        def count_samples() -> int:
            size = os.fstat(output.fileno()).st_size
            return os.pread(output.fileno(), size, 0).count(marker)

        def wait_for_samples(count: int) -> None:
            wait_until(
                lambda: processes.is_asleep(tool.pid) and count_samples() >= count, command[0]
            )

        wait_for_samples(WARM_UP_SAMPLES)
        first_cpu_s, first_samples = between_samples(tool.pid, count_samples)
        time.sleep(seconds)
        wait_for_samples(first_samples + 1)
        last_cpu_s, last_samples = between_samples(tool.pid, count_samples)
    return (last_cpu_s - first_cpu_s) / (last_samples - first_samples)


def top(settings: Settings, pids: Sequence[int], seconds: float) -> float:
    # -i leaves idle threads unprinted.
    command = ["top", "-H", "-b", "-i", "-d", str(INTERVAL_S), "-p", ",".join(map(str, pids))]
    return self_paced(command, b"top - ", seconds)


def psutil_loop(settings: Settings, pids: Sequence[int], seconds: float) -> float:
    command = [*python_job("psutil_threads.py"), str(INTERVAL_MS), *map(str, pids)]
    return self_paced(command, b"\n", seconds)


def pidstat(settings: Settings, pids: Sequence[int], seconds: float) -> float:
    """pidstat takes only whole seconds, but samples on each SIGALRM, so it is paced from here."""
    command = ["pidstat", "-t", "-h", "-p", ",".join(map(str, pids)), "3600"]
    with processes.running(command) as tool:

        def sleeps() -> int:
            return int(processes.status_field(tool.pid, "voluntary_ctxt_switches"))

        def take_sample() -> None:
            sleeps_before = sleeps()
            tool.send_signal(signal.SIGALRM)
            time.sleep(INTERVAL_S)
            wait_until(
                lambda: processes.is_asleep(tool.pid) and sleeps() > sleeps_before, "pidstat"
            )

        wait_until(lambda: processes.is_asleep(tool.pid), "pidstat")
        for _ in range(WARM_UP_SAMPLES):
            take_sample()
        first_cpu_s = processes.cpu_seconds(tool.pid)
        samples = 0
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            take_sample()
            samples += 1
        return (processes.cpu_seconds(tool.pid) - first_cpu_s) / samples
