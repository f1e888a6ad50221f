"""Whether the functions that are named are the right ones."""

from harness import report
from harness.settings import Settings
from stack_parts import agreement, causes, split

PARTS = {
    "split": split.run,
    "agreement": agreement.run,
    "causes": causes.run,
}


def run(settings: Settings) -> None:
    for name, part in PARTS.items():
        report.progress(f"stacks: {name}")
        part(settings)
