"""What --inspect waits adds to the sampler's CPU and to its recording."""

import contextlib
import time
from dataclasses import dataclass

from harness import herds, report
from harness.attached import Window, attach
from harness.settings import SETTLING_S, BenchError, Settings

ADDED_CORES_MAX = 0.003
IDLE_CORES_MAX = 0.0005  # nothing, within the noise of four samplers
BYTES_PER_SAMPLE_MAX = 600
FEW_IDLE = "herd 1 13 16 2"
MANY_IDLE = "herd 1 1003 16 2"


@dataclass(frozen=True)
class Cost:
    off_cores: float
    waits_cores: float
    bytes_per_sample: float

    @property
    def added_cores(self) -> float:
        return self.waits_cores - self.off_cores

    def describe(self) -> str:
        return f"{self.waits_cores:.3%} against {self.off_cores:.3%}: {self.added_cores:+.3%}"


def measure(settings: Settings, seconds: float, *commands: str) -> list[Cost]:
    """All the samplers run at once, so that they share the machine's noise."""
    with contextlib.ExitStack() as stack:
        roots = [stack.enter_context(herds.herd(settings, command)) for command in commands]
        samplers = [
            stack.enter_context(attach(settings, root, "--inspect", level))
            for root in roots
            for level in ("off", "waits")
        ]
        time.sleep(SETTLING_S)
        starts = [sampler.mark() for sampler in samplers]
        time.sleep(seconds)
        cores = [Window(at, each.mark()).cores for at, each in zip(starts, samplers, strict=True)]
        recordings = [sampler.stop() for sampler in samplers][1::2]
    if not all(recording.summary["wall_time"] for recording in recordings):
        raise BenchError("--inspect waits inspected nothing")
    sizes = [each.path.stat().st_size / each.summary["samples"] for each in recordings]
    return list(map(Cost, cores[::2], cores[1::2], sizes))


def run(settings: Settings) -> None:
    seconds = settings.long_run_s(60)
    (tree,) = measure(settings, seconds, herds.TREE)
    few, many = measure(settings, seconds, FEW_IDLE, MANY_IDLE)
    by_idle = many.added_cores - few.added_cores
    rows = [
        [
            f"tree: `{herds.TREE}`",
            tree.describe(),
            f"at most {ADDED_CORES_MAX:+.1%}",
            report.verdict(tree.added_cores <= ADDED_CORES_MAX),
        ],
        [f"10 idle threads: `{FEW_IDLE}`", few.describe(), "", ""],
        [
            f"1,000 idle threads: `{MANY_IDLE}`",
            many.describe(),
            f"as with 10: at most {IDLE_CORES_MAX:.2%} more",
            report.verdict(by_idle <= IDLE_CORES_MAX),
        ],
        [
            "recording of the tree",
            f"{tree.bytes_per_sample:,.0f} bytes a sample",
            f"under {BYTES_PER_SAMPLE_MAX}",
            report.verdict(tree.bytes_per_sample < BYTES_PER_SAMPLE_MAX),
        ],
    ]
    report.table(["Case", "Measured", "Target", "Met"], rows)
    report.note(
        "Shares of a core, all threads counted: --inspect waits against --inspect off, attached "
        f"at once, over {seconds:g} s after the first {SETTLING_S:g}. The recording is the whole "
        "file."
    )
