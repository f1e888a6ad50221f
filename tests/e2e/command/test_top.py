"""`mssample top`, under tmux."""

import contextlib
import re
import signal
from pathlib import Path

import psutil
import pytest

from gpus import Driver
from harness import MSSAMPLE, SANITIZED, actor, run, wait_until
from recordings import report, saved
from sampling import Sampling
from tmux import Tmux

KEYS = "q quit"
CLEAN_END = "code 0, modes kept"


@pytest.fixture
def tmux(cleanup):
    return cleanup.enter_context(contextlib.closing(Tmux()))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    """`early` is there only at the start. At the end, `spinner` runs and `hoarder` holds memory."""
    folder = tmp_path_factory.mktemp("top")
    script = actor(
        "name boss fork [ name early say early pause ] wait",
        "fork [ name hoarder touch 48 say ready hold ]",
        "fork [ name pool thread [ name spinner say ready spin ] thread [ name dozer hold ] join ]",
        "wait",
    )
    with Sampling(folder, "-o", folder / "run.mss", "--", *script) as job:
        job.expect("early")
        job.await_samples(6)
        job.resume()
        job.expect_all("ready", 2)
        job.await_samples(20)
        job.send_signal(signal.SIGTERM)
        job.wait()
    return folder / "run.mss"


def rows(screen, section):
    """The words of each line in a section, without the marks of folds."""
    _, _, rest = screen.partition(f" {section} (")
    lines = re.split(r"\n(?:\S|\n)", rest)[0].splitlines()[1:]
    return [re.sub("[▾▸]", "", line).split() for line in lines]


def names(screen, section="processes"):
    return [row[0] for row in rows(screen, section)]


def row_of(screen, name, section="processes"):
    return next((row for row in rows(screen, section) if row[0] == name), [])


def open_before_the_end(tmux, recording, **options):
    tmux.top(recording, **options)
    tmux.until(KEYS)
    # The help comes and goes after both keys, and the line of keys is drawn last.
    tmux.keys("Left", "Left", "?")
    tmux.until(lambda screen: " operators (" not in screen)
    tmux.keys("x")
    return tmux.until(lambda screen: " operators (" in screen and KEYS in screen)


def test_recording_shows_operators_processes_and_threads(tmux, recording):
    screen = open_before_the_end(tmux, recording)
    pids = {each["name"]: each["pid"] for each in report(recording)["processes"]}

    assert {"hoarder", "spinner"} <= set(names(screen, "operators"))
    assert {"boss", "hoarder", "pool", "spinner", "dozer"} == set(names(screen))
    _, pid, threads, cpu, _, _, memory, unit, history, *_ = row_of(screen, "hoarder")
    assert (int(pid), threads, cpu, unit) == (pids["hoarder"], "1", "0%", "MiB")
    assert 48 <= float(memory) < 56
    assert re.fullmatch("[▁-█]+", history)
    assert row_of(screen, "pool")[2] == "3" and "GPU" not in screen
    # A process runs and queues as its busiest thread does.
    assert row_of(screen, "pool")[4:6] == row_of(screen, "spinner")[3:5]
    tmux.keys("q")
    tmux.until(CLEAN_END)


def test_figures_over_the_whole_run_are_those_of_the_report(tmux, recording):
    summary = report(recording)
    tmux.top(recording)
    tmux.until(KEYS)
    tmux.keys(*"-" * 20)
    screen = tmux.until("step 1 h")

    expected = next(each for each in summary["operators"] if each["name"] == "spinner")
    shown = [float(word[:-1]) for word in row_of(screen, "spinner", "operators")[2:5]]
    cpu_percent = 100 * expected["cpu_s"] / summary["wall_s"]
    assert shown == pytest.approx(
        [cpu_percent, expected["run_percent"], expected["queued_percent"]], abs=0.6
    )


def test_recording_shows_who_waits_for_what_and_where_the_time_went(tmux, recording):
    screen = open_before_the_end(tmux, recording)

    assert "waits for" in screen and row_of(screen, "boss")[9] == "child"
    assert row_of(screen, "boss", "operators")[8] == "child"
    assert row_of(screen, "dozer")[6] in ("pipe", "idle")
    tmux.keys("End", *"-" * 20)
    shown = re.match(r"time (\d+)% (\S+) (\S+)", tmux.until("step 1 h").splitlines()[2])
    longest = report(recording)["wall_time"][0]
    assert shown.groups()[1:] == (longest["operator"], longest["state"])
    assert int(shown[1]) == pytest.approx(longest["percent"], abs=0.6)


def test_live_shows_waits_and_a_stall_unless_inspection_is_off(tmux, start):
    target = start(*actor("name boss fork [ name napper say up sleep 600000 ] wait"))
    napper = psutil.Process(target.expect("up")["pid"])
    tmux.top("--pid", target.pid, "-i", "20ms")
    tmux.until(
        lambda screen: (
            "time 100% napper timer" in screen
            and row_of(screen, "boss")[-2:] == ["child", "napper"]
            and row_of(screen, "napper", "operators")[-1:] == ["timer"]
        )
    )
    napper.suspend()
    tmux.until(lambda screen: re.search("stalled for .* napper stopped", screen))
    tmux.keys("q")
    tmux.until(CLEAN_END)
    tmux.top("--pid", target.pid, "--inspect", "off")
    screen = tmux.until(lambda screen: KEYS in screen and row_of(screen, "napper"))
    assert "waits for" not in screen and screen.splitlines()[2] == ""


