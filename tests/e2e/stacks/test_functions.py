"""Stacks reach the answers: the summary's functions, `stacks`, and folded stacks."""

import re
import socket
from collections import Counter
from pathlib import Path

import pytest

from harness import MIB, SANITIZED, WORKLOADS, output_of, run, wait_until
from outputs import one, strict_json
from waiting import (
    PYTHONS,
    WAITER,
    await_group,
    await_row,
    groups_so_far,
    kill_job,
    longest,
    python,
    rows_of,
)


def line_of(text, path="job.py"):
    (number,) = (n for n, line in enumerate(Path(path).read_text().splitlines(), 1) if text in line)
    return number


def leader(row):
    function = row["functions"][0]
    return function["name"], function["file"], function["line"]


def folded(*flags):
    result = run("export", "run.mss", "--format", "folded", *flags)
    assert result.returncode == 0, result.stderr
    pairs = [line.rpartition(" ") for line in result.stdout.splitlines()]
    assert len({stack for stack, _, _ in pairs}) == len(pairs)
    return Counter({stack: int(us) for stack, _, us in pairs})


def await_frame(name, state=None):
    """Waits until the recording shows a thread in that function, and gives its group."""

    def find_group():
        groups = groups_so_far("run.mss")
        return next(
            (
                group
                for group in groups
                if state in (None, group["state"])
                and any(
                    name in frame["name"] or name in (frame["library"] or "")
                    for frame in group["frames"]
                )
            ),
            None,
        )

    return wait_until(find_group, f"a thread in {name}")


NAP = """
    class Loader:
        def nap(self):
            return [time.sleep(1000) for _ in range(1)]
    def fetch():
        Loader().nap()
    fetch()
"""


@pytest.mark.parametrize("version", PYTHONS)
def test_the_line_that_sleeps_leads_in_every_version(sample, version):
    job = sample("-o", "run.mss", "--", *python(NAP, PYTHONS[version]))
    await_frame("nap", "timer")
    summary = kill_job(job)

    assert leader(longest(summary, state="timer")) == (
        "nap",
        "job.py",
        line_of("sleep(1000)"),
    )
    assert f"nap (job.py:{line_of('sleep(1000)')})" in job.stderr
    assert "nap" in [each["name"] for each in summary["operators"][0]["functions"]]
    assert any(
        re.search(r";<module> .*;fetch .*;nap \(job.py:\d+\);.*\[timer]$", each)
        for each in folded()
    )


def test_the_users_code_comes_before_the_librarys(sample, cleanup):
    port = cleanup.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1]
    code = f"""
        import http.client
        def fetch():
            (client := http.client.HTTPConnection("127.0.0.1", {port})).request("GET", "/")
            client.getresponse()
        fetch()
    """
    job = sample("--", *python(code))
    await_row(job, state="network")
    row = longest(kill_job(job), state="network")
    assert leader(row) == ("fetch", "job.py", line_of("getresponse"))
    assert [each["own"] for each in row["functions"]] == [True] + [False] * (
        len(row["functions"]) - 1
    )


def test_python_inside_native_code_shows_both(sample, perf_events):
    code = """
        import zlib
        def squeeze(data):
            while True:
                zlib.compress(data, 9)
        squeeze(os.urandom(1 << 20))
    """
    job = sample("-o", "run.mss", "--", *python(code))
    frames = await_frame("libz.so")["frames"]
    kill_job(job)
    assert [frame["name"] for frame in frames if not frame["library"]] == ["squeeze", "<module>"]
    assert not any("python" in Path(frame["library"] or "").name for frame in frames)


def test_a_wait_for_the_gil_leads_to_its_holder(sample):
    code = """
        import ctypes
        def hog():
            time.sleep(0.1)
            ctypes.PyDLL(None).sleep(1000)
        threading.Thread(target=hog, name="hog-1").start()
        while True:
            pass
    """
    job = sample("-o", "run.mss", "--", *python(code))
    await_row(job, state="timer", through=["main"], inferred=False)
    holder = await_frame("hog", "timer")["threads"][0]
    assert await_frame("<module>", "gil")["threads"][0]["waits_for"] == holder["tid"]
    summary = kill_job(job)
    assert leader(longest(summary, state="timer"))[0] == "hog"
    assert rows_of(one(summary["operators"], name="main")["waits"], state="gil")


