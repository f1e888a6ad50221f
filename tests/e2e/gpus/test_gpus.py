"""GPU sampling, against a stand-in for NVML."""

import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from gpus import PROCESS_BYTES, RESERVED_BYTES, TOTAL_BYTES, WATTS, Driver
from harness import BUILD, MSSAMPLE, ROOT, SANITIZED, actor, require, run, run_program, wait_until
from outputs import one, read_summary, strict_json

NOBODY = 4_194_305  # past the largest pid
NO_PID = 0  # foreign in any namespace
ON_THE_HOST = os.stat("/proc/self/ns/pid").st_ino == 0xEFFFFFFC
CONTAINER = ["unshare", "--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc"]
NOT_SUPPORTED, NO_PERMISSION, NO_DRIVER, LOST, MISMATCH = 3, 4, 9, 15, 18
without_a_real_gpu = pytest.mark.skipif(
    any(map(os.path.exists, ["/dev/nvidiactl", "/dev/dxg"])), reason="this machine has a driver"
)


def held(sample, driver, *args, has_context=False, **options):
    context = "thread [ name cuda-EvtHandlr hold ]" if has_context else ""
    return sample(*args, "--", *actor(f"{context} say ready hold"), env=driver.env, **options)


def await_surveys(job, driver):
    seen = len(driver.calls())
    wait_until(lambda: len(driver.calls()) > seen + 20, "more surveys")
    job.await_samples()


@pytest.mark.parametrize("kind", ["nvml", "old_nvml"])
def test_measured_replies_reach_the_series_and_the_summary(sample, kind):
    driver = Driver("devices 2", kind=kind)
    driver.env["RANK"] = "3"
    job = held(sample, driver, "-o", "run.mss")
    pid = job.expect("ready")["pid"]
    driver.show("devices 2", "1.percent 30", f"1.process {pid} {PROCESS_BYTES} 30")
    job.await_value("process", "gpu.utilization", lambda value: value > 0)
    job.await_samples()
    summary = job.finish()

    idle, used = summary["gpus"]
    reserved = RESERVED_BYTES if kind == "old_nvml" else 0
    assert used["uuid"] == used["name"] == "GPU-a0000001-1111-2222-3333-444444444444"
    assert (used["id"], used["pids"], used["ranks"], used["reasons"]) == (1, [pid], [3], {})
    assert (used["peak_used_bytes"], used["memory_bytes"]) == (
        PROCESS_BYTES + reserved,
        TOTAL_BYTES,
    )
    assert (idle["utilization_percent"], idle["pids"], idle["peak_power_w"]) == (0, [], WATTS)
    assert summary["gpu"]["peak_bytes"] == PROCESS_BYTES
    assert 0 < summary["gpu"]["utilization_percent"] <= 30  # its last sample has no process
    process = one(summary["processes"], pid=pid)
    assert (process["gpu_percent"], process["peak_gpu_bytes"]) == (30, PROCESS_BYTES)
    assert "1 GPU-a0000001" in job.stderr and "GPU-a0000000" not in job.stderr
    assert strict_json(run("report", "--json", "run.mss").stdout)["gpus"] == summary["gpus"]

    timeline = job.timeline()
    busy = timeline.series("gpu", "gpu.utilization", id=1)
    assert busy.known[-1] == pytest.approx(30, abs=1)
    known_s = sum(point.covered_s for point in busy.points if point.value is not None)
    assert used["utilization_percent"] == pytest.approx(100 * busy.total / known_s, abs=0.1)
    assert used["energy_j"] == pytest.approx(WATTS * known_s, rel=0.02)
    assert timeline.series("gpu", "gpu.energy", id=1).total == pytest.approx(used["energy_j"], 0.01)
    assert set(timeline.series("gpu", "gpu.power", id=1).known) == {WATTS}
    for scope in ("process", "operator", "tree"):
        assert set(timeline.series(scope, "gpu.memory").known) - {0} == {PROCESS_BYTES}
    rows = csv.DictReader(io.StringIO(run("export", "-f", "csv", "run.mss").stdout))
    assert {int(row["value"]) for row in rows if row["metric"] == "gpu.memory"} <= {
        0,
        PROCESS_BYTES,
    }
    exposed = run("export", "-f", "prometheus", "run.mss").stdout
    assert any(used["uuid"] in line and "watts" in line for line in exposed.splitlines())


