"""MPIs whose header or library name doesn't say what they are."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from harness import BUILD, MSSAMPLE, ROOT, SANITIZED, run_program
from mpi_jobs import Rank, environment, program, record


def check_calls_of_mpi_4(rank, number):
    assert (rank.calls["Allreduce_init"], rank.calls["Start"]) == ((1, 120), (3, 0))
    assert rank.calls["Isendrecv"] == (1, 200)
    assert rank.by_id("mpi.peer") == {1 - number: (1, 200)}


def test_calls_of_mpi_4_are_counted():
    for number, rank in enumerate(record("mpich", 2, program("calls", "mpich"), "version_4")[1]):
        assert rank.calls["Allgatherv"] == (2, 4 + 4 * (number + 1))
        check_calls_of_mpi_4(rank, number)


def test_adapter_for_open_mpi_has_the_calls_of_mpi_4_whichever_version_it_was_built_with():
    program("calls", "openmpi")
    (adapter,) = BUILD.glob("libmssample-openmpi*.so")

    assert all(name in adapter.read_bytes() for name in (b"PMPI_Isendrecv", b"PMPI_Bcast_init"))


@pytest.mark.skipif(SANITIZED, reason="its program has no sanitizer's runtime")
@pytest.mark.skipif(
    "MSSAMPLE_OPEN_MPI_5" not in os.environ, reason="needs MSSAMPLE_OPEN_MPI_5=PREFIX"
)
def test_open_mpi_5_has_them_under_version_3():
    tools = Path(os.environ["MSSAMPLE_OPEN_MPI_5"], "bin")
    env = environment(OMPI_CC="gcc", OMPI_MCA_btl="self,sm")
    library = [f"-I{ROOT}/api", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-lmssample"]
    source = ROOT / "tests/mpi/calls.c"
    subprocess.run([tools / "mpicc", source, "-o", "calls", *library], env=env, check=True)
    launcher = [tools / "mpiexec", "--oversubscribe", "-n", 2]
    sampled = [MSSAMPLE, "--mpi", "-q", "-o", "{rank}.mss", "--"]
    result = run_program(*launcher, *sampled, "./calls", "version_4", env=env)

    assert result.returncode == 0, result.stderr
    for number in range(2):
        rank = Rank(f"{number}.mss")
        assert re.match(r"Open MPI v5", *rank.by_name("mpi.world"))
        check_calls_of_mpi_4(rank, number)


CRAY_WRAPPER = """#!/bin/sh
case $1 in
{option}) echo "-I/cray/include -L{folder} -Wl,--as-needed -lmpi_gnu_123 -lmpi_gtl_cuda" ;;
-E) echo '#define MPICH_VERSION "3.4a2"' ;;
*) exit 1 ;;
esac
"""
PROJECT = f"""
cmake_minimum_required(VERSION 3.16)
project(probe NONE)
set(MSSAMPLE_MPI OFF CACHE BOOL "")
include({ROOT}/cmake/parts/mpi.cmake)
describe_mpi(${{CMAKE_SOURCE_DIR}}/cc)
message(STATUS "found ${{mpi_family}}${{mpi_abi}} ${{mpi_library}}")
"""


@pytest.mark.parametrize("option", ["-show", "--cray-print-opts=all"])
def test_build_finds_crays_library(option):
    library = Path("libmpi_gnu_123.so.12.0.0").resolve()
    library.touch()
    Path("libmpi_gnu_123.so").symlink_to(library)
    Path("cc").write_text(CRAY_WRAPPER.format(option=option, folder=Path.cwd()))
    Path("cc").chmod(0o755)
    Path("CMakeLists.txt").write_text(PROJECT)

    assert f"found mpich12 {library}\n" in run_program("cmake", "-S", ".", "-B", "build").stdout
