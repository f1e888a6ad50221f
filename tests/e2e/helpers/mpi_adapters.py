"""Builds and tries an MPI adapter, as a user whose home is in the current folder."""

from pathlib import Path

from harness import needed, run_program
from mpi_jobs import Rank, environment, launcher, program

# It doesn't link libmssample, so the adapter has to find that.
SOLVER = """
#include <mpi.h>
int main(void) { MPI_Init(0, 0); MPI_Barrier(MPI_COMM_WORLD); return MPI_Finalize(); }
"""


def as_user(*command, **variables):
    home = {"HOME": str(Path("my home").resolve()), "XDG_DATA_HOME": ""}
    return run_program(*command, env=environment(**home | variables))


def run_solver(mssample, family):
    program("steps", family)
    Path("solver.c").write_text(SOLVER)
    assert run_program(f"mpicc.{family}", "solver.c", "-o", "solver").returncode == 0
    sampled = [mssample, "--mpi", "-q", "-o", "{rank}.mss", "--"]
    result = as_user(*launcher(family, 2), *sampled, "./solver")
    assert result.returncode == 0, result.stderr
    return result.stderr


def build_adapter(mssample, family):
    assert "mssample mpi-adapter" in run_solver(mssample, family)
    result = as_user(mssample, "mpi-adapter", f"mpicc.{family}")
    assert result.returncode == 0, result.stderr
    (adapter,) = Path("my home/.local/share/mssample").resolve().glob("*/*")

    assert result.stdout.endswith(f": {adapter}\n") and result.stderr == ""
    assert not [name for name in needed(adapter) if name.startswith("libmpi")]


def check_measures_mpi(mssample, family):
    assert run_solver(mssample, family) == ""
    assert Rank("1.mss").calls["Barrier"] == (1, 0)
