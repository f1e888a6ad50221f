"""Dependencies between the folders, and between the sampler's sources, point one way."""

import re

import pytest

from harness import ROOT

DATA = {"base", "store", "config", "analysis"}
LIBRARY = DATA | {"emit", "sampler", "recording", "export", "runtime", "api"}
FILES = DATA | {"recording", "export"}
# What each folder may include, apart from itself: a folder, or one header.
LAYERS = {
    "base": set(),
    "emit": {"base", "api/mssample.h"},
    "store": {"base"},
    "config": {"base", "store"},
    "sampler": {"base", "store", "config", "emit"},
    "analysis": {"base", "store", "config"},
    "recording": DATA,
    "export": DATA,
    "runtime": FILES | {"sampler/sampler.h"},
    "api": FILES | {"runtime"},
    "import": FILES,
    "cluster": FILES,
    "viewer": FILES | {"runtime/rings.h", "cluster"},
    "cli": FILES | {"runtime", "api/mssample.h", "import", "cluster", "viewer"},
    "examples": set(),
}
# The other sources that each source may know, through NAME/NAME.h alone.
SOURCES = {
    "host": set(),
    "tasks": {"host", "reader"},
    "reader": {"tasks"},
    "accounts": {"host", "tasks", "cgroup"},
    "perf": {"host", "tasks", "accounts"},
    "events": {"tasks", "operators", "memory"},
    "operators": {"tasks", "reader", "ranks"},
    "ranks": {"tasks", "reader"},
    "commands": {"tasks", "reader"},
    "network": {"host", "tasks", "reader"},
    "waits": {"host", "tasks", "operators", "reader", "cgroup"},
    "cpu": {"host", "tasks", "accounts", "operators", "cgroup"},
    "io": {"tasks", "accounts"},
    "memory": {"host", "tasks", "operators", "reader", "cgroup"},
    "cgroup": {"host", "tasks"},
    "gpus": {"tasks", "operators"},
}
COMMAND_ONLY = re.compile(r"libproc2/|sqlite|jansson|microhttpd|curses")
TABLE = dict(
    re.findall(r"^SOURCE\((\w+), (\w+)\)", (ROOT / "sampler/source_table.h").read_text(), re.M)
)


def matches(folder, pattern):
    """(file, match) for each place in the folder's C."""
    files = sorted((ROOT / folder).rglob("*.[ch]"))
    assert files
    return [
        (str(file.relative_to(ROOT)), found)
        for file in files
        for found in re.findall(pattern, file.read_text(), re.MULTILINE)
    ]


def includes(folder, opening):
    return matches(folder, rf'^\s*#\s*include\s*{opening}([^">]+)')


@pytest.mark.parametrize("folder", LAYERS)
def test_folder_includes_only_the_layers_below_it(folder):
    allowed = LAYERS[folder] | {folder}
    assert [
        (file, header)
        for file, header in includes(folder, '"')
        if not {header, header.split("/")[0]} & allowed or ".." in header
    ] == []


@pytest.mark.parametrize("folder", LAYERS)
def test_angle_brackets_do_not_get_round_the_layers(folder):
    assert [pair for pair in includes(folder, "<") if pair[1].split("/")[0] in LAYERS] == []


@pytest.mark.parametrize("folder", sorted(LIBRARY))
def test_library_uses_none_of_the_commands_dependencies(folder):
    assert [pair for pair in includes(folder, "<") if COMMAND_ONLY.search(pair[1])] == []


def test_every_folder_of_c_has_its_place():
    folders = {file.parent.name for file in ROOT.glob("*/*.c")}
    folders = {folder for folder in folders if not folder.startswith("build")}
    assert folders - {"tests", "bench"} <= set(LAYERS)


@pytest.mark.parametrize("folder", ["cli", "viewer"])
def test_command_reaches_the_sampler_only_through_the_runtime(folder):
    assert matches(folder, r"\bsampler_\w+\(|->sampler\b") == []


def test_each_folder_of_the_sampler_is_a_row_of_its_table():
    folders = {path.name for path in (ROOT / "sampler").iterdir() if path.is_dir()}
    assert folders - {"procfs", "python", "native"} == set(TABLE.values())


@pytest.mark.parametrize("reader", ["python", "native"])
def test_reader_of_stacks_knows_no_source(reader):
    allowed = ("base/", "sampler/procfs/", f"sampler/{reader}/", "sampler/walk.h")
    assert [
        pair for pair in includes(f"sampler/{reader}", '"') if not pair[1].startswith(allowed)
    ] == []


@pytest.mark.parametrize("source", TABLE.values())
def test_source_knows_others_only_through_their_public_headers(source):
    # A source that is not listed may know the tree and the host.
    public = {f"sampler/{name}/{name}.h" for name in SOURCES.get(source, {"host", "tasks"})}
    others = set(TABLE.values()) - {source}
    assert [
        (file, header)
        for file, header in includes(f"sampler/{source}", '"')
        if header.startswith("sampler/") and header.split("/")[1] in others and header not in public
    ] == []


def test_reader_of_native_stacks_stands_alone():
    allowed = ("base/", "sampler/native/", "sampler/procfs/", "sampler/walk.h")
    found = includes("sampler/native", '"')
    assert [(file, header) for file, header in found if not header.startswith(allowed)] == []


@pytest.mark.parametrize("row", TABLE)
def test_only_a_sources_folder_can_reach_its_state_and_parts(row):
    files = {file for file, _ in matches("sampler", rf"\bSOURCE_{row}\b")} - {"sampler/tick.c"}
    assert {file.split("/")[1] for file in files} <= {TABLE[row]}


@pytest.mark.parametrize("source", sorted(set(TABLE.values()) - {"tasks"}))
def test_only_tasks_writes_a_tasks_identity(source):
    field = r"\b(?:process|thread|parent|child|main|tree)->[\w.]+"
    assignment = rf"{field}(?: [-+|&]?= |\+\+|--)|(?:\+\+|--){field}"
    # The looker's files have tasks of their own, and never name the tree's.
    knowing = {
        file for file, _ in matches(f"sampler/{source}", r"struct (?:process|thread|tick)\b")
    }
    assert [pair for pair in matches(f"sampler/{source}", assignment) if pair[0] in knowing] == []
