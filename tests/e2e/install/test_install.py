"""What `cmake --install` leaves, used as another project would use it."""

import re
import shlex
import shutil

import pytest

from harness import BUILD, ROOT, SANITIZED, needed, output_of

plain_build_only = pytest.mark.skipif(SANITIZED, reason="a sanitizer adds symbols and libraries")


@pytest.fixture(scope="module")
def declared(prefix):
    """The functions in the installed header."""
    code = re.sub(r"/\*.*?\*/", "", (prefix / "include/mssample.h").read_text(), flags=re.DOTALL)
    names = set(re.findall(r"\b((?:cpu_sampler|mss)_\w+)\(", code))
    assert "cpu_sampler_get_op_util" in names
    return names


def pkg_config(libdir, *flags):
    path = str(libdir / "pkgconfig")
    return shlex.split(output_of("pkg-config", *flags, "mssample", PKG_CONFIG_PATH=path))


def symbols(*nm_arguments):
    lines = output_of("nm", "--portability", *nm_arguments).splitlines()
    fields = [line.split() for line in lines if not line.endswith(":")]
    return {name.split("@")[0] for name, kind, *_ in fields if kind != "A"}


def test_installed_command_runs_and_has_the_packages_version(prefix, libdir):
    (version,) = pkg_config(libdir, "--modversion")
    assert version in output_of(prefix / "bin/mssample", "--version")


@plain_build_only
@pytest.mark.parametrize("is_static", [False, True], ids=["shared", "static"])
def test_example_builds_with_pkg_config_and_finds_its_busiest_stage(libdir, tmp_path, is_static):
    flags = pkg_config(libdir, "--cflags", "--libs", *["--static"] * is_static)
    if is_static:
        flags[flags.index("-lmssample")] = "-l:libmssample.a"
    program = tmp_path / "pipeline"
    output_of(
        "cc", ROOT / "examples/pipeline.c", "-D_GNU_SOURCE", "-pthread", "-o", program, *flags
    )

    assert ("libmssample" in needed(program)) != is_static
    assert "The busiest stage is decode." in output_of(program, LD_LIBRARY_PATH=str(libdir))


def test_example_in_the_build_finds_its_busiest_stage():
    assert "The busiest stage is decode." in output_of(BUILD / "examples/pipeline")


def test_shared_library_exports_the_header_and_the_symbol_map(libdir, declared):
    mapped = set(re.findall(r"^\s+(\w+);", (ROOT / "api/mssample.map").read_text(), re.MULTILINE))
    assert symbols("--dynamic", "--defined-only", libdir / "libmssample.so") == declared == mapped


@plain_build_only
def test_static_library_exposes_no_internal_name(libdir, declared):
    assert symbols("--extern-only", "--defined-only", libdir / "libmssample.a") == declared


@plain_build_only
def test_shared_library_links_only_libc_msgpack_yaml_and_zstd(libdir):
    allowed = re.compile(r"libc|ld-linux.*|libmsgpack-?c|libyaml-0|libzstd")
    libraries = needed(libdir / "libmssample.so")
    assert "libc" in libraries
    assert [name for name in libraries if not allowed.fullmatch(name)] == []


def test_library_has_no_way_to_exit_print_or_change_its_host(libdir):
    forbidden = {"exit", "_exit", "abort", "signal", "sigaction", "setlocale", "setenv", "chdir"}
    forbidden |= {"umask", "setrlimit", "stdout", "stderr", "printf", "puts", "perror", "fork"}
    imported = symbols("--dynamic", "--undefined-only", libdir / "libmssample.so")
    assert "pthread_create" in imported
    assert imported & forbidden == set()


@plain_build_only
@pytest.mark.parametrize(
    ("compiler", "source", "standard"), [("cc", "use.c", "c99"), ("c++", "use.cc", "c++11")]
)
def test_header_alone_compiles_and_links(libdir, tmp_path, compiler, source, standard):
    if not shutil.which(compiler):
        pytest.skip(f"needs {compiler}")
    (tmp_path / source).write_text(
        "#include <mssample.h>\nint main(void) { return mss_now_ns() <= 0; }\n"
    )
    strict = [f"-std={standard}", "-Wall", "-Wextra", "-pedantic", "-Werror"]
    output_of(compiler, *strict, source, "-o", "use", *pkg_config(libdir, "--cflags", "--libs"))
    output_of(tmp_path / "use", LD_LIBRARY_PATH=str(libdir))
