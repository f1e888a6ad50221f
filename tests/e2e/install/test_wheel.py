"""The manylinux wheel that scripts/package-wheel makes."""

import re
import subprocess
import zipfile

import pytest

from harness import ROOT, SANITIZED, output_of
from mpi_adapters import build_adapter, check_measures_mpi
from outputs import read_summary
from wheels import pip_install

BUNDLE = ROOT / "build-toolchain/x86_64/libraries"
pytestmark = pytest.mark.skipif(
    SANITIZED or not BUNDLE.exists(), reason="needs scripts/install-toolchain, and a plain build"
)

SAMPLED_PYTHON = """
import mssample, os
with mssample.Sampler(interval="10ms"):
    while "libdw" not in open("/proc/self/maps").read():
        os.system("sleep 0.3")
print(open("/proc/self/maps").read())
"""


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    subprocess.run([ROOT / "scripts/package-wheel", folder], check=True)
    (path,) = folder.glob("mssample-*-py3-none-manylinux_2_28_x86_64.whl")
    return path


@pytest.fixture(scope="module")
def venv(wheel, tmp_path_factory):
    folder = tmp_path_factory.mktemp("venv")
    pip_install(folder, wheel)
    return folder


def test_it_has_each_bundled_licence_and_no_library_of_the_builders(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = "\n".join(archive.namelist())
    licensed = set(re.findall(r"dist-info/licenses/bundled/(.+)/copyright", names))

    assert licensed == {path.name for path in (BUNDLE / "licenses").iterdir()}
    assert "mssample.libs" not in names


def test_command_is_the_program_itself_and_loads_what_came_with_it(venv):
    command = venv / "bin/mssample"
    flags = ["--listen", "127.0.0.1:0", "--summary", "s.json"]
    maps = output_of(command, *flags, "--", "sh", "-c", "cat /proc/$PPID/maps")

    assert command.read_bytes().startswith(b"\x7fELF")
    assert read_summary("s.json")["exit_code"] == 0
    assert f"{venv}/libexec/mssample/libmicrohttpd" in maps


def test_python_package_loads_the_libdw_that_came_with_it(venv):
    maps = output_of(venv / "bin/python", "-c", SAMPLED_PYTHON)

    assert re.search(rf"{re.escape(str(venv))}/\S+/libdw", maps)


def test_mpi_works_once_its_adapter_is_built_even_in_a_target_folder(wheel, tmp_path):
    pip_install(tmp_path / "venv", "--target", "target", wheel)
    command = tmp_path / "target/bin/mssample"

    build_adapter(command, "openmpi")
    check_measures_mpi(command, "openmpi")