def test_processes_add_up_over_devices_and_others_are_left_out(sample):
    driver = Driver("devices 2")
    job = sample("--", *actor("fork [ say child hold ] say ready hold"), env=driver.env)
    parent, child = job.expect("ready")["pid"], job.expect("child")["pid"]
    others = ["devices 2", f"0.process {os.getpid()} 5000 90"]
    ours = [f"0.process {parent} 100 10", f"1.process {parent} 20 0", f"1.process {child} 3 0"]
    driver.show(*others, *ours)
    job.await_value("tree", "gpu.utilization", lambda value: value > 0)
    driver.show(*others)
    job.await_value("tree", "gpu.memory", lambda value: value == 0)
    summary = job.finish()

    assert summary["gpu"]["peak_bytes"] == 123
    assert one(summary["processes"], pid=parent)["peak_gpu_bytes"] == 120
    assert one(summary["processes"], pid=child)["gpu_percent"] == 0
    assert [sorted(gpu["pids"]) for gpu in summary["gpus"]] == [[parent], sorted([parent, child])]


def test_throttling_is_timed_by_its_cause(sample):
    job = sample("--system", env=Driver("held_by 0x21").env)
    job.await_value("gpu", "gpu.throttled.thermal", lambda value: value > 99)
    job.await_samples(10)
    job.send_signal(15)
    (gpu,) = job.finish()["gpus"]

    assert gpu["throttled_thermal_s"] > 0.1
    assert gpu["throttled_power_s"] == gpu["throttled_hardware_s"] == 0
    assert "GPU 0 was slowed by heat" in job.stderr


@pytest.mark.parametrize(
    ("scene", "reason", "nulls"),
    [
        (f"fail.nvmlDeviceGetPowerUsage {NOT_SUPPORTED}", "unsupported", {"peak_power_w"}),
        (f"fail.nvmlDeviceGetTotalEnergyConsumption {NOT_SUPPORTED}", "unsupported", {"energy_j"}),
        ("fail.nvmlDeviceGetUtilizationRates 999", "failed", {"utilization_percent"}),
        ("mig 1", "mig", {"utilization_percent"}),
        ("\n".join(["process 1 1 1"] * 129), "crowded", set()),
    ],
    ids=["power", "energy", "error", "mig", "crowded"],
)
def test_what_the_driver_withholds_is_null_with_a_reason(sample, scene, reason, nulls):
    job = held(sample, Driver(scene))
    job.await_value("gpu", "gpu.memory.total", bool)
    job.await_samples()
    (gpu,) = job.finish()["gpus"]

    assert list(gpu["reasons"]) == [reason]
    assert {key for key in gpu if gpu[key] is None} == nulls
    assert job.warnings == []


def test_device_that_is_denied_leaves_the_others_whole(sample):
    job = held(sample, Driver("devices 2", f"0.fail.all {NO_PERMISSION}"))
    job.await_value("gpu", "gpu.utilization", lambda value: value == 0)
    denied, allowed = job.finish()["gpus"]

    assert (denied["memory_bytes"], list(denied["reasons"])) == (None, ["denied"])
    assert (allowed["memory_bytes"], allowed["reasons"]) == (TOTAL_BYTES, {})


@pytest.fixture
def container():
    """A launcher that gives mssample pids of its own, if it hasn't such already."""
    if ON_THE_HOST:
        require(*CONTAINER, "true")
    return CONTAINER if ON_THE_HOST else ()


@pytest.mark.skipif(not ON_THE_HOST, reason="needs the host's PID namespace")
def test_dead_process_that_the_driver_still_lists_hides_nothing_on_the_host(sample):
    driver = Driver()
    job = held(sample, driver)
    driver.show(f"process {NOBODY} 100 0", f"process {job.expect('ready')['pid']} 200 20")
    job.await_value("tree", "gpu.memory", lambda size: size == 200)

    assert job.finish()["gpus"][0]["reasons"] == {}


