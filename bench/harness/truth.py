"""What a job really used, by the kernel's own accounts."""

import array
import mmap
import os
import subprocess
from collections.abc import Sequence
from pathlib import Path

from harness import processes

PAGE_PRESENT = 1 << 63
PAGE_FRAME = (1 << 55) - 1
ENTRY_BYTES = 8


def cpu_under_tool(command: Sequence[str], stdout: int = subprocess.DEVNULL) -> float:
    """Runs a tool that launches a job, and gives the CPU of all but the tool's own process.

    The caller must be a subreaper with no other children: every process's rusage then ends up
    here, through its parent or as an orphan.
    """
    with processes.running(command, stdout=stdout) as tool:
        os.waitid(os.P_PID, tool.pid, os.WEXITED | os.WNOWAIT)
        total_s = -processes.cpu_seconds(tool.pid)  # a zombie's clock is final, and readable
        while True:
            try:
                pid, status, usage = os.wait4(-1, 0)
            except ChildProcessError:
                break
            total_s += usage.ru_utime + usage.ru_stime
            if pid == tool.pid:
                tool.returncode = os.waitstatus_to_exitcode(status)
    if tool.returncode:
        raise subprocess.CalledProcessError(tool.returncode, command)
    return total_s


def page_frames(pid: int) -> set[int]:
    frames: set[int] = set()
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for mapping in Path(f"/proc/{pid}/maps").read_text().splitlines():
            start, end = (int(at, 16) // mmap.PAGESIZE for at in mapping.split()[0].split("-"))
            data = os.pread(pagemap.fileno(), (end - start) * ENTRY_BYTES, start * ENTRY_BYTES)
            frames.update(e & PAGE_FRAME for e in array.array("Q", data) if e & PAGE_PRESENT)
    return frames


def can_see_page_frames() -> bool:
    """Without CAP_SYS_ADMIN, every frame number reads as 0."""
    try:
        return len(page_frames(os.getpid())) > 1
    except OSError:
        return False


def peak_distinct_bytes(job: Sequence[str]) -> int:
    """Runs a job that can be held at its peak, and counts its tree's distinct physical pages."""
    command = [*job, "--hold"]
    with processes.running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as held:
        processes.expect_line(held, "peak")
        frames: set[int] = set()
        for pid in [held.pid, *processes.descendants(held.pid)]:
            frames |= page_frames(pid)
        held.communicate()  # ends by itself, so that it removes its shared memory
    return len(frames) * mmap.PAGESIZE
