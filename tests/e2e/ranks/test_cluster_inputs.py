"""Recordings that are missing, cut, repeated or foreign, and the database that keeps the rest."""

import contextlib
import re
import resource
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest

from harness import MSSAMPLE, ROOT, run, wait_until
from made_up_ranks import (
    Rank,
    analysed,
    cluster,
    column,
    problems,
    slow,
    text,
    with_sqlite,
    working,
    write,
)
from recordings import KEPT, join, refusal, split


def query(sql, path="job.db"):
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        return database.execute(sql).fetchall()


def dump(path="job.db"):
    with contextlib.closing(sqlite3.connect(path)) as database:
        return list(database.iterdump())


def test_missing_ranks_are_named():
    report = analysed(*[Rank(i, 8).works(work) for i, work in {1: 20, 2: 20, 6: 90}.items()])

    assert (report["missing_ranks"], slow(report)) == ([0, 3, 4, 5, 7], [6])
    assert "no recording of ranks 0, 3-5, 7;" in text()


def test_every_kind_of_bad_recording_is_named_and_the_rest_is_analysed():
    good = working(20, 90, 20, 20)
    write(*good, Rank(1, 16, path="run/larger.mss"), Rank(1, 4, job=7, path="run/other.mss"))
    write(Rank(0, 4, start=-300, path="run/again.mss").works(99))
    write(Rank(3, 4, start=60_000, path="run/later.mss").works(99))
    shutil.copy("run/1.mss", "run/1 (copy).mss")
    shutil.copy(KEPT, "run/plain.mss")
    Path("run/2.mss").write_bytes(Path("run/2.mss").read_bytes()[:-9])
    for name, data in {
        "empty.mss": "",
        "text.mss": "hello",
        "notes.txt": "",
        "._0.mss": "x",
    }.items():
        Path("run", name).write_text(data)
    report = cluster("run", "absent.mss", "run/0.mss")

    assert problems(report) == [
        ("duplicate", "1 (copy).mss"),
        ("duplicate", "again.mss"),
        ("foreign", "larger.mss"),
        ("foreign", "later.mss"),
        ("foreign", "other.mss"),
        ("foreign", "plain.mss"),
        ("incomplete", "2.mss"),
        ("unreadable", "absent.mss"),
        ("unreadable", "empty.mss"),
        ("unreadable", "text.mss"),
    ]
    assert (column(report["ranks"], "useful_s"), slow(report)) == ([0.2, 0.9, 0.2, 0.2], [1])
    assert column(report["ranks"], "complete") == [True, True, False, True]
    assert len(re.findall(r"^warning: .*\.mss", text(), re.MULTILINE)) == 9


def test_rerun_with_fewer_ranks_is_not_outvoted_by_what_is_left_of_the_larger_one():
    write(*working(*[50] * 8))
    report = analysed(*working(20, 90, start=60_000))

    assert (report["world_size"], slow(report)) == (2, [1])
    assert problems(report) == [("foreign", f"{rank}.mss") for rank in range(2, 8)]


def test_two_ranks_that_never_met_are_warned_of():
    report = analysed(Rank(0, 2).works(50), Rank(1, 2, start=60_000).works(50))
    assert problems(report) == [("other_time", "")]


def test_recording_cut_anywhere_never_stops_the_report():
    write(*working(20, 90, 20))
    whole = Path("run/2.mss").read_bytes()
    for size in range(0, len(whole), len(whole) // 12):
        Path("run/2.mss").write_bytes(whole[:size])
        report = cluster()
        assert slow(report) == [1] and "2.mss" in dict(map(reversed, problems(report)))


def test_rotated_parts_are_read_with_their_recording():
    write(*working(20, 90))
    whole, frames = cluster()["steps"], split("run/1.mss")
    Path("run/1.mss.part000001").write_bytes(join(frames))
    Path("run/1.mss").write_bytes(join(frames[-1:]))

    assert cluster()["steps"] == cluster("run/0.mss", "run/1.mss")["steps"] == whole


def test_launchers_that_have_a_rank_of_their_own_are_no_ranks():
    """srun starts a torchrun on each node, and each of those starts two workers."""
    nodes = [Rank(node, 4, host=f"n{node}") for node in range(2)]
    for node in nodes:
        node.add("process", 100, 1, node.rank, 9000).add("process", 101, 100, node.rank, 1)
        for rank in (2 * node.rank, 2 * node.rank + 1):
            node.pid = 200 + rank
            node.add("process", node.pid, 100, rank, 1000 * (rank + 1)).works(20 + 70 * (rank == 2))
    report = analysed(*nodes)

    assert column(report["ranks"], "pid") == [200, 201, 202, 203]
    assert column(report["ranks"], "cpu_s")[1:] == [0.04, 0.06, 0.08]
    assert (slow(report), problems(report)) == ([2], [])


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        ([], 2, "needs recordings"),
        (["."], 1, "holds no .mss file"),
        (["absent"], 1, "can't open absent"),
        ([KEPT], 1, "has no rank"),
        (["--db", "job.db"], 1, "can't open job.db"),
        (["absent", "--db", "job.db"], 1, "can't open absent"),
    ],
)
def test_nothing_to_analyse_is_one_error_and_leaves_no_file(arguments, code, said):
    assert said in refusal(code, "cluster", *arguments)
    assert list(Path().iterdir()) == []


def test_absurd_world_is_refused():
    write(Rank(2**31 - 2, 2**31 - 1))
    assert "more than 1048576 ranks" in refusal(1, "cluster", "run")


