"""The viewer's page in headless Chromium, served and as a file."""

import contextlib
import json
from pathlib import Path

import pytest

from gpus import Driver
from harness import MSSAMPLE, Process, actor, wait_until
from made_up_ranks import working, write
from recordings import config, succeed
from viewing import Browser, Site, busy_recording

HEAT, LANES, MAP = "Processes and threads", "Regions and steps", "Ranks by time"
THREAD_NAME = "</script><hr>"
ARGUMENT = '<!--<script>"><img src=x onerror=document.title=1>'


@pytest.fixture(scope="module")
def chromium():
    with contextlib.closing(Browser()) as opened:
        yield opened


@pytest.fixture
def browser(chromium):
    """Anything left on its console fails the test."""
    yield chromium
    errors = chromium.errors()
    chromium.driver.get("about:blank")
    chromium.errors()
    assert errors == []


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """300 s, with a spike at 200 s."""
    return busy_recording(tmp_path_factory.mktemp("page") / "busy.mss", 3000)


@pytest.fixture(params=["served", "file"])
def url_of(request, start):
    def publish(path):
        if request.param == "served":
            return Site(start(MSSAMPLE, "view", path)).url
        succeed("export", path, "--format", "html", "-o", "page.html")
        return Path("page.html").resolve().as_uri()

    return publish


def period(view):
    return float(view["from"]), float(view["to"])


def test_page_loads_zooms_pans_and_keeps_its_view_in_the_url(browser, url_of, recording):
    url = url_of(recording)
    browser.open(url)
    browser.await_text("#overview", "5 min 0 s")
    browser.await_text(".legend", "30,000 spans")
    assert browser.text(".legend h3").split("\n") == ["CPU", "Memory", "Wait", "I/O", HEAT, LANES]
    assert "limit 200%" in browser.text(".legend")

    browser.drag(0.6, 0.7)
    assert period(browser.await_view(bool)) == pytest.approx((180, 210), abs=0.5)
    browser.await_text("#window", "2 GiB")
    browser.drag(0.5, 0.25, shift=True)
    view = browser.await_view(lambda view: period(view)[0] > 185)
    assert period(view) == pytest.approx((187.5, 217.5), abs=0.5)

    shared = browser.driver.current_url
    browser.driver.back()
    browser.await_text("#window h2", "Whole run")
    browser.open(shared)
    browser.await_text("#window h2", "0:03:07")
    requests = browser.driver.execute_script("return performance.getEntriesByType('resource')")
    assert [each["name"] for each in requests if not each["name"].startswith(url[:20])] == []


def test_spike_of_one_sample_is_drawn_and_has_its_values(browser, url_of, recording):
    url = url_of(recording)
    browser.open(url)
    highest = browser.driver.execute_script(
        """const [canvas] = arguments, width = canvas.width;
        const row = canvas.getContext("2d").getImageData(0, 12, width, 1).data;
        const green = [...Array(width).keys()].filter((x) => row[4 * x + 1] > row[4 * x] + 30);
        return green.map((x) => (x - 200) / (width - 214));""",
        browser.find('[aria-label="Memory"]'),
    )
    assert highest and highest == pytest.approx([2 / 3] * len(highest), abs=0.005)

    browser.open(f"{url}#from=199.9&to=200")
    browser.hover("Memory", 0.75)
    browser.await_text("#tip", "2 GiB")
    browser.hover(HEAT, 0.75, y=22)
    browser.await_text("#tip", "100%")
    assert browser.text("#tip h3") == "read"
    browser.open(f"{url}#from=199.9&to=200&filter=stall")
    browser.hover(LANES, 0.5)
    browser.await_text("#tip", "100 ms")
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
    assert "decode" not in browser.text(".legend, #window")
    browser.press("/nothing\n")
    browser.await_text("#unmatched", "nothing")
    browser.press("?")
    browser.await_text("dialog", "Zoom to the selection")


