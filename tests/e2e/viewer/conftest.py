"""A browser, which the tests of one file share."""

import contextlib
from pathlib import Path

import pytest

from harness import MSSAMPLE
from recordings import succeed
from viewing import Browser, Site


@pytest.fixture(scope="module")
def chromium():
    with contextlib.closing(Browser()) as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    """Anything left on its console fails the test, but for asking a server that has gone."""
    yield chromium
    errors = chromium.errors()
    chromium.driver.get("about:blank")
    chromium.errors()
    assert [error for error in errors if not ("/api/" in error and "net::ERR_" in error)] == []


@pytest.fixture(params=["served", "file"])
def url_of(request, start):
    def publish(path):
        if request.param == "served":
            return Site(start(MSSAMPLE, "view", path)).url
        succeed("export", path, "--format", "html", "-o", "page.html")
        return Path("page.html").resolve().as_uri()

    return publish
