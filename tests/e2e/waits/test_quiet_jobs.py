"""Threads that only poll, and a job that only sleeps, cost few reads and hide no change."""

import time

from harness import run, wait_until
from outputs import strict_json
from waiting import await_group, await_row, kill_job, python, require_attaching, rows_of

POLLERS = 8
POLLING = f"""
never, stop = os.pipe()[0], []
def poll():
    while not stop:
        time.sleep(0.004)
    os.read(never, 1)
for _ in range({POLLERS}):
    threading.Thread(target=poll, daemon=True).start()
sys.stdin.readline()
stop.append(True)
time.sleep(1000)
"""
SLEEPING = """
print('{"label": "ready"}', flush=True)
sys.stdin.readline()
def crunch():
    while True:
        pass
crunch()
"""


def series_so_far(metric):
    """The sampler's own figure in each sample that is recorded."""
    printed = run("export", "run.mss", "--format", "json", "--metric", metric).stdout
    found = rows_of(strict_json(printed)["series"], scope="sampler") if printed else []
    return found[0]["values"] if found else []


def await_rate_under(metric, most):
    """Waits until the last second or so has had fewer than `most` for each sample of 20 ms."""

    def is_low():
        time.sleep(0.2)
        rates = series_so_far(metric)[1:][-50:]
        return len(rates) == 50 and sum(rates) / 50 * 0.02 < most

    wait_until(is_low, f"under {most} {metric} a sample")


def test_pollers_are_read_less_and_less_until_they_move_on(sample):
    job = sample("-o", "run.mss", "--", *python(POLLING))
    await_group("run.mss", state="timer", count=POLLERS)
    await_rate_under("walks", POLLERS / 3)
    job.resume()
    (group,) = rows_of(await_group("run.mss", state="pipe", count=POLLERS), state="pipe")
    assert "poll" in [frame["name"] for frame in group["frames"]]
    kill_job(job)


def test_a_sleeping_job_gets_few_looks_and_all_its_time_is_explained(start, sample):
    require_attaching()
    target = start(*python(SLEEPING))
    target.expect("ready")
    job = sample("-o", "run.mss", "--pid", target.pid)
    await_rate_under("looks", 0.2)
    await_row(job, state="pipe")
    target.resume()
    assert await_row(job, operator="main", on=None)["state"] in ("running", "queued")
    target.send_signal(9)
    summary = job.finish()

    unknown_s = sum(row["wall_s"] for row in rows_of(summary["wall_time"], state="unknown"))
    assert unknown_s < summary["wall_s"] / 4
