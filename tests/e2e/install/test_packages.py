"""The .deb, and pip's install from a git URL, each used outside the checkout."""

import os
import re
import sys
from pathlib import Path

import pytest

from harness import BUILD, ROOT, SANITIZED, actor, output_of, require, run_program
from mpi_adapters import build_adapter, check_measures_mpi
from mpi_jobs import FAMILIES
from outputs import one, read_summary
from wheels import pip_install

pytestmark = pytest.mark.skipif(SANITIZED, reason="packages are made of a plain build")

PYTHON_JOB = """
import mssample
with mssample.region("work"):
    sum(range(10**6))
"""


def run_main_job(command, python, **environment):
    flags = ["-o", "run.mss", "--summary", "s.json"]
    output_of(command, *flags, "--", python, "-B", "-c", PYTHON_JOB, **environment)

    assert one(read_summary("s.json")["regions"], name="work")["count"] == 1
    assert "peak memory" in output_of(command, "report", "run.mss", **environment)


@pytest.fixture(scope="module")
def deb(tmp_path_factory):
    """The package, and the root that it is unpacked in."""
    require("dpkg-deb", "--version")
    folder = tmp_path_factory.mktemp("deb")
    output_of("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", folder)
    (package,) = folder.glob("mssample_*.deb")
    output_of("dpkg-deb", "--extract", package, folder / "root")
    return package, folder / "root"


def test_deb_runs_the_main_job(deb):
    usr = deb[1] / "usr"
    python_path = usr / "lib/python3/dist-packages"

    run_main_job(usr / "bin/mssample", sys.executable, PYTHONPATH=str(python_path))
    assert (usr / "share/doc/mssample/copyright").read_text() == (ROOT / "LICENSE").read_text()
    assert len(list(usr.glob("share/man/man?/*"))) == 3


def test_deb_depends_on_what_it_links_or_loads_and_no_more(deb):
    package, root = deb
    files = [path.read_bytes() for path in root.rglob("*") if path.is_file()]
    named = {
        name.decode()
        for data in files
        if data.startswith(b"\x7fELF")
        for name in re.findall(rb"\0(lib[\w+-]+\.so\.\d+)(?=\0)", data)
    }
    # A GPU's driver and the job's own MPI and CUDA are used if they are there.
    ours_or_the_jobs = re.compile(r"lib(mssample|nvidia-ml|cupti|cuda|mpi)")
    owners = {
        output_of("dpkg-query", "--search", f"*/{name}").partition(":")[0]
        for name in named
        if not ours_or_the_jobs.match(name)
    }
    depends = output_of("dpkg-deb", "--field", package, "Depends").split(",")

    assert "libc6" in owners
    assert {each.split()[0] for each in depends} == owners


def test_unit_example_is_sound(prefix):
    require("systemd-analyze", "--version")
    unit = prefix / "share/doc/mssample/examples/mssample@.service"
    Path("mssample@job.service").write_text(unit.read_text())
    Path("job.service").write_text("[Service]\nExecStart=/bin/sleep 1\n")

    result = run_program("systemd-analyze", "verify", "--man=no", "./mssample@job.service")
    assert (result.returncode, result.stderr) == (0, "")


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    """pip's install from a git URL, where only what is required can be found. Also its output."""
    require("git", "-C", ROOT, "rev-parse", "HEAD")
    folder = tmp_path_factory.mktemp("bare")
    for name in ("msgpack", "msgpack-c", "yaml-0.1", "libzstd"):
        for path in run_program("pkg-config", "--path", name).stdout.split():
            (folder / Path(path).name).symlink_to(path)
    hidden = "-DMSSAMPLE_MPICC=no-mpicc -DMSSAMPLE_CUPTI_INCLUDE=OFF"
    url = f"git+file://{ROOT}"
    return folder / "bin", pip_install(
        folder, url, PKG_CONFIG_LIBDIR=str(folder), CMAKE_ARGS=hidden
    )


def test_pip_installs_from_git_and_runs_the_main_job(bare):
    run_main_job(bare[0] / "mssample", bare[0] / "python")


def test_python_package_under_a_prefix_finds_its_library(prefix):
    python_path = prefix / "lib/python3/dist-packages"
    run_main_job(prefix / "bin/mssample", sys.executable, PYTHONPATH=str(python_path))


@pytest.mark.parametrize("family", FAMILIES)
def test_build_without_mpi_gets_an_adapter_later(bare, family):
    folder, build_output = bare

    assert "No MPI adapter is built" in build_output
    build_adapter(folder / "mssample", family)
    check_measures_mpi(folder / "mssample", family)


@pytest.mark.parametrize(
    ("missing", "arguments"),
    [
        ("CUDA", "--cuda -- true"),
        ("ncurses", "top --pid 1"),
        ("libmicrohttpd", "--listen 127.0.0.1:0 -- true"),
        ("jansson", "import trace.json -o trace.mss"),
        ("SQLite", "cluster ."),
    ],
)
def test_part_that_is_off_says_what_is_missing_at_the_build_and_when_asked_for(
    bare, missing, arguments
):
    folder, build_output = bare
    result = run_program(folder / "mssample", *arguments.split())

    assert re.search(rf"(is|are) off: .*{missing}", build_output)
    assert result.returncode in (1, 125)
    assert len(result.warnings) == 1 and missing in result.warnings[0]


def test_name_is_found_without_libproc2(bare, start, actor_named):
    folder, build_output = bare
    name = f"sought{os.getpid()}"
    target = start(*actor("say ready hold", program=actor_named(name)))
    target.expect("ready")
    output_of(folder / "mssample", "--name", name, "-d", "1ms", "--summary", "s.json")

    assert "is off: libproc2" in build_output
    assert one(read_summary("s.json")["processes"], name=name)["pid"] == target.pid
