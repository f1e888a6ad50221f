"""Ranks that mark nothing, compared by their own wall time. The recordings are made up."""

import random
import shutil

import pytest

from made_up_ranks import Rank, analysed, cluster, column, kinds, slow, text, write
from recordings import report as summary_of

WALL = 60_000
TRAIN = "train train.py 10"
ALL_REDUCE = (
    "train train.py 12",
    "wrapper /torch/c10d_logger.py 1",
    "all_reduce /torch/distributed_c10d.py 9",
)
AUGMENT = ("train train.py 8", "augment data.py 40")


def usual(rank, waits=0.25):
    return rank.spends(1 - waits, "running", TRAIN).spends(waits, "collective", *ALL_REDUCE)


def each(size, **options):
    return [Rank(number, size, **{"wall": WALL} | options).process() for number in range(size)]


def with_extra(rank, state, *frames, **options):
    rank.spends(0.75, "running", TRAIN).spends(0.0625, "collective", *ALL_REDUCE)
    return rank.spends(0.1875, state, *frames, **options)


def test_more_work_on_a_machine_where_all_queue_is_still_more_work():
    fast, busy = each(2)
    fast.spends(0.125, "running", TRAIN).spends(0.25, "queued", TRAIN)
    fast.spends(0.625, "collective", *ALL_REDUCE)
    busy.spends(0.125, "running", TRAIN).spends(0.1875, "running", *AUGMENT)
    busy.spends(0.625, "queued", TRAIN).spends(0.0625, "collective", *ALL_REDUCE)
    (row,) = analysed(fast, busy)["slow_ranks"]

    assert row["cause"] == "more_work" and "in augment (data.py:40)" in row["text"]


@pytest.mark.parametrize(
    ("extra", "operator", "cause", "said"),
    [
        (
            ("running", *AUGMENT),
            "main",
            "more_work",
            "it has more work or a slower core, in augment (data.py:40).",
        ),
        (("running", *AUGMENT), "loader", "loader", "for its loader, in augment (data.py:40)."),
        (("queued", TRAIN), "main", "cpu_starved", "something else uses its core"),
        (("storage", *AUGMENT), "main", "blocked", "a file or a disk, in augment (data.py:40)."),
    ],
)
def test_slow_rank_is_named_with_its_cause_and_its_line(extra, operator, cause, said):
    ranks = each(4)
    write(*map(usual, ranks[:2]), with_extra(ranks[2], *extra, operator=operator), usual(ranks[3]))
    report = cluster()
    (finding,) = report["findings"]

    assert (slow(report), report["slow_ranks"][0]["cause"]) == ([2], cause)
    assert (finding["kind"], finding["ranks"], finding["wall_s"]) == ("slow_rank", [2], 11.25)
    assert report["verdict"] == finding["headline"] == report["slow_ranks"][0]["text"]
    assert finding["headline"].startswith("Rank 2 on n1 is slow: ") and said in finding["headline"]
    assert "19% of the time (11.3 s), mostly in all_reduce (train.py:12)" in text()
    assert column(report["ranks"], "collective_s") == [15, 15, 3.75, 15]
    assert column(finding["functions"], "name") == ([] if cause == "cpu_starved" else ["augment"])


def test_one_recording_of_the_launcher_is_enough():
    launcher = Rank(-1, 2, wall=WALL, path="run/job.mss")
    usual(launcher.process(rank=0))
    write(with_extra(launcher.process(rank=1), "running", *AUGMENT))
    (finding,) = cluster()["findings"]

    assert (
        finding["headline"]
        == "Rank 1 on n1 is slow: it has more work or a slower core, in augment (data.py:40)."
    )


def test_database_gives_the_same_findings_once_the_recordings_are_gone():
    fast, late = each(2)
    write(usual(fast), with_extra(late, "running", *AUGMENT))
    before = cluster("run", "--db", "job.db")
    shutil.rmtree("run")

    assert kinds(before) == ["slow_rank"] and cluster("--db", "job.db") == before


def test_waits_to_join_are_no_delay():
    early, late = each(2)
    usual(early, 0.05).spends(
        0.5, "collective", TRAIN, "init_process_group /torch/distributed_c10d.py 5"
    )

    assert analysed(early, usual(late, 0.05))["verdict"] == "No rank is slow."


def test_master_that_mostly_waits_makes_no_worker_slow():
    master, *workers = each(5)
    assert kinds(analysed(usual(master, 0.9), *(usual(rank, 0.05) for rank in workers))) == []


