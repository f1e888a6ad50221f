"""`mssample view` and --listen, as an HTTP client sees them."""

import contextlib
import re
import signal
import socket
from itertools import pairwise
from pathlib import Path

import psutil
import pytest

from harness import GIB, MSSAMPLE, TIMEOUT_S, Process, actor, run, wait_until
from made_up_ranks import Rank, write
from outputs import one
from recordings import config, export, refusal, report, saved
from viewing import Site, busy_recording

SAMPLES = 3000
SPIKE_S = 200  # the end of the sample that holds it


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    return busy_recording(tmp_path_factory.mktemp("view") / "busy.mss", SAMPLES)


@pytest.fixture(scope="module")
def site(recording):
    with Process(MSSAMPLE, "view", recording) as process:
        yield Site(process)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0


def spans_of(timeline):
    keys = ["start", "end", "busy", "longest", "count", "step", "name"]
    return [
        dict(zip(keys, span, strict=True)) for lane in timeline["lanes"] for span in lane["spans"]
    ]


def test_url_is_on_loopback_with_a_token_of_its_own(site, recording, start):
    other = Site(start(MSSAMPLE, "view", recording))
    (listening,) = psutil.Process(other.process.pid).connections()

    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/\?token=[0-9a-f]{32}\n", other.process.stdout)
    assert listening.laddr == other.address
    assert other.token != site.token


def test_ipv6_loopback_is_served(recording, start):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    site = Site(start(MSSAMPLE, "view", recording, "--listen", "[::1]:0"))

    assert site.url.startswith("http://[::1]:") and site.api("timeline")["samples"] == SAMPLES + 1
    assert site.request("/metrics", Host="other.example")[0] == 403


@pytest.mark.parametrize(
    "route",
    ["/", "/api/runs", "/api/cluster", "/api/summary", "/api/timeline", "/api/view", "/api/last"],
)
def test_everything_but_metrics_needs_the_token(site, route):
    for wrong in ["", "?token", "?token=", f"?token={site.token[:-1]}", f"?token={'0' * 32}"]:
        assert site.request(route + wrong)[0] == 403
    assert site.request(route, Authorization="Bearer")[0] == 403
    assert "changes at each start" in site.request(route)[1]
    assert site.request(f"{route}?token={site.token}")[0] == 200
    assert site.request(route, Authorization=f"Bearer {site.token}")[0] == 200


@pytest.mark.parametrize(
    ("host", "status"),
    [
        ("localhost:9999", 200),
        ("[::1]:80", 200),
        ("other.example", 403),
        ("localhost.other.example", 403),
        ("127.0.0.1.other.example:80", 403),
        ("localhost:80@other.example", 403),
        ("", 403),
    ],
)
def test_host_header_must_name_the_server(site, host, status):
    assert site.request(f"/?token={site.token}", Host=host)[0] == status
    assert site.request("/metrics", Host=host)[0] == status


def test_config_sets_a_token_for_metrics_and_further_host_names(recording, start):
    flags = config(metrics_token="s3cret", allowed_hosts=["proxy.example"], listen="localhost:0")
    site = Site(start(MSSAMPLE, "view", recording, *flags))

    assert site.url.startswith("http://localhost:")
    assert site.request("/metrics")[0] == 401
    assert site.request("/metrics", Authorization="Bearer s3cre")[0] == 401
    assert site.request("/metrics", Authorization="Bearer s3cret", Host="proxy.example")[0] == 200
    assert site.request("/", Authorization="Bearer s3cret")[0] == 403


def test_no_file_is_served(site, recording):
    for path in [f"/{recording.name}", str(recording), f"/../{recording.name}", "/%2e%2e/busy.mss"]:
        assert site.request(f"{path}?token={site.token}")[0] == 404