def test_foreign_pids_are_never_matched_even_where_one_is_also_ours(sample, container):
    driver = Driver()
    job = held(sample, driver, has_context=True, prefix=container)
    pid = job.expect("ready")["pid"]
    driver.show("percent 30", f"process {NOBODY} 100 10", f"process {pid} 200 20")
    job.await_value("gpu", "gpu.processes", lambda count: count == 2)
    await_surveys(job, driver)
    summary = job.finish()

    assert summary["gpu"] == {"utilization_percent": None, "peak_bytes": None}
    assert list(summary["gpus"][0]["reasons"]) == ["foreign_pids"]
    assert summary["gpus"][0]["utilization_percent"] > 0
    assert "GPU 0: the driver gives pids from outside" in job.stderr


@pytest.mark.parametrize("has_context", [False, True])
@pytest.mark.parametrize("user", [NO_PID, 1], ids=["foreign pid", "MPS server"])
def test_device_that_does_not_list_the_job_is_shown_only_if_the_job_has_a_context(
    sample, user, has_context
):
    driver = Driver("devices 2", "1.percent 30", f"1.process {user} 100 30")
    job = held(sample, driver, has_context=has_context)
    # A pid is called foreign only in a device's second list.
    wait_until(lambda: str(driver.calls()).count("GetComputeRunningProcesses") > 4, "two lists")
    await_surveys(job, driver)

    idle, used = job.finish()["gpus"]
    assert idle["reasons"] == {}
    assert ("unlisted" in used["reasons"]) == (has_context and user != NO_PID)
    assert ("GPU-a0000001" in job.stderr) == has_context
    assert "GPU-a0000000" not in job.stderr


def test_gpus_off_leaves_the_driver_alone(sample):
    driver = Driver("percent 30")
    job = held(sample, driver, config={"gpus": "off"})
    job.sample_at("ready")
    names = [child.name() for child in children(job)]

    assert job.finish()["gpus"] == driver.calls() == []
    assert "mssample-gpus" not in names


def test_driver_that_is_slow_to_start_gets_a_note_and_no_warning(sample):
    driver = Driver("hang.nvmlInit_v2 1")
    job = held(sample, driver, interval="100ms")
    job.await_value("tree", "processes", bool)
    wait_until(lambda: job.timeline().times[-1] > 3.2, "the end of its patience")
    driver.show("percent 30")
    job.await_value("gpu", "gpu.utilization", bool)
    summary = job.finish()

    assert job.warnings == []
    assert len(summary["notes"]) == 1 and "persistence mode" in summary["notes"][0]
    assert summary["gpus"][0]["reasons"] == {}


@pytest.mark.parametrize(
    ("sickness", "reason", "warning"),
    [(f"fail.all {LOST}", "lost", "GPU 0 is lost"), ("hang.all 1", "silent", "not answered")],
)
def test_figures_go_null_while_the_driver_is_sick(sample, sickness, reason, warning):
    driver = Driver()
    job = held(sample, driver)
    healthy = ["percent 30", f"process {job.expect('ready')['pid']} 100 30"]
    driver.show(*healthy)
    job.await_value("tree", "gpu.memory", bool)
    driver.show(sickness)
    wait_until(lambda: job.warnings, "a warning")
    job.await_samples()
    sick = job.timeline()
    driver.show(*healthy)
    job.await_value("gpu", "gpu.utilization", bool)
    summary = job.finish()

    for scope, metric in [("gpu", "gpu.utilization"), ("gpu", "gpu.power")]:
        assert sick.series(scope, metric).points[-1].value is None
    assert sick.series("tree", "gpu.memory").points[-1].time_s < sick.times[-1]
    assert list(summary["gpus"][0]["reasons"]) == [reason]
    assert len(job.warnings) == 1 and warning in job.warnings[0]


