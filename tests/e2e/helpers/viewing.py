"""A client for the viewer's server, and a real browser for its page."""

import http.client
import os
import re
import shutil
from pathlib import Path
from urllib.parse import parse_qs, urlencode, urlsplit

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.utils import is_connectable

from harness import BUILD, TIMEOUT_S, run_program, wait_until
from outputs import strict_json

BROWSER_FLAGS = """--headless --disable-gpu --disable-quic --no-first-run --disable-sync
--disable-background-networking --disable-component-update --disable-dev-shm-usage
--no-proxy-server --remote-debugging-pipe --window-size=1500,1400"""
LOOPBACK = "127.0.0.1"  # a minimal system can't look up localhost
NO_LOOKUPS = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"


def busy_recording(path, samples):
    """bench/inside/busy_recording.c says what is in it."""
    assert run_program(BUILD / "bench" / "busy_recording", path, samples).returncode == 0
    return path


def held_data(path):
    """The copy of a run that an html file holds."""
    pattern = r'<script id="data" type="application/json">(.*?)</script>'
    return strict_json(re.search(pattern, Path(path).read_text(), re.DOTALL)[1])


class Site:
    """What a Process of mssample serves."""

    def __init__(self, process):
        def printed():
            assert process.poll() is None, process.stderr
            return re.search(r"(http://\S+)\n", process.stdout + process.stderr)

        self.process = process
        self.url = wait_until(printed, "the URL")[1]
        parts = urlsplit(self.url)
        self.address = (parts.hostname.replace("localhost", LOOPBACK), parts.port)
        self.token = parse_qs(parts.query)["token"][0]

    def request(self, target, method="GET", body=None, **headers):
        """(status, text)"""
        connection = http.client.HTTPConnection(*self.address, timeout=TIMEOUT_S)
        try:
            connection.request(method, target, body, headers)
            reply = connection.getresponse()
            return reply.status, reply.read().decode()
        finally:
            connection.close()

    def api(self, route, **arguments):
        query = urlencode({"token": self.token} | {k.rstrip("_"): v for k, v in arguments.items()})
        status, text = self.request(f"/api/{route}?{query}")
        assert status == 200, text
        return strict_json(text)


class DriverService(Service):
    @property
    def service_url(self):
        return f"http://{LOOPBACK}:{self.port}"

    def is_connectable(self):
        return is_connectable(self.port, LOOPBACK)


class Browser:
    def __init__(self):
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        for flag in [*BROWSER_FLAGS.split(), NO_LOOKUPS, *as_root]:
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
        self.driver = webdriver.Chrome(
            service=DriverService(shutil.which("chromedriver")), options=options
        )

    def close(self):
        self.driver.quit()

    def open(self, url):
        self.driver.get("about:blank")
        self.driver.get(url)

    def errors(self):
        """What the console has gained since the last call."""
        return [entry["message"] for entry in self.driver.get_log("browser")]

    def find(self, selector):
        found = wait_until(lambda: self.driver.find_elements("css selector", selector), selector)
        return found[0]

    def text(self, selector):
        """Of every visible match."""
        return self.driver.execute_script(
            "return [...document.querySelectorAll(arguments[0])]"
            ".filter((each) => each.checkVisibility()).map((each) => each.innerText).join('\\n')",
            selector,
        )

    def await_text(self, selector, part):
        wait_until(lambda: part in self.text(selector), f"{part!r} in {selector}")

    def view(self):
        """What the URL holds."""
        fragment = urlsplit(self.driver.current_url).fragment
        return {name: value for name, (value,) in parse_qs(fragment).items()}

    def await_rest(self):
        """Until all that the view needs has come, and is drawn."""
        self.find('body[data-loading="false"]')

    def await_view(self, condition):
        wait_until(lambda: condition(self.view()), "the URL to change")
        self.await_rest()
        return self.view()

    def await_state(self, state):
        self.find(f'body[data-state="{state}"]')

    def click(self, selector, text=""):
        """The first match that holds the text. It is one script, since a redraw replaces them."""
        script = """const [selector, text] = arguments;
            const found = [...document.querySelectorAll(selector)]
                .find((each) => each.textContent.includes(text));
            found?.click();
            return Boolean(found);"""
        wait_until(lambda: self.driver.execute_script(script, selector, text), selector)

    def column(self, table, title=None):
        """The texts in a column of a table; by default, in its first."""
        script = """const table = document.querySelector(`[data-table="${arguments[0]}"]`);
            const heads = [...table?.querySelectorAll("th") ?? []].map((each) => each.textContent);
            return [...table?.querySelectorAll("tbody tr") ?? []]
                .map((row) => row.cells[heads.indexOf(arguments[1])].textContent);"""
        return self.driver.execute_script(script, table, title or table)

    def command(self, name, **arguments):
        return self.driver.execute_cdp_cmd(name, arguments)

    def press(self, keys):
        webdriver.ActionChains(self.driver).send_keys(keys).perform()

    def box(self, panel):
        script = """const canvas = document.querySelector(`canvas[aria-label="${arguments[0]}"]`);
            canvas?.scrollIntoView({block: "nearest"});
            return canvas?.getBoundingClientRect();"""
        return wait_until(lambda: self.driver.execute_script(script, panel), panel)

    def point(self, kind, panel, x, y, **more):
        """A mouse event, in pixels from a panel's corner."""
        box = self.box(panel)
        event = {"type": f"mouse{kind}", "x": box["left"] + x, "y": box["top"] + y}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", event | more)

    def mouse(self, kind, panel, share, y=8, **more):
        """The same, at `share` of its time axis."""
        left, right = 200, 14  # the plot's margins
        self.point(kind, panel, left + share * (self.box(panel)["width"] - left - right), y, **more)

    def hover(self, panel, share, y=8):
        self.mouse("Moved", panel, share, y)

    def await_tip(self, panel, share, part, y=8):
        """Panels can move from under the pointer while the rest of a page comes."""

        def shows():
            self.hover(panel, share, y)
            return part in self.text("#tip")

        wait_until(shows, f"{part!r} over {panel}")

    def drag(self, start, end, shift=False):
        held = {"button": "left", "modifiers": 8 if shift else 0}
        self.mouse("Pressed", "CPU", start, clickCount=1, **held)
        self.mouse("Moved", "CPU", end, **held)
        self.mouse("Released", "CPU", end, clickCount=1, **held)
