"""CPU per sample of mssample and of its peers, on the same running workloads."""

import time
from dataclasses import dataclass
from statistics import median

from harness import herds, peers, processes, report
from harness.attached import NO_INSPECTION, attach
from harness.settings import INTERVAL_MS, Settings

WAKE_PERIOD_S = 60


@dataclass(frozen=True)
class Case:
    name: str
    command: str
    must: float  # times cheaper than the cheapest peer
    aim: float
    learning_s: float = 0


WAKING_POOL = f"{herds.POOL} {WAKE_PERIOD_S * 1000}"
CASES = [
    Case("tree", herds.TREE, 20, 30),
    Case("pool", herds.POOL, 60, 100),
    # A period shows only once a thread has woken twice.
    Case("pool, each waking once a minute", f"{WAKING_POOL} periodic", 10, 20, 2 * WAKE_PERIOD_S),
    Case("pool, each waking at random", f"{WAKING_POOL} random", 10, 20),
    Case("every thread active", herds.ALL_ACTIVE, 5, 7),
    Case("single", herds.SINGLE, 1, 2),
]
PEERS: dict[str, peers.CpuPerSample] = {
    "top -H": peers.top,
    "pidstat -t": peers.pidstat,
    "psutil": peers.psutil_loop,
}
COMPARED = {**PEERS, "bare loop": peers.bare_loop, "floor": peers.floor}


def peer_seconds(settings: Settings) -> float:
    """Peers do the same work in every sample, so a shorter window will do."""
    return settings.seconds / 2


def measure(settings: Settings, case: Case) -> dict[str, float]:
    costs: dict[str, list[float]] = {name: [] for name in COMPARED}
    windows = []
    with (
        herds.herd(settings, case.command) as root,
        attach(settings, root, *NO_INSPECTION) as sampler,
    ):
        pids = [root, *processes.descendants(root)]
        time.sleep(settings.warm_up_s + (0 if settings.quick else case.learning_s))
        for _ in range(settings.rounds):
            windows.append(sampler.measure())
            for name, cpu_per_sample in COMPARED.items():
                costs[name].append(cpu_per_sample(settings, pids, peer_seconds(settings)))
        recording = sampler.stop()
    costs["mssample"] = [recording.cpu_per_sample(window) for window in windows]
    return {name: median(values) for name, values in costs.items()}


def run(settings: Settings) -> None:
    tools = ["mssample", *COMPARED]
    rows = []
    for case in CASES:
        report.progress(f"cost: {case.name}")
        costs = measure(settings, case)
        advantage = min(costs[name] for name in PEERS) / costs["mssample"]
        rows.append(
            [
                f"{case.name}: `{case.command}`",
                *(report.milliseconds(costs[name]) for name in tools),
                f"{advantage:.1f}x",
                f"{case.must}x: {report.verdict(advantage > case.must)}",
                f"{case.aim}x: {report.verdict(advantage >= case.aim)}",
            ]
        )
    report.table(["Workload", *tools, "Cheaper by", "Target", "Aim"], rows)
    report.note(
        f"User and system CPU per sample at {INTERVAL_MS} ms, all threads counted; median of "
        f"{settings.rounds} interleaved rounds ({settings.seconds:g} s for mssample, "
        f"{peer_seconds(settings):g} s for each other tool). mssample runs with --inspect off, "
        "since no peer inspects. It writes a recording, and stays attached between its turns. "
        "'Cheaper by' is against the cheapest of top, pidstat "
        "and psutil, which are handed the pids and look for no new process. The bare loop only "
        "reads every thread, and parses and keeps nothing. The floor is that loop over just the "
        "active threads and the processes' clocks."
        + ("" if settings.quick else " The periodic pool is measured after two periods.")
    )
