"""From the answer to the line: findings, the flame graph, tasks, hangs and tables, of real jobs."""

import re
import sys
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from harness import MSSAMPLE, Process, wait_until
from recordings import report, succeed
from viewing import Site, held_data

TASKS = "Processes and threads"
HOSTILE = "<img src=x>"
# A thread computes and ends. Then the main thread sleeps, in a function with a hostile name.
TWO_PHASES = f"""import sys, threading, time

def compute():
    while time.thread_time() < 0.3:
        pass

def nap():
    time.sleep(float(sys.argv[1]))

nap.__code__ = nap.__code__.replace(co_name={HOSTILE!r})
worker = threading.Thread(target=compute, name="helper")
worker.start()
worker.join()
nap()
"""
UNREAD_PIPE = """import subprocess
child = subprocess.Popen(["head", "-c", "1000000", "/dev/zero"], stdout=subprocess.PIPE)
child.wait()
"""


def record(folder, name, script, *arguments):
    (folder / "secret-folder").mkdir(exist_ok=True)
    (folder / "secret-folder/job.py").write_text(script)
    job = [sys.executable, folder / "secret-folder/job.py", *arguments]
    return [MSSAMPLE, "-q", "-i20ms", "-o", folder / name, "--", *job]


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """The job with a long nap, and with a short one."""
    folder = tmp_path_factory.mktemp("answer")
    for name, seconds in [("long.mss", "1.5"), ("short.mss", "0.2")]:
        with Process(*record(folder, name, TWO_PHASES, seconds)) as process:
            assert process.wait() == 0
    return folder / "long.mss", folder / "short.mss"


@pytest.fixture(scope="module")
def deadlock(tmp_path_factory):
    folder = tmp_path_factory.mktemp("deadlock")
    with Process(*record(folder, "run.mss", UNREAD_PIPE)) as process:
        wait_until(lambda: "deadlock" in process.stderr, "the deadlock")

        def is_found():
            return any(
                each["kind"] == "deadlock" for each in report(folder / "run.mss")["findings"]
            )

        wait_until(is_found, "its finding")
        process.send_signal(15)
        process.wait()
    return folder / "run.mss"


def boxes(browser):
    return browser.text(".box").split("\n")


def test_page_says_all_that_report_says(browser, url_of, runs):
    browser.open(url_of(runs[0]))
    browser.await_rest()
    summary, said = report(runs[0]), browser.text("#answer")
    text = succeed("report", runs[0]).stdout
    sentences = [" ".join(line.split()) for line in re.findall(r"(?m)^(?:sampler:.*|.*\.)$", text)]

    assert len(sentences) >= 2 and [line for line in sentences if line not in said] == []
    assert summary["verdict"] in said and "timer" in browser.text(".wall-row")
    browser.click(".toggle", "report prints")
    browser.await_text(".printed", text.strip())


def test_click_on_the_answer_goes_to_its_time_its_rows_and_its_code(browser, url_of, runs):
    browser.open(url_of(runs[0]))
    browser.await_rest()
    wall_s = report(runs[0])["wall_s"]
    browser.click(".wall-row", "timer")

    view = browser.await_view(bool)
    assert (view["filter"], view["search"]) == ("operator main", HOSTILE)
    assert 0.8 < float(view["to"]) - float(view["from"]) < wall_s
    assert float(view["from"]) > 0
    browser.await_text("#flame-detail", "secret-folder/job.py:8")
    assert browser.text(".box.sought").startswith(HOSTILE) and "compute" not in str(boxes(browser))
    browser.await_tip(TASKS, 0.5, "timer")
    assert browser.driver.find_elements("css selector", "img") == []

    browser.driver.back()
    browser.await_view(lambda view: not view)


def test_flame_graph_has_modes_colours_and_zoom(browser, start, runs):
    url = Site(start(MSSAMPLE, "view", runs[0])).url
    browser.open(url + "#flame=running")
    browser.await_text(".box", "compute")
    assert "[timer]" not in boxes(browser)
    colors = browser.driver.execute_script(
        """return ["compute", "_bootstrap"].map((name) => [...document.querySelectorAll(".box")]
            .find((box) => box.textContent.startsWith(name)).style.background)
            .concat([...document.querySelectorAll("#flame-legend i")]
                .map((swatch) => swatch.style.background))"""
    )
    assert colors[:2] == colors[2:4]  # your code, and Python's libraries

    browser.click(".box", "compute")
    browser.await_text("#flame-legend", "Zoom out")
    assert "main" not in boxes(browser)
    browser.press("g" + Keys.ARROW_UP)
    assert browser.text("#flame-detail b") == "run"
    browser.press(Keys.ESCAPE)
    wait_until(lambda: "Zoom out" not in browser.text("#flame-legend"), "the whole graph")

    browser.open(url + "#flame=waiting&frames=own")
    browser.await_text(".box", "[timer]")
    assert not any(name.startswith("_wait_for") for name in boxes(browser))


