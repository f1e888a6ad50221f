"""`mssample view run/`: a job's ranks together."""

from pathlib import Path

import pytest

from harness import MSSAMPLE
from made_up_ranks import Rank, cluster, working, write
from viewing import Site, busy_recording


def mean(values):
    known = [value for value in values if value is not None]
    return sum(known) / len(known)


def test_report_is_the_clusters_and_the_map_has_each_ranks_time(start):
    write(*(rank.uses("cpu.total", 0.5) for rank in working(25, 90, 25)))
    site = Site(start(MSSAMPLE, "view", "run"))
    job = site.api("cluster")
    rows = job["map"]["ranks"]

    assert job["report"] == cluster() | {"steps": None}
    assert job["map"]["columns"] * job["map"]["column_s"] == pytest.approx(1, abs=0.01)
    assert [mean(row["communication"]) for row in rows] == pytest.approx([75, 10, 75], abs=1)
    assert rows[0]["communication"][:15] == [0] * 15 and rows[0]["communication"][30] == 100
    assert [mean(row["cpu"]) for row in rows] == pytest.approx([50] * 3, abs=1)
    assert [site.api("summary", run=row["run"])["rank"] for row in rows] == [0, 1, 2]


def test_ranks_in_one_launchers_recording_get_a_row_each(start):
    job = Rank(-1, 2, path="run/all.mss")
    for rank, work in enumerate([25, 90]):
        job.pid = 200 + rank
        job.add("process", job.pid, 100, rank, 500 * work).works(work)
    write(job)
    rows = Site(start(MSSAMPLE, "view", "run")).api("cluster")["map"]["ranks"]

    assert [(row["rank"], row["run"], row["pid"]) for row in rows] == [(0, 0, 200), (1, 0, 201)]
    assert [mean(row["communication"]) for row in rows] == pytest.approx([75, 10], abs=1)
    assert [mean(row["cpu"]) for row in rows] == pytest.approx([25, 90], abs=1)


def test_folder_of_unrelated_runs_is_no_job(start):
    busy_recording("run/a.mss", 10)

    assert Site(start(MSSAMPLE, "view", "run")).api("cluster") is None


def test_ranks_in_subfolders_and_stray_files_are_read_as_cluster_reads_them(start):
    write(*(Rank(rank, 2, path=f"run/node{rank}/rank.mss").works(25) for rank in range(2)))
    Path("notes.txt").write_text("not a recording\n" * 10)
    site = Site(start(MSSAMPLE, "view", "run", "notes.txt"))

    assert [row["run"] for row in site.api("cluster")["map"]["ranks"]] == [0, 1]
    assert [bool(run["error"]) for run in site.api("runs")] == [False, False, True]
