"""The hottest functions of real jobs, against py-spy's or perf's of the same run."""

import math
import subprocess
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial

from harness import installs, processes, report
from harness.attached import attach
from harness.settings import BENCH, BenchError, Settings, python_job
from stack_parts import profiles
from stack_parts.profiles import Profile

HOTTEST = 5
STANDARD_ERRORS = 3
DROPPED_MAX = 0.02
PEER_HZ = "97"  # no multiple of anything in the jobs
LINGER_MS = 3_600_000


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    peer: str
    watch: Callable[[Settings, int, int], Profile]
    function_of: Callable[[list[str]], str]


def watch_with_py_spy(py_spy: str, settings: Settings, pid: int, seconds: int) -> Profile:
    path = settings.scratch / "py-spy.txt"
    flags = ["--nonblocking", "--idle", "--format", "raw", "--rate", PEER_HZ, "-d", str(seconds)]
    processes.output_of([py_spy, "record", *flags, "-o", str(path), "--pid", str(pid)])
    return profiles.from_folded(path.read_text(), profiles.python_function)


def watch_with_perf(settings: Settings, pid: int, seconds: int) -> Profile:
    path = str(settings.scratch / "perf.data")
    flags = ["-q", "--no-buildid", "-e", "cpu-clock:u", "-F", PEER_HZ, "-o", path]
    processes.output_of(["perf", "record", *flags, "-p", str(pid), "--", "sleep", str(seconds)])
    text = processes.output_of(["perf", "script", "-i", path, "-F", "ip,sym"])
    return profiles.from_perf_script(text.decode())


def jobs(settings: Settings) -> Iterator[Job]:
    installs.debian_packages("g++", "linux-perf", "python3-pandas", "python3-torch")
    if py_spy := installs.py_spy():
        watch = partial(watch_with_py_spy, py_spy)
        for name, kind in ("PyTorch loop", "torch"), ("pandas", "pandas"):
            command = [*python_job("repeat.py"), kind, str(LINGER_MS), "--announce"]
            yield Job(name, command, "py-spy", watch, profiles.python_function)
    else:
        report.note("The Python jobs are skipped: they need py-spy, or micromamba to install it.")
    program = str(settings.scratch / "word_index")
    subprocess.run(["g++", "-O2", "-o", program, BENCH / "jobs/word_index.cpp"], check=True)
    yield Job("C++", [program], "perf", watch_with_perf, profiles.native_function)


def compare(ours: Profile, samples: int, theirs: Profile) -> Iterator[list[str]]:
    """Takes both sides' hottest, so that a function which only one of them sees is held too."""
    for name in dict(ours.most_common(HOTTEST) + theirs.most_common(HOTTEST)):
        our_share, their_share = ours[name] / ours.total(), theirs[name] / theirs.total()
        pooled = (our_share * samples + theirs[name]) / (samples + theirs.total())
        variance = pooled * (1 - pooled) * (1 / samples + 1 / theirs.total())
        gap, allowed = abs(our_share - their_share), STANDARD_ERRORS * math.sqrt(variance)
        shares = f"{our_share:.1%}", f"{their_share:.1%}"
        points = f"{gap * 100:.1f}", f"{allowed * 100:.1f}"
        yield [f"`{name}`", *shares, *points, report.verdict(gap <= allowed)]


def measure(settings: Settings, job: Job, seconds: int) -> list[str]:
    """Prints the job's functions, and gives its row of walks."""
    with processes.workload(job.command) as pid, attach(settings, pid) as sampler:
        theirs = job.watch(settings, pid, seconds)
        recording = sampler.stop()
    folded = [settings.mssample, "export", str(recording.path), "--format", "folded"]
    ours = profiles.from_folded(processes.output_of(folded).decode(), job.function_of)
    samples, stacks = recording.summary["samples"], recording.summary["stacks"]
    if not (theirs and stacks["walks"]):
        raise BenchError(f"{'mssample' if theirs else job.peer} took no stack of {job.name}")
    sides = [f"mssample, {samples:,} samples", f"{job.peer}, {theirs.total():,}"]
    rows = list(compare(ours, samples, theirs))
    report.table([job.name, *sides, "Gap in points", "Sampling error", "Within it"], rows)
    dropped = stacks["dropped"] / stacks["walks"]
    counts = [f"{stacks[key]:,}" for key in ("walks", "shortened")]
    return [job.name, *counts, f"{dropped:.2%}", report.verdict(dropped < DROPPED_MAX)]


def run(settings: Settings) -> None:
    seconds = math.ceil(settings.long_run_s(60))
    rows = [measure(settings, job, seconds) for job in jobs(settings)]
    report.table(["Job", "Walks", "Shortened", "Dropped", f"Under {DROPPED_MAX:.0%}"], rows)
    report.note(
        f"Shares of {seconds} s in which a function was the innermost, for the {HOTTEST} hottest "
        f"of either tool. The sampling error is {STANDARD_ERRORS} standard errors of the gap "
        "between two shares: sqrt(p (1 - p) (1/n + 1/m)), for n and m samples and their pooled "
        "share p."
    )