def test_flame_has_the_time_of_folded_stacks_and_follows_a_thread(start, runs):
    site = Site(start(MSSAMPLE, "view", runs[0]))
    window = {"from_": "100ms", "to": "1s"}
    folded = succeed("export", runs[0], "-f", "folded", "--from=100ms", "--to=1s").stdout

    def microseconds(flame, kind):
        return sum(sum(spot["times"][1::2]) for spot in flame["spots"] if spot["kind"] == kind)

    reply = site.api("view", **window)
    total = sum(int(line.rsplit(" ", 1)[1]) for line in folded.splitlines())
    assert microseconds(reply["flame"], "threads") == pytest.approx(total, rel=1e-3)
    assert microseconds(reply["flame"], "wall") <= 1.01e6 * reply["summary"]["wall_s"]

    (helper,) = site.api("timeline", heat="activity", filter="helper")["tasks"]
    picked = microseconds(site.api("view", filter=str(helper["id"]))["flame"], "picked")
    assert 0 < picked / 1e6 < report(runs[0])["wall_s"] - 0.7


def test_two_runs_are_compared(browser, start, runs):
    def change():
        browser.await_text("#flame-legend", "Against")
        names, changes = (browser.column("Functions", title) for title in (None, "change"))
        return changes[names.index(f"{HOSTILE} (job.py)")]

    browser.open(Site(start(MSSAMPLE, "view", *runs)).url + "#compare=1")
    assert re.fullmatch(r"\+(\d[\d.]* s|\d{3} ms)", change())

    for name, path in zip(["long.html", "short.html"], runs, strict=True):
        succeed("export", path, "-o", name)
    browser.open(Path("short.html").resolve().as_uri())
    browser.await_rest()
    browser.find("#compare-file").send_keys(__file__)
    browser.await_text("#flame-failure", "is not a page that mssample exported")
    browser.find("#compare-file").send_keys(str(Path("long.html").resolve()))
    assert change().startswith("\N{MINUS SIGN}")


def test_hang_shows_its_cycle_and_its_stacks(browser, url_of, deadlock):
    browser.open(url_of(deadlock))
    browser.await_rest()

    assert browser.text(".hung b").split("\n") == ["main", "head"]
    assert "back to main" in browser.text(".cycle")
    assert browser.text(".hung code.own") == "<module> (job.py:3)"
    wait_until(lambda: browser.hover(TASKS, 0.9, 25) or "head" in browser.text("#tip"), "its row")
    assert re.search("(deadlock|pipe): main", browser.text("#tip"))

    browser.click(".finding", "deadlocked")
    view = browser.await_view(bool)
    assert view["search"] == "<module>" and float(view["from"]) > 0 and "filter" not in view
    browser.await_text("#flame-detail", "job.py:3")


def test_redacted_file_keeps_the_code_and_drops_arguments_and_folders(deadlock):
    succeed("export", deadlock, "-o", "plain.html")
    succeed("export", deadlock, "--redact", "-o", "redacted.html")
    plain, redacted = (str(held_data(f"{name}.html")) for name in ["plain", "redacted"])
    private = ["secret-folder", "/dev/zero", str(Path(sys.executable).parent) + "/", "/lib/"]

    assert all(word in plain for word in private)
    assert [word for word in private if word in redacted] == []
    assert "job.py" in redacted and held_data("redacted.html")["report"]["hang"]["groups"]


def test_build_reads_as_its_commands_and_tables_sort_filter_and_open(browser, url_of):
    quick = [f"0.3{number}" for number in range(9)]
    Path("Makefile").write_text(f"all: 0.9 {' '.join(quick)}\n0.%:\n\t@sleep $@\n")
    succeed("-q", "-i10ms", "-o", "run.mss", "--", "make", "-j4")
    summary = report("run.mss")
    (slowest,) = [row for row in summary["processes"] if row["command"] == ["sleep", "0.9"]]
    browser.open(url_of("run.mss"))
    browser.await_rest()
    middle = (slowest["start_s"] + slowest["end_s"]) / 2 / summary["wall_s"]

    def tips():
        return [
            browser.hover("Commands", middle, 8 + 18 * at) or browser.text("#tip h3")
            for at in range(5)
        ]

    assert tips()[0] == "make -j4" and "sleep 0.9" in tips()
    assert len(browser.column("Processes")) == 8 and "sleep 0.9" in browser.column("Processes")
    browser.click('[data-table="Processes"] .toggle')
    browser.click('[data-table="Processes"] .sort', "pid")
    pids = sorted((str(row["pid"]) for row in summary["processes"]), key=int, reverse=True)
    wait_until(lambda: browser.column("Processes", "pid") == pids, "all rows, by pid")

    browser.press(f"/{slowest['pid']} \n")
    browser.await_view(lambda view: view.get("filter") == f"{slowest['pid']} ")
    assert (browser.column("Processes"), browser.column("Operators")) == (["sleep 0.9"], ["sleep"])
    assert re.search(r"\b1 command\b", browser.text(".legend"))
