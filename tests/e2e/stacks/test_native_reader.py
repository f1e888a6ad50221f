"""The reader of native stacks, on programs whose stack is known."""

import ctypes
import errno
import os
import platform
import resource
import shutil
import tempfile
from pathlib import Path

import psutil
import pytest

import native_programs as programs
from harness import MIB, SANITIZED, WORKLOADS, output_of, require, run_program, wait_until
from native_programs import build, line_of

pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="needs x86-64")

WALKS = WORKLOADS / "native_walks"
AS_NOBODY = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
CHAIN = ["rest", "inner", "outer", "main"]
PR_SET_PTRACER = 0x59616D61


def let_anyone_read():
    """Under Yama, only an ancestor may otherwise."""
    ctypes.CDLL(None).prctl(PR_SET_PTRACER, ctypes.c_long(-1))


class Watch:
    """A job, and a reader of its stacks."""

    def __init__(self, job, reader):
        self.job, self.reader = job, reader
        self._answers = self._walks = 0

    def ask(self, request):
        self.reader.send(f"{request}\n".encode())
        self._answers += 1
        self.reader.expect_all("done", self._answers)
        walks = self.reader.reports("walk")[self._walks :]
        self._walks += len(walks)
        return walks

    def first(self, condition):
        def look():
            return next(filter(condition, self.ask("look 1 0")), None)

        return wait_until(look, "such a walk")

    def asleep(self):
        """The walk of the thread that sleeps in its read."""

        def reader():
            for call in Path(f"/proc/{self.job.pid}/task").glob("*/syscall"):
                if call.read_text().startswith("0 0x0 "):
                    return int(call.parent.name)
            return None

        tid = wait_until(reader, "a read of the input")
        return self.first(lambda walk: (walk["tid"], walk["state"]) == (tid, "asleep"))

    def walk(self, state):
        """Once the job has come to rest, or to its spin."""
        if state == "asleep":
            return self.asleep()
        # It has passed "ready" once it has used some more CPU time.
        job = psutil.Process(self.job.pid)
        before_s = job.cpu_times().user
        wait_until(lambda: job.cpu_times().user > before_s + 0.015, "the spin")
        return self.first(lambda walk: walk["errno"] != errno.ETIMEDOUT)


@pytest.fixture
def watch(start):
    if "libdw" in (problem := run_program(WALKS, os.getpid()).stderr):
        pytest.skip(problem)
    readers = []

    def start_both(*argv, prefix=(), reader=(WALKS,), **options):
        job = start(*prefix, *argv, preexec_fn=let_anyone_read)
        job.expect("ready")
        readers.append(start(*prefix, *reader, job.pid, **options))
        return Watch(job, readers[-1])

    yield start_both
    for each in readers:
        each.release()
        assert each.wait() == 0


@pytest.fixture(params=["asleep", "running"])
def state(request):
    if request.param == "running":
        request.getfixturevalue("perf_events")
    return request.param


@pytest.fixture
def walk_of(watch, state):
    return lambda program: watch(program, *["spin"] * (state == "running")).walk(state)


@pytest.fixture
def as_nobody(watch, cleanup, monkeypatch):
    """Like `watch`, for an ordinary user."""
    require(*AS_NOBODY, "true")
    folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="mssample-test-")))
    folder.chmod(0o777)
    monkeypatch.chdir(folder)
    reader = [shutil.copy(WALKS, folder)]
    return lambda *argv, **options: watch(*argv, prefix=AS_NOBODY, reader=reader, **options)


def frames_in(walk, library):
    return [frame for frame in walk["frames"] if frame["library"] == str(library)]


def names(walk, library=None):
    return [frame["name"] for frame in (frames_in(walk, library) if library else walk["frames"])]


def assert_whole(walk, program, expected):
    assert names(walk, program) == [*expected, "_start"]
    assert not walk["is_cut"]


