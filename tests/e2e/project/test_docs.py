"""The manual stays true."""

import re

import pytest

from harness import ROOT, run
from interface import commands, flags_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_page_of_metrics_is_the_table():
    assert (ROOT / "docs" / "metrics.md").read_text() == run("metrics").stdout


def test_every_flag_of_every_command_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    flags = set().union(*map(flags_of, ["", *commands()]))

    assert len(commands()) >= 5 and len(flags) >= 25
    assert {flag for flag in flags if not re.search(rf"{flag}\b", manual)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())

    assert [target for target in targets if not (page.parent / target).exists()] == []
