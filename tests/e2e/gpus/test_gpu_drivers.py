"""What some drivers do otherwise, and devices that are shared: against a stand-in for NVML."""

import pytest

from gpus import Driver
from harness import actor, wait_until
from outputs import one

INSTANCE_BYTES = 10_468_982_784
AN_HOUR_US = 3_600_000_000


def family(sample, driver):
    """A job of three processes, and their pids."""
    script = "fork [ say first hold ] fork [ say second hold ] say third hold"
    job = sample("--", *actor(script), env=driver.env)
    return job, [job.expect(label)["pid"] for label in ("first", "second", "third")]


def figures(summary, key, pids):
    return [one(summary["processes"], pid=pid)[key] for pid in pids]


def await_rates(job, driver):
    """Until a survey that began later has read the processes' utilization, and is in a sample."""

    def after_rates():
        names = [name for name, _, _ in driver.calls()[seen:]]
        rates = "nvmlDeviceGetProcessUtilization"
        return rates in names and len(names) > names.index(rates) + 8

    seen = len(driver.calls())
    wait_until(after_rates, "the processes' utilization")
    job.await_samples(3)


@pytest.mark.parametrize("kind", ["nvml", "nvml_535", "old_nvml"])
def test_each_drivers_items_are_read_and_clients_of_mps_count_once(sample, kind):
    driver = Driver(kind=kind)
    job, (plain, client, on_both) = family(sample, driver)
    listed = [f"process {plain} 100 30", f"process {on_both} 3 0"]
    driver.show(*listed, f"client {client} 20", f"client {on_both} 3")
    job.await_value("tree", "gpu.memory", lambda size: size == 123)
    await_rates(job, driver)
    summary = job.finish()

    assert figures(summary, "peak_gpu_bytes", [plain, client, on_both]) == [100, 20, 3]
    assert figures(summary, "gpu_percent", [plain, client, on_both]) == [30, None, None]
    assert summary["gpu"]["peak_bytes"] == 123
    assert list(summary["gpus"][0]["reasons"]) == ["mps"]


def test_utilization_that_cannot_be_true_is_left_out(sample):
    driver = Driver("percent 4000")
    job, (busy, idle, junk) = family(sample, driver)
    driver.show(
        "percent 4000",
        *(f"process {pid} 1 {percent}" for pid, percent in [(busy, 30), (idle, 0), (junk, 0)]),
        f"sample {busy} 4000000000 0",
        f"sample {busy} 90 {AN_HOUR_US}",
        f"sample {busy} 90 -{AN_HOUR_US}",
        f"sample {idle} 90 {AN_HOUR_US}",
        f"sample {junk} 101 0",
    )
    job.await_value("tree", "gpu.memory", lambda size: size == 3)
    await_rates(job, driver)
    summary = job.finish()

    assert figures(summary, "gpu_percent", [busy, idle, junk]) == [30, 0, None]
    (gpu,) = summary["gpus"]
    assert (gpu["utilization_percent"], list(gpu["reasons"])) == (None, ["junk"])


def test_instances_of_mig_give_memory_and_processes_without_a_privilege(sample):
    """Those in places 2 and 3 are compute instances of one GPU instance."""
    instances = ["mig 1", "instance 0 7", "instance 2 9", "instance 3 9"]
    driver = Driver(*instances)
    job, pids = family(sample, driver)
    driver.show(*instances, f"32.process {pids[0]} 100 0", f"34.process {pids[1]} 20 0")
    job.await_value("tree", "gpu.memory", lambda size: size == 120)
    job.await_value("gpu", "gpu.memory.used", lambda size: size == 120)
    summary = job.finish()

    (gpu,) = summary["gpus"]
    assert (gpu["memory_bytes"], gpu["peak_used_bytes"]) == (2 * INSTANCE_BYTES, 120)
    assert (gpu["utilization_percent"], list(gpu["reasons"])) == (None, ["mig"])
    assert figures(summary, "peak_gpu_bytes", pids) == [100, 20, None]
    assert figures(summary, "gpu_percent", pids) == [None] * 3


@pytest.mark.parametrize(("bits", "cause"), [(0x80, "hardware"), (0x4, "power")])
def test_power_supplys_brake_is_not_the_power_limit(sample, bits, cause):
    job = sample("--system", env=Driver(f"held_by {bits}").env)
    job.await_value("gpu", f"gpu.throttled.{cause}", lambda value: value > 99)
    job.send_signal(15)
    (gpu,) = job.finish()["gpus"]

    assert [key for key in gpu if key.startswith("throttled") and gpu[key]] == [
        f"throttled_{cause}_s"
    ]
