"""The Prometheus format, its textfile dump, and a real Prometheus."""

import contextlib
import http.client
import json
import os
import time
from pathlib import Path
from urllib.parse import urlencode

import psutil
import pytest

from gpus import WATTS, Driver
from harness import MSSAMPLE, TIMEOUT_S, actor, wait_until
from prometheus_text import assert_promtool_passes, read_metrics, value_of
from recordings import KEPT, config, report, succeed, timeline
from viewing import Site

SCOPES = "system,cpu,tree,operator,process,thread,sampler"


def metrics_of(*args):
    return read_metrics(succeed("export", "--format", "prometheus", *args).stdout)


def test_labels_are_bounded_unless_tasks_are_asked_for():
    usual, threads = (
        metrics_of(KEPT, "--to", "0.5s"),
        metrics_of(KEPT, "--to=.5s", "--scope=thread"),
    )

    assert {key for _, labels, _ in usual for key in labels} == {"operator", "id"}
    assert {key for _, labels, _ in threads for key in labels} == {"thread", "id", "pid"}


def test_counters_count_from_the_start_of_the_run_whatever_the_window():
    rows = metrics_of(KEPT, "--from", "0.4s", "--to", "0.7s")
    so_far = timeline(KEPT, "--to", "0.7s")

    assert value_of(rows, "mssample_tree_cpu_seconds_total") == pytest.approx(
        so_far.series("tree", "cpu.total").total, abs=1e-5
    )
    assert value_of(rows, "mssample_sample_time_seconds") == pytest.approx(
        so_far.start_unix_ns / 1e9 + so_far.times[-1], abs=0.0011
    )


def test_unknown_value_is_left_out():
    assert report(KEPT)["limits"]["memory_bytes"] is None
    assert [name for name, _, _ in metrics_of(KEPT) if "limit" in name] == [
        "mssample_tree_limit_cpus_cores"
    ]


def test_promtool_passes_every_scope_and_a_hostile_name(sample, actor_named):
    command = actor("say up hold", program=actor_named('a"b\\\n\x1b}'))
    job = sample("-o", "run.mss", "--", *command, config={"per_cpu": True})
    job.sample_at("up")
    job.finish()
    middle = f"{timeline('run.mss').series('process', 'cpu.total').points[-2].time_s:.9f}s"
    succeed("export", "run.mss", "--scope", SCOPES, "--to", middle, "-o", "run.prom")

    assert_promtool_passes("run.prom")
    rows = read_metrics(Path("run.prom").read_text())
    assert {name.split("_")[1] for name, _, _ in rows} >= set(SCOPES.split(","))
    assert {labels["process"] for _, labels, _ in rows if "process" in labels} == {'a"b\\\\n\\x1b}'}


def test_gpus_are_in_base_units_under_their_uuid_and_the_rank(sample):
    driver = Driver("devices 2", "1.percent 30")
    job = sample("-o", "run.mss", "--", *actor("hold"), env=driver.env | {"RANK": "3"})
    job.await_value("gpu", "gpu.power", lambda watts: watts > 0)
    job.await_samples()
    uuid = job.finish()["gpus"][1]["uuid"]
    succeed("export", "run.mss", "-o", "run.prom")
    rows = read_metrics(Path("run.prom").read_text())

    assert_promtool_passes("run.prom")
    assert value_of(rows, "mssample_gpu_power_watts", gpu=uuid, id="1") == WATTS
    assert value_of(rows, "mssample_gpu_utilization_seconds_total", id="1") == pytest.approx(
        timeline("run.mss").series("gpu", "gpu.utilization", id=1).total, abs=1e-4
    )
    assert {labels["rank"] for _, labels, _ in rows} == {"3"}


def test_dump_replaces_one_file_and_outlasts_the_rings(start):
    dumps = [{"format": "prometheus", "every": "20ms", "dir": "textfile"}]
    flags = config(interval="5ms", capacity=4, dumps=dumps)
    job = start(MSSAMPLE, *flags, "-q", "-o", "run.mss", "--", *actor("spin"))
    path = Path("textfile/mssample-0.prom")

    def evicted():
        return value_of(read_metrics(path.read_text()), "mssample_sampler_evicted_samples_total")

    wait_until(lambda: path.exists() and evicted() > 10, "a later dump")
    job.release()

    assert job.wait() == 0
    assert os.listdir("textfile") == [path.name]
    assert_promtool_passes(path)
    cpu_s = value_of(read_metrics(path.read_text()), "mssample_tree_cpu_seconds_total")
    assert cpu_s == pytest.approx(report("run.mss")["cpu"]["total_s"], abs=1e-6)


def operator_ids(text):
    rows = read_metrics(text)
    return {labels["operator"]: labels["id"] for _, labels, _ in rows if "operator" in labels}


