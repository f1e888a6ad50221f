"""What `mssample cluster` computes, on made-up ranks whose truth is exact."""

import random

import pytest

from made_up_ranks import (
    UNCLOSED,
    Rank,
    analysed,
    cluster,
    column,
    problems,
    slow,
    text,
    working,
    write,
)
from recordings import refusal

POP = ["parallel_efficiency", "communication_efficiency", "load_balance"]
STEP = ["computing_s", "communication_s", "overlapped_s", "not_overlapped_s", "free_s"]


def pick(row, keys):
    return [row[key] for key in keys]


def step_ms(rank):
    (step,) = analysed(rank)["steps"]
    return [round(1000 * seconds, 6) for seconds in pick(step, STEP)]


def test_efficiency_matches_talps_check_values():
    report = analysed(Rank(0, 2, wall=2000).mpi(2000, 1000), Rank(1, 2, wall=2000).mpi(2000, 1500))
    (region,) = report["regions"]

    assert pick(report, ["format", "version", "missing_ranks"]) == ["mssample.cluster", 1, []]
    assert pick(region, ["name", "elapsed_s", *POP]) == ["Global", 2, 0.625, 0.75, 0.8333]
    assert column(region["ranks"], "parallel_efficiency") == [0.5, 0.75]
    assert [pick(rank, ["useful_s", "mpi_s"]) for rank in report["ranks"]] == [[1, 1], [1.5, 0.5]]


def test_balance_within_and_between_nodes_matches_talps_check_values():
    useful = [2377.423, 2069.615, 2053.897, 2053.897]  # the mean is 2138.708, and n0's 2223.519
    ranks = [Rank(i, 4, host=f"n{i // 2}").mpi(2500, each) for i, each in enumerate(useful)]
    (region,) = analysed(*ranks)["regions"]

    balances = pick(region, ["load_balance", "load_balance_in", "load_balance_out"])
    assert [round(each, 2) for each in balances] == [0.90, 0.94, 0.96]
    assert [pick(node, ["host", "ranks", *POP]) for node in region["nodes"]] == [
        ["n0", 2, 0.8894, 0.951, 0.9353],
        ["n1", 2, 0.8216, 0.8216, 1],
    ]


def test_regions_are_the_union_over_ranks():
    first = Rank(0, 2).mpi(1000, 900).mpi_region("output", 400, 300)
    regions = analysed(first, Rank(1, 2).mpi(1000, 900))["regions"]

    assert [pick(region, ["name", *POP]) for region in regions] == [
        ["Global", 0.9, 0.9, 1],
        ["output", 0.375, 0.75, 0.5],
    ]


def test_rank_that_finishes_early_is_waiting():
    report = analysed(Rank(0, 2).mpi(250, 250), Rank(1, 2).mpi(1000, 1000))

    assert pick(report["regions"][0], POP) == [0.625, 1, 0.625]
    assert slow(report) == [1]


def test_marked_job_gets_the_same_efficiency_without_its_start_up_and_exit():
    ranks = [Rank(i, 2, wall=9000).works(work, at=3000) for i, work in enumerate([25, 100])]
    for rank in ranks:
        rank.step(10, 4000, 9000, flags=UNCLOSED)
        rank.event("region", "train", 3000, 3200).event("region", "train", 3050, 3100)
    regions = analysed(*ranks)["regions"]

    assert [pick(region, ["name", "elapsed_s", *POP]) for region in regions] == [
        ["Global", 1, 0.625, 1, 0.625],
        ["train", 0.2, 0.625, 1, 0.625],
    ]


def test_job_that_recorded_no_communication_has_no_efficiency_and_is_told_how_to_get_one():
    report = analysed(Rank(0, 2).step(0, 0, 100), Rank(1, 2).step(0, 0, 100))

    assert (report["regions"], column(report["ranks"], "useful_s")) == ([], [None, None])
    assert column(report["steps"], "communication_s") == [None, None]
    assert "--mpi" in text().splitlines()[0]


def test_step_on_a_device_is_split_as_counting_each_millisecond_does():
    draw = random.Random(8)
    rank, busy = Rank(0, 1), {"kernel": set(), "communication": set()}
    for _ in range(150):
        kind, start = draw.choice(list(busy)), draw.randrange(960)
        end = start + draw.randrange(20)
        rank.event(kind, "op", start, end, device=0, tid=draw.randrange(4))
        busy[kind] |= set(range(start, end))
    for number in range(9):
        rank.step(number, 100 * number + 5, 100 * number + 100)
    rank.event("region", "launching", 0, 1000)

    steps = analysed(rank)["steps"]
    assert column(steps, "step") == list(range(9))
    for step in steps:
        whole = set(range(100 * step["step"] + 5, 100 * step["step"] + 100))
        c, m = whole & busy["kernel"], whole & busy["communication"]
        expected = [len(each) / 1000 for each in (c, m, c & m, m - c, whole - c - m)]
        assert pick(step, STEP) == expected