def test_sorts_and_reverses(tmux, recording):
    open_before_the_end(tmux, recording)
    tmux.keys("t", "m")
    tmux.until(lambda screen: "↓memory" in screen and names(screen)[:1] == ["hoarder"])
    tmux.keys("n")
    tmux.until(lambda screen: names(screen) == ["boss", "hoarder", "pool"])
    tmux.keys("n")
    tmux.until(lambda screen: names(screen) == ["pool", "hoarder", "boss"])


def test_folds_a_section_and_a_process(tmux, recording):
    open_before_the_end(tmux, recording)
    tmux.keys("n", "Enter")
    tmux.until(lambda screen: "▸ operators" in screen and not names(screen, "operators"))
    tmux.keys("NPage", "Enter")  # on pool's last thread
    tmux.until(lambda screen: "▸ pool" in screen and names(screen) == ["boss", "hoarder", "pool"])
    tmux.keys("Enter")
    tmux.until(lambda screen: names(screen)[2:] == ["pool", "dozer", "pool", "spinner"])


def test_filter_finds_a_folded_thread_and_can_be_cleared(tmux, recording):
    open_before_the_end(tmux, recording)
    tmux.keys("t", "/", "DOZq", "BSpace", "Enter")
    tmux.until(lambda screen: "filter: DOZ " in screen and names(screen) == ["pool", "dozer"])
    tmux.keys("/", "C-u", "h*r", "Enter")
    tmux.until(lambda screen: "filter: h*r " in screen and names(screen) == ["hoarder"])
    tmux.keys("/", "zz")
    tmux.until("Nothing matches")
    tmux.keys("Escape")
    tmux.until(lambda screen: KEYS in screen and len(names(screen)) == 3)


def test_scrubs_through_a_recording(tmux, recording):
    assert "early" not in names(open_before_the_end(tmux, recording))
    tmux.keys(*"+" * 8, "Home")
    for _ in range(500):  # on a busy machine, the workload may be slow to start
        screen = tmux.until(KEYS)
        if "early" in names(screen):
            break
        tmux.keys("Right")
        tmux.until(lambda now, before=screen: now != before)
    assert "hoarder" not in names(screen)
    tmux.keys("End")
    tmux.until(lambda screen: "hoarder" in names(screen) and "early" not in names(screen))


def test_live_follows_scrubs_back_through_the_ring_and_outlasts_its_target(tmux, start):
    target = start(*actor("name first say ready pause name second burn 20 hold"))
    target.expect("ready")
    tmux.top("--pid", target.pid, "-i", "20ms", "-o", "kept.mss")
    tmux.until(lambda screen: "live" in screen and names(screen) == ["first"])
    tmux.keys("+", "+", "+")
    target.resume()
    tmux.until(
        lambda screen: names(screen) == ["second"] and "second" in names(screen, "operators")
    )
    tmux.keys("Home", "Left")
    tmux.until(lambda screen: "paused  0 s" in screen and names(screen, "operators") == ["first"])
    tmux.keys("End")
    target.release()
    tmux.until("ended")
    tmux.keys("q")
    tmux.until(CLEAN_END)
    assert report("kept.mss")["complete"]


def test_recording_that_is_being_written_is_followed(tmux, sample):
    job = sample("-o", "run.mss", "--", *actor("name first pause name second burn 20 hold"))
    job.await_samples()
    tmux.top("run.mss")
    tmux.until(lambda screen: "live" in screen and names(screen) == ["first"])
    job.resume()
    job.finish()
    tmux.until(lambda screen: "recording" in screen and names(screen) == ["second"])


def test_cut_recording_says_so(tmux, recording):
    tmux.top(saved(recording.read_bytes()[:-20]))
    tmux.until("cut short")


def test_any_size_is_survived_and_a_small_one_keeps_the_main_columns(tmux, recording):
    whole = open_before_the_end(tmux, recording)
    tmux.resize(40, 7)
    screen = tmux.until(lambda screen: re.search(r"CPU +queued +memory\n", screen))
    assert "operators" in screen
    for size in ((1, 1), (2, 30), (300, 2), (13, 3), (500, 200)):
        tmux.resize(*size)
        tmux.keys("?", "x", "/", "x", "C-u", "Enter")
    tmux.resize(100, 30)
    tmux.until(lambda screen: screen == whole)


