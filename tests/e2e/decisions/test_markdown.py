"""--markdown, as GitHub's own parser reads it."""

import re
import subprocess
from xml.etree import ElementTree

import pytest

from harness import require, run
from recordings import KEPT, refusal, succeed
from repeats import repeat, steady

NAMES = [
    "a|b",
    r"a\|b\\",
    r"@a\|b\\|c",
    "`a` ``b",
    "`@a``",
    "<img src=x> <!-- a",
    "&amp; &#64;a",
    "*a* __b__ ~~c~~ d_e_",
    "@octocat (@org/team)",
    "#12 GH-12 a/b#1",
    "[a](b) ![c](d) [^1]",
    "http://a.example WWW.a.example",
    "a@b.example",
    ":smile: $x$",
    "a\n\n# b\r",
    "- a",
    "1. a",
    "--- > + [ ]",
]
STRUCTURE = {"div", "h3", "p", "strong", "blockquote", "code"}
STRUCTURE |= {"table", "thead", "tbody", "tr", "th", "td"}
# What GitHub turns into a mention, a reference, an emoji or a formula, anywhere but in code.
LIVE = re.compile(r"@\w|#\d|GH-\d|:\w+:|\$")


@pytest.fixture(scope="module", autouse=True)
def _renderer():
    require("cmark-gfm", "--version")


def render(markdown):
    extensions = ["table", "autolink", "strikethrough", "tasklist", "footnotes"]
    command = ["cmark-gfm", "--unsafe", *(f for name in extensions for f in ("-e", name))]
    html = subprocess.run(command, input=markdown, text=True, capture_output=True, check=True)
    return ElementTree.fromstring(f"<div>{html.stdout}</div>")


def text_of(element):
    return "".join(element.itertext())


def rows_of(page):
    return [[text_of(cell) for cell in row] for row in page.iter("tr")]


def shown(name):
    return name.replace("\n", r"\n").replace("\r", r"\x0d")


def assert_is_inert(page):
    outside = [each.text or "" for each in page.iter() if each.tag != "code"]
    outside += [each.tail or "" for each in page.iter()]
    assert {each.tag for each in page.iter()} <= STRUCTURE
    assert [text for text in outside if LIVE.search(text)] == []


@pytest.mark.parametrize("path", sorted(KEPT.parent.glob("*.mss")), ids=lambda path: path.stem)
def test_markdown_has_every_word_of_the_text_in_order(path):
    page = render(succeed("report", path, "--markdown").stdout)
    words = iter(" ".join(map(text_of, page)).split())

    assert page[0].tag == "h3"
    assert [word for word in succeed("report", path).stdout.split() if word not in words] == []
    assert_is_inert(page)


def test_report_has_real_tables():
    rows = rows_of(render(succeed("report", KEPT, "--markdown").stdout))

    assert [row[:4] for row in rows[:2]] == [
        ["operator", "tasks", "threads", "CPU s"],
        ["decode", "2", "-", "0.30"],
    ]


@pytest.mark.parametrize("name", NAMES)
def test_names_stay_text(name):
    changes = {"rename": {"decode": name}, "command": ["job", name], "notes": [[name, False]]}
    repeat("a.mss", **changes)
    alone = render(succeed("report", "a.mss", "--markdown").stdout)
    both = render(succeed("report", "a.mss", "--compare", "a.mss", "--markdown").stdout)

    assert text_of(alone[0]).startswith(f"job {shown(name)} · ")
    assert shown(name) in map(text_of, alone.iter("p"))
    assert [shown(name), "2"] in [row[:2] for row in rows_of(alone)]
    assert [shown(name), "0.30 s → 0.30 s"] in [row[:2] for row in rows_of(both)]
    assert_is_inert(alone)
    assert_is_inert(both)


def test_comparison_has_the_answer_what_moved_and_the_budgets():
    budgets = ["--fail-if", "change.cpu.total_s > 10%", "--fail-if", "change.wall_s > 10%"]
    result = run("report", steady("@a"), "--compare", steady("b|", 1.2), "--markdown", *budgets)
    page = render(result.stdout)
    rows = {row[0]: row[1:] for row in rows_of(page)}

    assert result.returncode == 3
    assert text_of(page[0]) == "@a → b|" and text_of(page[1]).startswith("Higher: CPU (+20.0%).")
    assert rows["CPU"][-2:] == ["+17.3% to +22.8%", "higher"]
    assert rows["CPU of decode"][-1] == "higher"
    assert rows["change.wall_s > 10%"] == ["held"]
    assert rows["change.cpu.total_s > 10%"][0].startswith("budget broken")
    assert_is_inert(page)


def test_warning_of_the_run_is_in_the_markdown():
    repeat("a.mss", notes=[["the disk is full", True]])

    assert "Warning: the disk is full" in succeed("report", "a.mss", "--markdown").stdout


def test_markdown_and_json_are_refused_together():
    assert "only one" in refusal(2, "report", KEPT, "--markdown", "--json")
