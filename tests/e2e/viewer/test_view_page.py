"""The viewer's page in headless Chromium, served and as a file."""

import json
from pathlib import Path

import pytest
from selenium.webdriver import Keys

from gpus import Driver
from harness import MSSAMPLE, Process, actor, wait_until
from made_up_ranks import Rank, cluster, working, write
from recordings import config, succeed
from viewing import Site, busy_recording

HEAT, LANES, MAP = "Processes and threads", "Regions and steps", "Ranks by time"
THREAD_NAME = "</script><hr>"
ARGUMENT = '<!--<script>"><img src=x onerror=document.title=1>'


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """300 s, with a spike at 200 s."""
    return busy_recording(tmp_path_factory.mktemp("page") / "busy.mss", 3000)


def period(view):
    return float(view["from"]), float(view["to"])


def test_page_loads_zooms_pans_and_keeps_its_view_in_the_url(browser, url_of, recording):
    url = url_of(recording)
    browser.open(url)
    browser.await_text("#answer", "5 min 0 s")
    browser.await_text(".legend", "30,000 spans")
    assert browser.text(".legend h3").split("\n") == ["CPU", "Memory", "Queued", "I/O", HEAT, LANES]
    assert "limit 200%" in browser.text(".legend")

    browser.drag(0.6, 0.7)
    assert period(browser.await_view(bool)) == pytest.approx((180, 210), abs=0.5)
    browser.await_text("#answer", "2 GiB")
    browser.drag(0.5, 0.25, shift=True)
    view = browser.await_view(lambda view: period(view)[0] > 185)
    assert period(view) == pytest.approx((187.5, 217.5), abs=0.5)

    shared = browser.driver.current_url
    browser.driver.back()
    assert period(browser.await_view(lambda view: period(view)[0] < 185))[0] > 179
    browser.driver.back()
    browser.await_view(lambda view: not view)
    assert browser.text("#answer h2") == "Whole run"
    browser.open(shared)
    browser.await_text("#answer h2", "0:03:07")
    requests = browser.driver.execute_script("return performance.getEntriesByType('resource')")
    assert [each["name"] for each in requests if not each["name"].startswith(url[:20])] == []


def test_spike_of_one_sample_is_drawn_and_has_its_values(browser, url_of, recording):
    url = url_of(recording)
    browser.open(url)
    highest = browser.driver.execute_script(
        """const [canvas] = arguments, width = canvas.width;
        const row = canvas.getContext("2d").getImageData(0, 11, width, 1).data;
        const green = [...Array(width).keys()]
            .filter((x) => x >= 200 && row[4 * x + 1] > row[4 * x] + 15);
        return green.map((x) => (x - 200) / (width - 214));""",
        browser.find('[aria-label="Memory"]'),
    )
    assert highest and highest == pytest.approx([2 / 3] * len(highest), abs=0.005)

    browser.open(f"{url}#from=199.9&to=200&heat=cpu.total")
    browser.await_tip("Memory", 0.75, "2 GiB")
    browser.await_tip(HEAT, 0.75, "100%", y=22)
    assert browser.text("#tip h3") == "read"
    browser.open(f"{url}#from=199.9&to=200&filter=stall")
    browser.await_tip(LANES, 0.5, "100 ms")
    assert browser.text("#tip h3") == "stall"


def test_keyboard_does_it_all(browser, url_of, recording):
    browser.open(url_of(recording) + "#theme=light")
    browser.find('[aria-label="CPU"]')
    light = browser.find("body").value_of_css_property("background-color")

    browser.press("+dtc")
    view = browser.await_view(lambda view: "spans" in view)
    assert view == {"from": "105", "to": "255", "spans": "criticality", "theme": "dark"}
    assert browser.find("body").value_of_css_property("background-color") != light
    browser.await_text(".legend", "longest are drawn")
    browser.press("lj")
    browser.await_text("#tip h3", "Memory, 0:0")
    browser.press("/augm\n0")
    assert "from" not in browser.await_view(
        lambda view: view.get("filter") == "augm" and len(view) == 3
    )
    browser.await_text(".legend", "augment")
    assert "decode" not in browser.text(".legend, #tables")
    browser.press("/nothing\n")
    browser.await_text("#unmatched", "nothing")
    browser.press(Keys.ESCAPE)
    assert "filter" not in browser.await_view(lambda view: len(view) == 2)
    browser.driver.execute_script("document.getElementById('spans').focus()")
    browser.press("+")
    browser.await_view(lambda view: "from" in view)
    browser.press("?")
    browser.await_text("dialog", "Zoom to the selection")


def test_back_undoes_each_zoom_and_leaves_the_settings(browser, start, recording):
    browser.open(Site(start(MSSAMPLE, "view", recording)).url + "#theme=light")
    browser.await_rest()
    browser.press("++t/read \n")
    settings = {"theme": "dark", "filter": "read "}
    browser.await_view(lambda view: view == {"from": "112.5", "to": "187.5"} | settings)
    assert browser.column("Operators") == browser.column("Threads") == ["read"]

    browser.driver.back()
    browser.await_view(lambda view: view == {"from": "75", "to": "225"} | settings)
    browser.driver.back()
    browser.await_view(lambda view: view == settings)