def test_large_requests_and_writes_are_refused(site):
    page = f"/?token={site.token}"

    assert site.request(page, "POST")[0] == 405
    assert site.request(page, **{"Content-Length": str(GIB)})[0] == 413
    assert site.request(page, Padding="x" * 17000)[0] in (413, 431)
    assert site.request(f"{page}&filter={'x' * 17000}")[0] == 414


@pytest.mark.parametrize(
    "given",
    ["from=5", "from=2s&to=1s", "width=0", "width=99999", "limit=-1", "run=1", "spans=x", "heat=x"],
)
def test_bad_argument_is_named(site, given):
    status, text = site.request(f"/api/timeline?token={site.token}&{given}")

    assert status == 400 and text.startswith(given.split("=")[0])


def test_each_column_has_the_least_greatest_and_mean_of_its_samples(site, recording):
    window = export(recording, "--scope", "tree", "--metric", "cpu.total")
    samples = list(zip(window["time_s"], window["series"][0]["values"], strict=True))
    timeline = site.api("timeline", from_="10s", to="290s", width=37)
    edges, series = timeline["edges_s"], one(timeline["series"], scope="tree", metric="cpu.total")

    assert (len(edges), edges[0], edges[-1]) == (38, 10, 290)
    for column, (begin, end) in enumerate(pairwise(edges)):
        values = [value for time_s, value in samples if begin < time_s <= end]
        assert (series["min"][column], series["max"][column]) == (min(values), max(values))
        assert series["mean"][column] == pytest.approx(sum(values) / len(values), abs=0.01)
    assert max(one(timeline["series"], metric="memory.needed")["max"]) >= 2 * GIB
    assert max(one(timeline["rows"], scope="thread", name="read")["max"]) == 100


def test_cluster_fits_the_limit_and_loses_no_span(site):
    window = {"from_": "190s", "to": "210s"}
    every = spans_of(site.api("timeline", limit=20000, **window))
    timeline = site.api("timeline", **window)
    merged = spans_of(timeline)

    assert {span["count"] for span in every} == {1} and len(every) >= 2000
    assert len(merged) == 256
    assert sum(span["count"] for span in merged) == len(every) == timeline["spans"]
    assert sum(span["busy"] for span in merged) == pytest.approx(sum(s["busy"] for s in every))
    assert sum(span["count"] for span in spans_of(site.api("timeline"))) == 10 * SAMPLES


def test_criticality_gives_the_longest(site):
    window = {"from_": "190s", "to": "210s"}
    every = sorted(spans_of(site.api("timeline", limit=20000, **window)), key=lambda s: -s["busy"])
    longest = spans_of(site.api("timeline", spans="criticality", limit=20, **window))

    assert sorted(longest, key=lambda span: -span["busy"]) == every[:20]
    assert (every[0]["name"], every[0]["end"]) == ("stall", SPIKE_S)


def test_filter_takes_a_part_of_a_name_or_an_id(site):
    by_thread, by_tid = (site.api("timeline", filter=text) for text in ["ECOD", "101"])

    assert [row["name"] for row in by_thread["rows"]] == ["decode"]
    assert [lane["name"] for lane in by_thread["lanes"]] == ["decode"]
    assert (by_tid["rows"], by_tid["lanes"]) == (by_thread["rows"], by_thread["lanes"])
    assert [span["name"] for span in spans_of(site.api("timeline", filter="stall"))] == ["stall"]


def test_rows_and_lanes_that_are_left_out_are_counted(site):
    timeline = site.api("timeline", rows=2, lanes=1)

    assert (len(timeline["rows"]), timeline["rows_left_out"]) == (2, 3)
    assert (len(timeline["lanes"]), timeline["lanes_left_out"]) == (1, 3)


