"""Ten million spans: the first picture against release 1.0.0's, the browser's drawing, and a zoom
against one on a tenth of the run."""

import contextlib
import http.client
import random
import re
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from urllib.parse import urlsplit

from harness import browser, processes, report
from harness.settings import BENCH, INTERVAL_MS, BenchError, Settings

RELEASE = "7141aba"  # 1.0.0
FIRST_PICTURE_MAX, MEMORY_MAX = 1 / 3, 1 / 2  # of the release's
RATIO_MAX = 2
IMMEDIATE_S = 0.1
# A window's share of each recording. One of fewer samples than pixels gets a smaller answer, so the
# close ones are of equal length instead.
SHARES = {
    "the whole run": (1.0, 1.0),
    "a tenth": (0.1, 0.1),
    "a hundredth of the larger": (0.1, 0.01),
    "a ten-thousandth of the larger": (0.001, 0.0001),
}
# What the page asks for on a wide screen.
VIEWS = {
    "cluster": "width=1200&limit=4800",
    "criticality": "width=1200&limit=256&spans=criticality",
}


@dataclass
class Server:
    url: str
    pid: int
    samples: int

    def seconds_for(self, route: str, arguments: str) -> float:
        address = urlsplit(self.url)
        started = time.perf_counter()
        with contextlib.closing(http.client.HTTPConnection(address.netloc)) as connection:
            connection.request("GET", f"/api/{route}?{address.query}&{arguments}")
            reply = connection.getresponse()
            body = reply.read()
        if reply.status != 200:
            raise BenchError(f"{route}: {body.decode()}")
        return time.perf_counter() - started

    def window(self, start: float, share: float) -> str:
        whole_ms = self.samples * INTERVAL_MS
        return f"from={start * whole_ms:.0f}ms&to={(start + share) * whole_ms:.0f}ms"

    def peak_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return 1024 * int(re.findall(r"VmHWM:\s*(\d+)", status)[0])


def build_release(settings: Settings) -> str:
    """It is built once, from the repository's history, and kept in the build folder."""
    folder = settings.build / "release"
    if not (folder / "build/mssample").exists():
        report.progress("building release 1.0.0")
        archive = settings.scratch / "release.tar"
        folder.mkdir(exist_ok=True)
        for command in (
            ["git", "-C", str(BENCH.parent), "archive", "-o", str(archive), RELEASE],
            ["tar", "-C", str(folder), "-xf", str(archive)],
            ["cmake", "-S", str(folder), "-B", str(folder / "build"), "-GNinja"],
            ["ninja", "-C", str(folder / "build"), "mssample"],
        ):
            processes.output_of(command)
    return str(folder / "build/mssample")


def record(settings: Settings, samples: int) -> None:
    report.progress(f"recording {samples:,} samples")
    path = settings.scratch / f"{samples}.mss"
    subprocess.run([*settings.workload("busy_recording"), path, str(samples)], check=True)


@contextlib.contextmanager
def serve(settings: Settings, samples: int, program: str) -> Iterator[Server]:
    command = [program, "view", str(settings.scratch / f"{samples}.mss")]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().strip() if process.stdout else ""
            yield Server(url, process.pid, samples)
        finally:
            process.terminate()


def first_picture(settings: Settings, samples: int) -> None:
    programs = [build_release(settings), settings.mssample]
    visits: list[list[tuple[float, ...]]] = [[], []]
    with browser.opened() as tab:
        for _ in range(settings.rounds):
            for program, own in zip(programs, visits, strict=True):
                with serve(settings, samples, program) as server:
                    picture_s, first_drawing_s = tab.visit(server.url)
                    own.append((picture_s, server.peak_bytes(), first_drawing_s, tab.zoom()))
    old, new = ([median(values) for values in zip(*own, strict=True)] for own in visits)
    figures: list[tuple[str, Callable[[float], str], float | None]] = [
        ("First picture", lambda seconds: f"{seconds:.2f} s", FIRST_PICTURE_MAX),
        ("Server's peak memory", report.mebibytes, MEMORY_MAX),
        ("Drawing the first picture", report.milliseconds, None),
        ("Drawing after a zoom", report.milliseconds, None),
    ]
    report.table(
        [f"{10 * samples:,} spans", "1.0.0", "Now", "Ratio", "Target", "Met"],
        [
            [name, text(before), text(now), f"{now / before:.2f}x"]
            + ([f"at most {most:.2f}x", report.verdict(now <= most * before)] if most else ["", ""])
            for (name, text, most), before, now in zip(figures, old, new, strict=True)
        ],
    )
    report.note(
        f"Median of {settings.rounds} alternating visits by headless Chromium with no GPU, in a "
        "window of 1500 by 1400, each to a new server. The first picture is timed from the start "
        "of the visit until its charts are drawn. A drawing is the page's script, its layout and "
        "the filling of its canvases; after a zoom, it is the longest that the zoom brings."
    )


def describe(settings: Settings, server: Server) -> list[str]:
    recording, page = settings.scratch / f"{server.samples}.mss", settings.scratch / "page.html"
    index_s = server.seconds_for("timeline", VIEWS["cluster"])
    processes.output_of(
        [settings.mssample, "export", str(recording), "--format=html", "-o", str(page)]
    )
    return [
        f"{server.samples:,} samples, {10 * server.samples:,} spans",
        f"{index_s:.2f} s",
        report.mebibytes(server.peak_bytes()),
        report.milliseconds(server.seconds_for("summary", server.window(0.5, 0.1))),
        report.mebibytes(page.stat().st_size),
    ]


def compare(servers: list[Server], view: str, window: str, rounds: int) -> list[str]:
    shares, places = SHARES[window], random.Random(0)
    starts = [places.uniform(0, 1 - max(shares)) for _ in range(rounds)]
    pairs = [
        [
            server.seconds_for("timeline", f"{VIEWS[view]}&{server.window(start, share)}")
            for server, share in zip(servers, shares, strict=True)
        ]
        for start in starts
    ]
    small_s, large_s = (median(times) for times in zip(*pairs, strict=True))
    return [
        f"{window}, {view}",
        report.milliseconds(small_s),
        report.milliseconds(large_s),
        f"{large_s / small_s:.2f}x",
        f"at most {RATIO_MAX}x, and {report.milliseconds(IMMEDIATE_S)}",
        report.verdict(large_s / small_s <= RATIO_MAX and large_s <= IMMEDIATE_S),
    ]


def run(settings: Settings) -> None:
    samples = 100_000 if settings.quick else 1_000_000
    rounds = 10 * settings.rounds + 1
    record(settings, samples // 10)
    record(settings, samples)
    first_picture(settings, samples)
    with (
        serve(settings, samples // 10, settings.mssample) as small,
        serve(settings, samples, settings.mssample) as large,
    ):
        report.table(
            ["Recording", "First look", "Server's memory", "Summary of a tenth", "As html"],
            [describe(settings, server) for server in (small, large)],
        )
        report.table(
            ["Zoom to", "A tenth the size", "Full size", "Ratio", "Target", "Met"],
            [compare([small, large], view, window, rounds) for view in VIEWS for window in SHARES],
        )
    report.note(
        f"Median of {rounds} alternating requests over loopback, each for another window, from "
        "connecting to the last byte. A window 'of the larger' has the same length in both. The "
        "first look builds the index."
    )
