"""Whether 'where the time went' is right."""

from harness import report
from harness.settings import Settings
from wait_parts import deadlocks, ordinary, split

PARTS = {
    "split": split.run,
    "ordinary": ordinary.run,
    "deadlocks": deadlocks.run,
}


def run(settings: Settings) -> None:
    for name, part in PARTS.items():
        report.progress(f"waits: {name}")
        part(settings)
