"""CPU per sample of mssample, against the least that it could be and against its peers."""

import contextlib
import time
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

from harness import herds, installs, peers, processes, report
from harness.attached import NO_INSPECTION, Window, attach
from harness.settings import INTERVAL_MS, INTERVAL_S, Settings, python_job

DEFAULT_MUST, DEFAULT_AIM = 1.5, 1.2  # against --inspect off
PY_SPY_MUST, PY_SPY_AIM = 30, 60
PYTHON_PROCESSES = 5
STEADY_AFTER_S = 20  # a thread that has polled for this long is looked at least often
# With equal intervals, one tool would always find the kernel's caches warmed by another.
FLOOR_INTERVAL_MS, OFF_INTERVAL_MS = INTERVAL_MS - 1, INTERVAL_MS + 1


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    must: float  # against the floor
    aim: float


CASES = [
    Case("tree", herds.TREE, 1.35, 1.15),
    Case("pool", herds.POOL, 1.35, 1.15),
    Case("all active", herds.ALL_ACTIVE, 1.35, 1.15),
    Case("pool that wakes at random", f"{herds.POOL} 60000 random", 4.5, 3),
    Case("pool that wakes once a minute", f"{herds.POOL} 60000 periodic", 4.5, 3),
]
PEERS: dict[str, peers.CpuPerSample] = {
    "top -H": peers.top,
    "pidstat -t": peers.pidstat,
    "psutil": peers.psutil_loop,
}


def judge(ratio: float, must: float, aim: float) -> str:
    """Either more or less may be better, and the aim says which."""
    side = 1 if aim > must else -1
    met = [side * ratio >= side * target for target in (must, aim)]
    return f"{ratio:.2f}x; {must}x: {report.verdict(met[0])}; {aim}x: {report.verdict(met[1])}"


def settle(settings: Settings, started: float) -> None:
    time.sleep(max(0.0, started + (1 if settings.quick else STEADY_AFTER_S) - time.monotonic()))


def cores_side_by_side(settings: Settings, pids: Sequence[int]) -> list[float]:
    started, before = time.monotonic(), list(map(processes.cpu_seconds, pids))
    time.sleep(settings.long_run_s(60))
    elapsed_s, after = time.monotonic() - started, map(processes.cpu_seconds, pids)
    return [(last - first) / elapsed_s for first, last in zip(before, after, strict=True)]


def measure(settings: Settings, case: Case) -> dict[str, float]:
    with contextlib.ExitStack() as stack:
        root = stack.enter_context(herds.herd(settings, case.command))
        pids = [root, *processes.descendants(root)]
        floor = stack.enter_context(
            processes.running(settings.workload(f"floor {FLOOR_INTERVAL_MS}", *map(str, pids)))
        )
        samplers = {
            "off": stack.enter_context(
                attach(settings, root, *NO_INSPECTION, "-i", f"{OFF_INTERVAL_MS}ms")
            ),
            "default": stack.enter_context(attach(settings, root)),
        }
        started = time.monotonic()
        costs = {
            name: median(peer(settings, pids, settings.seconds / 2) for _ in range(settings.rounds))
            for name, peer in PEERS.items()
        }
        settle(settings, started)
        starts = {name: sampler.mark() for name, sampler in samplers.items()}
        costs["floor"] = cores_side_by_side(settings, [floor.pid])[0] * FLOOR_INTERVAL_MS / 1000
        windows = {name: Window(starts[name], sampler.mark()) for name, sampler in samplers.items()}
        for name, sampler in samplers.items():
            costs[name] = sampler.stop().cpu_per_sample(windows[name])
    return costs


def threads(settings: Settings) -> None:
    own_rows, peer_rows = [], []
    for case in filter(lambda case: settings.wants(case.name), CASES):
        report.progress(f"cost: {case.name}")
        costs = measure(settings, case)
        own_rows.append(
            [
                f"{case.name}: `{case.command}`",
                *(report.milliseconds(costs[name]) for name in ("floor", "off", "default")),
                judge(costs["off"] / costs["floor"], case.must, case.aim),
                judge(costs["default"] / costs["off"], DEFAULT_MUST, DEFAULT_AIM),
            ]
        )
        advantage = min(costs[name] for name in PEERS) / costs["default"]
        peer_rows.append(
            [case.name, *(report.milliseconds(costs[name]) for name in PEERS), f"{advantage:.1f}x"]
        )
    report.table(
        ["Workload", "Floor", "Off", "Default", "Off against the floor", "Default against off"],
        own_rows,
    )
    report.table(["Workload", *PEERS, "The default is cheaper by"], peer_rows)
    report.note(
        f"CPU per sample, with every thread counted and a recording being written. 'Off' is "
        "--inspect off. The floor reads only the active threads, the processes' clocks and sizes, "
        "and two files of the machine's, and it parses and keeps nothing. The three run at once, "
        f"at {FLOOR_INTERVAL_MS} to {OFF_INTERVAL_MS} ms, for {settings.long_run_s(60):g} s. The "
        "peers take turns before that. They are handed the pids, and take no stacks."
    )


def python(settings: Settings) -> None:
    if not (py_spy := installs.py_spy()):
        report.note("py-spy is skipped: it needs micromamba.")
        return
    job = [*python_job("deep_threads.py"), str(PYTHON_PROCESSES), "9", "30"]
    flags = ["--subprocesses", "--idle", "--nonblocking", "--rate", f"{1 / INTERVAL_S:.0f}"]
    flags += ["--format", "raw", "--output", str(settings.scratch / "py-spy.txt")]
    with (
        processes.workload(job, PYTHON_PROCESSES) as root,
        attach(settings, root) as sampler,
        processes.running([py_spy, "record", "--pid", str(root), *flags]) as spy,
    ):
        settle(settings, time.monotonic())
        ours, theirs = cores_side_by_side(settings, [sampler.process.pid, spy.pid])
        sampler.stop()
    costs = [report.milliseconds(cores * INTERVAL_S) for cores in (ours, theirs)]
    report.table(
        ["mssample", "py-spy", "Cheaper by"],
        [[*costs, judge(theirs / ours, PY_SPY_MUST, PY_SPY_AIM)]],
    )
    report.note(
        f"CPU per sample on {PYTHON_PROCESSES} Python processes of 9 threads, 30 frames deep, with "
        f"one active in each. Both run at once, and py-spy has {' '.join(flags[:5])}."
    )


PARTS = {"threads": threads, "python": python}


def run(settings: Settings) -> None:
    threads(settings)
    python(settings)