def test_importing_again_adds_nothing():
    write(*working(20, 90))
    Path("run/junk.mss").write_text("junk")
    first, stored = cluster("run", "--db", "job.db"), dump()

    assert cluster("run", "./run/../run", "--db", "job.db")["ranks"] == first["ranks"]
    assert cluster("run", "--db", "job.db") == cluster("--db", "job.db") == cluster() == first
    assert dump() == stored
    assert query("SELECT name, load_balance FROM efficiency") == [("Global", 0.55 / 0.9)]
    assert Path("job.db").stat().st_mode & 0o777 == 0o600


def test_ranks_may_arrive_late_grow_and_move():
    write(Rank(0, 2, wall=300, whole=False).works(20, steps=3))
    assert cluster("run", "--db", "job.db")["missing_ranks"] == [1]
    write(*working(20, 90))
    assert cluster("run", "--db", "job.db") == cluster()
    Path("run").rename("moved")

    assert cluster("moved", "--db", "job.db") == cluster("moved")
    assert query("SELECT count(*) FROM spans") == [(20,)]


@pytest.mark.parametrize("size", [2, 3])
def test_database_of_another_run_is_refused_and_kept(size):
    write(*working(20, 90))
    cluster("run", "--db", "job.db")
    stored = dump()
    write(*working(*[50] * size, start=60_000))

    assert "job.db holds another run" in refusal(1, "cluster", "run", "--db", "job.db")
    assert dump() == stored


def test_file_that_is_not_our_database_is_refused_and_kept():
    write(*working(20, 90))
    cluster("run", "--db", "newer.db")
    query("PRAGMA user_version = 2", "newer.db")
    query("CREATE TABLE notes (text)", "theirs.db")

    for name, said in {
        "newer.db": "schema version 2",
        "theirs.db": "another program's",
        "run/0.mss": "not a database",
    }.items():
        before = Path(name).read_bytes()
        assert said in refusal(1, "cluster", "run", "--db", name)
        assert Path(name).read_bytes() == before


@pytest.mark.parametrize("fault", ["killed", "full disk"])
def test_interrupted_import_leaves_the_database_whole(fault, start):
    def fill_up():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (2 * size, 2 * size))

    # More than SQLite's cache holds, so that the import reaches the file before it commits.
    write(*[Rank(i, 40).works(0.5, steps=300, length=1, group="g" * 500) for i in range(40)])
    before = cluster("run/0.mss", "--db", "job.db")
    size = Path("job.db").stat().st_size
    if fault == "killed":
        importing = start(MSSAMPLE, "cluster", "run", "--db", "job.db")
        wait_until(lambda: Path("job.db").stat().st_size > size, "the import to reach the file")
        importing.send_signal(signal.SIGKILL)
        importing.wait()
        if not Path("job.db-journal").exists():
            pytest.skip("the import finished before it could be killed")
    else:
        result = run("cluster", "run", "--db", "job.db", preexec_fn=fill_up)
        assert (result.returncode, len(result.warnings)) == (1, 1)

    assert cluster("--db", "job.db") == before
    assert query("PRAGMA integrity_check") == [("ok",)]
    assert cluster("run", "--db", "job.db")["missing_ranks"] == []


def test_ranks_need_no_descriptor_each():
    write(*[Rank(i, 60).works(50, steps=1) for i in range(60)])
    limited = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (24, 24))  # noqa: E731
    shown = subprocess.check_output([MSSAMPLE, "cluster", "run"], preexec_fn=limited, text=True)

    assert "60 ranks on 1 node" in shown and "warning" not in shown


def test_version_1_database_still_opens_and_takes_more():
    with contextlib.closing(sqlite3.connect("job.db")) as database:
        database.executescript((ROOT / "tests/data/cluster-version1.sql").read_text())
    stored = Path("job.db").read_bytes()
    report = cluster("--db", "job.db")

    assert Path("job.db").read_bytes() == stored and report["findings"][0]["ranks"] == [1]
    assert (report["missing_ranks"], slow(report)) == ([2], [1])
    assert report["regions"][0]["load_balance"] == 0.625
    assert report["matrix"][0]["bytes"] == 4096
    write(Rank(2, 3).mpi(200, 50))
    assert cluster("run", "--db", "job.db")["missing_ranks"] == []


def test_schema_describes_every_table_and_the_manuals_queries_run():
    write(*working(20, 90))
    cluster("run", "--db", "job.db")
    page = (ROOT / "docs/cluster.md").read_text()
    sql = ROOT / "cluster/sql"
    schema = (sql / "schema.sql").read_text() + (sql / "additions.sql").read_text()
    described = re.findall(r"^-- .*\nCREATE (?:TABLE|VIEW) (\w+)", schema, re.MULTILINE)
    tables = query("SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')")

    assert sorted(described) == sorted(name for (name,) in tables)
    examples = re.findall(r"```sql\n(.*?)```", page, re.DOTALL)
    assert examples and all(query(example) for example in examples)


@pytest.mark.skipif(not with_sqlite("3.26"), reason="needs scripts/install-sqlites")
def test_rhel_9s_sqlite_shares_a_database_with_ours_and_rhel_8s_is_refused():
    write(*working(20, 90, 20))
    first = run("cluster", "run/0.mss", "--db", "job.db", env=with_sqlite("3.34"))
    assert first.returncode == 0 and slow(cluster("run", "--db", "job.db")) == [1]
    assert run("cluster", "--db", "job.db", env=with_sqlite("3.34")).stdout == text()

    refused = run("cluster", "run", "--db", "new.db", env=with_sqlite("3.26"))
    assert refused.returncode == 1 and not Path("new.db").exists()
    assert refused.warnings == [
        "mssample: cluster needs SQLite 3.32 or later, and this system has 3.26.0"
    ]
