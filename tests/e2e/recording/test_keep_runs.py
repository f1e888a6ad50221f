"""keep_runs bounds the files of restarts, and removes nothing else."""

import os
import shutil
from pathlib import Path

import pytest

from harness import MSSAMPLE, WORKLOADS, actor, run, wait_until
from recordings import KEPT, config, report

DUMPS = [
    {"format": "json", "every": "20ms", "dir": "d", "keep": 3},
    {"format": "jsonl", "every": "20ms", "dir": "d", "keep": 3, "lines": 2},
]


def files():
    return {path for path in Path().rglob("*") if path.is_file() and path.suffix != ".yaml"}


def restart(*command, **keys):
    """Runs once, and returns the paths that are new."""
    before = files()
    result = run(*config(interval="20ms", **keys), "-q", "--", *(command or ["true"]))
    assert not result.warnings
    return files() - before


def age(*paths):
    for path in paths:
        os.utime(path, (1, 1), follow_symlinks=False)


@pytest.mark.parametrize("output", ["run.mss", "{time}-{pid}.mss", "runs/{pid}/run.mss"])
def test_only_the_newest_recordings_stay(output):
    for code in range(6):
        restart(*actor(f"burn 10 exit {code}"), output=output, keep_runs=3)

    assert sorted(report(path)["exit_code"] for path in files()) == [3, 4, 5]
    assert all(any(path.iterdir()) for path in Path().rglob("*") if path.is_dir())


def test_only_the_newest_runs_dumps_stay():
    runs = [restart(WORKLOADS / "emit", "steps", dumps=DUMPS, keep_runs=2) for _ in range(4)]

    assert all({path.suffix for path in each} == {".json", ".jsonl", ".run"} for each in runs)
    assert files() == runs[-2] | runs[-1]


def test_without_the_key_nothing_goes():
    runs = [restart(output="run.mss", dumps=DUMPS, keep_runs=9)]
    runs += [restart(output="run.mss", dumps=DUMPS) for _ in range(2)]

    assert files() == set().union(*runs)
    assert not any(path.suffix == ".run" for path in runs[-1])


def test_parts_go_with_their_run_and_what_is_not_ours_stays():
    unlisted = restart(dumps=DUMPS)
    ours = {Path("run.mss.1"), Path("run.mss.1.part000001")}
    copies = {Path("run.mss.best"), Path("other.mss"), Path("run.mss.1.bak")}
    texts = {Path("run.mss.2"), Path("run.mss.1.part000002"), Path("d/msmonitor_1_1_-1.jsonl")}
    for path in ours | copies:
        shutil.copy(KEPT, path)
    for path in texts:
        path.write_text("somebody's notes, which are not a recording")
    Path("run.mss.3").symlink_to("other.mss")
    others = unlisted | copies | texts | {Path("run.mss.3")}
    if os.geteuid() == 0:
        shutil.chown(shutil.copy(KEPT, "run.mss.4"), 65534)
        others.add(Path("run.mss.4"))
    new = restart(output="run.mss", dumps=DUMPS, keep_runs=1)

    assert files() == others | new


def test_running_samplers_files_stay_however_old_and_a_killed_ones_go(start):
    keys = {"output": "{pid}.mss", "dumps": [DUMPS[0] | {"keep": 0}], "keep_runs": 1}
    job = start(MSSAMPLE, *config(interval="20ms", **keys), "--", *actor("hold"))
    recording = Path(f"{job.pid}.mss")
    wait_until(lambda: list(Path().glob("d/*.json")) and recording.stat().st_size, "its files")
    running = {path for path in files() if path.suffix != ".tmp"}
    age(*running)
    restart(**keys)

    assert files() >= running
    job.close()
    new = restart(**keys)
    assert {path for path in files() if path.suffix != ".tmp"} == new


def test_ranks_that_share_a_folder_keep_their_own_runs(monkeypatch):
    runs = []
    for rank in "0101":
        monkeypatch.setenv("RANK", rank)
        runs.append(restart(output="{rank}-{pid}.mss", dumps=DUMPS, keep_runs=1))

    assert files() == runs[-2] | runs[-1]