@pytest.mark.parametrize(
    "flags",
    [
        "-O2",
        "-O0",
        "-O2 -no-pie",
        "-O2 -fno-omit-frame-pointer -fstack-clash-protection",
        "-O2 -Wl,--build-id=none",
    ],
)
def test_c_is_walked_to_its_start(walk_of, flags):
    program = build(programs.CHAIN, *flags.split())
    walk = walk_of(program)

    assert_whole(walk, program, CHAIN)
    assert {(frame["file"], frame["line"]) for frame in frames_in(walk, program)} == {(None, 0)}


def test_static_program_is_walked(walk_of):
    walk = walk_of(build(programs.CHAIN, "-static"))

    assert names(walk)[-7:-3] == CHAIN and not walk["is_cut"]


@pytest.mark.parametrize("kind", ["-gdwarf-4", "-gdwarf-5", "-gz", "separate"])
def test_dwarf_gives_lines_and_inlined_functions(watch, kind):
    program = build(programs.CHAIN, "-g", *[kind] * (kind != "separate"))
    if kind == "separate":
        output_of("objcopy", "--only-keep-debug", program, "job.debug")
        output_of("objcopy", "--strip-all", "--add-gnu-debuglink=job.debug", program)
    frames = frames_in(watch(program).asleep(), program)

    assert [(frame["name"], frame["file"], frame["line"]) for frame in frames[:-1]] == [
        (name, f"{program}.c", line_of(name)) for name in ["rest", "inlined", *CHAIN[1:]]
    ]


def test_debug_file_of_another_build_is_ignored(watch):
    other = build(programs.CHAIN.replace("outer", "other"), "-g", name="other")
    program = build(programs.CHAIN)
    output_of("objcopy", "--strip-all", f"--add-gnu-debuglink={other}", program)

    assert names(watch(program).asleep(), program) == [None] * 5


def test_cxx_is_demangled(walk_of):
    program = build(programs.CXX, language="cc")
    call = "shapes::Grid<>::operator()"
    expected = ["rest", f"{call}::{{lambda#1}}::operator()", "shapes::Grid<>::each<>", call, "main"]

    assert_whole(walk_of(program), program, expected)


@pytest.mark.parametrize(
    ("flags", "methods"),
    [
        ([], ["<job::Pool<T> as job::Drain>::drain", "<job::Pool<> as job::Drain>::drain"]),
        (["-Csymbol-mangling-version=v0"], ["<job::Pool<> as job::Drain>::drain"]),
    ],
    ids=["default", "v0"],
)
def test_rust_is_demangled(walk_of, flags, methods):
    walk = walk_of(build(programs.RUST, "-O", "-g", *flags, language="rs"))
    rest, method, main = (
        frame for frame in walk["frames"] if (frame["file"] or "").endswith("/job.rs")
    )

    assert (rest["name"], main["name"]) == ("job::rest", "job::main")
    assert method["name"] in methods
    assert walk["state"] == "running" or rest["line"] == line_of("rest", "job.rs")
    assert not walk["is_cut"]


def test_stripped_code_has_its_library_and_not_a_neighbours_name(walk_of):
    program = build(
        programs.CHAIN.replace("KEPT void inner", "KEPT static void inner"), "-rdynamic"
    )
    output_of("strip", program)

    assert_whole(walk_of(program), program, [None, None, "outer", "main"])


def test_stale_frames_among_the_locals_are_not_believed(watch):
    program = build(programs.STALE, "-O0")

    assert_whole(watch(program).asleep(), program, ["waits", "main"])


def test_frame_of_unknown_size_is_cut_and_not_guessed(watch):
    program = build(programs.STALE, "-DGROWS")
    walk = watch(program).asleep()

    # A libc that has frame pointers saves the one that is needed.
    assert names(walk, program) == (["waits"] if walk["is_cut"] else ["waits", "main", "_start"])


def build_plugin(name, *flags):
    return build(programs.PLUGIN, "-shared", "-fPIC", f"-DNAME={name}", *flags, name=name)


