"""The wall time of a job that times its own phases."""

import json

from harness import report, servers
from harness.launched import NO_STACKS, launch, share_in
from harness.settings import INTERVAL_MS, INTERVAL_S, Settings, python_job

ERROR_MAX = 0.05
END_TIMEOUT_S = 60
STATES = {"server": ["network"], "sleep": ["timer"], "computing": ["running", "queued"]}
PERIODS_S = {
    "at random, from 0.05 to 1 s": (0.05, 1.0),
    f"the interval, {INTERVAL_MS} ms": (INTERVAL_S, INTERVAL_S),
}


def measure(settings: Settings, port: int, seconds: float, name: str) -> list[str]:
    command = [*python_job("split.py"), *map(str, (port, seconds, *PERIODS_S[name]))]
    with launch(settings, command, *NO_STACKS) as job:
        summary = job.finish(seconds + END_TIMEOUT_S).summary
    true_s = json.loads(job.output())
    shares = [
        (share_in(summary, *states), true_s[phase] / sum(true_s.values()))
        for phase, states in STATES.items()
    ]
    error = max(abs(seen - true) for seen, true in shares)
    cells = [f"{seen:.1%} against {true:.1%}" for seen, true in shares]
    return [name, *cells, f"{error * 100:.1f} points", report.verdict(error <= ERROR_MAX)]


def run(settings: Settings) -> None:
    seconds = settings.long_run_s(120)
    with servers.slow_server() as port:
        rows = [measure(settings, port, seconds, name) for name in PERIODS_S]
    phases = [phase.capitalize() for phase in STATES]
    report.table(["Period", *phases, "Largest error", f"Within {ERROR_MAX * 100:.0f}"], rows)
    report.note(
        f"mssample's share of the wall time against the job's own, over {seconds:g} s. The server "
        "is the state network, sleep is timer, and computing is running plus queued."
    )
