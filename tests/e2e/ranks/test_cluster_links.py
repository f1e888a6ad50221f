"""Findings on a job's links and messages."""

import os
import sys
from pathlib import Path

import pytest

from harness import MIB, MSSAMPLE, output_of, require
from made_up_ranks import Rank, analysed, cluster, column, kinds, text

WALL = 10_000
ADDRESSES = ["192.0.2.1", "192.0.2.2"]


def pair(communication, **link):
    ranks = [
        Rank(i, 2, wall=WALL, host=f"n{i}").mpi(WALL, WALL * (1 - communication)) for i in (0, 1)
    ]
    ranks[0].sends(ADDRESSES[0], f"{ADDRESSES[1]}:4000", 160 * MIB, **link)
    ranks[1].sends(ADDRESSES[1], ADDRESSES[0], 20, busy=0.01, full=0)
    return ranks


def test_slow_link_is_named_with_its_rate_on_the_wire():
    report = analysed(*pair(0.8, busy=0.8))

    assert kinds(report) == ["slow_link", "communication_bound"]
    assert report["verdict"] == (
        "The link from n0 (192.0.2.1) to n1 (192.0.2.2) limits the job: it carries 20.0 MiB/s "
        "(168 Mbit/s), and is full 80% of the time."
    )
    assert column(report["links"], "link_bytes_per_second") == [20 * MIB, None]
    assert "rate on the wire" in text() and "bandwidth" not in text()


def test_link_that_only_waits_for_acknowledgements_has_no_rate():
    report = analysed(*pair(0.8, busy=0.8, full=0.2))

    assert kinds(report) == ["communication_bound"]
    assert column(report["links"], "link_bytes_per_second") == [None, None]


def test_full_link_that_no_rank_waits_for_is_no_finding():
    report = analysed(*pair(0.05, busy=0.8))
    assert (kinds(report), report["links"][0]["link_bytes_per_second"]) == ([], 20 * MIB)


def test_connections_that_may_have_taken_turns_give_no_rate():
    ranks = pair(0.8, busy=0.3)
    ranks[0].sends(ADDRESSES[0], f"{ADDRESSES[1]}:4001", 160 * MIB, busy=0.3)

    assert column(analysed(*ranks)["links"], "link_bytes_per_second") == [None, None]


def test_peers_outside_the_job_and_on_its_own_host_are_no_links():
    ranks = [Rank(i, 2, wall=WALL).mpi(WALL, WALL) for i in (0, 1)]
    ranks[0].sends("2001:db8::1", "[2001:db8::9]:443", 160 * MIB, busy=0.9)
    ranks[1].sends("2001:db8::1", "[2001:db8::1]:4000", 160 * MIB, busy=0.9)

    ranks[0].sends("127.0.0.1", "127.0.1.1:4000", 160 * MIB, busy=0.9)
    ranks[1].sends("127.0.1.1", "127.0.0.1", 160 * MIB, busy=0.9)

    assert analysed(*ranks)["links"] == []


@pytest.mark.parametrize(("again", "found"), [(4 * MIB, ["retransmissions"]), (MIB // 10, [])])
def test_retransmissions_are_named_from_half_a_percent(again, found):
    report = analysed(*pair(0.3, busy=0.3, full=0, again=again))

    assert kinds(report) == found
    assert not found or "loses packets: 2.5% of its bytes" in report["verdict"]


@pytest.mark.parametrize(
    ("size", "count", "trip", "is_found"),
    [
        (8, 100_000, 0.1, True),
        (MIB, 100_000, 0.1, False),
        (8, 500, 0.1, False),  # each takes 6 ms, so they wait for something else
        (8, 500, 5, True),  # which is about a round trip here
    ],
)
def test_small_messages_are_judged_by_the_link(size, count, trip, is_found):
    ranks = pair(0.3, busy=0.01, full=0, trip=trip)
    for rank in ranks:
        rank.counter("mpi.size", id=size, count=count, size=size * count)

    assert kinds(analysed(*ranks)) == ["small_messages"] * is_found


@pytest.mark.parametrize(
    ("crowded_ms", "late_ms", "is_found"), [(40, 0, True), (22, 0, False), (20, 20, False)]
)
def test_transfer_that_slows_beside_computing_is_contention(crowded_ms, late_ms, is_found):
    """Rank 1 may come late, so that rank 0's transfer seems to take longer."""
    ranks = [Rank(i, 2) for i in (0, 1)]
    for start in range(0, 1000, 100):
        for rank in ranks:
            begin = start + late_ms * rank.rank
            rank.event("kernel", "matmul", start, start + 50, device=0)
            rank.comm(
                "allreduce", "dp", begin, start + late_ms + crowded_ms, size=8 * MIB, device=0
            )
            rank.comm("allreduce", "dp", start + 60, start + 80, size=8 * MIB, device=0)
    report = analysed(*ranks)

    assert ("bandwidth_contention" in kinds(report)) == is_found
    assert not is_found or "it moves 200 MiB/s then, and 400 MiB/s by itself" in report["verdict"]


TRANSFER = f"""
import os, socket, time

if os.environ["RANK"] == "0":
    peer, _ = socket.create_server(("{ADDRESSES[0]}", 4000)).accept()
    started = time.monotonic()
    peer.sendall(bytes(8 << 20))
    peer.recv(1)
    print((8 << 20) / (time.monotonic() - started))
else:
    while (peer := socket.socket()).connect_ex(("{ADDRESSES[0]}", 4000)):
        time.sleep(0.01)
    peer.makefile("rb").read(8 << 20)
    peer.send(b".")
    peer.recv(1)
"""


def test_rate_of_a_real_link_is_what_the_job_measures(cleanup, start):
    require(
        "unshare",
        "--net",
        "tc",
        "qdisc",
        "add",
        "dev",
        "lo",
        "root",
        "tbf",
        "rate",
        "1mbit",
        "burst",
        "32kb",
        "latency",
        "1s",
    )
    require("ip", "netns", "add", first := f"mssample-{os.getpid()}-0")
    cleanup.callback(output_of, "ip", "netns", "delete", first)
    output_of("ip", "netns", "add", second := f"mssample-{os.getpid()}-1")
    cleanup.callback(output_of, "ip", "netns", "delete", second)
    output_of(*f"ip link add wire netns {first} type veth peer name wire netns {second}".split())
    for space, address in zip((first, second), ADDRESSES, strict=True):
        output_of(*f"ip -n {space} address add {address}/24 dev wire".split())
        output_of(*f"ip -n {space} link set wire up".split())
    output_of(
        *f"tc -n {first} qdisc add dev wire root tbf rate 30mbit burst 8kb latency 1s".split()
    )
    Path("job.py").write_text(TRANSFER)
    job = [MSSAMPLE, "-q", "-i", "50ms", "-o", "run/{rank}.mss", "--", sys.executable, "job.py"]
    ranks = [
        start(
            "ip",
            "netns",
            "exec",
            space,
            *job,
            env=os.environ | {"RANK": str(rank), "WORLD_SIZE": "2"},
        )
        for rank, space in enumerate((first, second))
    ]
    assert [rank.wait() or rank.returncode for rank in ranks] == [0, 0]
    link = cluster()["links"][0]

    assert (link["from_address"], link["to_address"]) == tuple(ADDRESSES)
    assert link["link_bytes_per_second"] == pytest.approx(float(ranks[0].stdout), rel=0.25)