@pytest.mark.parametrize(
    ("locale", "wide"), [("C.UTF-8", "日本語\ufffd"), ("C", "????")], ids=["utf8", "ascii"]
)
def test_hostile_names_stay_text(tmux, start, locale, wide):
    hostile = [
        b"\x1b]2;owned\x07",
        b"\x1b[2J%s%n\n",
        "日本語".encode() + b"\xff",
        "a\u202eb".encode(),
    ]
    threads = [part for name in hostile for part in ("thread [ name", name, "say ready hold ]")]
    target = start(*actor(*threads, "join"))
    target.expect_all("ready", len(hostile))
    tmux.resize(140, 30)
    tmux.top("--pid", target.pid, env=f"LC_ALL={locale}")
    expected = [r"\x1b]2;owned\x07", r"\x1b[2J%s%n\n", wide, r"a\u202eb"]
    screen = tmux.until(lambda screen: all(name in names(screen) for name in expected))

    assert "owned" not in tmux.property("pane_title")
    assert screen.isascii() == (locale == "C")
    lines = [line for line in screen.splitlines() if re.match(r" {5}\S", line)]
    ends = {re.search(r" \d+ ", re.sub("[日本語]", "xx", line)).end() for line in lines}
    assert len(ends) == 1


@pytest.mark.parametrize(
    ("how", "code"),
    [("q", 0), ("C-c", 0), ("C-\\", 0), (signal.SIGTERM, 0), (signal.SIGHUP, 0)]
    + [(number, 128 + number) for number in (signal.SIGALRM, signal.SIGABRT, signal.SIGSEGV)],
)
def test_terminal_is_restored(tmux, recording, how, code):
    if SANITIZED and code:
        pytest.skip("a sanitizer has handlers of its own")
    tmux.top(recording)
    tmux.until(KEYS)
    assert (tmux.property("alternate_on"), tmux.property("cursor_flag")) == ("1", "0")
    if isinstance(how, str):
        tmux.keys(how)
    else:
        tmux.top_process().send_signal(how)
    tmux.until(f"code {code}, modes kept")
    flags = [tmux.property(name) for name in ("alternate_on", "cursor_flag", "keypad_cursor_flag")]
    assert flags == ["0", "1", "0"]


def test_suspends_and_resumes(tmux, recording):
    tmux.keys(f"{MSSAMPLE} top {recording}", "Enter")
    tmux.until(KEYS)
    tmux.keys("C-z")
    tmux.until("Stopped")
    assert tmux.property("alternate_on") == "0"
    tmux.resize(90, 20)
    tmux.keys("fg", "Enter")
    tmux.until(lambda screen: screen.splitlines()[-1].startswith(KEYS))
    tmux.keys("?")
    tmux.until("Any key closes")


def test_ends_when_the_terminal_goes(tmux, recording):
    tmux.top(recording, env="setsid -w")  # so that no SIGHUP tells it
    tmux.until(KEYS)
    process = tmux.top_process()
    tmux("new-window", "cat")
    tmux("kill-pane", "-t", ":0")

    def has_ended():
        with contextlib.suppress(psutil.NoSuchProcess):
            return process.status() == psutil.STATUS_ZOMBIE
        return True

    wait_until(has_ended, "top to end")
    tmux.shell = psutil.Process(int(tmux.property("pane_pid")))


@pytest.mark.parametrize(
    ("args", "env", "message"),
    [
        (["--name", "no-such-name"], "", "no process is named 'no-such-name'"),
        (["missing.mss"], "", "missing.mss"),
        (["run.mss"], "TERM=dumb", "can't move its cursor"),
        (["run.mss"], "TERM=no-such", "'no-such' is unknown"),
    ],
)
def test_failure_is_one_line_on_an_untouched_terminal(tmux, recording, args, env, message):
    Path("run.mss").symlink_to(recording)
    tmux.top(*args, env=env)
    assert message in tmux.until("code 1, modes kept")


@pytest.mark.parametrize(
    ("args", "code", "message"),
    [
        (["--pid", "1"], 1, "top needs a terminal"),
        ([], 2, "top needs one of --pid, --name and a recording"),
        (["--pid", "1", "run.mss"], 2, "only one of"),
        (["-i", "1s", "run.mss"], 2, "--interval is for sampling"),
        (["--", "true"], 2, "top runs no command"),
    ],
)
def test_refusals(args, code, message):
    result = run("top", *args)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, result.stdout) == (code, "")
    assert message in line


def test_gpus_have_a_section_and_their_processes_have_columns(tmux, sample):
    driver = Driver()
    script = actor("say ready hold")
    job = sample("--inspect=off", "-o", "gpu.mss", "--", *script, env=driver.env)
    driver.show("percent 30", f"process {job.expect('ready')['pid']} 1073741824 20")
    job.await_value("process", "gpu.utilization", bool)
    job.await_samples(20)
    job.finish()
    screen = open_before_the_end(tmux, "gpu.mss")

    (row,) = rows(screen, "GPUs")
    assert row[0].startswith("GPU-a0000000") and row[1:6] == ["0", "1", "30%", "1.00", "GiB"]
    assert re.search("memory +GPU +GPU mem", screen)
    for section in ("operators", "processes"):
        assert row_of(screen, "actor", section)[-4:-1] == ["20%", "1.00", "GiB"]
    tmux.keys("u", *"-" * 20)
    screen = tmux.until(lambda screen: "step 1 h" in screen and "↓GPU" in screen)
    assert re.search(r"actor .* [1-9]\d?% +1.00 GiB", screen)
