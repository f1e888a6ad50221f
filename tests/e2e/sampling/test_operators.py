"""Which operator a thread or process belongs to, and what the operator then reads."""

import pytest

from harness import MIB, actor
from outputs import one
from sampling import cpu_close_to

FIRST_GENERATED_ID = 1_000_000

# The CPU of each is different, so an operator's total says which of them it holds.
CAST_MS = {"main": 20, "helper": 40, "forked": 80, "server": 160}


def rules(**matches):
    return {"operators": [{"name": name, "match": match} for name, match in matches.items()]}


def cpu_of(summary, name):
    return one(summary["operators"], name=name)["cpu_s"]


def test_each_match_key_selects_its_tasks(sample, start, actor_named):
    act = {name: f"say {name} pause burn {ms} say done hold" for name, ms in CAST_MS.items()}
    target = start(
        *actor(
            "fork [ name child fork [ setenv ROLE serving exec",
            actor_named("server"),
            f"[ {act['server']} ] ] {act['forked']} ]",
            f"thread [ name helper-1 {act['helper']} ] {act['main']}",
            program=actor_named("boss"),
        )
    )
    cast = {name: target.expect(name) for name in CAST_MS}
    cases = [
        ({"thread": "help?r-[0-9]"}, ["helper"]),
        ({"tid": cast["helper"]["tid"]}, ["helper"]),
        ({"main_thread": False}, ["helper"]),
        ({"main_thread": True, "process": "boss"}, ["main"]),
        ({"process": "boss"}, ["main", "helper"]),
        ({"process": ["nothing", "serv*", "child"]}, ["forked", "server"]),
        ({"parent": "boss"}, ["forked"]),
        ({"cmdline": "*/server say server *"}, ["server"]),
        ({"env": "ROLE=serv*"}, ["server"]),
        ({"depth": 0}, ["main", "helper"]),
        ({"depth": 2}, ["server"]),
        ({"forked": True}, ["forked"]),
        ({"forked": False, "depth": [1, 2]}, ["server"]),
        ({"pid": cast["forked"]["pid"]}, ["forked"]),
    ]
    jobs = [
        sample("--pid", target.pid, interval="50ms", config=rules(chosen=match))
        for match, _ in cases
    ]
    for job in jobs:
        job.await_samples(1)
    target.send(b"\n" * len(cast))
    done = {report["tid"]: report for report in target.expect_all("done", len(cast))}
    for job in jobs:
        job.await_samples(1)
    target.release()

    for job, (match, names) in zip(jobs, cases, strict=True):
        members = [cast[name] for name in names]
        truth_s = sum(done[m["tid"]]["thread_cpu_s"] - m["thread_cpu_s"] for m in members)
        assert cpu_of(job.finish(), "chosen") == pytest.approx(truth_s, abs=0.009), match


def test_first_rule_that_matches_wins_and_ids_follow_the_list(sample):
    config = rules(special={"thread": "work-1"}, rest={"thread": "work-*"})
    config["operators"].append({"name": "main", "id": 42, "match": {"main_thread": True}})
    workers = [f"thread [ name work-{n} burn 50 say worker hold ]" for n in (1, 2, 3)]
    job = sample("--", *actor(*workers, "join"), config=config)
    job.sample_at("worker", count=3)
    summary = job.finish()

    # A tick may catch a worker before it has named itself.
    rows = [row for row in summary["operators"] if row["name"] != "actor" or row["cpu_s"] > 0.005]
    assert {(row["id"], row["name"], row["tasks"]) for row in rows} == {
        (0, "special", 1),
        (1, "rest", 2),
        (42, "main", 1),
    }
    assert cpu_of(summary, "special") == cpu_close_to(0.05)
    assert cpu_of(summary, "rest") == cpu_close_to(0.10)


def test_template_makes_one_operator_for_each_value(sample, actor_named):
    script = []
    for shard in "abb":
        script += [f"fork [ setenv SHARD {shard} exec", actor_named("server")]
        script += ["[ burn 50 say shard hold ] ]"]
    config = {"operators": [{"name": "shard {env:SHARD}", "match": {"env": "SHARD=*"}}]}
    job = sample("--", *actor(*script, "wait"), config=config)
    job.sample_at("shard", count=3)
    summary = job.finish()

    a, b = (one(summary["operators"], name=f"shard {shard}") for shard in "ab")
    assert (a["tasks"], b["tasks"]) == (1, 2)
    assert (a["cpu_s"], b["cpu_s"]) == (cpu_close_to(0.05), cpu_close_to(0.10))
    assert a["id"] != b["id"]


