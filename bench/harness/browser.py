"""Headless Chromium, timing what the viewer's page draws."""

import contextlib
import importlib.util
import os
import shutil
from collections.abc import Iterator
from statistics import median
from typing import Any

from harness.settings import BenchError

FLAGS = """--headless --disable-gpu --no-first-run --disable-background-networking
--disable-component-update --disable-dev-shm-usage --no-proxy-server --window-size=1500,1400"""
# The page draws in animation frames. Reading a pixel makes a canvas do the work that it has queued.
TIME_DRAWINGS = """window.drawings = [];
const request = requestAnimationFrame;
window.requestAnimationFrame = (draw) => request(() => {
    const began = performance.now();
    draw();
    const canvases = document.querySelectorAll("#panels canvas");
    for (const canvas of canvases) canvas.getContext("2d").getImageData(0, 0, 1, 1);
    document.body.offsetHeight;
    if (canvases.length) drawings.push([performance.now(), performance.now() - began]);
});"""
# Gives the drawings once there are some, and no request or drawing has ended for a while.
AWAIT_REST = """const done = arguments[0];
let before = -1;
const timer = setInterval(() => {
    const now = drawings.length + performance.getEntriesByType("resource").length;
    if (drawings.length && now === before) {
        clearInterval(timer);
        done(drawings.splice(0));
    }
    before = now;
}, 300);"""
ZOOMS = 4


class Tab:
    def __init__(self, driver: Any) -> None:
        self.driver = driver
        driver.set_script_timeout(120)
        driver.execute_cdp_cmd("Page.addScriptToEvaluateOnNewDocument", {"source": TIME_DRAWINGS})

    def visit(self, url: str) -> tuple[float, float]:
        """The seconds until the first picture, and those of them that drawing it took."""
        self.driver.get("about:blank")
        self.driver.get(url)
        until_ms, drawing_ms = self.driver.execute_async_script(AWAIT_REST)[0]
        return until_ms / 1000, drawing_ms / 1000

    def zoom(self) -> float:
        """The seconds of the longest drawing that a zoom brings; a median."""
        longest_ms: list[float] = []
        for _ in range(ZOOMS):
            self.driver.execute_script("dispatchEvent(new KeyboardEvent('keydown', {key: '+'}))")
            longest_ms.append(max(ms for _, ms in self.driver.execute_async_script(AWAIT_REST)))
        return median(longest_ms) / 1000


@contextlib.contextmanager
def opened() -> Iterator[Tab]:
    if not shutil.which("chromedriver") or not importlib.util.find_spec("selenium"):
        raise BenchError("needs the packages in tests/packages/viewer.txt")
    webdriver = importlib.import_module("selenium.webdriver")
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in FLAGS.split() + ["--no-sandbox"] * (os.geteuid() == 0):
        options.add_argument(flag)
    service = webdriver.chrome.service.Service(shutil.which("chromedriver"))
    with webdriver.Chrome(service=service, options=options) as driver:
        yield Tab(driver)
