"""Which ranks `mssample cluster` calls slow, and why."""

import random

import pytest

from harness import MIB
from made_up_ranks import Rank, analysed, column, problems, slow, text, working


def test_slow_rank_is_named_first_with_its_group_steps_and_operations():
    ranks = [rank.uses("cpu.total", 1) for rank in working(25, lambda n: 25 if n < 2 else 85)]
    (found,) = analysed(*ranks)["slow_ranks"]

    assert (found["rank"], found["fastest_rank"], found["delay_s"]) == (1, 0, 0.48)
    assert [(each["group"], each["steps"]) for each in found["groups"]] == [
        ("dp", list(range(2, 10)))
    ]
    assert found["operations"] == [{"name": "allreduce", "time_s": 0.27, "fastest_time_s": 0.75}]
    assert text().splitlines()[:3] == [
        "Rank 1 on n1 is slow: it has more work or a slower core, 0.73 s against rank 0's 0.25 s.",
        "  It kept group dp waiting for 0.48 s, in 8 of 10 steps.",
        "  allreduce took it 0.27 s, and rank 0 0.75 s.",
    ]


@pytest.mark.parametrize(
    ("works", "expected"),
    [
        pytest.param((80, 80), [], id="equal"),
        pytest.param((95, 99), [], id="under 5% of the step"),
        pytest.param((93, 99), [1], id="over 5% of the step"),
        pytest.param((10, 18), [], id="under 10% of the most"),
        pytest.param((10, 20), [1], id="over 10% of the most"),
        pytest.param((50, lambda n: 90 if n < 5 else 50), [], id="half of the steps"),
        pytest.param((50, lambda n: 90 if n < 6 else 50), [1], id="most steps"),
        pytest.param((6, 24, 54, 97, 40), [3, 2, 4], id="at most three"),
    ],
)
def test_rule_for_a_slow_rank(works, expected):
    assert slow(analysed(*working(*works))) == expected


def test_noisy_balanced_job_has_none():
    draw = random.Random(1)
    ranks = [
        Rank(i, 32, wall=5000).works(lambda _: draw.uniform(70, 99), steps=50) for i in range(32)
    ]
    assert analysed(*ranks)["verdict"] == "No rank is slow."


def test_many_slow_ranks_do_not_hide_each_other():
    draw = random.Random(1)
    ranks = working(*[50] * 20, *[lambda _: draw.uniform(97, 99)] * 12)
    found = slow(analysed(*ranks))

    assert len(found) == 3 and min(found) >= 20


def test_three_operations_that_differ_most_are_listed():
    ranks = [Rank(i, 2).step(0, 0, 1000) for i in range(2)]
    for place, (name, waited) in enumerate({"a": 20, "b": 90, "c": 150, "d": 50}.items()):
        ranks[0].comm(name, "g", 200 * place, 200 * place + waited)
        ranks[1].comm(name, "g", 200 * place, 200 * place + 10)

    assert column(analysed(*ranks)["slow_ranks"][0]["operations"], "name") == ["c", "b", "d"]


def test_rank_that_only_passes_a_delay_on_is_told_from_the_one_that_makes_it():
    ranks = [Rank(i, 4).uses("cpu.total", 1) for i in range(4)]
    for number in range(10):
        for rank in ranks:
            at, i = 100 * number, rank.rank
            pair_done = at + (90 if i >= 2 else 30)
            rank.step(number, at, at + 100)
            rank.comm("allgather", f"tp{i // 2}", at + (89 if i == 3 else 29), pair_done)
            rank.comm("allreduce", f"dp{i % 2}", pair_done, at + 100)
    found = analysed(*ranks)["slow_ranks"]

    assert [(each["rank"], each["cause"]) for each in found] == [(3, "more_work"), (2, "held_up")]
    assert [column(each["groups"], "group") for each in found] == [["dp1", "tp1"], ["dp0"]]


def test_neighbour_of_the_slow_rank_is_not_named_beside_it_in_one_group():
    ranks = [Rank(i, 4).uses("cpu.total", 1) for i in range(4)]
    for number in range(10):
        for rank in ranks:
            at, i = 100 * number, rank.rank
            pair_done = at + (90 if i >= 2 else 30)
            rank.step(number, at, at + 100)
            rank.comm("exchange", f"pair{i // 2}", at + (89 if i == 3 else 29), pair_done)
            rank.comm("allreduce", "all", pair_done, at + 100)

    assert slow(analysed(*ranks)) == [3]


def unmodified(rank, work, **options):
    """An MPI rank with no steps, which waits in one of each round's three collectives."""
    rounds = 20
    made = Rank(rank, 2, **options).mpi(1000, sum(work(n) for n in range(rounds)))
    for n in range(rounds):
        made.comm("MPI_Allreduce", "world", 50 * n + work(n), 50 * n + 48, id=3 * n)
        made.comm("MPI_Bcast", "world", 50 * n + 48, 50 * n + 49, id=3 * n + 1)
        made.comm("MPI_Barrier", "world", 50 * n + 49, 50 * n + 50, id=3 * n + 2)
    return made


def test_job_without_steps_is_judged_on_its_collectives():
    (found,) = analysed(unmodified(0, lambda _: 10), unmodified(1, lambda _: 45))["slow_ranks"]

    assert (found["rank"], found["delay_s"], found["groups"][0]["steps"]) == (1, 0.7, [])
    assert column(found["operations"], "name") == ["MPI_Allreduce"]


