"""A PEP 517 backend that drives CMake. It needs no Python package, so it works offline.

The wheel holds the package with its own copy of the library, and the command as the program that
it is: a Python launcher would change the signals and environment that the job inherits.
"""

from __future__ import annotations

import base64
import hashlib
import io
import os
import re
import shlex
import shutil
import subprocess
import sysconfig
import tarfile
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
PACKAGE = ROOT / "adapters" / "python" / "mssample"
SONAME = "libmssample.so.1"
NEEDS = (
    "It needs a C compiler, CMake, pkg-config, msgpack-c, libyaml and zstd. On Debian:\n"
    "  apt install gcc libc6-dev make cmake pkg-config libmsgpack-dev libyaml-dev libzstd-dev"
)


def _project(pattern: str) -> str:
    found = re.search(rf"project\(mssample\b[^)]*?{pattern}", (ROOT / "CMakeLists.txt").read_text())
    assert found
    return found[1]


VERSION = _project(r"VERSION (\S+)")
DESCRIPTION = _project(r'DESCRIPTION "([^"]*)"')
STEM = f"mssample-{VERSION}"
TAG = "py3-none-" + re.sub(r"[-.]", "_", sysconfig.get_platform())
METADATA = f"""Metadata-Version: 2.1
Name: mssample
Version: {VERSION}
Summary: {DESCRIPTION}
License: MIT
Requires-Python: >=3.9
Classifier: Operating System :: POSIX :: Linux
Classifier: Typing :: Typed
Provides-Extra: pandas
Requires-Dist: pandas; extra == "pandas"
Provides-Extra: notebook
Requires-Dist: pandas; extra == "notebook"
Requires-Dist: matplotlib; extra == "notebook"
""".encode()
DIST_INFO = {
    f"{STEM}.dist-info/METADATA": METADATA,
    f"{STEM}.dist-info/LICENSE": (ROOT / "LICENSE").read_bytes(),
    f"{STEM}.dist-info/WHEEL": (
        f"Wheel-Version: 1.0\nGenerator: mssample_build\nRoot-Is-Purelib: false\nTag: {TAG}\n"
    ).encode(),
}


def _cmake(*arguments: object) -> None:
    if not shutil.which("cmake"):
        raise SystemExit(f"Can't build mssample: cmake is not installed. {NEEDS}")
    if subprocess.run(["cmake", *map(str, arguments)], check=False).returncode:
        raise SystemExit(f"Can't build mssample; the cause is above. {NEEDS}")


def _build_native() -> tuple[bytes, dict[str, bytes]]:
    """The library, and the wheel's files that go outside the package."""
    with tempfile.TemporaryDirectory(prefix="mssample-build-") as scratch:
        build, prefix = Path(scratch, "build"), Path(scratch, "prefix")
        options = [
            "-DMSSAMPLE_TESTS=OFF",
            "-DCMAKE_BUILD_TYPE=Release",
            "-DCMAKE_INSTALL_LIBDIR=lib",
        ]
        options += ["-DCMAKE_C_FLAGS_RELEASE=-O2", *shlex.split(os.environ.get("CMAKE_ARGS", ""))]
        _cmake("-S", ROOT, "-B", build, *options)
        _cmake("--build", build, "--parallel", len(os.sched_getaffinity(0)))
        _cmake("--install", build, "--prefix", prefix, "--strip")

        library = (prefix / "lib" / SONAME).read_bytes()
        files = {f"scripts/{path.name}": path.read_bytes() for path in (prefix / "bin").iterdir()}
        # The adapters look for the library in the folder above theirs.
        adapters = list(prefix.glob("lib/mssample/*"))
        for path in [
            *adapters,
            *[prefix / "lib" / SONAME] * bool(adapters),
            *prefix.glob("share/man/man[15]/*"),
            *prefix.glob("share/bash-completion/completions/*"),
        ]:
            files[f"data/{path.relative_to(prefix)}"] = path.read_bytes()
    return library, {f"{STEM}.data/{name}": data for name, data in files.items()}


def _write_wheel(folder: str, files: dict[str, bytes]) -> str:
    files = {**files, **DIST_INFO}
    record = f"{STEM}.dist-info/RECORD"
    lines = []
    for name, data in files.items():
        digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
        lines.append(f"{name},sha256={digest},{len(data)}\n")
    files[record] = "".join([*lines, f"{record},,\n"]).encode()

    path = Path(folder, f"{STEM}-{TAG}.whl")
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            entry = zipfile.ZipInfo(name)
            entry.external_attr = (0o100755 if data.startswith(b"\x7fELF") else 0o100644) << 16
            wheel.writestr(entry, data, zipfile.ZIP_DEFLATED)
    return path.name


def prepare_metadata_for_build_wheel(
    metadata_directory: str, config_settings: object = None
) -> str:
    for name, data in DIST_INFO.items():
        path = Path(metadata_directory, name)
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(data)
    return f"{STEM}.dist-info"


prepare_metadata_for_build_editable = prepare_metadata_for_build_wheel


def build_wheel(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    library, files = _build_native()
    for path in sorted([*PACKAGE.glob("*.py"), PACKAGE / "py.typed"]):
        files[f"mssample/{path.name}"] = path.read_bytes()
    return _write_wheel(wheel_directory, {**files, f"mssample/{SONAME}": library})


def build_editable(
    wheel_directory: str, config_settings: object = None, metadata_directory: object = None
) -> str:
    library, files = _build_native()
    (PACKAGE / SONAME).unlink(missing_ok=True)  # a running program may have it mapped
    (PACKAGE / SONAME).write_bytes(library)
    return _write_wheel(wheel_directory, {**files, "mssample.pth": bytes(PACKAGE.parent) + b"\n"})


def build_sdist(sdist_directory: str, config_settings: object = None) -> str:
    """The files that git tracks, which are what the build needs."""
    listing = subprocess.run(["git", "ls-files", "-z"], cwd=ROOT, capture_output=True, check=False)
    if not listing.stdout:
        raise SystemExit("Can't make a source archive of mssample: this is not a git checkout")
    path = Path(sdist_directory, f"{STEM}.tar.gz")
    with tarfile.open(path, "w:gz", format=tarfile.PAX_FORMAT) as archive:
        for name in os.fsdecode(listing.stdout).split("\0")[:-1]:
            archive.add(ROOT / name, f"{STEM}/{name}")
        entry = tarfile.TarInfo(f"{STEM}/PKG-INFO")
        entry.size = len(METADATA)
        archive.addfile(entry, io.BytesIO(METADATA))
    return path.name