def test_rows_are_those_with_the_most_of_what_the_map_shows(start):
    hoarder, worker = "name hoarder touch 48 say ready hold", "name worker burn 300 say ready hold"
    job = actor("fork [", hoarder, "] fork [", worker, "] wait")
    process = start(MSSAMPLE, "-q", "-i10ms", "--listen=0", "--", *job)
    site = Site(process)
    process.expect_all("ready", 2)

    def first(heat):
        return [row["name"] for row in site.api("timeline", rows=1, heat=heat)["rows"]]

    wait_until(lambda: first("cpu.total") + first("memory.rss") == ["worker", "hoarder"], "rows")
    assert site.api("timeline", rows=1, heat="gpu.memory")["rows_left_out"] == 0


def test_idle_holder_of_the_peak_has_a_row_among_busier_ones(start):
    job = actor(
        "fork [ name hoarder touch 32 say ready hold ]",
        "repeat 6 [ thread [ name busy burn 50 ] join ] say ready wait",
    )
    process = start(MSSAMPLE, "-q", "-i10ms", "--listen=0", "--", *job)
    site = Site(process)
    process.expect_all("ready", 2)

    def names():
        return [task["name"] for task in site.api("timeline", rows=3, heat="activity")["tasks"]]

    wait_until(lambda: {"hoarder", "busy"} <= set(names()), "their rows")