@pytest.mark.parametrize(
    ("wall", "waits"), [(WALL // 3, 0.3), (3 * WALL, 0.1)], ids=["cut", "lingers"]
)
def test_recording_of_another_length_makes_no_rank_slow(wall, waits):
    other = usual(Rank(1, 2, wall=wall).process(), waits)
    assert kinds(analysed(usual(each(2)[0], 0.3), other)) == []


def test_few_looks_name_nobody():
    fast, late = each(2, wall=3000)
    assert kinds(analysed(usual(fast), with_extra(late, "running", *AUGMENT))) == []


def test_chance_among_many_balanced_ranks_names_nobody():
    """With 100 looks each, some of 200 ranks are 10 points below the rest."""
    chance = random.Random(1)
    waits = [sum(chance.random() < 0.3 for _ in range(100)) / 100 for _ in range(200)]

    assert min(waits) < sorted(waits)[100] - 0.09
    assert kinds(analysed(*map(usual, each(200, wall=10_000), waits))) == []


def test_ranks_that_all_wait_are_bound_by_communication():
    (finding,) = analysed(*(usual(rank, 0.5) for rank in each(2)))["findings"]

    assert (finding["kind"], finding["percent"]) == ("communication_bound", 50)
    assert "in all_reduce (train.py:12)" in finding["advice"]


def test_ranks_that_never_meet_are_not_called_balanced():
    report = analysed(*(usual(rank, 0) for rank in each(2)))
    assert report["verdict"] == "No rank was seen to wait for another, so they can't be compared."


@pytest.mark.parametrize(
    ("cpus", "found"),
    [(["3", "3"], ["ranks_share_cores"]), (["3", "4"], []), (["0-7", "0-7"], [])],
    ids=["one core", "a neighbour on each", "neighbours on many"],
)
def test_ranks_share_cores_only_if_they_fill_them(cpus, found):
    ranks = [Rank(number, 2, wall=WALL).process(own) for number, own in enumerate(cpus)]
    report = analysed(*(usual(rank).uses("cpu.total", 0.5).uses("cpu.wait", 0.5) for rank in ranks))

    assert kinds(report) == found
    if found:
        assert report["verdict"].startswith(
            "Ranks 0-1 on n1 share 1 core (CPU 3), and queue for it 50%"
        )


def test_layout_compares_them_too():
    write(*map(usual, each(4), [0.25, 0.25, 0.5, 0.5]))
    rows = {row["dimension"]: row for row in cluster("run", "--layout", "cp=2,dp=2")["layout"]}

    assert (rows["cp"]["spread"], rows["dp"]["slowest"], rows["dp"]["spread"]) == (0, 0, 0.3333)


# Hangs


def waiting(rank, since=10_000):
    return rank.stays(since, "collective", *ALL_REDUCE)


def test_hang_names_the_odd_rank():
    ranks = each(64, wall=250_000, whole=False)
    ranks[17].stays(9_000, "storage", *AUGMENT, on="/data/x")
    report = analysed(ranks[17], *map(waiting, ranks[:17] + ranks[18:]))
    (finding,) = report["findings"]

    assert report["verdict"] == (
        "63 ranks have waited 240 s in all_reduce (train.py:12); rank 17 is waiting for a file "
        "or a disk (/data/x) in augment (data.py:40)."
    )
    assert (finding["kind"], finding["ranks"], finding["on"]) == ("stalled", [17], "/data/x")
    assert report["last_seen"][17]["since_s"] == 241 and slow(report) == []
    assert "\n17 " in text().split("last seen")[1][:200]


@pytest.mark.parametrize(
    ("make_odd", "said"),
    [
        (lambda: Rank(2, 3, wall=9_000).process().ends(9_000, 1), "rank 2 has already ended."),
        (
            lambda: each(3)[2].stays(5_000, "running", TRAIN),
            "rank 2 is running in train (train.py:10).",
        ),
        (lambda: each(3)[2], "rank 2 is not waiting for them."),
        (lambda: None, "rank 2 has no recording."),
    ],
)
def test_hang_says_what_became_of_the_odd_rank(make_odd, said):
    ranks = [*map(waiting, each(3)[:2]), make_odd()]
    verdict = analysed(*filter(None, ranks))["verdict"]

    assert verdict == f"Ranks 0-1 have waited 50.0 s in all_reduce (train.py:12); {said}"


@pytest.mark.parametrize(
    ("until", "code", "is_hung"),
    [(59_000, 1, True), (59_000, 0, False), (40_000, 1, False)],
    ids=["woke to die", "ended well", "went on"],
)
def test_wait_that_ended_is_a_hang_only_if_the_rank_died_of_it(until, code, is_hung):
    ranks = [
        rank.stays(10_000, "collective", *ALL_REDUCE, until=until).ends(WALL, code)
        for rank in each(2)
    ]
    assert kinds(analysed(*ranks)) == ["stalled"] * is_hung


def test_master_that_waits_while_its_workers_work_is_no_hang():
    master, *workers = each(4, whole=False)
    report = analysed(waiting(master), *(rank.stays(0, "running", TRAIN) for rank in workers))

    assert (kinds(report), report["last_seen"]) == ([], None)


def test_attempt_that_was_restarted_is_no_hang():
    launcher = Rank(-1, 2, wall=WALL, path="run/job.mss", whole=False)
    for rank in (0, 1):
        waiting(launcher.process(rank=rank)).add("fact", "end", 30 * 10**9)
        launcher.add("process", 200 + rank, 1, rank, 0)

    assert kinds(analysed(launcher)) == []


def test_launcher_that_has_its_node_as_a_rank_is_not_the_odd_one():
    node = Rank(1, 4, wall=WALL, path="run/node.mss", whole=False).process().stays(0, "timer")
    for rank in (2, 3):
        node.rank = rank
        waiting(node.add("process", 200 + rank, 101, rank, 1000))
    write(node)

    assert (
        summary_of("run/node.mss")["findings"][0]["headline"]
        == "Ranks 2-3 have waited 50.0 s in all_reduce (train.py:12)."
    )


def test_many_collectives_on_two_clocks_are_aligned():
    """It would time out if each were compared with every other."""
    ranks = [Rank(i, 2, wall=WALL, host=f"n{i}", start=5 * i).mpi(WALL, WALL) for i in (0, 1)]
    for rank in ranks:
        for number in range(25_000):
            rank.comm("MPI_Allreduce", "world", number, number + 0.5, id=number)

    assert column(analysed(*ranks)["ranks"], "clock_correction_s") == [0, -0.005]