def test_another_run_starts_afresh_and_is_listed_by_its_name(browser, start, recording):
    folder = Path("a-long-folder-" * 15)
    folder.mkdir()
    busy_recording(folder / "short.mss", 10)
    site = Site(start(MSSAMPLE, "view", recording, folder))
    browser.open(site.url + "#from=10&to=20&filter=read")
    browser.await_rest()
    browser.press("]")

    assert browser.await_view(lambda view: "run" in view) == {"run": "1"}
    assert browser.driver.execute_script("return run.options[1].text").startswith("short.mss")


def test_fingers_read_pinch_and_pan_on_a_phone(browser, start, recording, cleanup):
    browser.command(
        "Emulation.setDeviceMetricsOverride",
        width=390,
        height=800,
        deviceScaleFactor=1,
        mobile=True,
    )
    browser.command("Emulation.setTouchEmulationEnabled", enabled=True, maxTouchPoints=2)
    cleanup.callback(browser.command, "Emulation.setTouchEmulationEnabled", enabled=False)
    cleanup.callback(browser.command, "Emulation.clearDeviceMetricsOverride")
    browser.open(Site(start(MSSAMPLE, "view", recording)).url)
    browser.await_rest()

    def touch(*stages):
        """Each stage has every finger's x."""
        y = browser.box("CPU")["top"] + 50
        for at, fingers in enumerate([*stages, []]):
            points = [{"x": x, "y": y, "id": finger} for finger, x in enumerate(fingers)]
            kind = "touchEnd" if not fingers else "touchMove" if at else "touchStart"
            browser.command("Input.dispatchTouchEvent", type=kind, touchPoints=points)

    touch([200])
    browser.await_text("#tip", "limit")
    touch([210, 260], [185, 285], [135, 335])
    start_s, end_s = period(browser.await_view(bool))
    assert (start_s + end_s) / 2 == pytest.approx(150, abs=5) and round(end_s - start_s) == 75
    touch([300], [250], [200])
    moved = period(browser.await_view(lambda view: period(view)[0] > start_s + 25))
    assert round(moved[1] - moved[0]) == 75
    sizes = "return [controls.offsetHeight, document.documentElement.scrollWidth]"
    toolbar_height, page_width = browser.driver.execute_script(sizes)
    assert toolbar_height < 800 / 8 and page_width == 390


def test_hostile_names_stay_text(browser, url_of):
    job = actor("name", THREAD_NAME.encode(), "hold")
    script = ["sh", "-c", 'shift; exec "$@"', "sh", ARGUMENT, *job]
    with Process(MSSAMPLE, "-i10ms", "--listen=0", "-o", "run.mss", "--", *script) as process:
        site = Site(process)
        wait_until(lambda: THREAD_NAME in str(site.api("timeline")["rows"]), "the name")
        process.release()
        assert process.wait() == 0
    browser.open(url_of("run.mss"))

    browser.await_text("#tables", THREAD_NAME)
    browser.await_tip(HEAT, 0.5, THREAD_NAME)
    browser.click(".toggle", "report")
    browser.await_text(".printed", THREAD_NAME)
    assert ARGUMENT in browser.text("h1") and ARGUMENT in browser.driver.title
    assert browser.driver.find_elements("css selector", "hr, img") == []


