"""How much slower a job works while its stacks are taken."""

from harness import report, slowdowns
from harness.settings import Settings, python_job
from stack_parts import installs


def run(settings: Settings) -> None:
    if not slowdowns.has_other_core():
        report.note("Slowdowns skipped: they need two cores.")
        return
    installs.debian_packages("python3-torch")
    seconds = settings.length_s or settings.seconds
    jobs = {
        "C, CPU-bound": settings.workload("spin"),
        "Python, in difflib": [*python_job("repeat.py"), "python"],
        "PyTorch loop": [*python_job("repeat.py"), "torch"],
    }
    rows = [
        [name, *slowdowns.measure(settings, [*command, f"{seconds * 1000:.0f}"]).cells()]
        for name, command in jobs.items()
    ]
    report.table(["Job", "Slowdown", "Target", "Met"], rows)
    report.note(slowdowns.describe_method(settings, seconds))
