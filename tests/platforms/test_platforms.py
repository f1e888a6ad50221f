"""On each platform the tarball gives right figures, or none and a line that says what would help.

scripts/check-platforms fetches what these need, and runs them.
"""

import json
import os
import re
import subprocess
import tarfile
from dataclasses import dataclass
from pathlib import Path

import pytest
from platforms import INSIDE, MACHINES, USER, arch_of, run, tarball_of, tool, try_platform

PLATFORMS = os.environ["MSSAMPLE_PLATFORMS"].split()
GLIBC = re.compile(r"(ld-linux-[\w-]+|lib(c|m|dl|pthread|rt))\.so\.\d")


@dataclass
class Results:
    platform: str
    folder: Path

    def text(self, name):
        return (self.folder / name).read_text(errors="replace")

    def output(self, step):
        assert self.text(f"{step}.status") == "0\n", self.text(f"{step}.err")
        return self.text(f"{step}.out")

    def summary(self, step):
        self.output(step)
        return json.loads(self.text(f"{step}.json"))

    @property
    def has_perf(self):
        if self.is_bare:  # it has this machine's kernel
            return int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) <= 2
        return self.platform == "aarch64"

    @property
    def has_yama(self):
        scope = Path("/proc/sys/kernel/yama/ptrace_scope")
        return self.is_machine or (scope.exists() and int(scope.read_text()) > 0)

    @property
    def is_bare(self):
        return self.platform in ("bare", "wheel")

    @property
    def is_machine(self):
        return self.platform in MACHINES

    @property
    def can_read_memory(self):
        return self.platform != "docker-20"


@pytest.fixture(scope="module", params=PLATFORMS)
def tried(request):
    return Results(request.param, try_platform(request.param))


def rows(summary, *states):
    return [row for row in summary["wall_time"] if row["state"] in states]


def functions(summary, state):
    return {each["name"]: each for row in rows(summary, state) for each in row["functions"]}


def line_of(file, text):
    lines = (INSIDE / file).read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if text in line)


def test_platform_is_what_it_claims(tried):
    assert "version 2.28" in tried.output("libc")
    assert tried.output("machine").strip() == arch_of(tried.platform)
    assert int(tried.output("user")) == (0 if tried.platform.startswith("docker") else USER)


def test_cpu_and_memory_are_the_jobs_own(tried):
    summary, truth = tried.summary("job"), json.loads(tried.output("job"))

    assert summary["cpu"]["total_s"] == pytest.approx(truth["cpu_s"], rel=0.08)
    assert summary["memory"]["peak_bytes"] == pytest.approx(truth["peak_bytes"], rel=0.1)
    assert json.loads(tried.output("report"))["cpu"] == summary["cpu"]


def test_limits_are_the_cgroups(tried):
    limits = tried.summary("job")["limits"]

    if tried.is_machine:
        assert (limits["cpus"], limits["memory_bytes"]) == (1.8, 700 << 20)
        assert limits["peak_cgroup_bytes"] > json.loads(tried.output("job"))["peak_bytes"]
    else:
        assert 0 < limits["cpus"] <= os.cpu_count()
    if tried.is_bare:
        assert (limits["memory_bytes"], limits["peak_cgroup_bytes"]) == (None, None)


def test_waits_divide_the_time_as_the_job_did(tried):
    summary, truth = tried.summary("job"), json.loads(tried.output("job"))
    busy = sum(row["wall_s"] for row in rows(summary, "running", "queued", "paging"))
    asleep = sum(row["wall_s"] for row in rows(summary, "timer"))

    assert busy == pytest.approx(truth["busy_s"], abs=0.12 * summary["wall_s"])
    assert asleep == pytest.approx(truth["asleep_s"], abs=0.12 * summary["wall_s"])


def notes_on(summary, word):
    return sum(word in note for note in summary["notes"])


def test_sleeper_has_its_native_line_or_a_note_says_why_not(tried):
    summary = tried.summary("job")

    if tried.can_read_memory:
        assert functions(summary, "timer")["nap"]["line"] == line_of("job.c", "(sleep(")
    else:
        assert functions(summary, "timer") == {}
    assert notes_on(summary, "process_vm_readv") == (not tried.can_read_memory)


def test_runner_has_its_native_function_or_a_note_on_perf(tried):
    summary = tried.summary("job")

    if tried.has_perf:
        assert functions(summary, "running")["crunch"]["file"] == "job.c"
    else:
        assert functions(summary, "running") == {}
    assert notes_on(summary, "perf_event_paranoid") == (not tried.has_perf)


