"""What a run prints and writes at its end."""

import os
import socket
import stat
from pathlib import Path

import pytest

from harness import actor, run
from outputs import one, read_summary

RANK_VARIABLES = ["RANK", "OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "SLURM_PROCID"]
PROMISED_FIELDS = {
    "losses": "missed_ticks evicted_samples unreadable_tasks failed_writes damaged_chunks"
    " unwritten_samples failed_allocations partial_sweeps lost_exit_records",
    "cpu": "total_s user_s system_s wait_s unattributed_s",
    "memory": "peak_bytes peak_source peak_rss_sum_bytes peak_swap_bytes major_faults",
    "io": "read_bytes write_bytes read_all_bytes write_all_bytes",
    "limits": "cpus memory_bytes throttled_s peak_cgroup_bytes oom_kills",
    "pressure": "cpu_s memory_s io_s",
    "system": "cpu_percent peak_used_bytes",
    "sampler": "cpu_s peak_rss_bytes pss_reads",
    "operators": "id name cpu_s wait_s tasks tasks_seen threads run_percent queued_percent"
    " asleep_percent peak_bytes",
    "programs": "name count cpu_s",
    "processes": "pid ppid name cpu_s peak_rss_bytes peak_private_bytes peak_swap_bytes"
    " major_faults read_bytes write_bytes read_all_bytes write_all_bytes",
    "threads": "pid tid name cpu_s wait_s",
}


def environment(**ranks):
    return {key: os.environ[key] for key in os.environ if key not in RANK_VARIABLES} | ranks


def test_summary_has_the_promised_fields_and_sorted_lists(sample):
    children = [
        f"fork [ name {name} burn {ms} say child hold ]"
        for name, ms in [("small", 20), ("large", 90), ("small", 25)]
    ]
    script = actor(*children, "wait")
    job = sample("--", *script)
    job.sample_at("child", count=3)
    summary = job.finish()

    assert summary["command"] == [str(word) for word in script]
    assert summary["host"] == socket.gethostname()
    assert summary["wall_s"] == pytest.approx(job.timeline().times[-1], abs=0.001)
    assert summary["memory"]["peak_source"] in ("pss", "rss", "hwm", "estimate")
    for section, fields in PROMISED_FIELDS.items():
        rows = summary[section] if isinstance(summary[section], list) else [summary[section]]
        assert set(rows[0]) >= set(fields.split()), section
    for section in ("operators", "programs", "processes", "threads"):
        cpu = [row["cpu_s"] for row in summary[section]]
        assert cpu == sorted(cpu, reverse=True)
        assert summary[section][0]["name"] == "large"
    assert one(summary["programs"], name="small")["count"] == 2


def test_operator_counts_the_threads_of_its_processes_apart_from_its_tasks(sample):
    unnamed = "repeat 4 [ thread [ burn 150 say ready hold ] ]"
    job = sample("--", *actor(f"name pool thread [ name own say own hold ] pause {unnamed} join"))
    job.sample_at("own")  # until it has its name, it counts as the pool's
    job.resume()
    job.sample_at("ready", count=4)
    operators = job.finish()["operators"]

    for name, tasks, threads in [("pool", 1, 5), ("own", 1, 1)]:
        row = one(operators, name=name)
        assert (row["tasks"], row["threads"]) == (tasks, threads)
        assert [name, str(tasks), str(threads)] in [
            line.split()[:3] for line in job.stderr.splitlines()
        ]
    assert "pool's CPU sums 5 threads" in job.stderr


def test_text_goes_to_standard_error_and_no_file_is_written_unasked():
    result = run("--", *actor("name worker burn 30"))

    assert (result.returncode, result.stdout) == (0, "")
    assert "exit 0" in result.stderr and "worker" in result.stderr
    assert os.listdir() == []


def test_quiet_prints_nothing_but_still_writes_a_private_summary():
    result = run("-q", "--summary", "summary.json", "--", "true")

    assert (result.returncode, result.stderr) == (0, "")
    assert os.listdir() == ["summary.json"]
    assert stat.S_IMODE(os.stat("summary.json").st_mode) == 0o600


@pytest.mark.parametrize(
    ("ranks", "rank"),
    [({}, None), ({"PMI_RANK": "3"}, 3), ({"RANK": "5", "SLURM_PROCID": "1"}, 5)],
)
def test_placeholders_expand_and_folders_are_made(ranks, rank):
    template = "runs/{host}/{rank}-{pid}.json"
    result = run("--summary", template, "--", "true", env=environment(**ranks))

    path = Path("runs", socket.gethostname(), f"{rank or 0}-{result.pid}.json")
    assert read_summary(path)["rank"] == rank


@pytest.mark.parametrize(("interval", "count"), [("1ms", 1), ("19ms", 1), ("20ms", 0)])
def test_interval_below_20ms_warns_once(interval, count):
    result = run("-q", "-i", interval, "--", *actor("sleep 60"))

    assert (result.returncode, len(result.warnings)) == (0, count)
    assert all("tick" in line for line in result.warnings)


def test_flags_override_the_config(sample):
    summary = sample("--interval", "1h", "--", *actor("sleep 100"), interval="20ms").finish()

    assert summary["samples"] == 2