def test_one_stall_in_a_job_without_steps_makes_no_slow_rank():
    stalled = unmodified(1, lambda n: 47 if n < 4 else 10)
    assert slow(analysed(unmodified(0, lambda _: 10), stalled)) == []


@pytest.mark.parametrize("has_steps", [False, True])
def test_job_that_waits_outside_collectives_is_judged_on_its_totals(has_steps):
    ranks = [Rank(0, 2).mpi(1000, 990), Rank(1, 2).mpi(1000, 300)]
    for rank, waited in zip(ranks, [10, 700], strict=True):
        rank.counter("mpi.call", "MPI_Recv", count=10**6, ms=waited)
        for number in range(10 * has_steps):
            rank.step(number, 100 * number, 100 * number + 100, mpi=waited / 10)
    (found,) = analysed(*ranks)["slow_ranks"]

    assert (found["rank"], found["delay_s"]) == (0, 0.69)
    assert found["operations"] == [{"name": "MPI_Recv", "time_s": 0.01, "fastest_time_s": 0.7}]


@pytest.mark.parametrize(
    ("useful", "queued", "expected"), [(740, 0, [0]), (740, 0.9, []), (600, 0.9, [0])]
)
def test_small_difference_on_a_busy_machine_makes_no_slow_rank(useful, queued, expected):
    ranks = [Rank(0, 2).mpi(1000, 950), Rank(1, 2).mpi(1000, useful)]
    for rank in ranks:
        rank.uses("cpu.total", 1 - queued).uses("cpu.wait", queued)

    assert slow(analysed(*ranks)) == expected


@pytest.mark.parametrize(("delay_ms", "expected"), [(190, []), (210, [0])])
def test_brief_delay_in_a_job_without_steps_makes_no_slow_rank(delay_ms, expected):
    ranks = [Rank(0, 2).mpi(1000, 950), Rank(1, 2).mpi(1000, 950 - delay_ms)]

    assert slow(analysed(*(rank.uses("cpu.total", 1) for rank in ranks))) == expected


def test_rank_whose_spans_were_dropped_does_not_look_slow():
    ranks = [Rank(0, 2).works(50), Rank(1, 2).works(50).add("dropped", 10)]
    for number in range(10):
        ranks[0].comm("allreduce", "dp", 100 * number, 100 * number + 20)
    report = analysed(*ranks)

    assert (slow(report), problems(report)) == ([], [("dropped_events", "1.mss")])


def test_mpi_rank_that_was_cut_short_does_not_make_the_others_look_slow():
    cut = Rank(1, 2, wall=200, whole=False).mpi(200, 160, finalized=False)
    report = analysed(Rank(0, 2).mpi(1000, 800), cut)

    assert slow(report) == []
    assert problems(report) == [("incomplete", "1.mss"), ("unfinished", "")]


@pytest.mark.parametrize(
    ("cause", "own", "fastest"),
    [
        ("more_work", {"cpu.total": 1}, {"cpu.total": 1}),
        ("more_work", {"cpu.total": 0.45, "cpu.wait": 0.45}, {"cpu.total": 0.1, "cpu.wait": 0.1}),
        ("cpu_starved", {"cpu.total": 0.3, "cpu.wait": 0.7}, {"cpu.total": 1}),
        ("cpu_throttled", {"cpu.total": 0.3, "cpu.wait": 0.7, "cgroup.throttled": 0.7}, {}),
        ("more_work", {"cpu.total": 1, "cgroup.throttled": 0.5}, {"cgroup.throttled": 0.5}),
        ("blocked", {"cpu.total": 0.05}, {"cpu.total": 1}),
    ],
)
def test_cause_comes_from_the_ranks_own_samples(cause, own, fastest):
    ranks = working(20, 90)
    for rank, shares in zip(ranks, [fastest, own], strict=True):
        for metric, share in shares.items():
            rank.uses(metric, share)

    assert column(analysed(*ranks)["slow_ranks"], "cause") == [cause]


@pytest.mark.parametrize(
    ("own", "fastest", "cause"),
    [
        pytest.param(0.5, 1, "blocked", id="the same work, and then a sleep"),
        pytest.param(0.4, 0.4, "blocked", id="likewise, where waiting sleeps too"),
        pytest.param(1, 1, "more_work", id="more work"),
        pytest.param(0.9, 3, "more_work", id="awake, on fewer threads"),
        pytest.param(0.5, 0.5, "more_work", id="both sleep as long"),
    ],
)
def test_sleep_beside_the_work_that_all_do_is_not_more_work(own, fastest, cause):
    ranks = working(50, 90)
    ranks[0].uses("cpu.total", fastest)
    ranks[1].uses("cpu.total", own)

    assert column(analysed(*ranks)["slow_ranks"], "cause") == [cause]


def test_rank_with_one_more_neighbour_is_starved_though_all_queue():
    ranks = working(60, 80)
    ranks[0].uses("cpu.total", 1 / 3).uses("cpu.wait", 2 / 3)
    ranks[1].uses("cpu.total", 1 / 4).uses("cpu.wait", 3 / 4)

    assert column(analysed(*ranks)["slow_ranks"], "cause") == ["cpu_starved"]
    assert "got 25% of what it wanted against rank 0's 33%." in text()


@pytest.mark.parametrize(("swapped", "cause"), [(500 * MIB, "swapping"), (0, "blocked")])
def test_major_faults_are_swapping_only_with_memory_in_swap(swapped, cause):
    ranks = working(20, 90)
    ranks[1].add("tree", "faults.major", 300).add("tree", "memory.swap", swapped)

    assert column(analysed(*ranks)["slow_ranks"], "cause") == [cause]