@pytest.mark.parametrize("scene", ["hang.nvmlInit_v2 1", "hang.nvmlShutdown 1", "crash.all 1"])
def test_sick_driver_holds_up_neither_the_command_nor_a_pipe(scene):
    driver = Driver(scene)
    script = "until [ -s calls ]; do sleep 0.01; done; echo ran; exit 7"
    result = subprocess.run(
        [MSSAMPLE, "-q", "--summary", "s.json", "--", "sh", "-c", script],
        env=driver.env,
        capture_output=True,
        timeout=30,
        check=False,
    )

    assert (result.returncode, result.stdout, result.stderr) == (7, b"ran\n", b"")
    (poller,) = {tid for _, _, tid in driver.calls()}
    assert poller not in [row["pid"] for row in read_summary("s.json")["processes"]]

    def has_ended():
        try:
            return psutil.Process(poller).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(has_ended, "the poller's end")


def test_slow_calls_are_made_once_a_second_and_only_for_the_jobs_devices(sample):
    driver = Driver("devices 3")
    job = held(sample, driver)
    pid = job.expect("ready")["pid"]
    driver.show("devices 3", f"1.process {pid} 1 1", f"2.process {os.getpid()} 1 1")

    def count(name, device):
        return sum(call[:2] == (f"nvmlDeviceGet{name}", device) for call in driver.calls())

    wait_until(lambda: count("ProcessUtilization", 1) >= 2, "surveys")
    most = job.finish()["wall_s"] / 0.95 + 2

    assert count("ProcessUtilization", 0) == count("ProcessUtilization", 2) == 0
    assert 1 <= count("TotalEnergyConsumption", 2) <= 1 + most / 10
    assert 1 <= count("UtilizationRates", 0) <= most
    assert 1 <= count("ProcessUtilization", 1) < count("TotalEnergyConsumption", 1) <= most


def test_driver_that_cannot_start_is_named_in_a_note(sample):
    driver = Driver(f"fail.nvmlInit_v2 {MISMATCH}")
    job = held(sample, driver)
    wait_until(driver.calls, "NVML's start")
    wait_until(lambda: driver.calls()[0][2] not in [c.pid for c in children(job)], "its end")
    job.await_samples()
    summary = job.finish()

    assert summary["notes"] == [
        'GPUs were not sampled: NVML says "Driver/library version mismatch".'
    ]
    assert summary["gpus"] == []


def children(job):
    return psutil.Process(job.pid).children()


@without_a_real_gpu
@pytest.mark.parametrize("has_library", [False, True])
def test_machine_with_no_driver_hears_nothing_of_gpus(sample, has_library):
    env = Driver(f"fail.nvmlInit_v2 {NO_DRIVER}").env if has_library else None
    job = sample("-o", "run.mss", "--", *actor("say ready hold"), env=env)
    job.sample_at("ready")
    pollers = [child for child in children(job) if not has_library and "gpu" in child.name()]
    summary = job.finish()

    assert (pollers, summary["gpus"], summary["notes"]) == ([], [], [])
    assert "gpu" not in job.stderr.lower()
    for name in ("json", "csv", "prometheus"):
        assert "gpu" not in run("export", "-f", name, "run.mss").stdout.replace(str(Path.cwd()), "")


GUEST = """
import os, sys, time, mssample
with mssample.Sampler(interval="20ms") as sampler:
    with open("next", "w") as scene:
        print("process", os.getpid(), 4096, 1, file=scene)
    os.rename("next", "scene")
    while sampler.summary()["gpu"]["peak_bytes"] != 4096:
        if os.fork() == 0:
            sys.exit()
        assert os.wait()[1] == 0
        time.sleep(0.01)
    with open("scene", "w") as scene:
        print("hang.all 1", file=scene)
    time.sleep(0.2)
try:
    os.wait()
except ChildProcessError:
    print("no children")
"""


@pytest.mark.skipif(SANITIZED, reason="Python can't load a sanitized library")
def test_library_polls_on_a_thread_and_lets_its_host_fork_and_exit():
    env = Driver().env | {
        "PYTHONPATH": str(ROOT / "adapters" / "python"),
        "MSSAMPLE_LIBRARY": str(BUILD / "libmssample.so"),
    }
    result = run_program(sys.executable, "-B", "-c", GUEST, env=env)

    assert (result.returncode, result.stdout, result.stderr) == (0, "no children\n", "")
