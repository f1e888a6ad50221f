"""The manual stays true."""

import re

import pytest

from harness import ROOT, run
from interface import commands, flags_of

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose_of(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors_of(page):
    """The names that GitHub gives a page's headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose_of(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_page_of_metrics_is_the_table():
    assert (ROOT / "docs" / "metrics.md").read_text() == run("metrics").stdout


def test_every_flag_of_every_command_is_in_the_manual():
    manual = "".join(page.read_text() for page in PAGES)
    flags = set().union(*map(flags_of, ["", *commands()]))

    assert len(commands()) >= 5 and len(flags) >= 25
    assert {flag for flag in flags if not re.search(rf"{flag}\b", manual)} == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors_of(target)):
            broken.append(f"{path}#{anchor}")

    assert broken == []


def test_readme_leads_to_every_page():
    linked = {ROOT / path for path in re.findall(r"\]\(([^)#]+)", PAGES[0].read_text())}

    assert set(PAGES[1:]) - linked == set()
