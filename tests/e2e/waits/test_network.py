"""The job's own TCP traffic, against workloads that move known amounts over loopback."""

import contextlib
import ctypes
import os
import re
import socket
import struct
import sys

import pytest

import talker
from harness import MIB, MSSAMPLE, ROOT, output_of, require, run, wait_until
from outputs import one, strict_json
from sampling import Sampling
from tmux import Tmux

TALKER = [sys.executable, "-B", talker.__file__]
UNKNOWN = dict.fromkeys(
    [
        "sent_bytes",
        "received_bytes",
        "retransmitted_bytes",
        "unseen_bytes",
        "unseen_connections",
        "peers",
    ]
)
SO_ATTACH_FILTER, SO_DETACH_FILTER = 26, 27


@pytest.fixture
def server(cleanup):
    """server() gives the port of a new server outside the job."""

    def start_server(listener=None):
        listener = cleanup.enter_context(listener or talker.listen())
        cleanup.callback(listener.shutdown, socket.SHUT_RDWR)
        return talker.serve(listener)

    return start_server


def do(process, code="pass"):
    """Has a talker run `code`, and returns what it left in `result`."""
    count = len(process.reports("done")) + 1
    if count == 1 and isinstance(process, Sampling):
        process.await_samples(1)  # a run's first sample has no rates
    process.send(f"{code}\n".encode())
    return process.expect_all("done", count)[-1]["result"]


def await_sent(job, size):
    """Waits until the samples show that much, and so until its connections are known."""
    job.await_samples(1)
    wait_until(
        lambda: job.timeline().series("tree", "network.sent").total >= size * 0.99, "sent bytes"
    )


def check(row, sent, received, connections=1):
    assert row["sent_bytes"] == sent
    assert 0 <= row["received_bytes"] - received <= connections  # a FIN counts as a byte


def report(*flags):
    return strict_json(output_of(MSSAMPLE, "report", "run.mss", "--json", *flags))


def text_of_report():
    return output_of(MSSAMPLE, "report", "run.mss")


def test_each_peer_has_its_bytes_up_to_the_last(sample, server):
    big, small = server(), server()
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, f"a, b = connect({big}), connect({small}); trade(a, 500, 9); trade(b, 500, 7)")
    await_sent(job, 1000)
    with job.stopped():
        do(job, f"trade(a, {MIB}, {8 * MIB}); a.close()")
    talker.fetch(big, MIB, MIB)  # not the job's
    network = job.finish()["network"]

    check(network, MIB + 1000, 8 * MIB + 16, 2)
    assert [row["peer"] for row in network["peers"]] == [f"127.0.0.1:{big}", f"127.0.0.1:{small}"]
    check(network["peers"][0], MIB + 500, 8 * MIB + 9)
    check(network["peers"][1], 500, 7)
    assert report()["network"] == network
    line = f"It received 8.00 MiB and sent 1.00 MiB over TCP, mostly with 127.0.0.1:{big}"
    assert line in text_of_report()


def test_socket_with_many_descriptors_counts_once(sample, server):
    job = sample("--", *TALKER)
    do(job, f"a = connect({server()}); b = a.dup(); r, w = os.pipe()")
    do(job, "os.fork() or (os.close(w), os.read(r, 1), os._exit(0))")
    do(job, f"trade(a, {MIB}, 100); trade(b, {MIB}, 100)")
    await_sent(job, 2 * MIB)
    do(job, "os.close(w); os.wait()")

    check(job.finish()["network"], 2 * MIB, 200)


def test_connection_that_takes_anothers_place_is_found_while_the_job_sleeps(sample, server):
    port = server()
    job = sample("--", *TALKER)
    do(job, f"a = connect({port}); trade(a, 1000, 1)")
    await_sent(job, 1000)
    with job.stopped():
        do(job, f"a.close(); b = connect({port}); trade(b, 3000, 1)")
    await_sent(job, 4000)

    check(job.finish()["network"], 4000, 2, 2)


def test_bytes_from_before_an_attach_do_not_count(sample, start, server):
    target = start(*TALKER)
    do(target, f"a = connect({server()}); trade(a, {MIB}, {MIB})")
    job = sample("--pid", target.pid)
    job.await_samples()
    do(target, "trade(a, 300, 4000)")
    target.release()

    check(job.finish()["network"], 300, 4000)


def test_inherited_socket_counts_from_the_launch(sample, server):
    with talker.connect(server()) as connection:
        talker.trade(connection, MIB, MIB)
        job = sample("--", *TALKER, pass_fds=[connection.fileno()])
        job.await_samples()
        do(job, f"trade(socket.socket(fileno={connection.fileno()}), 300, 4000)")

        check(job.finish()["network"], 300, 4000)


def start_serving(process, job, listener):
    """Returns the port, once the sampler knows it. The connection that shows so sends 1000."""
    port = do(process, f"result = serve({listener})")
    with talker.connect(port) as connection:
        talker.trade(connection, 16, 1000)
        await_sent(job, 1000)
    return port


