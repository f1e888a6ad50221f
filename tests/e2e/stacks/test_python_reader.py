"""The reader of CPython agrees with what each installed interpreter says of itself."""

import errno
import itertools
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from harness import ROOT, WORKLOADS, actor, output_of, require, run_program, wait_until
from waiting import PYTHONS

JOB = Path(__file__).with_name("python_job.py")
FRAMES_MAX = 256
SYS_FUTEX, SYS_PAUSE = "202", "34"
SYS_SLEEPS = ("23", "230", "270")  # select, clock_nanosleep and pselect6


class Reader:
    def __init__(self, pid):
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
        self._process = subprocess.Popen([WORKLOADS / "python_walks", str(pid)], **pipes)
        self.opened = self.ask("open")

    def ask_for(self, count, *words):
        print(*words, file=self._process.stdin, flush=True)
        return [json.loads(self._process.stdout.readline()) for _ in range(count)]

    def ask(self, *words):
        return self.ask_for(1, *words)[0]

    def close(self):
        self._process.communicate()
        assert self._process.returncode == 0

    def parked(self, tid):
        """The walk of a thread once it is in park()'s wait, less the frames from park() in."""

        def look():
            walk = self.ask("walk", tid)
            names = [name for name, _, _ in walk["frames"]]
            is_waiting = names[:1] == ["park"] or names[:2] == ["<lambda>", "park"]
            return is_waiting and walk | {"frames": walk["frames"][names.index("park") + 1 :]}

        return wait_until(look, f"thread {tid} to park")

    def check(self, report, tid=None):
        walk = self.parked(tid or report["tid"])
        assert (walk["frames"], walk["is_cut"]) == (report["frames"], False)
        wait_until(lambda: self.ask("walk", tid or report["tid"])["name"], "a name")
        assert self.ask("walk", tid or report["tid"])["name"] == report["name"]


@pytest.fixture(params=PYTHONS)
def python(request):
    return PYTHONS[request.param]


@pytest.fixture
def read(cleanup):
    def open_reader(pid):
        reader = Reader(pid)
        cleanup.callback(reader.close)
        return reader

    return open_reader


def ask(python, expression):
    return output_of(python, "-c", f"import sys, sysconfig; print({expression})").strip()


def minor_of(python):
    return int(ask(python, "sys.version_info.minor"))


def call_of(pid, tid):
    return Path(f"/proc/{pid}/task/{tid}/syscall").read_text().split()


def private_bytes(pid):
    return sum(
        part.private_dirty
        for part in psutil.Process(pid).memory_maps()
        if not part.path.startswith("/")
    )


def check_threads(job, read):
    reports = job.expect_all("parked", 6)
    reader = read(job.pid)
    for report in reports:
        reader.check(report)
    return reader


def test_table_is_what_the_headers_say(python):
    if not Path(ask(python, "sysconfig.get_path('include')"), "Python.h").exists():
        pytest.skip("needs Python's headers")
    output_of(ROOT / "scripts/python-offsets", "--check", python)


def test_each_thread_has_its_frames_and_name(python, start, read):
    reader = check_threads(start(python, JOB, "threads"), read)

    assert ask(python, "sys.version").startswith(reader.opened["version"])
    assert reader.opened["version"].startswith(f"3.{minor_of(python)}")
    assert reader.ask("walk", os.getpid())["errno"] == errno.ENOENT


def test_virtual_environment_whose_program_was_deleted(python, start, read):
    output_of(python, "-m", "venv", "--copies", "--without-pip", "venv")
    job = start("venv/bin/python", JOB, "threads", env=with_libraries_of(python))
    job.expect("parked")
    shutil.rmtree("venv/bin")

    assert os.readlink(f"/proc/{job.pid}/exe").endswith("(deleted)")
    check_threads(job, read)


def with_libraries_of(python):
    prefix = ask(python, "sys.base_prefix")
    return os.environ | {"LD_LIBRARY_PATH": f"{prefix}/lib", "PYTHONHOME": prefix}