def test_without_config_tasks_group_by_name_with_numbers_folded(sample):
    threads = [f"thread [ name decode-{n} burn 40 say task hold ]" for n in (1, 2, 10)]
    forks = [f"fork [ name loader{n} burn 30 say task hold ]" for n in (0, 1)]
    job = sample("--", *actor(*forks, *threads, "join wait"))
    job.sample_at("task", count=5)
    operators = job.finish()["operators"]

    decode, loader = operators[:2]
    assert decode["name"].rstrip("-*") == "decode" and loader["name"].rstrip("*") == "loader"
    assert (decode["tasks"], loader["tasks"]) == (3, 2)
    assert (decode["cpu_s"], loader["cpu_s"]) == (cpu_close_to(0.12), cpu_close_to(0.06))
    assert min(row["id"] for row in operators) >= FIRST_GENERATED_ID


@pytest.mark.parametrize(
    ("key", "script"),
    [
        ("thread", "thread [ name old {first} name new {second} ] join"),
        ("process", "fork [ name old {first} name new {second} ] wait"),
        ("process", "fork [ name old {first} exec ./new [ {second} ] ] wait"),
        ("process", "name old {first} exec ./new [ {second} ]"),
    ],
    ids=["thread renamed", "process renamed", "child execs", "command execs"],
)
def test_task_moves_to_the_operator_that_now_matches(sample, actor_named, key, script):
    actor_named("new")
    script = script.format(first="burn 60 say old pause", second="burn 120 say new hold")
    job = sample("--", *actor(script), config=rules(before={key: "old"}, after={key: "new"}))
    old = job.sample_at("old")
    job.resume()
    new = job.sample_at("new")
    summary = job.finish()

    before, after = cpu_of(summary, "before"), cpu_of(summary, "after")
    assert before + after == cpu_close_to(new["thread_cpu_s"])
    # On a busy machine it gets under 10 ms a sample, so its name is read each 40 ms of its CPU.
    assert -0.02 <= before - old["thread_cpu_s"] <= 0.04
    tasks = job.timeline().series("operator", "tasks", name="before").known
    assert (max(tasks), tasks[-1]) == (1, 0)


def test_members_that_come_and_go_keep_their_cpu(sample):
    script = "repeat 3 [ thread [ name shift burn 40 say shift pause ] join ] hold"
    job = sample("--", *actor(script), config=rules(crew={"thread": "shift"}))
    for turn in (1, 2, 3):
        job.sample_at("shift", count=turn)
        job.resume()
    crew = one(job.finish()["operators"], name="crew")

    assert (crew["tasks"], crew["tasks_seen"]) == (1, 3)
    assert crew["cpu_s"] == cpu_close_to(0.12)


def test_idle_helper_threads_do_not_dilute_a_busy_process(sample):
    script = "repeat 7 [ thread [ hold ] ] burn 400 say end"
    job = sample("--", *actor(script), config=rules(busy={"depth": 0}))
    summary = job.finish()

    row, end = one(summary["operators"], name="busy"), job.expect("end")
    truth = 100 * (end["thread_cpu_s"] + end["thread_wait_s"]) / summary["wall_s"]
    assert row["tasks"] == 1
    assert row["run_percent"] + row["queued_percent"] == pytest.approx(truth, abs=15)


def test_operator_has_memory_only_where_it_owns_whole_processes(sample):
    loaders = "repeat 2 [ fork [ name loader touch 32 say task hold ] ]"
    script = f"{loaders} thread [ name decode say task hold ] join wait"
    config = rules(loader={"process": "loader"}, decode={"thread": "decode"})
    job = sample("--", *actor(script), config=config)
    job.sample_at("task", count=3)
    operators = job.finish()["operators"]

    assert one(operators, name="loader")["peak_bytes"] == pytest.approx(64 * MIB, rel=0.1)
    assert one(operators, name="decode")["peak_bytes"] is None
