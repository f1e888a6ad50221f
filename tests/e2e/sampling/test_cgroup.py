"""--cgroup, on real cgroups of both versions."""

import json
import signal
from pathlib import Path

import pytest

from cgroups import Cgroup, Service
from harness import MIB, MSSAMPLE, SANITIZED, actor, require, run, run_program, wait_until
from sampling import await_processes, stop

in_both_versions = pytest.mark.parametrize("hierarchy", ["unified", "cpuacct"])


@pytest.fixture
def hierarchy():
    return "unified"


@pytest.fixture
def service(cleanup, hierarchy):
    return Service(cleanup, hierarchy)


def the_cgroups_own(cpu_s):
    return pytest.approx(cpu_s, rel=0.01, abs=0.006)


def named_s(summary):
    return summary["cpu"]["total_s"] - summary["cpu"]["unattributed_s"]


@in_both_versions
def test_total_is_the_cgroups_own_through_restarts(service, sample, start):
    job = sample("--cgroup", service.path)
    job.await_samples(5)
    used_s, pids = 0, set()
    for is_removed in (False, True, True):
        script = "burn 20 pause fork [ burn 50 ] wait burn 100 say end hold"
        target = start(*service.launcher, *actor(script))
        await_processes(job, 1)
        target.resume()
        target.expect("end")
        job.await_samples()
        target.release()
        await_processes(job, 0)
        pids.add(target.pid)
        if is_removed:
            used_s += service.cpu_s()
            service.remove()
            job.await_samples()
            service.make()
    summary = stop(job)

    assert summary["cpu"]["total_s"] == the_cgroups_own(used_s)
    assert named_s(summary) >= 0.3
    assert pids <= {row["pid"] for row in summary["processes"]}
    assert "absent" in {row["state"] for row in summary["wall_time"]}
    assert sum(row["wall_s"] for row in summary["wall_time"]) == pytest.approx(
        summary["wall_s"], abs=0.01
    )
    assert job.warnings == []


@in_both_versions
def test_brief_processes_count_once_whoever_their_parent_is(cleanup, service, hierarchy, sample):
    below = Service(cleanup, hierarchy, path=f"{service.path}/below")
    job = sample("--cgroup", service.folders[0])
    job.await_samples()
    for _ in range(10):
        run_program(*service.launcher, *actor("burn 10"))
    run_program(*below.launcher, *actor("repeat 60 [ fork [ burn 2 ] wait ]"))
    run_program(*below.launcher, *actor("ignore-children repeat 20 [ fork [ burn 5 ] ] wait"))
    summary = stop(job)

    assert summary["cpu"]["total_s"] == the_cgroups_own(service.cpu_s())
    assert summary["cpu"]["unattributed_s"] > 0.05


@in_both_versions
def test_a_process_counts_only_while_it_is_inside(cleanup, service, hierarchy, sample, start):
    outside = Service(cleanup, hierarchy)
    steps = ["write 8 burn 100", "write 1 burn 60"] * 2
    script = " ".join(f"pause {step} say step{i}" for i, step in enumerate(steps))
    job = sample("--cgroup", service.path)
    target = start(*outside.launcher, *actor("say ready", script, "hold"))
    target.expect("ready")
    for i in range(len(steps)):
        (outside, service)[i % 2].take(target.pid)
        await_processes(job, i % 2)
        target.resume()
        target.expect(f"step{i}")
        job.await_samples()
    summary = stop(job)

    assert summary["cpu"]["total_s"] == the_cgroups_own(service.cpu_s())
    assert named_s(summary) >= 0.11
    assert summary["io"]["write_all_bytes"] == pytest.approx(2 * MIB, abs=16384)


def test_a_child_that_has_left_adds_nothing_when_it_is_waited_for(
    cleanup, service, hierarchy, sample, start
):
    outside = Service(cleanup, hierarchy)
    job = sample("--cgroup", service.path)
    job.await_samples()
    script = "fork [ say child pause burn 150 write 8 ] wait say end hold"
    target = start(*service.launcher, *actor(script))
    child = target.expect("child")
    await_processes(job, 2)
    outside.take(child["pid"])
    await_processes(job, 1)
    target.resume()
    target.expect("end")
    summary = stop(job)

    assert summary["cpu"]["total_s"] == the_cgroups_own(service.cpu_s())
    assert summary["io"]["write_all_bytes"] < MIB


def test_a_parent_that_joins_after_its_child_counts_the_child_once(service, sample, start):
    job = sample("--cgroup", service.path)
    target = start(
        *actor("fork [ say child pause write 8 burn 20 say wrote pause ] wait say end hold")
    )
    for count, pid in enumerate([target.expect("child")["pid"], target.pid], 1):
        service.take(pid)
        await_processes(job, count)
    target.resume()
    target.expect("wrote")
    job.await_samples()
    with job.stopped():
        target.resume()
        target.expect("end")

    assert stop(job)["io"]["write_all_bytes"] == pytest.approx(8 * MIB, abs=16384)


def test_mssample_is_not_in_the_figures_of_its_own_cgroup(service, sample, start):
    target = start(*service.launcher, *actor("say ready pause burn 100 say end hold"))
    ready = target.expect("ready")
    job = sample("--cgroup", service.path, prefix=service.launcher, interval="5ms")
    job.await_samples(100)
    target.resume()
    used_s = target.expect("end")["family_cpu_s"] - ready["family_cpu_s"]
    summary = stop(job)

    assert [row["pid"] for row in summary["processes"]] == [target.pid]
    assert summary["cpu"]["total_s"] == pytest.approx(used_s, abs=0.015)
    assert summary["cpu"]["unattributed_s"] < summary["sampler"]["cpu_s"] / 2


