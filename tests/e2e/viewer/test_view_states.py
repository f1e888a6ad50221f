"""The page while its run, its file or its server changes under it."""

import re
import signal
from pathlib import Path

from harness import MSSAMPLE, actor, run, wait_until
from made_up_ranks import working, write
from recordings import report, succeed
from viewing import Site, busy_recording

# Notes each drawing in which the title and the totals are of different runs.
WATCH_FOR_MIXTURES = """window.mixtures = [];
new MutationObserver(() => {
    const names = document.querySelector('[data-table="Processes"]')?.textContent;
    const [named] = /sleep 0\\.\\d\\d/.exec(names) ?? [];
    if (named && named !== title.textContent) mixtures.push(names);
}).observe(document.body, {childList: true, subtree: true});"""


def await_next_version(browser):
    """After this, the page has long been waiting for the run's end too."""
    browser.await_text("#answer", "sampler:")
    before = browser.text("#answer")
    wait_until(lambda: browser.text("#answer") != before, "the totals to move")


def growing(start, *job):
    process = start(MSSAMPLE, "-q", "-i10ms", "-o", "run.mss", "--", *job)
    wait_until(lambda: run("report", "run.mss", "--from=200ms").returncode == 0, "some samples")
    return process


def test_live_run_is_followed_and_stays_whole_when_it_ends(browser, start):
    job = actor("burn 100 hold exit 3")
    process = start(MSSAMPLE, "-q", "-i20ms", "--listen=0", "-o", "run.mss", "--", *job)
    browser.open(Site(process).url + "#tail=0.2")
    browser.await_state("live")
    await_next_version(browser)
    browser.press("f")
    assert "tail" not in browser.await_view(lambda view: "from" in view)
    browser.press("f")
    browser.await_view(lambda view: "tail" in view)

    process.release()
    assert process.wait() == 3
    browser.await_text("#chips", "exit 3")
    browser.press("0")
    browser.await_view(lambda view: not view)
    summary = report("run.mss")
    assert summary["verdict"] in browser.text("#answer")
    assert "keeps a copy" in browser.text("#banners") and browser.text("#follow") == ""
    browser.await_tip("CPU", 0.01, " ms to ")  # the run's first second is still there
    assert browser.column("Operators") == ["actor"]


def test_zoomed_live_page_sees_sampling_stop_and_the_job_killed(browser, start):
    process = start(MSSAMPLE, "-q", "-i20ms", "-d1s", "--listen=0", "--", *actor("pause raise 9"))
    browser.open(Site(process).url + "#from=0&to=0.01")

    browser.await_state("stopped")
    assert "the command runs on" in browser.text("#banners")
    polls = "return performance.getEntriesByType('resource').length"
    asked = browser.driver.execute_script(polls)
    browser.await_rest()
    wait_until(lambda: browser.driver.execute_script(polls) > asked + 1, "a poll")
    process.resume()
    browser.await_state("killed")
    assert "killed by signal 9" in browser.text("#chips")


def test_growing_recording_ends_under_a_zoomed_page(browser, start):
    process = growing(start, *actor("pause name latecomer burn 200 exit 4"))
    browser.open(Site(start(MSSAMPLE, "view", "run.mss")).url + "#from=0.05&to=0.15")
    browser.await_state("growing")

    process.resume()
    browser.await_text("#chips", "exit 4")
    assert "Not the whole run" not in browser.text("#banners")
    browser.press("0")
    browser.await_view(lambda view: not view)
    assert report("run.mss")["verdict"] in browser.text("#answer")
    assert "latecomer" in browser.column("Operators")


def test_recording_whose_sampler_is_killed_is_unfinished(browser, start):
    process = growing(start, *actor("hold"))
    browser.open(Site(start(MSSAMPLE, "view", "run.mss")).url)
    browser.await_state("growing")

    process.send_signal(signal.SIGKILL)
    browser.await_state("unfinished")
    assert "cut short" in browser.text("#banners")


def test_replaced_file_is_one_new_run_and_new_files_appear(browser, start):
    succeed("-q", "-i10ms", "-o", "run.mss", "--", "sleep", "0.61")
    browser.open(Site(start(MSSAMPLE, "view", ".")).url + "#from=0.05&to=0.55")
    browser.await_text("#tables", "sleep 0.61")
    browser.driver.execute_script(WATCH_FOR_MIXTURES)

    Path("run.mss").unlink()
    browser.await_state("unreadable")
    assert "No such file" in browser.text("#empty")
    succeed("-q", "-i10ms", "-o", "run.mss", "--", "sleep", "0.32")
    busy_recording("another.mss", 10)
    browser.await_state("ended")
    browser.await_text("#tables", "sleep 0.32")
    browser.await_text("#run", "another.mss")
    assert browser.await_view(lambda view: not view) == {}
    assert "was replaced" in browser.text("#banners") and browser.text("h1") == "sleep 0.32"
    assert browser.driver.execute_script("return mixtures") == []


def test_job_that_is_run_again_has_its_own_slow_rank(browser, start):
    write(*working(25, 90, 25))
    browser.open(Site(start(MSSAMPLE, "view", "run")).url)
    browser.await_text("#verdict", "Rank 1")

    write(*working(25, 25, 90, start=5000))
    browser.await_text("#verdict", "Rank 2")


def test_page_says_when_it_is_cut_off_and_catches_up(browser, start, cleanup):
    process = start(MSSAMPLE, "-q", "-i20ms", "--listen=0", "--", *actor("hold"))
    browser.open(Site(process).url)
    browser.await_state("live")
    browser.command("Network.enable")
    cleanup.callback(browser.command, "Network.disable")
    link = {"latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}

    browser.command("Network.emulateNetworkConditions", offline=True, **link)
    browser.await_state("unreachable")
    assert "Trying again" in browser.text("#banners") and "CPU" in browser.text(".legend h3")
    browser.command("Network.emulateNetworkConditions", offline=False, **link)
    browser.await_state("live")
    await_next_version(browser)
    assert "Trying again" not in browser.text("#banners")
    process.send_signal(signal.SIGKILL)
    browser.await_state("unreachable")


def test_server_that_is_frozen_and_then_started_anew(browser, start):
    site = Site(start(MSSAMPLE, "view", busy_recording("run.mss", 10)))
    browser.open(site.url)
    browser.await_rest()

    site.process.send_signal(signal.SIGSTOP)
    browser.await_state("slow")
    site.process.send_signal(signal.SIGKILL)
    site.process.wait()
    start(MSSAMPLE, "view", "run.mss", "--listen", site.address[1])
    browser.await_text("#banners", "changes at each start")
    browser.await_state("refused")
    browser.open("about:blank")
    assert all(re.search("403|net::ERR_", error) for error in browser.errors())