def test_servers_brief_clients_are_counted_by_host(sample):
    job = sample("--", *TALKER)
    port = start_serving(job, job, "listen()")
    with job.stopped():
        for source in ["127.0.0.2"] * 20 + ["127.0.0.3"] * 10:
            talker.fetch(port, 100, 5000, source=source)
    await_sent(job, 151_000)
    network = job.finish()["network"]

    assert [row["peer"] for row in network["peers"]] == ["127.0.0.2", "127.0.0.3", "127.0.0.1"]
    check(network["peers"][0], 100_000, 2000, 20)
    check(network, 151_000, 3016, 31)


def test_clients_of_a_sibling_worker_are_not_the_jobs(sample, start, cleanup):
    listener = cleanup.enter_context(talker.listen())
    target = start(*TALKER, pass_fds=[listener.fileno()])
    do(target)
    job = sample("--pid", target.pid)
    job.await_samples()
    with job.stopped(), talker.connect(listener.getsockname()[1]) as client:
        with listener.accept()[0] as accepted:
            accepted.sendall(bytes(5000))
        talker.receive(client, 5000)
    job.await_samples()
    target.release()
    network = job.finish()["network"]

    assert network["sent_bytes"] == 0
    assert network["unseen_bytes"] >= 5000


def test_connection_within_the_job_is_sent_once_and_received_once(sample):
    job = sample("--", *TALKER)
    port = do(job, f"result = serve(listen()); a = connect(result); trade(a, {MIB}, 100)")
    await_sent(job, MIB)
    network = job.finish()["network"]

    check(network, MIB + 100, MIB + 100, 2)
    check(one(network["peers"], peer=f"127.0.0.1:{port}"), MIB, 100)
    check(one(network["peers"], peer="127.0.0.1"), 100, MIB)


def test_brief_connections_are_said_to_be_unseen(sample, server):
    port = server()
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, f"a = connect({port}); trade(a, 100, 100)")
    await_sent(job, 100)
    with job.stopped():
        do(job, f"for _ in range(10): fetch({port}, 100, {MIB})")
    job.await_samples()
    network = job.finish()["network"]

    check(network, 100, 100)
    # Whatever else runs on the machine may add to these.
    assert network["unseen_connections"] >= 10
    assert network["unseen_bytes"] >= 10 * MIB
    assert "connections closed too soon to tell whose" in text_of_report()


def test_job_without_tcp_hears_nothing_of_the_traffic_of_others(sample, server):
    port = server()
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, "a, b = socket.socketpair(); a.send(b'x'); u = socket.socket(type=socket.SOCK_DGRAM)")
    for _ in range(3):
        talker.fetch(port, 100, 4 * MIB)
        do(job)
        job.await_samples(1)
    network = job.finish()["network"]

    assert (network["sent_bytes"], network["received_bytes"], network["peers"]) == (0, 0, [])
    assert "TCP" not in text_of_report() and "connection" not in text_of_report()


def test_abortive_close_leaves_the_unseen_unknown(sample, server):
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, f"a = connect({server()}); trade(a, {2 * MIB}, 100)")
    await_sent(job, 2 * MIB)
    do(job, "a.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack('ii', 1, 0)); a.close()")
    network = job.finish()["network"]

    assert network["sent_bytes"] >= 2 * MIB * 0.99 and network["unseen_bytes"] is None
    assert "It may have moved much more" in text_of_report()


def test_retransmitted_bytes_are_counted_apart(sample, cleanup):
    listener = cleanup.enter_context(talker.listen())
    job = sample("--", *TALKER)
    do(job, f"a = connect({listener.getsockname()[1]})")
    accepted = cleanup.enter_context(listener.accept()[0])
    drop_all = ctypes.create_string_buffer(struct.pack("HBBI", 6, 0, 0, 0))
    program = struct.pack("HP", 1, ctypes.addressof(drop_all))
    accepted.setsockopt(socket.SOL_SOCKET, SO_ATTACH_FILTER, program)
    do(job, "a.sendall(bytes(3000))")
    wait_until(lambda: do(job, "result = resent(a)"), "a retransmission")
    accepted.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
    talker.receive(accepted, 3000)
    accepted.sendall(b"x")  # which acknowledges them
    truth = do(job, "receive(a, 1); result = resent(a)")
    await_sent(job, 3000)
    network = job.finish()["network"]

    check(network, 3000, 1)
    assert network["retransmitted_bytes"] == network["peers"][0]["retransmitted_bytes"] == truth


def test_ipv6_peer_is_in_brackets_and_a_mapped_one_is_ipv4(sample, server):
    try:
        port = server(socket.create_server(("::1", 0), family=socket.AF_INET6))
    except OSError:
        pytest.skip("needs IPv6")
    old = server()
    job = sample("--", *TALKER)
    do(job, f"a, b = connect({port}, '::1'), connect({old}, '::ffff:127.0.0.1')")
    do(job, "trade(a, 600, 1); trade(b, 400, 1)")
    await_sent(job, 1000)
    peers = job.finish()["network"]["peers"]

    assert [row["peer"] for row in peers] == [f"[::1]:{port}", f"127.0.0.1:{old}"]


