"""A storm of threads, processes or names costs the sampler a bounded amount, and no CPU is lost."""

import sys

from harness import SANITIZED, actor
from outputs import one
from sampling import cpu_close_to

# Each wave lasts until the test has seen it sampled. Then one thread starts that stays.
WAVES = """
import ctypes, os, resource, sys, threading
def wave(count, label):
    over = threading.Event()
    def stay():
        ctypes.CDLL(None).prctl(15, label.encode(), 0, 0, 0)
        over.wait()
    threads = [threading.Thread(target=stay) for _ in range(count)]
    for thread in threads:
        thread.start()
    print('{"label": "%s"}' % label, flush=True)
    sys.stdin.readline()
    over.set()
    for thread in threads:
        thread.join()
threading.stack_size(1 << 18)
for _ in range(int(sys.argv[1])):
    wave(400, "brief")
wave(1, "lasting")
usage = resource.getrusage(resource.RUSAGE_SELF)
print('{"label": "end", "cpu_s": %f}' % (usage.ru_utime + usage.ru_stime), flush=True)
os._exit(0)
"""


def test_brief_threads_go_unlisted_and_one_that_lasts_is_found(sample):
    waves = 8
    job = sample("--", sys.executable, "-c", WAVES, waves)
    for wave in range(waves):
        job.expect_all("brief", wave + 1)
        job.await_samples(2)
        job.resume()
    job.expect("lasting")
    job.await_value("operator", "tasks", lambda tasks: tasks == 1, name="lasting")
    summary = job.finish()

    # A sanitizer slows the samples, and a wave that lasts is rightly followed.
    most = 400 * waves * (1 if SANITIZED else 0.75)
    assert one(summary["operators"], name="brief")["tasks_seen"] < most
    assert one(summary["operators"], name="lasting")["tasks_seen"] == 1
    assert summary["losses"]["unlisted_tasks"] > 0
    assert any("brief threads" in note for note in summary["notes"])
    assert summary["cpu"]["total_s"] == cpu_close_to(job.reports("end")[0]["cpu_s"])


def test_threads_that_last_are_all_followed(sample):
    job = sample("--", *actor("repeat 1000 [ thread [ hold ] ] say ready join"))
    job.sample_at("ready")
    job.await_value("tree", "threads", lambda threads: threads == 1001)

    assert job.finish()["losses"]["unlisted_tasks"] == 0