def test_gap_is_a_column_of_its_own(recording, start):
    data = recording.read_bytes()
    path = saved(data[: len(data) // 3] + data[len(data) // 2 :])
    timeline = Site(start(MSSAMPLE, "view", path)).api("timeline", width=70)
    lengths = [end - begin for begin, end in pairwise(timeline["edges_s"])]
    gap = lengths.index(max(lengths))
    series = one(timeline["series"], scope="tree", metric="cpu.total")

    assert lengths[gap] > 30 and "lost the samples" in timeline["losses"]
    assert series["min"][gap] == series["max"][gap]


def test_summary_is_the_reports(site, recording):
    assert site.api("summary") == report(recording)
    assert site.api("summary", from_="1m", to="2m") == report(recording, "--from=1m", "--to=2m")
    assert site.api("summary", from_="1h") is None


def test_span_that_crosses_a_window_is_in_its_summary(start):
    write(Rank(-1, 1, path="run.mss").event("region", "long", 100, 900))
    site = Site(start(MSSAMPLE, "view", "run.mss"))
    (region,) = site.api("summary", from_="300ms", to="500ms")["regions"]

    assert (region["name"], region["wall_s"], region["unclosed"]) == ("long", 0.2, 1)
    assert site.api("summary", from_="900ms")["regions"] == []


def test_reply_has_every_part_unless_the_client_has_its_version(site):
    parts = {"timeline", "summary", "report", "flame", "runs"}
    first = site.api("view", parts="timeline")
    known = {"version": first["version"], "listing": first["listing"]}

    assert parts & set(first) == {"timeline", "runs"}
    assert parts & set(site.api("view", parts="", **known)) == set()
    assert parts & set(site.api("view", parts="answer", **known)) == {"summary", "report"}
    assert parts <= set(site.api("view", parts="", version="1", listing="1"))
    assert site.request(f"/api/view?token={site.token}&parts=x")[0] == 400


def test_several_recordings_are_several_runs(recording, start):
    Path("run").mkdir()
    busy_recording("run/short.mss", 10)
    Path("run/text.mss").write_text("not a recording\n" * 10)
    site = Site(start(MSSAMPLE, "view", recording, "run"))

    assert [bool(each["error"]) for each in site.api("runs")] == [False, False, True]
    assert [site.api("timeline", run=place)["last_s"] for place in (0, 1)] == [300, 1]


def test_rotated_parts_are_one_run(start):
    flags = config(rotate={"size": "1KiB"}, interval="10ms")
    process = start(MSSAMPLE, "-q", "-o", "run.mss", *flags, "--", *actor("hold"))
    wait_until(lambda: len(list(Path().glob("run.mss*"))) > 1, "a second part")
    process.release()
    assert process.wait() == 0

    for paths in (Path().glob("run.mss*"), [".", "run.mss"]):
        site = Site(start(MSSAMPLE, "view", *paths))
        assert len(site.api("runs")) == 1
        assert site.api("timeline")["samples"] == report("run.mss")["samples"]


def test_what_cannot_be_served_gets_one_line(site, recording):
    taken = str(site.address[1])

    assert "needs a recording" in refusal(2, "view")
    assert "missing.mss" in refusal(1, "view", "missing.mss")
    assert "--listen: expected PORT" in refusal(2, "view", recording, "--listen", "70000")
    assert "in use" in refusal(1, "view", recording, "--listen", taken)
    assert "in use" in refusal(125, "--listen", taken, "-o", "new.mss", "--", "touch", "started")
    assert "bearer token" in refusal(2, "--system", *config(metrics_token="two words"))
    assert not Path("started").exists() and not Path("new.mss").exists()


@pytest.mark.parametrize("mode", ["launched", "attached"])
def test_live_run_is_served_as_it_grows(start, mode):
    job = actor("say ready hold")
    target = ["--", *job] if mode == "launched" else ["--pid", start(*job).pid]
    flags = ["--listen", "0"] if mode == "launched" else config(listen=0)
    site = Site(start(MSSAMPLE, "-q", "-i", "10ms", "--capacity", "20", *flags, *target))

    wait_until(lambda: site.api("timeline")["first_s"] > 0, "the rings to fill")
    timeline = site.api("timeline", tail="50ms")
    assert timeline["live"] and "left the rings" in timeline["losses"]
    assert timeline["to_s"] - timeline["from_s"] == pytest.approx(0.05)
    assert one(timeline["rows"], scope="process")["name"] == "actor"
    assert site.api("summary")["samples"] > 20
    assert "mssample_" in site.request("/metrics")[1]
    site.process.release()
    if mode == "attached":
        site.process.send_signal(signal.SIGINT)
    assert site.process.wait() == 0 and "http" not in site.process.stdout


def test_command_inherits_no_socket():
    result = run("-q", "--listen", "0", "--", "ls", "-l", "/proc/self/fd")

    assert result.returncode == 0 and "stdout" in result.stdout and "socket" not in result.stdout


def test_recording_that_is_being_written_is_followed(start):
    start(MSSAMPLE, "-q", "-i", "10ms", "-o", "run.mss", "--", *actor("hold"))
    wait_until(lambda: run("report", "run.mss").returncode == 0, "a first chunk")
    site = Site(start(MSSAMPLE, "view", "run.mss"))
    first = site.api("timeline")

    assert first["live"]
    wait_until(lambda: site.api("timeline")["last_s"] > first["last_s"], "more samples")


def test_stalled_clients_are_capped_and_dropped_while_sampling_goes_on(sample, cleanup):
    sampling = sample("-q", "--listen", "0", "--", *actor("hold"))
    site = Site(sampling)

    def connect(request):
        client = cleanup.enter_context(socket.socket())
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1)
        client.settimeout(TIMEOUT_S)
        client.connect(site.address)
        client.sendall(request.encode())
        return client

    for route in ["/", "/api/timeline", "/api/summary", "/metrics"]:
        connect(f"GET {route}?token={site.token} HTTP/1.1\r\nHost: localhost\r\n\r\n")
    unfinished = [connect("GET / HTTP/1.1\r\n") for _ in range(50)]
    sampling.await_samples(10)

    assert len([each for each in psutil.Process(sampling.pid).connections() if each.raddr]) <= 32
    assert unfinished[0].recv(1) == b""
    assert sampling.finish()["complete"]


def test_clients_that_never_fall_silent_make_room_for_the_next(recording, start, cleanup):
    site = Site(start(MSSAMPLE, "view", recording))
    slow = [cleanup.enter_context(socket.create_connection(site.address)) for _ in range(40)]

    def is_answered():
        for client in slow:
            with contextlib.suppress(ConnectionError):
                client.sendall(b"G")
        with contextlib.suppress(ConnectionError):
            return site.request("/metrics")[0] == 200

    wait_until(is_answered, "an answer")
