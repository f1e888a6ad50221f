"""The server sends what viewer/page/replies.d.ts declares, which is what tsc lets the page read."""

import sys
from pathlib import Path

import pytest

from harness import MSSAMPLE, ROOT, WORKLOADS, wait_until
from made_up_ranks import working, write
from page_types import Types
from recordings import succeed
from viewing import Site, busy_recording, held_data

# It has a peer, a child with a title, and in the end a deadlock with that child.
JOB = """import socket, subprocess, sys
peer = socket.create_connection(("127.0.0.1", int(sys.argv[1])))
peer.sendall(b"GET /metrics HTTP/1.0\\r\\n")
subprocess.Popen(["server: worker process"], executable="yes", stdout=subprocess.PIPE).wait()
"""


@pytest.fixture
def types():
    return Types(ROOT / "viewer/page/replies.d.ts")


def test_checker_finds_a_missing_field_and_a_wrong_type(types):
    good = {"name": "a", "host": None, "rank": 1, "error": None}

    assert types.faults(good, "Run") == []
    assert types.faults(good | {"rank": "1"}, "Run") == ["Run.rank is '1'"]
    assert types.faults({"name": "a", "host": None, "rank": 1}, "Run") == ["Run.error is missing"]
    assert types.faults([0, 1, 1, 1, 1, None], "Span") != []


def test_every_declared_field_is_sent_with_its_type(types, start):
    def check(value, name):
        assert types.faults(value, name) == []
        return value

    ranks = working(25, 90, 25)
    ranks[0].counter("mpi.peer", id=2, size=4096, ms=1)
    ranks[0].sends("192.0.2.1", "192.0.2.2:9000", 1 << 20, busy=0.5)
    ranks[1].sends("192.0.2.2", "192.0.2.1:9000", 1 << 20, busy=0.5)
    ranks[0].event("kernel", "gemm", 100, 400, device=0)
    write(*ranks)
    busy_recording("run/busy.mss", 300)
    succeed("-q", "--per-cpu", "-o", "run/steps.mss", "--", WORKLOADS / "emit", "steps")
    Path("run/text.mss").write_text("not a recording\n" * 10)
    site = Site(start(MSSAMPLE, "view", "run"))
    for place in range(len(site.api("runs"))):
        check(site.api("view", run=place, width=20), "ViewReply")
        check(site.api("view", run=place, from_="1h", heat="activity"), "ViewReply")
    check(site.api("cluster"), "JobReply")
    succeed("export", "run/busy.mss", "-o", "page.html")
    check(held_data("page.html"), "Copy")

    Path("job.py").write_text(JOB)
    job = [sys.executable, "job.py", site.address[1]]
    live = Site(start(MSSAMPLE, "-q", "-i20ms", "--listen=0", "--", *job))

    def shows_hang():
        reply = check(live.api("view", heat="activity", width=20), "ViewReply")
        return reply["report"] and reply["report"]["hang"] and reply["summary"]["findings"]

    wait_until(shows_hang, "the hang")
    assert types.unseen == {"JobReply.error"}  # that takes a build with no SQLite