def test_methods_of_one_name_stay_apart(sample):
    code = """
        class First:
            def forward(self):
                sys.stdin.readline()
        class Second:
            def forward(self):
                sys.stdin.read()
        First().forward()
        Second().forward()
    """
    job = sample("-o", "run.mss", "--", *python(code))
    await_row(job, state="pipe")
    job.await_samples(10)
    job.resume()
    wait_until(lambda: ":7)" in run("stacks", "run.mss").stdout, "the second")
    functions = kill_job(job)["operators"][0]["functions"]
    assert {each["line"] for each in rows_of(functions, name="forward")} == {4, 7}


def test_generated_code_goes_to_the_line_that_called_it(sample):
    code = """
        import dataclasses
        @dataclasses.dataclass
        class Reply:
            text: str = dataclasses.field(default_factory=sys.stdin.read)
        def ask():
            Reply()
        ask()
    """
    job = sample("-o", "run.mss", "--", *python(code))
    assert one(await_frame("ask", "pipe")["frames"], file="<string>")["name"] == "__init__"
    row = longest(kill_job(job), state="pipe")

    assert leader(row) == ("ask", "job.py", line_of("  Reply()"))


@pytest.mark.parametrize("method", ["spawn", "forkserver"])
def test_the_line_that_starts_a_worker_is_not_the_users(sample, method):
    code = f"""
        if __name__ == "__main__":
            multiprocessing.get_context("{method}").Pool(1).map(time.sleep, [1000])
    """
    job = sample("-o", "run.mss", "--", *python(code))
    await_frame("mapstar", "timer")
    await_row(job, state="timer", operator="workers")
    functions = longest(kill_job(job), state="timer", operator="workers")["functions"]

    assert functions and not rows_of(functions, own=True)


def test_an_import_is_named(sample):
    Path("slow.py").write_text("import time\ntime.sleep(1000)\n")
    job = sample("-o", "run.mss", "--", *python("import slow"))
    frames = await_frame("(import)", "timer")["frames"]
    kill_job(job)
    assert [(frame["name"], frame["file"]) for frame in frames if not frame["library"]] == [
        ("<module>", "slow.py"),
        ("(import)", None),
        ("<module>", "job.py"),
    ]


def test_pythons_thread_names_are_rows_under_their_operator(sample):
    code = """
        def rest():
            time.sleep(1000)
        for name in ("fetch-1", "fetch-2", "parse;\\x1b[31m"):
            threading.Thread(target=rest, name=name).start()
    """
    job = sample("-o", "run.mss", "--", *python(code))
    wait_until(lambda: all(each["name"] for each in await_frame("rest")["threads"]), "names")
    wait_until(lambda: await_frame("rest")["count"] == 3, "three threads")
    operators = kill_job(job)["operators"]
    names = {row["name"]: row["threads"] for op in operators for row in op["python_threads"]}
    assert names == {"MainThread": 1, "fetch": 2, "parse;\x1b[31m": 1}
    assert re.search(r"^  fetch +2 ", job.stderr, re.MULTILINE) and "\x1b" not in job.stderr


def test_the_function_that_took_the_peak_leads(sample):
    code = f"""
        def churn():
            for _ in range(6):
                b"x" * {40 * MIB}
        def load(kept):
            while len(kept) < 300:
                kept.append(b"x" * {MIB})
                end = time.thread_time() + 0.002
                while time.thread_time() < end:
                    pass
        churn()
        load(kept := [])
        time.sleep(1000)
    """
    job = sample("--", *python(code))
    await_row(job, state="timer")
    assert leader(kill_job(job)["memory"]["peak_holders"][0])[0] == "load"
    assert "memory was taken in load (job.py:" in job.stderr


SPLIT = """
#include <stdio.h>
#include <unistd.h>
volatile int turns;
__attribute__((noinline)) void ask(void) { char c; turns += read(0, &c, 1); }
__attribute__((noinline)) void crunch(void) { for (;;) turns++; }
int main(void) { ask(); crunch(); }
"""


@pytest.fixture
def split():
    Path("split.c").write_text(SPLIT)
    output_of("cc", "-O2", "-g", "split.c", "-o", "split")
    return "./split"