def test_thread_does_not_compute_while_it_communicates():
    rank = Rank(0, 1).step(0, 0, 100).event("region", "train", 10, 90).comm("sync", "g", 60, 80)
    assert step_ms(rank) == [60, 20, 0, 20, 20]


def test_communication_on_another_thread_overlaps():
    rank = Rank(0, 1).step(0, 0, 100).event("region", "train", 10, 70)
    assert step_ms(rank.comm("sync", "g", 60, 80, tid=2)) == [60, 20, 10, 10, 30]


def test_unmarked_time_is_computing_unless_it_is_the_wait_for_input():
    rank = Rank(0, 1).step(0, 0, 100).event("region", "data", 0, 30).comm("sync", "g", 60, 80)
    assert step_ms(rank) == [50, 20, 0, 20, 30]


def test_step_counts_mpi_calls_too_brief_to_be_spans():
    rank = Rank(0, 1).mpi(100, 65).step(0, 0, 100, mpi=35)
    assert step_ms(rank.comm("MPI_Barrier", "world", 60, 80, id=0)) == [65, 35, 0, 35, 0]


def test_step_numbers_may_start_again():
    report = analysed(*[rank.works(30 + 60 * rank.rank, at=1000) for rank in working(30, 90)])

    assert len(report["steps"]) == 40
    assert report["slow_ranks"][0]["groups"][0]["steps"] == 2 * list(range(10))


def test_traffic_of_mpi_comes_from_its_totals():
    ranks = [Rank(i, 3).mpi(1000, 900) for i in range(3)]
    ranks[0].counter("mpi.peer", id=2, count=4, ms=2, size=4096)
    ranks[1].counter("mpi.fetched", id=2, size=0)
    for rank in ranks:
        rank.counter("mpi.call", "MPI_Send", count=2, ms=1 + rank.rank, size=10)
        rank.counter("mpi.call", "MPI_Wait", count=1, ms=50)
        rank.counter("mpi.size", id=1024, count=2, size=1500)
    report = analysed(*ranks)

    assert [list(cell.values()) for cell in report["matrix"]] == [
        [0, 2, 4096, 4, 0.002, 2_048_000],
        [2, 1, 0, 1, 0, None],
    ]
    assert [list(operation.values()) for operation in report["operations"]] == [
        ["MPI_Wait", 3, 0.15, 0, 0.05, 0.05],
        ["MPI_Send", 6, 0.006, 30, 0.001, 0.003],
    ]
    assert report["message_sizes"] == [
        {"kind": "message", "up_to_bytes": 1024, "count": 6, "bytes": 4500}
    ]


def test_steps_have_what_they_launched_and_devices_their_time():
    ranks = [Rank(i, 2).works(5, steps=2, length=10) for i in range(2)]
    for number, (start, end) in enumerate([(30, 130), (150, 200)]):
        ranks[1].event("api", "cudaLaunchKernel", 10 * number + 1, 10 * number + 2, id=number + 1)
        ranks[1].event("kernel", "matmul", start, end, device=0, id=number + 1)
    report = analysed(*ranks)
    (device,) = report["ranks"][1]["device_time"]

    assert [step["launched_s"] for step in report["steps"] if step["rank"] == 1] == [0.1, 0.05]
    assert pick(device, ["wall_s", "computing_s", "idle_s"]) == [0.17, 0.15, 0.02]
    assert report["ranks"][0]["device_time"] == [] and "Each device's time" in text()


def test_time_in_polls_that_were_not_timed_is_flagged():
    ranks = [Rank(i, 2).mpi(1000, 900) for i in range(2)]
    ranks[1].counter("mpi.sampled", "MPI_Testany", count=10**6, ms=40)

    assert column(analysed(*ranks)["ranks"], "sampled_mpi_s") == [None, 0.04]
    assert "Up to 40.0 ms of a rank's time in MPI is an estimate" in text()


def test_traffic_of_a_marked_job_comes_from_its_spans():
    ranks = [Rank(i, 3).comm("allreduce", "all", 0, 10, size=1025) for i in range(3)]
    ranks[0].comm("send", "pair", 20, 24, size=1024).comm("barrier", "all", 30, 31, size=0)
    ranks[2].comm("recv", "pair", 20, 25, size=1024)
    report = analysed(*ranks)

    assert [list(cell.values()) for cell in report["matrix"]] == [[0, 2, 1024, 1, 0.004, 256_000]]
    assert [list(size.values()) for size in report["message_sizes"]] == [
        ["marked", 0, 1, 0],
        ["marked", 1024, 2, 2048],
        ["marked", 2048, 3, 3075],
    ]
    assert [pick(group, ["name", "ranks"]) for group in report["groups"]] == [
        ["all", [0, 1, 2]],
        ["pair", [0, 2]],
    ]