def test_crowd_of_peers_is_bounded_and_keeps_a_late_heavy_one(sample):
    job = sample("--", *TALKER)
    port = start_serving(job, job, "listen()")
    for host in range(1, 101):
        talker.fetch(port, 16, 1000, source=f"127.0.1.{host}")
    with job.stopped():
        talker.fetch(port, 16, 2 * MIB, source="127.0.2.1")
    await_sent(job, 2 * MIB + 101_000)
    network = job.finish()["network"]

    assert len(network["peers"]) == 21
    assert (network["peers"][0]["peer"], network["peers"][-1]["peer"]) == ("127.0.2.1", None)
    assert sum(row["sent_bytes"] for row in network["peers"]) == 2 * MIB + 101_000
    assert len(job.timeline().select(scope="peer", metric="network.sent")) < 70


def test_windows_divide_the_traffic_and_the_peers(sample, server):
    early, late = server(), server()
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, f"a = connect({early}); trade(a, 1000, 1)")
    await_sent(job, 1000)
    job.await_samples()
    middle = f"{job.timeline().times[-1]:.6f}s"
    job.await_samples()
    do(job, f"b = connect({late}); trade(b, 7000, 1)")
    await_sent(job, 8000)
    job.finish()

    for flag, port, size in ("--to", early, 1000), ("--from", late, 7000):
        network = report(flag, middle)["network"]
        assert network["sent_bytes"] == size
        senders = [row for row in network["peers"] if row["sent_bytes"]]
        assert one(senders)["peer"] == f"127.0.0.1:{port}" and senders[0]["sent_bytes"] == size


def test_exports_have_the_trees_traffic(sample, server):
    job = sample("-o", "run.mss", "--", *TALKER)
    do(job, f"a = connect({server()}); trade(a, 1234, 1)")
    await_sent(job, 1234)
    job.finish()

    def export(kind):
        return output_of(MSSAMPLE, "export", "run.mss", "--format", kind, "-o", "-")

    assert "\nmssample_tree_network_sent_bytes_total 1234\n" in export("prometheus")
    assert "mssample_peer" not in export("prometheus")
    assert any(",tree," in line and ",network.sent," in line for line in export("csv").splitlines())
    assert any(
        row["name"] == "network.sent" for row in strict_json(export("perfetto"))["traceEvents"]
    )


def test_top_follows_a_job_that_has_peers_and_leaves_them_out(start, server, cleanup):
    target = start(*TALKER)
    do(target)
    tmux = cleanup.enter_context(contextlib.closing(Tmux()))
    tmux.top("--pid", target.pid, "--interval", "20ms")
    tmux.until("q quit")
    do(target, f"a = connect({server()}); trade(a, {MIB}, 1)")
    for name in ("later", "latest"):
        do(target, f"trade(a, {MIB}, 1); open('/proc/self/comm', 'w').write('{name}')")
        screen = tmux.until(f" {name} ")

    assert not re.search(r"^\W*peer\b", screen, re.MULTILINE)


def test_without_arguments_no_peer_is_named(sample, server):
    job = sample("-o", "run.mss", "--", *TALKER, config={"arguments": False})
    do(job, f"a = connect({server()}); trade(a, {MIB}, {MIB})")
    await_sent(job, MIB)

    check(one(job.finish()["network"]["peers"], peer=None), MIB, MIB)
    assert "over TCP" in text_of_report() and "127.0.0.1" not in text_of_report()


def test_is_unknown_without_inspection_and_in_old_recordings():
    assert run("--inspect", "off", "-o", "run.mss", "--", "true").returncode == 0
    old = output_of(MSSAMPLE, "report", ROOT / "tests/data/version1.mss", "--json")

    assert report()["network"] == strict_json(old)["network"] == UNKNOWN


@pytest.mark.parametrize(
    ("prefix", "launcher", "code", "reason"),
    [
        ([], ["unshare", "--map-root-user", "--net"], "pass", "another network namespace"),
        (
            ["setpriv", "--bounding-set=-all"] if os.geteuid() == 0 else [],
            [],
            "import ctypes; ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); a = listen()",  # undumpable
            "its descriptors can't be read",
        ),
    ],
)
def test_job_out_of_reach_is_unknown_and_says_why(sample, prefix, launcher, code, reason):
    require(*prefix, *launcher, "true")
    job = sample("--", *launcher, *TALKER, prefix=prefix)
    do(job, code)
    job.await_samples()
    summary = job.finish()

    assert summary["network"] == UNKNOWN
    assert [reason in note for note in summary["notes"] if "TCP" in note] == [True]
