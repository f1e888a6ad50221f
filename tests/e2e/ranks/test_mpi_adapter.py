"""`mssample mpi-adapter`, in an installation that has no adapter."""

import shutil
from pathlib import Path

import pytest

from harness import SANITIZED
from mpi_adapters import as_user, build_adapter, check_measures_mpi
from mpi_jobs import FAMILIES, program

pytestmark = pytest.mark.skipif(SANITIZED, reason="its program has no sanitizer's runtime")


@pytest.fixture
def bare(prefix):
    adapters = shutil.ignore_patterns("libmssample-mpich*", "libmssample-openmpi*", "share")
    shutil.copytree(prefix, "bare", symlinks=True, ignore=adapters)
    return Path("bare/bin/mssample").resolve()


@pytest.mark.parametrize("family", FAMILIES)
def test_command_that_the_warning_names_builds_an_adapter_that_survives_a_move(bare, family):
    build_adapter(bare, family)
    check_measures_mpi(Path("bare").rename("moved").resolve() / "bin/mssample", family)


def test_adapter_that_a_user_built_serves_everyone_from_the_installation(bare):
    build_adapter(bare, "mpich")
    (adapter,) = Path("my home/.local/share/mssample").glob("*/*")
    shutil.move(adapter, next(Path("bare").rglob("libmssample-mpi.so")).parent)

    check_measures_mpi(bare, "mpich")


def test_adapter_that_came_with_the_installation_is_found(prefix):
    program("steps", "mpich")
    (adapter,) = prefix.rglob("libmssample-mpich*")
    result = as_user(prefix / "bin/mssample", "mpi-adapter", "mpicc.mpich")

    assert result.returncode == 0 and result.stdout.endswith(f": {adapter}\n")


@pytest.mark.parametrize(
    ("arguments", "variables", "cause"),
    [
        (["no-mpicc"], {}, "can't find no-mpicc"),
        (["false"], {}, "false can't build the adapter"),
        (["mpicc", "mpicc"], {}, "takes one compiler wrapper"),
        ([], {"HOME": ""}, "set HOME or XDG_DATA_HOME"),
        ([], {"XDG_DATA_HOME": "/dev/null"}, "/dev/null/mssample"),
    ],
)
def test_failure_is_one_line_and_leaves_no_file(prefix, arguments, variables, cause):
    result = as_user(prefix / "bin/mssample", "mpi-adapter", *arguments, **variables)

    assert result.returncode in (1, 2) and result.stderr.count("\n") == 1
    assert cause in result.warnings[0]
    assert list(Path().glob("my home/.local/share/mssample/*/*")) == []
