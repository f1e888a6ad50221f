"""Findings and built-in operators on real Python jobs, with no change to their code.

The jobs are pinned to one CPU, which makes the answer the same however busy the others are.
"""

import os
import sys
from pathlib import Path

import pytest

from harness import ROOT, SANITIZED, actor, run
from outputs import one, read_summary

PINNED = ["taskset", "-c", max(os.sched_getaffinity(0))]
slow = pytest.mark.skipif(SANITIZED, reason="slow, and the unit tests run the same rules")

POOL = """
import multiprocessing, sys, time
def work(_):
    time.sleep(0.3)
if __name__ == "__main__":
    with multiprocessing.get_context(sys.argv[1]).Pool(2) as pool:
        pool.map(work, range(2))
"""
RANKS = """
import time, torch.multiprocessing
def train(rank):
    time.sleep(0.5)
if __name__ == "__main__":
    import sys
    torch.multiprocessing.start_processes(train, nprocs=2, start_method=sys.argv[1])
"""


def sampled(*command, flags=()):
    result = run("--summary", "s.json", *flags, "--", *command)
    assert result.returncode == 0, result.stderr
    return read_summary(Path("s.json")), result.stderr


def train(*arguments):
    script = ROOT / "examples" / "train_loop.py"
    return sampled(*PINNED, sys.executable, script, *arguments, flags=["-o", "run.mss"])


def kinds(summary):
    """Less cpu_starved, which another program on this machine can make true."""
    return {finding["kind"] for finding in summary["findings"]} - {"cpu_starved"}


@slow
@pytest.mark.parametrize("start", ["fork", "spawn"])
def test_slow_loader_on_a_full_core_is_the_bottleneck(start):
    summary, text = train(2, 20, 0.5, 4, start)

    finding = one(summary["findings"], kind="operator_bottleneck")
    assert finding["operator"] == "loader"
    assert "More workers won't help" in finding["text"]
    assert finding["headline"] in text
    assert one(summary["operators"], name="loader")["tasks"] == 2
    assert one(summary["operators"], name="main")["peak_bytes"] > 0
    assert finding["advice"] in run("report", "run.mss").stdout


@slow
def test_compute_bound_loop_clears_its_loader_and_names_its_neighbour(start, actor_named):
    neighbour = start(*PINNED, *actor("spin", program=actor_named("neighbour")))
    summary, text = train(1, 0, 30, 3)

    assert kinds(summary) <= {"startup_bound", "io_bound"}  # PyTorch's import is much of the run
    assert "loader is not the bottleneck" in text
    starved = one(summary["findings"], kind="cpu_starved")
    assert one(starved["processes"], pid=neighbour.pid)["name"] == "neighbour"
    assert f"neighbour (pid {neighbour.pid}, up to " in starved["text"]
    assert starved["headline"] in run("report", "run.mss").stdout


@pytest.mark.parametrize("method", ["fork", "spawn", "forkserver"])
def test_multiprocessing_workers_are_one_operator_and_no_bottleneck(method):
    Path("pool.py").write_text(POOL)
    summary, _ = sampled(sys.executable, "pool.py", method, flags=["-i", "20ms"])

    assert one(summary["operators"], name="workers")["tasks"] >= 2
    assert one(summary["operators"], name="main")["cpu_s"] > 0
    assert "operator_bottleneck" not in kinds(summary)


def test_a_console_script_has_the_same_operators_under_any_name():
    Path("train-it").write_text(f"#!{sys.executable}{POOL}")
    Path("train-it").chmod(0o755)
    summary, _ = sampled("./train-it", "fork", flags=["-i", "20ms"])

    assert one(summary["operators"], name="workers")["tasks"] == 2
    assert one(summary["operators"], name="main")["tasks"] == 1


@slow
@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_ranks_that_pytorch_starts_are_no_loader(method):
    Path("ranks.py").write_text(RANKS)
    summary, _ = sampled(sys.executable, "ranks.py", method)

    assert one(summary["operators"], name="workers")["tasks"] == 2
    assert "loader" not in {row["name"] for row in summary["operators"]}


def test_pytorchs_named_tasks_get_their_operators(sample):
    script = (
        "thread [ name pt_data_pin say ready hold ] thread [ name pt_autograd_0 say ready hold ]"
        " fork [ name pt_data_worker say ready hold ] hold join wait"
    )
    job = sample("--", *actor(script))
    job.sample_at("ready", 3)

    names = {row["name"] for row in job.finish()["operators"] if row["id"] >= 1_000_000}
    assert {"pin_memory", "autograd", "loader"} <= names


def operator_names(config):
    Path("config.yaml").write_text(config)
    command = [sys.executable, "-c", "import time; time.sleep(0.1)"]
    summary, _ = sampled(*command, flags=["-c", "config.yaml", "-i", "20ms"])
    return {row["name"] for row in summary["operators"] if row["tasks"]}


def test_built_in_rules_can_be_printed_edited_replaced_and_dropped():
    printed = run("rules").stdout
    python = Path(sys.executable).name

    assert "main" in operator_names(printed)
    assert "trainer" in operator_names(printed.replace("name: main,", "name: trainer,"))
    assert operator_names("operators: [{name: main, match: {pid: 1}}]") == {python}
    assert operator_names("builtin_operators: off") == {python}