def test_ended_operators_leave_but_the_busiest_and_the_configured_stay(sample):
    names = [f"job{first}{second}" for first in "abcde" for second in "abcdefgh"]
    threads = "".join(f"thread [ name {name} say named hold ] " for name in ["mine", *names])
    script = f"fork [ {threads} thread [ name busy burn 50 say named hold ] pause exit 0 ] wait"
    rules = {"operators": [{"name": "mine", "id": 7, "match": {"thread": "mine"}}]}
    flags = ["-o", "run.mss", "--listen", "127.0.0.1:0"]
    job = sample(*flags, "--", *actor(script, "say idle hold"), config=rules)
    site = Site(job)
    job.expect_all("named", len(names) + 2)
    wait_until(lambda: set(operator_ids(site.request("/metrics")[1])) > set(names), "every name")
    job.resume()
    job.sample_at("idle")
    shown = operator_ids(site.request("/metrics")[1])
    job.finish()

    assert len(set(shown) & {"busy", *names}) == 16
    assert "busy" in shown and "actor" in shown and shown["mine"] == "7"
    assert set(operator_ids(succeed("export", "run.mss", "-f", "prometheus").stdout)) > set(names)


def test_labels_do_not_depend_on_which_operator_came_first(sample):
    def ids_of(first, second):
        script = f"thread [ name {first} say one hold ] pause thread [ name {second} say two hold ]"
        job = sample("-o", "run.mss", "--", *actor(script, "hold"))
        job.sample_at("one")
        job.resume()
        job.sample_at("two")
        job.finish()
        return operator_ids(succeed("export", "run.mss", "-f", "prometheus").stdout)

    ids = ids_of("a", "b")

    assert ids == ids_of("b", "a")
    assert ids["a"] == str(1000000 + 0xE40C292C % (2**31 - 1 - 1000000))  # FNV-1a's value for "a"


def start_prometheus(start, target):
    """Returns a function that gives a query's result."""
    scrape = {"job_name": "mssample", "static_configs": [{"targets": [target]}]}
    settings = {"global": {"scrape_interval": "100ms"}, "scrape_configs": [scrape]}
    Path("prometheus.yml").write_text(json.dumps(settings))
    server = start(
        "prometheus",
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        "--web.listen-address=127.0.0.1:0",
    )

    def port():
        assert server.poll() is None, server.stderr
        sockets = psutil.Process(server.pid).connections()
        listening = [each.laddr.port for each in sockets if each.status == psutil.CONN_LISTEN]
        return "Server is ready" in server.stderr and listening and listening[0]

    address = ("127.0.0.1", wait_until(port, "Prometheus"))

    def query(expression, **more):
        time.sleep(0.05)  # callers poll, and a query is no small thing
        with contextlib.closing(http.client.HTTPConnection(*address, timeout=TIMEOUT_S)) as client:
            client.request("GET", "/api/v1/query?" + urlencode({"query": expression} | more))
            return json.load(client.getresponse())["data"]["result"]

    return query


def test_real_prometheus_scrapes_a_live_run_and_its_rate_is_the_load(start):
    """The load is a quarter of a core, or what a busy machine lets it have: it measures that."""
    load = actor("thread [ name quarter repeat 600 [ duty 25 100 say load ] ] hold")
    flags = config(interval="20ms", operators=[{"name": "load", "match": {"thread": "quarter"}}])
    job = start(MSSAMPLE, *flags, "--listen", "127.0.0.1:0", "--", *load)
    site = Site(job)
    query = start_prometheus(start, "{}:{}".format(*site.address))
    counter = 'mssample_operator_cpu_seconds_total{operator="load"}'

    wait_until(lambda: query(counter), "a scrape")
    first = len(job.reports("load"))
    wait_until(lambda: job.reports("load")[first:], "a report")
    begin = job.reports("load")[first]
    end = wait_until(
        lambda: (last := job.reports("load")[-1])["unix_ns"] > begin["unix_ns"] + 3e9 and last,
        "3 s",
    )
    wall_s, end_s = (end["unix_ns"] - begin["unix_ns"]) / 1e9, end["unix_ns"] / 1e9
    wait_until(lambda: query(f"timestamp({counter}) > {end_s}"), "a later scrape")
    (rate,) = query(f"rate({counter}[{round(wall_s * 1000)}ms])", time=end_s)

    truth = (end["thread_cpu_s"] - begin["thread_cpu_s"]) / wall_s
    assert 0.05 < truth < 0.3
    assert float(rate["value"][1]) == pytest.approx(truth, abs=0.025)
    assert query("resets(mssample_tree_cpu_seconds_total[1h]) > 0") == []
    Path("live.prom").write_text(site.request("/metrics")[1])
    assert_promtool_passes("live.prom")