def test_a_hierarchy_with_no_counter_takes_that_of_its_twin(cleanup, sample):
    service = Service(cleanup, "pids", "cpuacct")
    job = sample("--cgroup", service.folders[0])
    job.await_samples()
    with job.stopped():
        run_program(*service.launcher, *actor("burn 50"))

    assert stop(job)["cpu"]["total_s"] == the_cgroups_own(service.cpu_s())


def test_kills_and_throttling_add_up_across_lives(cleanup, sample, start):
    if SANITIZED:
        pytest.skip("a sanitizer's own memory would meet the limit")
    cgroup = Cgroup(cleanup)
    job = sample("--cgroup", cgroup.cpu)
    throttled_s = 0
    for life in range(2):
        cgroup.limit_cpus(0.1)
        cgroup.limit_memory(32 * MIB)
        target = start(*cgroup.launcher, *actor("say ready pause burn 30 touch 100"))
        target.expect("ready")
        await_processes(job, 1)
        job.await_value("tree", "limit.memory", lambda value: value == 32 * MIB)
        before_s = cgroup.throttled_s()
        target.resume()
        assert target.wait() == -signal.SIGKILL
        await_processes(job, 0)
        throttled_s += cgroup.throttled_s() - before_s
        for folder in {cgroup.cpu, cgroup.memory}:
            folder.rmdir()
            if life == 0:
                folder.mkdir()
    limits = stop(job)["limits"]

    assert (limits["oom_kills"], limits["memory_bytes"], limits["cpus"]) == (2, 32 * MIB, 0.1)
    assert limits["throttled_s"] >= throttled_s - 0.001


def test_a_stall_is_told_and_ends_with_its_process(service, sample, start):
    target = start(*service.launcher, *actor("say ready raise 19"))
    target.expect("ready")
    job = sample("--cgroup", service.path, "--stall", "1ms")
    wait_until(lambda: "the job has stalled" in job.stderr, "the stall")
    target.send_signal(signal.SIGKILL)
    await_processes(job, 0)
    job.await_value("tree", "wall.absent", lambda percent: percent > 99)
    told = len(job.warnings)
    job.await_samples(30)
    summary = stop(job)

    assert len(job.warnings) == told
    assert "stalled" not in {finding["kind"] for finding in summary["findings"]}


def test_programs_names_the_brief_processes_of_one_that_came_later(
    perf_events, service, sample, start, actor_named
):
    job = sample("--cgroup", service.path, "--programs")
    job.await_samples()
    script = ["pause repeat 20 [ fork [ exec", actor_named("brief"), "[ burn 2 ] ] wait ] say end"]
    target = start(*service.launcher, *actor(*script, "hold"))
    await_processes(job, 1)
    with job.stopped():
        target.resume()
        target.expect("end")
    summary = stop(job)

    assert {row["name"]: row["count"] for row in summary["programs"]}["brief"] >= 10
    assert summary["cpu"]["total_s"] == the_cgroups_own(service.cpu_s())


def test_processes_of_another_pid_namespace_are_told_of_and_are_not_absent(service, start):
    apart = ["unshare", "--pid", "--fork", "--mount-proc"]
    require(*apart, "true")
    start(*service.launcher, *actor("say ready hold")).expect("ready")
    result = run_program(*apart, MSSAMPLE, "--cgroup", service.path, "-d", "200ms")

    assert ["outside mssample's pid namespace" in line for line in result.warnings] == [True]
    assert "absent" not in result.stderr and "no process to follow" not in result.stderr


def test_stacks_shows_what_is_in_it(service, start):
    empty = run("stacks", "--cgroup", service.path)
    targets = [start(*service.launcher, *actor("say ready hold")) for _ in range(2)]
    for target in targets:
        target.expect("ready")
    groups = json.loads(run("stacks", "--cgroup", service.path, "--json").stdout)["groups"]

    assert (empty.returncode, empty.warnings) == (1, ["mssample: no process is in that cgroup"])
    assert {each["pid"] for group in groups for each in group["threads"]} == {
        target.pid for target in targets
    }


@in_both_versions
def test_the_path_is_taken_as_people_have_it(service, start):
    target = start(*service.launcher, *actor("say ready hold"))
    target.expect("ready")
    lines = Path(f"/proc/{target.pid}/cgroup").read_text().splitlines()
    (line,) = (each for each in lines if each.endswith(service.path))
    Path("link").symlink_to(service.folders[0])
    for path in (line, service.path[1:], f"{service.folders[0]}//", "link"):
        result = run("--cgroup", path, "-d", "1ms", "--summary", "summary.json")
        assert result.returncode == 0, result.stderr
        summary = json.loads(Path("summary.json").read_text())
        assert [row["pid"] for row in summary["processes"]] == [target.pid]
        assert summary["command"] == ["--cgroup", service.path]


def test_an_unreadable_cgroup_is_one_error(service):
    powerless = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
    require(*powerless, "true")
    service.folders[0].chmod(0)
    result = run_program(*powerless, MSSAMPLE, "--cgroup", service.path)

    assert result.returncode == 1
    assert result.stderr == f"mssample: can't read the cgroup '{service.path}': Permission denied\n"


@pytest.mark.parametrize("command", [[], ["stacks"]])
@pytest.mark.parametrize("path", ["/no/such", "/sys/fs/cgroup/no", "0::/no", "/etc", "x" * 5000])
def test_a_missing_cgroup_is_one_error(command, path):
    result = run(*command, "--cgroup", path)

    assert result.returncode == 1
    assert len(result.stderr.splitlines()) == 1
    assert "cgroup" in result.stderr and path[:20] in result.stderr
