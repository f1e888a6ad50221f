"""For random trees of forks, execs, threads, orphans and exits, the totals equal the truth.

MSSAMPLE_SEEDS=N tries N seeds in place of the usual few.
"""

import os
import random

import psutil
import pytest

from harness import ACTOR, MIB, actor, wait_until
from sampling import cpu_close_to

KERNEL_LAG_S = 0.010
SEEDS = int(os.environ.get("MSSAMPLE_SEEDS", "5"))


class RandomTree:
    """A script, and the bytes that it reads and writes.

    A process that nobody in the tree waits for reports as a "top". The tops' families are the
    whole tree, each process once, by the kernel's own account.
    """

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.tasks_left = 30
        self.tops = 1
        self.read_mib = self.written_mib = 0
        steps = [self.step(depth=0, waits=True) for _ in range(12)]
        self.script = f"say root {' '.join(steps)} join wait say top hold"

    def work(self):
        kind = self.random.choice(["burn", "burn", "burn-kernel", "sleep", "read", "write", "name"])
        if kind == "name":
            return f"name task-{self.random.choice('abc')}"
        amount = self.random.choice([1, 2, 5, 12, 30])
        self.read_mib += amount * (kind == "read")
        self.written_mib += amount * (kind == "write")
        return f"{kind} {amount}"

    def steps(self, depth, waits):
        return " ".join(self.step(depth, waits) for _ in range(self.random.randint(1, 4)))

    def step(self, depth, waits):
        kind = self.random.choice(["work", "work", "work", "fork", "fork", "thread", "wait"])
        if kind == "wait" and waits:
            return "wait"
        if kind in ("work", "wait") or depth == 4 or not self.tasks_left:
            return self.work()
        self.tasks_left -= 1
        if kind == "thread":
            return f"thread [ {self.steps(depth + 1, waits)} join ]"
        return f"fork [ {self.process(depth + 1, is_top=not waits)} ]"

    def process(self, depth, is_top):
        waits = self.random.random() < 0.6
        self.tops += is_top
        ending = self.random.choice(["exit 0", "exit 7", "raise 9"])
        script = f"{self.steps(depth, waits)} join {'wait' * waits} {'say top' * is_top} {ending}"
        execs = f"{self.steps(depth, waits)} join" if self.random.random() < 0.4 else None
        if execs and self.random.random() < 0.3:
            return f"{execs} thread [ exec ./actor [ {script} ] ] join"
        return f"{execs} exec ./actor [ {script} ]" if execs else script


@pytest.mark.parametrize("programs", [False, True], ids=["sampled", "programs"])
@pytest.mark.parametrize("seed", range(SEEDS))
def test_totals_equal_the_truth(sample, actor_named, request, seed, programs):
    if programs:
        request.getfixturevalue("perf_events")
    actor_named(ACTOR.name)
    tree = RandomTree(seed)
    interval = ["20ms", "5ms", "50ms"][seed % 3]
    flags = ["--programs"] * programs
    job = sample(*flags, "--", *actor(tree.script), interval=interval, every="50ms")
    tops = job.expect_all("top", tree.tops)
    orphans = [top["pid"] for top in tops if top["pid"] != job.expect("root")["pid"]]
    wait_until(lambda: not any(map(psutil.pid_exists, orphans)), "orphans to be reaped")
    summary = job.finish()

    cpu = summary["cpu"]
    assert cpu["total_s"] == cpu_close_to(sum(top["family_cpu_s"] for top in tops))
    assert cpu["user_s"] + cpu["system_s"] == pytest.approx(cpu["total_s"], abs=0.002)
    assert min(cpu.values()) >= 0
    for rows in (summary["processes"], summary["programs"]):
        named_s = sum(row["cpu_s"] for row in rows)
        assert named_s + cpu["unattributed_s"] == pytest.approx(cpu["total_s"], abs=0.005)

    assert summary["io"]["write_all_bytes"] == pytest.approx(
        tree.written_mib * MIB + len(job.stdout), abs=64
    )
    # Each exec also reads a few kB of its libraries' headers.
    assert 0 <= summary["io"]["read_all_bytes"] - tree.read_mib * MIB < MIB / 2

    timeline = job.timeline()
    assert timeline.series("tree", "cpu.total").total == pytest.approx(cpu["total_s"], abs=0.005)
    for series in timeline.select():
        assert min(series.known, default=0) >= 0, series
    for series in timeline.select(unit="percent"):
        cores = 1 if series.about["scope"] in ("thread", "system") else os.cpu_count()
        if series.about["metric"] in ("cpu.total", "cpu.user", "cpu.system"):
            # A task's last moments have no later sample to go to, and the kernel books them late.
            lag_s = KERNEL_LAG_S * (cores > 1)
            for point in series.points:
                used_s = (point.value or 0) / 100 * point.covered_s
                assert used_s <= 1.001 * cores * (point.covered_s + lag_s), series
    total, user, system = (
        timeline.series("tree", f"cpu.{part}").known for part in ("total", "user", "system")
    )
    assert [a + b for a, b in zip(user, system, strict=True)] == pytest.approx(total, abs=0.11)