def test_libraries_that_come_and_go_are_told_apart(watch):
    plugins = [build_plugin("first"), build_plugin("other")]
    watched = watch(build(programs.LOADER), *plugins)
    assert names(watched.asleep())[1:3] == ["rest", "main"]

    for count, plugin in enumerate(plugins, 2):
        watched.job.resume()
        watched.job.expect_all("ready", count)
        assert names(watched.asleep(), plugin) == ["rest", plugin.name, "enter"]


def test_replaced_program_is_still_read(as_nobody):
    program = build(programs.CHAIN)
    watched = as_nobody(program)
    build(programs.CHAIN.replace("outer", "other"), name="new").rename(program)

    assert_whole(watched.asleep(), program, CHAIN)


def test_replaced_library_does_not_lend_its_names(as_nobody):
    plugin = build_plugin("first")
    watched = as_nobody(build(programs.LOADER), plugin)
    watched.job.resume()
    watched.job.expect_all("ready", 2)
    build_plugin("other").rename(plugin)
    walk = watched.asleep()

    assert names(walk, plugin) == [None] and walk["is_cut"]


def test_library_that_is_truncated_does_no_harm(watch):
    plugin = build_plugin("first", "-g")
    watched = watch(build(programs.LOADER), plugin)
    watched.job.resume()
    watched.job.expect_all("ready", 2)
    assert names(watched.asleep(), plugin) == ["rest", "first", "enter"]
    os.truncate(plugin, 0)

    assert watched.asleep()["frames"][-1] == {
        "name": None,
        "library": str(plugin),
        "file": None,
        "line": 0,
    }


def test_program_in_another_mount_namespace_is_read(watch):
    require("unshare", "--mount", "mount", "-t", "tmpfs", "none", ".")
    program = build(programs.CHAIN)
    Path("private").mkdir()
    script = f"mount -t tmpfs none private && cp {program} private && exec private/job"
    walk = watch("unshare", "--mount", "sh", "-c", script).asleep()

    assert_whole(walk, Path("private/job").resolve(), CHAIN)


def test_signal_handler_leads_to_what_it_interrupted(walk_of):
    program = build(programs.HANDLER, "-DFLAGS=0")

    assert_whole(walk_of(program), program, ["rest", "handler", "interrupted", "main"])


def test_handler_on_a_stack_of_its_own_does_too(watch):
    program = build(programs.HANDLER, "-DFLAGS=SA_ONSTACK")

    assert_whole(watch(program).asleep(), program, ["rest", "handler", "interrupted", "main"])


@pytest.mark.usefixtures("perf_events")
def test_walks_from_the_vdso_and_from_every_other_instruction_are_whole(watch):
    program = build(programs.CLOCK)
    watched = watch(program)
    walk = watched.first(lambda walk: frames_in(walk, "[vdso]"))
    assert_whole(walk, program, ["watches", "main"])

    for walk in watched.ask("look 100 0"):
        if walk["errno"] != errno.ETIMEDOUT:
            assert names(walk, program)[-2:] == ["main", "_start"]


def test_generated_code_has_no_library_and_ends_the_walk(watch):
    walk = watch(build(programs.GENERATED)).asleep()

    assert names(walk)[1:] == ["rest", None]
    assert walk["frames"][-1]["library"] is None and walk["is_cut"]


def test_huge_stack_keeps_its_inner_frames(walk_of):
    walk = walk_of(build(programs.DEEP, "-DDEPTH=10000", "-DBYTES=8"))

    assert len(walk["frames"]) == 256 and walk["is_cut"]
    assert set(names(walk)[2:]) == {"descend"}


def test_running_stack_is_cut_where_its_copy_ends(walk_of, state):
    walk = walk_of(build(programs.DEEP, "-DDEPTH=99", "-DBYTES=4000"))

    assert walk["is_cut"] == (state == "running")
    assert names(walk).count("descend") in (range(2, 18) if walk["is_cut"] else [100])