def test_hostile_names_stay_text(browser, url_of):
    job = actor("name", THREAD_NAME.encode(), "hold")
    script = ["sh", "-c", 'shift; exec "$@"', "sh", ARGUMENT, *job]
    with Process(MSSAMPLE, "-i10ms", "--listen=0", "-o", "run.mss", "--", *script) as process:
        site = Site(process)
        wait_until(lambda: THREAD_NAME in str(site.api("timeline")["rows"]), "the name")
        process.release()
        assert process.wait() == 0
    browser.open(url_of("run.mss"))
    browser.hover(HEAT, 0.5)

    browser.await_text("#tip h3", THREAD_NAME)
    browser.await_text("#window", THREAD_NAME)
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
    assert browser.text("#timeline") == ""


def test_nonsense_in_the_url_gives_the_whole_run(browser, url_of, recording):
    browser.open(url_of(recording) + "#from=9&to=-1&run=7&heat=x&rows=1e99&tail=NaN&theme=%00")

    browser.await_text("#window h2", "Whole run")
    browser.await_text(".legend", "30,000 spans")


def test_live_run_follows_along_and_outlives_its_server(browser, start):
    process = start(MSSAMPLE, "-q", "-i20ms", "--listen=0", "--", *actor("hold"))
    browser.open(Site(process).url + "#tail=0.2")
    browser.await_text("#chips", "live")
    first = wait_until(lambda: browser.text("#window h2"), "the window")

    wait_until(lambda: browser.text("#window h2") != first, "the window to move")
    browser.press("f")
    assert "tail" not in browser.await_view(lambda view: "from" in view)
    assert browser.errors() == []
    process.release()
    assert process.wait() == 0
    browser.press("0")
    browser.await_text("#banners", "no longer answers")
    assert "CPU" in browser.text(".legend h3")
    browser.await_view(lambda view: not view)
    assert all("ERR_CONNECTION_REFUSED" in error for error in browser.errors())


def test_machine_alone_has_its_own_charts(browser, url_of):
    succeed("--system", "-q", "-i10ms", "-d100ms", "-o", "run.mss")
    browser.open(url_of("run.mss"))

    browser.await_text(".legend h3", "Machine's CPU\nMachine's memory")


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
    browser.hover(LANES, 0.5, y=26)

    browser.await_text("#tip", "GPU 0\nstream 7")
    assert (browser.text("#tip h3"), browser.text(".legend h3")) == ("gemm", LANES)


def test_page_shows_the_job_and_opens_any_rank(browser, start):
    ranks = working(25, 90, 25)
    ranks[0].counter("mpi.peer", id=2, size=4096, ms=1)
    write(*ranks)
    browser.open(Site(start(MSSAMPLE, "view", "run")).url)
    browser.await_text("#verdict", "Rank 1")
    assert "Global" in browser.text("#efficiency") and "52%" in browser.text("#efficiency")
    browser.hover(MAP, 0.05, y=30)
    browser.await_text("#tip", "rank 0 on n1")
    assert "In communication\n100%" in browser.text("#tip")
    browser.point("Moved", "Bytes between ranks", 180, 40)
    browser.await_text("#tip", "rank 0 to rank 2")
    assert "4 KiB" in browser.text("#tip")

    for kind in ["Pressed", "Released"]:
        browser.mouse(kind, MAP, 0.5, y=55, button="left", clickCount=1)
    browser.await_text("#chips", "rank 1")
    assert browser.view() == {"run": "1"}
    browser.press("]")
    browser.await_text("#chips", "rank 2")
    browser.await_text(".legend", "20 spans")


def test_page_names_a_missing_rank_and_an_unreadable_file(browser, start):
    write(*working(25, 25, 25))
    Path("run/1.mss").write_text("not a recording\n" * 10)
    browser.open(Site(start(MSSAMPLE, "view", "run")).url + "#run=1")

    browser.await_text("#verdict .banner", "1.mss")
    browser.await_text("#empty", "can't be shown")
    assert browser.text("#rank-count") == "2 ranks"


def test_html_is_a_dump_too(browser):
    dumps = [{"format": "html", "every": "1h", "dir": "dumps"}]
    succeed("-q", "-i10ms", *config(dumps=dumps), "--", "sleep", "0.1")
    browser.open(Path("dumps/mssample-0.html").resolve().as_uri())

    browser.await_text("h1", "sleep 0.1")
    browser.await_text(".legend", "CPU")
