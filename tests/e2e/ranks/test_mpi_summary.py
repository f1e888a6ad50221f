"""What a summary says of MPI."""

from harness import run
from mpi_jobs import program, record
from outputs import one, read_summary, strict_json


def test_summary_has_the_exact_totals_live_and_from_the_recording():
    steps = [program("steps", "mpich"), 3, "1,10", "sleep"]
    result, (rank, _) = record("mpich", 2, *steps, flags=["--summary", "{rank}.json"])
    summary = read_summary("0.json")
    mpi = summary["mpi"]
    assert mpi == strict_json(run("report", "0.mss", "--json").stdout)["mpi"]
    elapsed, in_mpi = (rank.by_name(f"mpi.{row}")["Global"].ns for row in ("region", "in_region"))
    assert (mpi["ranks"], mpi["mpi_s"]) == (1, in_mpi / 1e9)
    assert mpi["useful_s"] == (elapsed - in_mpi) / 1e9
    send = one(mpi["calls"], name="MPI_Send")
    assert (send["count"], send["bytes"]) == (3, 3 * 4096)
    assert {region["name"] for region in summary["regions"]} == {"work", "meet"}
    assert f"Rank 0 spent {100 * in_mpi / elapsed:.0f}% of the time in MPI" in result.stderr


def test_command_that_starts_no_mpi_is_told_so():
    program("steps", "mpich")
    result = run("--mpi", "-q", "--summary", "run.json", "--", "true")
    assert result.returncode == 0 and read_summary("run.json")["mpi"] is None
    assert ["no MPI_Init" in warning for warning in result.warnings] == [True]