@pytest.mark.parametrize(
    "damage",
    ["*frame = frame", "*frame = frame + (1L << 40)", "frame[1] = frame", "frame[1] += 1"],
    ids=["cyclic", "vast", "not-code", "no-call"],
)
def test_damaged_stack_is_dropped(watch, damage):
    sound = build(programs.DAMAGED, "-DDAMAGE=", name="sound")
    damaged = build(programs.DAMAGED, f"-DDAMAGE={damage}")

    assert_whole(
        watch(sound).asleep(), sound, ["rest", "keeps_frame_pointer", "damages", "caller", "main"]
    )
    assert watch(damaged).asleep()["errno"] == errno.EAGAIN


def test_wild_registers_are_dropped(watch):
    watched = watch(build(programs.CHAIN))
    watched.asleep()
    stack, code = Path(f"/proc/{watched.job.pid}/syscall").read_text().split()[-2:]

    for registers in (f"0 {code}", f"{stack} 0", f"{2**64 - 1:x} {code}"):
        assert [walk["errno"] for walk in watched.ask(f"at {registers}")] == [errno.EAGAIN]
    assert names(watched.ask(f"at {stack} {code}")[0])[1:5] == CHAIN


def test_thread_that_outlives_the_first_is_walked(watch):
    program = build(programs.ORPHANED_THREAD)
    walk = watch(program).asleep()

    assert names(walk, program) == ["rest", "survivor"] and not walk["is_cut"]


def test_refused_perf_is_told_and_sleepers_are_still_walked(watch):
    program = build(programs.CHAIN)
    reader = [WORKLOADS / "deny_perf", WALKS]

    assert watch(program, "spin", reader=reader).ask("look 1 0")[0]["errno"] == errno.EPERM
    assert_whole(watch(program, reader=reader).asleep(), program, CHAIN)


def test_ordinary_user_needs_no_locked_memory_of_their_own(as_nobody, state):
    if state == "running":
        require(*AS_NOBODY, shutil.copy(WORKLOADS / "probe_perf", Path.cwd()))
    program = build(programs.CHAIN)
    watched = as_nobody(
        program,
        *["spin"] * (state == "running"),
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0)),
    )

    assert_whole(watched.walk(state), program, CHAIN)


def test_time_in_the_kernel_is_not_charged_to_the_code_that_follows(as_nobody):
    require(*AS_NOBODY, shutil.copy(WORKLOADS / "probe_perf", Path.cwd()))
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) < 2:
        pytest.skip("needs a user who may not sample the kernel")
    watched = as_nobody(build(programs.MOSTLY_IN_KERNEL))
    watched.first(lambda walk: "computes" in names(walk))
    walks = watched.ask("look 100 1")

    assert sum("computes" in names(walk) for walk in walks) < len(walks) / 2


@pytest.mark.usefixtures("perf_events")
def test_nothing_is_held_between_looks(watch):
    watched = watch(build(programs.CHAIN, "-g"), "spin")
    watched.walk("running")
    watched.ask("look 20 0")
    reader = Path(f"/proc/{watched.reader.pid}")

    held = sorted(os.readlink(fd) for fd in (reader / "fd").iterdir() if int(fd.name) > 2)
    assert held == ["/proc", "anon_inode:[perf_event]"]  # an idle event, on the reader itself
    maps = (reader / "maps").read_text()
    assert "perf_event" not in maps and "/job" not in maps


@pytest.mark.skipif(SANITIZED, reason="a sanitizer's memory would count")
@pytest.mark.usefixtures("perf_events")
def test_pytorch_costs_little_memory(watch):
    if run_program("/usr/bin/python3", "-c", programs.HAS_TORCH).returncode:
        pytest.skip("needs PyTorch")
    watched = watch("/usr/bin/python3", "-c", programs.TORCH)
    watched.first(lambda walk: any(str(name).startswith("at::") for name in names(walk)))
    walks = watched.ask("look 100 0")

    assert sum(walk["errno"] == errno.EAGAIN for walk in walks) <= 2
    assert psutil.Process(watched.reader.pid).memory_info().rss < 32 * MIB
