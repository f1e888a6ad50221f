"""Whether 'where the time went' is right, and what it costs."""

from harness import report
from harness.settings import Settings
from wait_parts import added_cost, deadlocks, ordinary, split

PARTS = {
    "split": split.run,
    "ordinary": ordinary.run,
    "deadlocks": deadlocks.run,
    "cost": added_cost.run,
}


def run(settings: Settings) -> None:
    for name, part in PARTS.items():
        report.progress(f"waits: {name}")
        part(settings)