def test_python_has_its_lines_or_a_note_says_why_not(tried):
    summary = tried.summary("python")

    if tried.can_read_memory:
        assert functions(summary, "running")["crunch"]["line"] == line_of("job.py", "sum(")
        assert functions(summary, "timer")["nap"]["line"] == line_of("job.py", "sleep(")
    else:
        assert notes_on(summary, "process_vm_readv") == 1


def test_brief_programs_are_named_or_a_warning_says_why_not(tried):
    summary = tried.summary("programs")
    counts = {each["name"]: each["count"] for each in summary["programs"]}
    shown, lost = tried.text("programs.err"), summary["losses"]["lost_exit_records"]

    if not tried.has_perf:
        assert shown.count("see kernel.perf_event_paranoid") == 1
    elif lost:
        assert shown.count("this kernel reports no CPU time at an exit") == 1
    else:
        assert counts["uname"] == 20


def test_deadlock_of_a_launched_job_is_shown_with_its_stacks(tried):
    shown = tried.text("stall.err")

    assert "has stalled" in shown and "deadlock" in shown
    assert ("take_both (job.c:" in shown) == tried.can_read_memory


def test_deadlock_of_an_attached_job_is_shown_or_a_line_says_why_not(tried):
    groups = json.loads(tried.output("attached"))["groups"]

    assert sum(group["count"] for group in groups) == 2
    if tried.has_yama:
        assert not any(group["frames"] for group in groups)
        assert tried.text("attached.err").count("kernel.yama.ptrace_scope") == 1
    else:
        assert {group["state"] for group in groups} == {"deadlock"}
        assert all("take_both" in str(group["frames"]) for group in groups) == tried.can_read_memory
        assert tried.text("attached.err").count("process_vm_readv") == (not tried.can_read_memory)


def test_job_gets_nothing_of_the_bundle_in_its_environment(tried):
    own, given = (
        set(tried.output(step).splitlines()) for step in ("own_environment", "environment")
    )

    assert own <= given
    assert {each.split("=")[0] for each in given - own} <= {"MSSAMPLE_EVENTS"}


def test_every_part_works(tried):
    assert [each["name"] for each in tried.summary("named")["processes"]] == ["job"]
    assert re.search(r"calling init: .*/libproc2", tried.text("named.err"))
    assert "job" in tried.output("top")
    assert [each["name"] for each in json.loads(tried.output("imported"))["regions"]] == ["load"]
    assert len(json.loads(tried.output("cluster"))["ranks"]) == 2
    assert "<html" in tried.output("view")


@pytest.fixture(scope="module", params=sorted(set(map(arch_of, PLATFORMS))))
def unpacked(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("unpacked")
    with tarfile.open(tarball_of(request.param)) as tarball:
        tarball.extractall(folder)
    (prefix,) = folder.iterdir()
    return request.param, prefix


def test_tarball_needs_only_itself_and_glibc_2_28(unpacked):
    arch, prefix = unpacked
    files = [prefix / "bin/mssample", *prefix.glob("lib/**/*.so*")]
    shown = run(tool(arch, "readelf"), "--dynamic", "--version-info", "--wide", *files, text=True)
    needed = set(re.findall(r"\(NEEDED\).*\[(.*)\]", shown)) - {file.name for file in files}
    paths = ":".join(re.findall(r"\(R(?:UN)?PATH\).*\[(.*)\]", shown)).split(":")

    assert needed and all(GLIBC.fullmatch(name) for name in needed), needed
    assert max(map(int, re.findall(r"GLIBC_2\.(\d+)", shown))) <= 28
    assert all(path.startswith("$ORIGIN") for path in paths), paths


def test_each_bundled_library_has_its_licence(unpacked):
    folder = unpacked[1] / "share/doc/mssample/licenses"
    table = (folder / "README.md").read_text()
    listed = set(re.findall(r"^\| ([a-z][\w-]+) \|", table, re.MULTILINE))

    assert listed == {file.parent.name for file in folder.glob("*/copyright")}
    assert [
        each for each in unpacked[1].glob("lib/mssample/*.so.*") if each.name not in table
    ] == []


@pytest.mark.parametrize("library", ["-lmssample", "-l:libmssample.a"])
def test_program_builds_with_the_header_and_library(unpacked, tmp_path, library):
    arch, prefix = unpacked
    program, gcc = tmp_path / "pipeline", tool(arch, "gcc")
    source = prefix / "share/doc/mssample/examples/pipeline.c"
    flags = [f"-I{prefix}/include", f"-L{prefix}/lib", f"-Wl,-rpath,{prefix}/lib"]
    run(gcc, source, "-o", program, "-D_GNU_SOURCE", *flags, library, "-pthread", "-ldl")

    if arch == os.uname().machine:
        assert "busiest" in run(program, text=True, stderr=subprocess.STDOUT)
