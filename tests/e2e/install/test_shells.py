"""--help, man pages and completion, in real shells."""

import contextlib
import re
from pathlib import Path

import pytest

from harness import BUILD, MSSAMPLE, run, run_program
from interface import commands, flags_of
from tmux import Tmux

LOADERS = {
    "bash": ("bash --norc", "source <(mssample completion bash)"),
    "zsh": ("zsh -f", "autoload compinit; compinit -uD; source <(mssample completion zsh)"),
    "fish": ("fish --no-config", "mssample completion fish | source"),
}


@pytest.mark.parametrize("command", ["", *commands()])
def test_help_has_an_example_of_its_command(command):
    result = run(*filter(None, [command]), "--help")
    examples = result.stdout.partition("\nExamples:\n")[2].partition("\n\n")[0]

    assert (result.returncode, result.stderr) == (0, "")
    assert f"mssample {command}" in examples
    assert max(map(len, result.stdout.splitlines())) <= 100


def read_page(path):
    result = run_program("env", "MANWIDTH=200", "LC_ALL=C.UTF-8", "man", "--warnings", "-l", path)
    assert (result.returncode, result.stderr) == (0, "")
    return result.stdout


def test_man_page_has_every_command_and_flag():
    page = read_page(BUILD / "printed/mssample.1")
    sections = dict(re.findall(r"^   (\S+)\n(.*?)(?=^ {0,3}\w)", page, re.MULTILINE | re.DOTALL))

    assert set(sections) == set(commands())
    for command in ["", *commands()]:
        text = sections[command] if command else page.partition("COMMANDS")[0]
        assert [flag for flag in flags_of(command) - {"--help"} if flag not in text] == []


@pytest.mark.parametrize(
    ("name", "line"),
    [("libmssample.3", "int cpu_sampler_start("), ("mssample.yaml.5", "{thread: 'decode-*'}")],
)
def test_other_man_pages_can_be_copied_from(name, line):
    assert line in read_page(BUILD / name)


@pytest.mark.parametrize("shell", LOADERS)
def test_tab_completes_commands_flags_values_and_files(shell, cleanup):
    start, load = LOADERS[shell]
    Path("recorded.mss").touch()
    tmux = cleanup.enter_context(contextlib.closing(Tmux()))
    tmux.keys(f"HOME=$PWD PATH={MSSAMPLE.parent}:$PATH {start}", "Enter")
    tmux.keys(f"{load}; echo lo''aded", "Enter")
    tmux.until("loaded")

    for typed, completed in [
        ("expo", "export"),
        ("mpi", "mpi-adapter"),
        ("export --form", "export --format"),
        ("export --format msg", "export --format msgpack"),
        ("export --state runn", "export --state running"),
        ("--inspect w", "--inspect waits"),
        ("report rec", "report recorded.mss"),
        ("--programs --summ", "--programs --summary"),
        ("-q -o rec", "-q -o recorded.mss"),
    ]:
        tmux.keys("C-u", f"mssample {typed}", "Tab")
        tmux.until(f"mssample {completed}")