@pytest.mark.parametrize(
    ("layout", "uneven"), [("dp=2,tp=2,pp=2", "dp"), ("order=tp-pp-dp, pp=2,dp=2,tp=2", "pp")]
)
def test_layout_finds_the_dimension_along_which_time_differs(layout, uneven):
    write(*working(40, 40, 80, 80, 40, 40, 80, 80))
    dimensions = {row["dimension"]: row for row in cluster("run", "--layout", layout)["layout"]}

    found = dimensions.pop(uneven)
    assert pick(found, ["size", "slowest", "spread"]) == [2, 1, 0.5]
    assert [list(each.values()) for each in found["positions"]] == [
        [0, 4, 0.4, 0.6],
        [1, 4, 0.8, 0.2],
    ]
    assert column(dimensions.values(), "spread") == [0, 0]
    assert f"\n{uneven}  " in text("run", "--layout", layout)


@pytest.mark.parametrize(
    ("layout", "strides"),
    [
        ("dp=8", {"tp": 1, "dp": 1, "pp": 8}),
        ("dp=2,cp=2,ep=2", {"tp": 1, "cp": 1, "ep": 2, "dp": 4, "pp": 8}),
        ("tp=2,dp=4,ep=2", {"tp": 1, "ep": 2, "dp": 2, "pp": 8}),  # ep divides dp
        ("dp=4,pp=2,ep=2,order=tp-dp-ep-pp", {"tp": 1, "ep": 1, "dp": 1, "pp": 4}),
        ("cp=2,dp=4,order=dp-cp-tp-pp", {"dp": 1, "cp": 4, "tp": 8, "pp": 8}),
    ],
)
def test_context_and_expert_dimensions_are_there_when_given(layout, strides):
    write(*working(*[50] * 8))
    rows = cluster("run", "--layout", layout)["layout"]

    assert [(row["dimension"], row["stride"]) for row in rows] == list(strides.items())


@pytest.mark.parametrize(
    ("layout", "said"),
    [
        ("dp=3", "makes 3 ranks, and the job has 2"),
        ("dp=1048576,tp=1048576,pp=1048576", "and the job has 2"),
        ("dp=0", "whole number"),
        ("dp", "whole number"),
        ("sp=2", "'sp=2'"),
        ("cp=2,order=tp-dp-pp", "each once"),
        ("dp=2,dp=2", "twice"),
        ("dp=2,order=tp-tp-dp", "each once"),
        ("", "empty"),
    ],
)
def test_bad_layout_is_refused(layout, said):
    write(*working(50, 50))
    assert said in refusal(2, "cluster", "run", "--layout", layout)


def test_clocks_that_disagree_change_no_duration_and_are_aligned_through_shared_groups():
    def job(folder, errors):
        starts = [0, 40, 70]  # on a true clock
        ranks = [
            Rank(i, 3, host=f"n{i}", start=starts[i] + errors[i], path=f"{folder}/{i}.mss")
            for i in range(3)
        ]
        for number in range(5):
            for rank, groups in zip(ranks, ["a", "ab", "b"], strict=True):
                at = 100 + 100 * number - starts[rank.rank]
                rank.step(number, at, at + 100)
                for group in groups:
                    end = at + {"a": 50, "b": 100}[group]
                    stalled = 9 * (number == 2 and group == "a" and rank.rank == 1)
                    rank.comm("allreduce", group, end - 40 + 15 * rank.rank, end + stalled)
        write(*ranks)
        return cluster(folder)

    true, skewed = job("true", [0, 0, 0]), job("skewed", [0, 3_600_000, -250])

    assert column(skewed["ranks"], "clock_correction_s") == [0, -3600, 0.25]
    assert column(skewed["ranks"], "offset_s") == [0, 0.04, 0.07]
    assert slow(true) and problems(skewed) == []
    for key in ("regions", "slow_ranks", "steps"):
        assert skewed[key] == true[key]


def test_clock_is_not_aligned_on_calls_that_members_leave_at_different_times():
    ranks = [Rank(i, 2, host=f"n{i}", start=500 * i).mpi(1000, 900) for i in range(2)]
    report = analysed(*[rank.comm("MPI_Bcast", "world", 0, 100, id=0) for rank in ranks])

    assert column(report["ranks"], "clock_correction_s") == [0, None]
    assert column(report["ranks"], "offset_s") == [0, 0.5]


def test_users_names_stay_text():
    name = "\x1b[2J');DROP\x07<b>%s"
    report = analysed(*[Rank(i, 2, host=name).works(20 + 70 * i, group=name) for i in range(2)])

    assert pick(report["slow_ranks"][0], ["host", "group"]) == [name, name]
    assert text().count("');DROP") == 2 and not set(text()) & {"\x1b", "\x07"}
