"""A run of mssample that a test can keep in step with, and read afterwards."""

import contextlib
import json
import os
import signal
import time

import psutil
import pytest

from harness import MSSAMPLE, Process, wait_until
from outputs import dump_files, read_dumps, read_summary, read_window


def cpu_close_to(truth_s):
    """The promised accuracy of a CPU total."""
    return pytest.approx(truth_s, rel=0.02, abs=0.020)


def wait_for_state(pid, state):
    wait_until(lambda: psutil.Process(pid).status() == state, f"{pid} to be {state}")


def stop(job):
    job.await_samples()
    job.send_signal(signal.SIGINT)
    return job.finish()


def await_processes(job, count):
    job.await_value("tree", "processes", lambda value: value == count)
    job.await_samples()


class Sampling(Process):
    """`mssample ARGS`, with a summary and JSON dumps in `folder`.

    `every` is the dumps' period. `config` adds keys, and `prefix` is a launcher for mssample.
    """

    def __init__(
        self,
        folder,
        *args,
        interval="20ms",
        every="20ms",
        config=None,
        prefix=(),
        program=MSSAMPLE,
        **popen_options,
    ):
        self.dumps = folder / "dumps"
        self.summary_path = folder / "summary.json"
        dumps = [{"format": "json", "every": every, "dir": str(self.dumps)}]
        config_path = folder / "config.yaml"
        config_path.write_text(json.dumps({"interval": interval, "dumps": dumps} | (config or {})))
        flags = ["--config", config_path, "--summary", self.summary_path]
        super().__init__(*prefix, program, *flags, *args, **popen_options)

    def await_samples(self, count=3):
        """Waits until `count` samples taken after this call have been dumped.

        A sampler may need a tick to find a task, and another to have a rate for it.
        """
        now_ns = time.time_ns()
        seen = set(dump_files(self.dumps))

        def has_sampled():
            nonlocal count
            assert self.poll() is None, f"mssample ended early: {self.stderr}"
            for path in set(dump_files(self.dumps)) - seen:
                seen.add(path)
                window = read_window(path)
                now_s = (now_ns - int(window["start_unix_ns"])) / 1e9
                count -= sum(time_s > now_s for time_s in window["time_s"])
            return count <= 0

        wait_until(has_sampled, "samples")

    def await_value(self, scope, metric, condition, name=None):
        """Waits until a metric's latest value meets `condition`, in an entity of that name."""

        def has_value():
            assert self.poll() is None, f"mssample ended early: {self.stderr}"
            return any(
                (series["scope"], series["metric"]) == (scope, metric)
                and name in (None, series.get("name"))
                and series["values"][-1] is not None
                and condition(series["values"][-1])
                for path in dump_files(self.dumps)[-1:]
                for series in read_window(path)["series"]
            )

        wait_until(has_value, f"{scope} {metric}")

    def sample_at(self, label, count=1):
        """Waits for an actor's reports and then for samples; returns the first report."""
        report = self.expect_all(label, count)[0]
        self.await_samples()
        return report

    @contextlib.contextmanager
    def stopped(self, pid=None):
        """Stops mssample, so that what happens inside falls between two samples."""
        pid = pid or self.pid
        os.kill(pid, signal.SIGSTOP)
        wait_for_state(pid, psutil.STATUS_STOPPED)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def finish(self, exit_code=0):
        """Lets the workload end, and returns the summary."""
        self.release()
        assert self.wait() == exit_code, self.stderr
        return read_summary(self.summary_path)

    def timeline(self):
        return read_dumps(self.dumps)
