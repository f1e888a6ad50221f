"""--mpi in programs that have no MPI, another MPI, or another profiler."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from harness import BUILD, MSSAMPLE, SANITIZED, run, run_program
from mpi_jobs import FAMILIES, Rank, environment, launcher, program, record
from outputs import read_summary

unsanitized = pytest.mark.skipif(SANITIZED, reason="its program has no sanitizer's runtime")
PRELOAD = BUILD / "libmssample-mpi.so"


@pytest.fixture(autouse=True)
def _needs_adapters():
    for family in FAMILIES:
        program("steps", family)


def build(output, source, *flags, compiler="gcc"):
    Path("source.c").write_text(source)
    subprocess.run([compiler, "source.c", "-o", output, *flags], check=True)
    return Path(output).resolve()


def copy_with(*libraries, folder="copy"):
    Path(folder).mkdir()
    for path in (MSSAMPLE, *libraries):
        shutil.copy(path, folder)
    return Path(folder, "mssample").resolve()


def test_program_without_mpi_gets_one_small_library_and_keeps_its_own_preloads():
    script = 'echo "$LD_PRELOAD"; cat /proc/$$/maps; exit 7'
    result = run("--mpi", "-q", "--", "sh", "-c", script, env=environment())
    assert result.returncode == 7
    assert {word for word in result.stdout.split() if "mssample" in word or "libmpi" in word} == {
        str(PRELOAD)
    }
    inner = [MSSAMPLE, "--mpi", "-q", "--", "printenv", "LD_PRELOAD"]
    env = environment(LD_PRELOAD="libm.so.6", ASAN_OPTIONS="verify_asan_link_order=0")
    assert run("--mpi", "-q", "--", *inner, env=env).stdout == f"{PRELOAD}:libm.so.6\n"


@pytest.mark.parametrize("family", FAMILIES)
def test_mismatched_mpi_runs_on_with_one_clear_message(family):
    others = [path for path in BUILD.glob("libmssample-*.so") if family not in path.name]
    command = [copy_with(*others), "--mpi", "-q", "-o", "{rank}.mss", "--"]
    steps = [program("steps", family), 1, 1]
    result = run_program(*launcher(family, 2), *command, *steps, env=environment())
    assert result.returncode == 0 and len(result.reports("steps")) == 2
    (message,) = [line for line in result.warnings if "are not recorded" in line]
    name = {"mpich": "MPICH", "openmpi": "Open MPI"}[family]
    assert f"the program uses {name} " in message and "mssample mpi-adapter" in message
    assert not Rank("0.mss").counters


def test_install_without_the_preload_or_with_an_unfit_path_says_so():
    bare = run_program(copy_with(), "--mpi", "--", "true")
    assert bare.returncode == 125 and "lacks libmssample-mpi.so" in bare.stderr
    spaced = run_program(copy_with(PRELOAD, folder="a:b"), "--mpi", "--", "true")
    assert spaced.returncode == 125 and "colon" in spaced.stderr


def test_job_with_no_sampler_listening_runs_as_it_would():
    env = environment(
        LD_PRELOAD=str(PRELOAD), ASAN_OPTIONS="verify_asan_link_order=0:detect_leaks=0"
    )
    result = run_program(*launcher("mpich", 2), program("calls", "mpich"), "messages", env=env)
    assert (result.returncode, result.stderr) == (0, "")


STUB = """
int MPI_Init(int *argc, char ***argv) { return 0; }
int MPI_Bcast(void *data, int count, int type, int root, int comm) { return ANSWER + comm; }
int solve(void) { return MPI_Init(0, 0) + MPI_Bcast(0, 0, 0, 0, 2); }
"""


def test_serial_stubs_each_get_their_own_calls():
    stubs = [build(f"{n}.so", STUB, "-shared", "-fPIC", f"-DANSWER={n}") for n in (10, 20)]
    script = "import ctypes, sys; print([ctypes.CDLL(path).solve() for path in sys.argv[1:] * 2])"
    result = run("--mpi", "-q", "--", sys.executable, "-c", script, *stubs)
    assert result.stdout == "[12, 22, 12, 22]\n"


def test_program_that_tests_for_mpi_4_is_not_misled():
    source = """
    __attribute__((weak)) int MPI_Send_c(), MPI_Allreduce_init(), MPI_Initialized();
    int main(void) { return MPI_Send_c || MPI_Allreduce_init || MPI_Initialized; }
    """
    assert run("--mpi", "-q", "--", build("asks", source)).returncode == 0


def test_program_with_address_sanitizer_still_starts():
    checked = build("checked", "int main(void) { return 0; }", "-fsanitize=address")
    assert run("--mpi", "-q", "--", checked).returncode == 0


PROFILER = """
#include <mpi.h>
#include <stdio.h>
int MPI_Init(int *argc, char ***argv) { puts("init"); return PMPI_Init(argc, argv); }
int MPI_Barrier(MPI_Comm comm) { puts("barrier"); return PMPI_Barrier(comm); }
"""
MEETS = """
#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""


@unsanitized
@pytest.mark.parametrize("family", FAMILIES)
def test_another_profiler_keeps_working_behind_a_wrapper_script(family):
    mpicc = f"mpicc.{family}"
    profiler = build("profiler.so", PROFILER, "-shared", "-fPIC", compiler=mpicc)
    meets = build("meets", MEETS, profiler, "-no-pie", "-fno-pie", compiler=mpicc)
    result, (rank,) = record(family, 1, "sh", "-c", f"{meets}; true")
    assert result.stdout.split() == ["init", "barrier"]
    assert rank.calls == {"Barrier": (1, 0)} and rank.collectives[0].domain == "world"


@unsanitized
def test_installed_command_finds_its_adapters():
    subprocess.run(["cmake", "--install", BUILD, "--prefix", "usr"], check=True)
    meets = build("meets", MEETS, compiler="mpicc.mpich")
    flags = ["--mpi", "-q", "-o", "run.mss"]
    result = run_program("usr/bin/mssample", *flags, "--", meets, env=environment())
    assert (result.returncode, result.stderr) == (0, "")
    assert Rank("run.mss").calls == {"Barrier": (1, 0)}


@unsanitized
def test_no_room_for_totals_is_reported_and_harms_nobody():
    """The limit on file size leaves room for a small ring, but not for a table."""
    limited = ["prlimit", "--fsize=20000", sys.executable, "-Bc"]
    script = f"import ctypes; ctypes.CDLL('{BUILD}/libmssample.so').mss_note(b'a', b'b', 1)"
    result = run("--summary", "run.json", "-q", "--", *limited, script)
    assert result.returncode == 0 and read_summary("run.json")["events"]["dropped"] > 0
    assert "no room" in result.stderr