def test_folded_stacks_of_a_window_and_of_a_state(sample, split, perf_events):
    job = sample("-o", "run.mss", "--", split)
    await_row(job, state="pipe")
    cut_s = job.timeline().times[-1]
    job.resume()
    await_frame("crunch")
    summary = kill_job(job)

    assert leader(rows_of(summary["wall_time"], state="pipe")[0]) == (
        "ask",
        "split.c",
        line_of("void ask", "split.c"),
    )
    whole, before, after = folded(), folded("--to", f"{cut_s}s"), folded("--from", f"{cut_s}s")
    assert any(";ask (split.c:" in stack and stack.endswith(";[pipe]") for stack in before)
    assert not any("crunch" in stack for stack in before)
    assert dict(before + after) == pytest.approx(dict(whole), abs=50)
    assert whole.total() <= summary["wall_s"] * 1.01e6
    assert set(folded("--state", "running")) == {each for each in whole if not each.endswith("]")}
    assert "did you mean" in run("export", "run.mss", "-f", "folded", "--state", "runing").stderr

    Path(split).unlink()
    assert (
        strict_json(run("report", "--json", "run.mss").stdout)["wall_time"] == summary["wall_time"]
    )


def test_where_perf_is_refused_it_says_so_once_and_keeps_the_rest(sample, split):
    job = sample("-o", "run.mss", "--", split, prefix=[WORKLOADS / "deny_perf"])
    await_frame("ask", "pipe")
    job.resume()
    wait_until(lambda: "running" in run("stacks", "run.mss").stdout, "it to run")
    job.await_samples(10)
    summary = kill_job(job)
    assert job.stderr.count("perf is refused") == 1
    assert all(row["functions"] == [] for row in rows_of(summary["wall_time"], state="running"))


HANG = """
#include <unistd.h>
void hang(int depth) { depth ? hang(depth - 1) : (void)pause(); }
"""
CROWD = """
    import ctypes, sys, threading
    library, gate = ctypes.CDLL("./hang.so"), threading.Event()
    def work():
        gate.wait()
        library.hang(200)
    for _ in range(int(sys.argv[1])):
        threading.Thread(target=work).start()
    sys.stdin.readline()
    gate.set()
"""


def test_more_threads_hang_at_once_than_a_look_can_walk_and_all_get_frames(sample):
    Path("hang.c").write_text(HANG)
    output_of("cc", "-O0", "-shared", "-fPIC", "hang.c", "-o", "hang.so")
    count = 60 if SANITIZED else 200  # a sanitizer makes each walk dearer
    job = sample("-o", "run.mss", "--", *python(CROWD), count)

    def threads_in(name):
        groups = groups_so_far("run.mss")
        return sum(group["count"] for group in groups if rows_of(group["frames"], name=name))

    wait_until(lambda: threads_in("work") == count, "every thread at the gate")
    job.resume()
    wait_until(lambda: threads_in("hang") == count, "every thread's native frames")


def test_inspecting_waits_alone_takes_no_stack(sample):
    job = sample("--inspect", "waits", "-o", "run.mss", "--", *python(NAP))
    await_row(job, state="timer")
    (group,) = await_group("run.mss", state="timer")
    summary = kill_job(job)
    assert {row["functions"] for row in summary["wall_time"] + summary["operators"]} == {None}
    assert summary["stacks"] == {"walks": None, "dropped": None, "shortened": None}
    assert group["frames"] == []
    assert "has no stacks" in run("export", "run.mss", "-f", "folded").stderr


@pytest.mark.parametrize("how", ["arguments off", "redact"])
def test_folders_of_sources_can_be_left_out(sample, tmp_path, how):
    job = sample("-o", "run.mss", "--", *python(NAP), config={"arguments": how == "redact"})
    await_frame("nap")
    flags = ["--redact"] if how == "redact" else []
    assert (str(tmp_path) in run("stacks", "--json", "run.mss").stdout) == (how == "redact")
    shown = run("stacks", "--json", "run.mss", *flags).stdout
    kill_job(job)
    for text in (shown, run("report", "--json", "run.mss", *flags).stdout):
        assert '"job.py"' in text and str(tmp_path) not in text


def test_a_part_of_a_rotated_recording_has_its_stacks(sample):
    job = sample(
        "-o", "run.mss", "--", WAITER, "pool", 3, config={"rotate": {"size": "1KiB", "keep": 2}}
    )
    wait_until(lambda: any(Path().glob("run.mss.part*[3-9]")), "the first parts to go")
    kill_job(job)
    assert not Path("run.mss.part000001").exists()
    assert any(";await_work " in stack for stack in folded("--name", "idler"))