def test_interpreter_that_a_program_loads_later(python, start, read):
    library = Path(ask(python, "sysconfig.get_config_var('LIBDIR')"))
    library /= f"libpython3.{minor_of(python)}.so.1.0"
    if not library.exists():
        pytest.skip(f"needs {library.name}")
    job = start(WORKLOADS / "embedder", library, JOB, "threads", env=with_libraries_of(python))

    job.expect("started")
    reader = read(job.pid)
    assert reader.opened["errno"] == errno.ENOENT
    job.resume()
    job.expect("loaded")
    assert reader.ask("open")["errno"] == errno.EAGAIN
    job.resume()
    check_threads(job, read)


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_worker_started_from_a_thread(python, method, start, read):
    reports = start(python, JOB, "workers", method).expect_all("parked", 3)

    assert len({report["pid"] for report in reports}) == 2
    for report in reports:
        read(report["pid"]).check(report)


def test_fork_goes_on_sharing_its_pages(python, start, read):
    job = start(python, JOB, "fork")
    _, child = job.expect("parked"), job.expect("forked")
    for pid in (job.pid, child["pid"]):
        wait_until(lambda pid=pid: call_of(pid, pid)[0] in SYS_SLEEPS, "both to sleep")
    before = private_bytes(child["pid"])
    read(child["pid"]).check(child)

    assert private_bytes(child["pid"]) - before < 100 * 1024