def test_damaged_recording_says_so_and_shows_the_rest(browser, url_of, recording):
    data = recording.read_bytes()
    Path("cut.mss").write_bytes(data[: len(data) // 2])
    browser.open(url_of("cut.mss"))

    browser.await_text("#banners", "cut short")
    browser.await_text(".legend", "spans")
    assert "while sampling" not in browser.text("#banners")


def test_empty_recording_says_so(browser, start):
    Path("empty.mss").touch()
    browser.open(Site(start(MSSAMPLE, "view", "empty.mss")).url)

    browser.await_text("#empty", "empty.mss is empty")
    assert browser.text("#timeline").strip() == ""


def test_nonsense_in_the_url_gives_the_whole_run(browser, url_of, recording):
    browser.open(url_of(recording) + "#from=9&to=-1&run=7&heat=x&rows=1e99&tail=NaN&theme=%00")

    browser.await_text("#answer h2", "Whole run")
    browser.await_text(".legend", "30,000 spans")


def test_machine_alone_has_its_own_charts(browser, url_of):
    succeed("--system", "--per-cpu", "-q", "-i10ms", "-d100ms", "-o", "run.mss")
    browser.open(url_of("run.mss"))

    browser.await_text(".legend h3", "Machine's CPU\nEach CPU\nMachine's memory")
    browser.await_text("#answer", "Its peak memory")
    browser.await_tip("Each CPU", 0.5, "CPU ", y=1)


def test_gpus_get_charts_and_their_processes_heat(browser, start):
    driver = Driver("devices 2")
    process = start(
        MSSAMPLE, "-i20ms", "--listen=0", "--", *actor("say ready hold"), env=driver.env
    )
    site, pid = Site(process), process.expect("ready")["pid"]
    driver.show("devices 2", "1.percent 30", f"1.process {pid} {1 << 30} 30")
    wait_until(lambda: site.api("timeline", heat="gpu.memory")["rows"], "the GPU's process")
    browser.open(site.url + "#heat=gpu.memory&tail=0.02")

    browser.await_text(".legend h3", "CPU\nGPU\nGPU memory\nGPU power")
    browser.await_tip("GPU", 0.9, "GPU 0\n0%\nGPU 1\n30%")
    browser.await_tip("GPU power", 0.9, "113 W")
    browser.await_tip(HEAT, 0.9, "GPU memory\n1 GiB")
    browser.open("about:blank")  # before its server goes


def test_imported_trace_has_lanes_for_threads_and_streams(browser, url_of):
    launch = {"ph": "X", "name": "launch", "pid": 7, "tid": 7, "ts": 0, "dur": 1000}
    kernel = launch | {"name": "gemm", "cat": "kernel", "pid": 0, "ts": 200, "dur": 700}
    events = [launch, kernel | {"args": {"device": 0, "stream": 7}}]
    Path("trace.json").write_text(json.dumps({"traceEvents": events}))
    succeed("import", "trace.json", "-o", "trace.mss")
    browser.open(url_of("trace.mss"))

    browser.await_tip(LANES, 0.5, "GPU 0\nstream 7", y=26)
    assert (browser.text("#tip h3"), browser.text(".legend h3")) == ("gemm", LANES)


def test_page_shows_the_job_and_opens_any_rank(browser, start):
    ranks = working(25, 90, 25)
    ranks[0].counter("mpi.peer", id=2, size=4096, ms=1)
    for start_ms in (100, 400):
        ranks[0].event("kernel", "gemm", start_ms, start_ms + 100, device=3)
    write(*ranks)
    browser.open(Site(start(MSSAMPLE, "view", "run")).url)
    browser.await_text("#verdict", "Rank 1")
    browser.await_rest()
    (region,) = cluster()["regions"]
    assert browser.column("Efficiency", "load balance") == [f"{region['load_balance']:.0%}"]
    assert browser.column("Ranks")[0] == "rank 1"
    assert browser.column("Devices") == ["rank 0, GPU 3"]
    assert "computing" in browser.text("#tables pre")  # the report's own table of devices
    browser.await_tip(MAP, 0.05, "rank 0 on n1", y=30)
    assert "In communication\n100%" in browser.text("#tip")
    browser.point("Moved", "Bytes between ranks", 180, 40)
    browser.await_text("#tip", "rank 0 to rank 2")
    assert "4 KiB" in browser.text("#tip") and "3.91 MiB/s" in browser.text("#tip")

    for kind in ["Pressed", "Released"]:
        browser.mouse(kind, MAP, 0.5, y=80, button="left", clickCount=1)
    browser.await_text("#chips", "rank 1")
    assert browser.view() == {"run": "1"}
    browser.press("]")
    browser.await_text("#chips", "rank 2")
    browser.await_text(".legend", "20 spans")
    browser.click("#verdict .finding")
    browser.await_text("#chips", "rank 1")


def test_odd_rank_among_many_has_its_label(browser, start):
    write(*working(*[90 if rank == 17 else 25 for rank in range(32)]))
    browser.open(Site(start(MSSAMPLE, "view", "run")).url)

    browser.find('#rank-map[aria-description^="rank 17,"]')


def test_rank_of_a_launchers_recording_has_its_own_totals(browser, start):
    job = Rank(-1, 2, path="run/all.mss")
    for rank, work in enumerate([25, 90]):
        job.pid = 200 + rank
        job.add("process", job.pid, 100, rank, 500 * work).works(work)
    write(job)
    browser.open(Site(start(MSSAMPLE, "view", "run")).url)
    browser.click('[data-table="Ranks"] .name', "rank 0")

    assert browser.await_view(bool) == {"filter": "rank 0"}
    assert browser.text("#answer").startswith("Rank 0: Whole run")
    assert browser.text("#answer .tile").startswith("CPU\n250 ms")
    assert browser.column("Processes", "pid") == ["200"]
    assert "20 spans" in browser.text(".legend")


def test_page_names_a_missing_rank_and_an_unreadable_file(browser, start):
    write(*working(25, 25, 25))
    Path("run/1.mss").write_text("not a recording\n" * 10)
    browser.open(Site(start(MSSAMPLE, "view", "run")).url + "#run=1")

    browser.await_text("#verdict .warning", "1.mss")
    browser.await_text("#empty", "can't be shown")
    assert browser.text("#verdict h2") == "The job: 2 ranks"


def test_html_is_a_dump_too(browser):
    dumps = [{"format": "html", "every": "1h", "dir": "dumps"}]
    succeed("-q", "-i10ms", *config(dumps=dumps), "--", "sleep", "0.1")
    browser.open(Path("dumps/mssample-0.html").resolve().as_uri())

    browser.await_text("h1", "sleep 0.1")
    browser.await_text(".legend", "CPU")