def test_job_in_a_pid_namespace(python, start, read):
    unshare = ["unshare", "--user", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    require(*unshare, "true")
    job = start(*unshare, python, JOB, "threads")
    reports = job.expect_all("parked", 6)
    pid = job.only_child()
    outer = {}
    for thread in psutil.Process(pid).threads():
        status = Path(f"/proc/{pid}/task/{thread.id}/status").read_text()
        outer[int(status.split("NSpid:")[1].split("\n")[0].split()[-1])] = thread.id

    reader = read(pid)
    for report in reports:
        reader.check(report, outer[report["tid"]])


@pytest.mark.parametrize("depth", [240, 900])
def test_deep_stack_keeps_its_inner_frames(python, depth, start, read):
    report = start(python, JOB, "deep", depth).expect("parked")
    reader = read(report["pid"])
    wait_until(lambda: "<lambda>" in str(reader.ask("walk", report["tid"])["frames"]), "the wait")
    walk = reader.ask("walk", report["tid"])

    assert walk["frames"][2:] == report["frames"][: FRAMES_MAX - 2]
    assert walk["is_cut"] == (depth > FRAMES_MAX)


def test_code_at_a_reused_address_is_read_anew(python, start, read):
    job = start(python, JOB, "regenerate")
    job.expect("made")
    reader = read(job.pid)
    for count in range(1, 30):
        report = job.expect_all("made", count)[-1]
        assert reader.parked(job.pid)["frames"] == report["frames"]
        job.resume()


def test_new_name_shows(python, start, read):
    job = start(python, JOB, "rename")
    before = job.expect("before")
    reader = read(job.pid)
    reader.check(before)
    job.resume()

    wait_until(lambda: reader.ask("walk", job.pid)["name"] == "after", "the new name")


def test_join_names_the_thread_that_it_waits_for(python, start, read):
    job = start(python, JOB, "join")
    tids = {report["name"]: report["tid"] for report in job.expect_all("parked", 2)}
    reader = read(job.pid)

    assert wait_until(lambda: reader.ask("walk", job.pid)["joins"], "the join") == tids["awaited"]
    assert reader.ask("walk", tids["other"])["joins"] == 0


def test_wait_for_the_gil_has_its_holder(python, start, read):
    job = start(python, JOB, "gil")
    tids = job.expect("ready")
    reader = read(job.pid)
    job.resume()
    wait_until(lambda: call_of(job.pid, tids["holder"])[0] == SYS_PAUSE, "the GIL to be held")

    def futex():
        call = call_of(job.pid, tids["waiter"])
        return call[0] == SYS_FUTEX and int(call[1], 16)

    address = wait_until(futex, "a wait for the GIL")
    assert reader.ask("gil", f"{address:x}") == {"is_gil": True, "holder": tids["holder"]}
    assert not reader.ask("gil", f"{address + 256:x}")["is_gil"]
    assert not reader.ask("gil", f"{address - 256:x}")["is_gil"]


def test_only_the_thread_in_the_collector_is_collecting(python, start, read):
    job = start(python, JOB, "collect")
    bystander, _ = job.expect("parked"), job.expect("before")
    reader = read(job.pid)
    assert not reader.parked(job.pid)["is_collecting"]
    assert not reader.parked(bystander["tid"])["is_collecting"]
    job.resume()
    wait_until(lambda: call_of(job.pid, job.pid)[0] == SYS_PAUSE, "the finalizer")

    assert reader.ask("walk", job.pid)["is_collecting"]
    assert not reader.parked(bystander["tid"])["is_collecting"]


def test_thread_in_a_subinterpreter(python, start, read):
    job = start(python, JOB, "subinterpreter")
    outside, _ = job.expect("parked"), job.expect("entering")
    reader = read(job.pid)
    inner = ["inside", "<module>"] if minor_of(python) >= 13 else []

    def names():
        return [name for name, _, _ in reader.ask("walk", job.pid)["frames"]]

    wait_until(lambda: names() == [*inner, "subinterpreter", "<module>"], "both stacks")
    reader.check(outside)


def can_be_real(frames):
    """Whether each frame of `churn` is called on the line that its caller is at."""
    lines = JOB.read_text().splitlines()
    return frames[-1][0] == "<module>" and all(
        f"{name}(" in lines[line - 1] or (name == "churn" and caller == "<module>")
        for (name, _, _), (caller, _, line) in zip(frames, frames[1:], strict=False)
    )


def test_stack_that_never_rests_is_seldom_dropped_or_wrong(python, start, read):
    job = start(python, JOB, "churn")
    job.expect("ready")
    reader = read(job.pid)
    wait_until(lambda: "middle" in str(reader.ask("walk", job.pid)["frames"]), "the loop")
    walks = []

    def has_seen_a_call():
        walks.extend(reader.ask_for(50, "repeat", job.pid, 50))
        leaves = {walk["frames"][0][0] for walk in walks if walk["frames"]}
        return len(walks) >= 4000 and leaves - {"churn"}

    wait_until(has_seen_a_call, "a call to show")
    stacks = [walk["frames"] for walk in walks]
    # While the job waits for a CPU, one moment shows many times.
    moments = [frames for frames, _ in itertools.groupby(stacks)]
    assert sum(not frames for frames in moments) < 0.02 * len(walks)
    assert sum(not can_be_real(frames) for frames in moments if frames) < 0.03 * len(walks)


def test_unknown_version_gives_its_number_and_no_frames(start, read):
    """Debian's interpreter, with another number in a copy of it."""
    program = Path("/usr/bin/python3").read_bytes()
    symbols = output_of("nm", "-D", "/usr/bin/python3").splitlines()
    (address,) = [int(line.split()[0], 16) for line in symbols if line.endswith(" Py_Version")]
    maps = psutil.Process().memory_maps(grouped=False)
    at = address - int(maps[0].addr.split("-")[0], 16)
    assert program[at : at + 4] == sys.hexversion.to_bytes(4, "little")
    Path("next").write_bytes(program[:at] + bytes([0xF0, 1, 99, 3]) + program[at + 4 :])
    Path("next").chmod(0o700)
    job = start("./next", JOB, "deep", 1, env=with_libraries_of("/usr/bin/python3"))
    job.expect("parked")

    opened = read(job.pid).opened
    assert (opened["errno"], opened["version"]) == (errno.ENOTSUP, "3.99.1")


def test_process_with_no_interpreter(start, read):
    job = start(*actor("say ready pause"))
    job.expect("ready")

    assert read(job.pid).opened["errno"] == errno.ENOENT
    assert read(run_program("true").pid).opened["errno"] == errno.ESRCH


def test_process_that_has_ended(start, read):
    job = start("/usr/bin/python3", JOB, "deep", 1)
    job.expect("parked")
    reader = read(job.pid)
    job.send_signal(9)
    job.wait()

    assert reader.ask("walk", job.pid)["errno"] == errno.ESRCH
