"""What `--format html` holds, and what it costs to make."""

import json
import random
import socket
from itertools import pairwise
from pathlib import Path

import pytest

from harness import GIB, MIB, MSSAMPLE, SANITIZED, run_program
from outputs import one
from recordings import KEPT, SAMPLES, Frame, export, join, report, saved, split, succeed
from viewing import busy_recording, held_data

SHORT, LONG = 30_000, 90_000


@pytest.fixture(scope="module")
def pages(tmp_path_factory):
    """For each count of samples, the page and the most memory that making it took."""
    folder, made = tmp_path_factory.mktemp("file"), {}
    for samples in (8000, SHORT, LONG):
        path = busy_recording(folder / f"{samples}.mss", samples)
        page = path.with_suffix(".html")
        result = run_program("/usr/bin/time", "-f", "%M", MSSAMPLE, "export", path, "-o", page)
        made[samples] = page, int(result.stderr) * 1024
    return made


def test_file_does_not_grow_with_the_run(pages):
    timeline = held_data(pages[LONG][0])["timeline"]

    assert pages[LONG][0].stat().st_size < 1.2 * pages[8000][0].stat().st_size < 3 * MIB
    assert (timeline["samples"], timeline["spans"]) == (LONG + 1, 10 * LONG)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer holds on to freed memory")
def test_memory_does_not_grow_with_the_run(pages):
    assert pages[LONG][1] < pages[SHORT][1] + 8 * MIB


def test_columns_of_a_long_run_are_exact(pages):
    page = pages[LONG][0]
    timeline = held_data(page)["timeline"]
    window = export(page.with_suffix(".mss"), "--scope", "tree", "--metric", "cpu.total")
    values, series = (
        window["series"][0]["values"],
        one(timeline["series"], scope="tree", metric="cpu.total"),
    )
    ends = [round(10 * edge) + 1 for edge in timeline["edges_s"]]

    assert len(ends) > 1900
    for column, (first, end) in enumerate(pairwise(ends)):
        own = values[first:end]
        assert (series["min"][column], series["max"][column]) == (min(own), max(own))
        assert series["mean"][column] == pytest.approx(sum(own) / len(own), abs=0.02)
    assert max(one(timeline["series"], metric="memory.needed")["max"]) >= 2 * GIB


def test_spans_of_a_long_run_add_up(pages):
    data = held_data(pages[LONG][0])
    merged, longest = (
        [span for lane in part["lanes"] for span in lane["spans"]]
        for part in (data["timeline"], data["timeline"]["longest"])
    )
    regions = data["summary"]["regions"]

    assert sum(span[4] for span in merged) == 10 * LONG
    assert sum(span[2] for span in merged) == pytest.approx(sum(r["wall_s"] for r in regions))
    assert len(longest) == 256 and {span[4] for span in longest} == {1}
    assert [span[1] - span[0] for span in longest] == pytest.approx([span[3] for span in longest])
    assert max(longest, key=lambda span: span[3])[1::5] == [LONG / 15, "stall"]


def test_rows_are_the_busiest_of_many_tasks_that_came_and_went():
    count, length, interval_ns = 200, 100, 100_000_000
    frames = split(KEPT)[:1]
    cpu = [metric["name"] for metric in frames[0].payload["metrics"]].index("cpu.total")
    loads = random.Random(1).sample(range(1, count + 1), count)
    for index, load in enumerate(loads):
        first, uid = index * length, 100 + index
        payload = {
            "first": first,
            "times": [first * interval_ns] + [interval_ns] * (length - 1),
            "entities": [[uid, "thread", uid, 6, f"t{load}", first + 3, first + 12]],
            "columns": [[uid, cpu, 3, 0, *[100 * load] * 10]],
        }
        times = payload["times"]
        frames.append(Frame(SAMPLES, max(-1, times[0] - interval_ns), sum(times), payload))
    succeed("export", saved(join(frames)), "-o", "page.html")
    timeline = held_data("page.html")["timeline"]

    names = [row["name"] for row in timeline["rows"] if row["metric"] == "cpu.total"]
    assert names == [f"t{load}" for load in range(count, count - 48, -1)]
    assert timeline["rows_left_out"] == count - 48


def test_redacted_file_has_no_argument_host_or_path():
    Path("secret-folder").mkdir()
    Path("secret-folder/job").symlink_to("/bin/sh")
    succeed("-q", "-o", "run.mss", "--", "secret-folder/job", "-c", ":", "--secret-flag")
    succeed("export", "run.mss", "--format=html", "-o", "plain.html")
    succeed("export", "run.mss", "--format=html", "--redact", "-o", "redacted.html")
    plain, redacted = (held_data(f"{name}.html")["summary"] for name in ["plain", "redacted"])

    assert (
        plain["command"] == report("run.mss")["command"] and plain["host"] == socket.gethostname()
    )
    assert (redacted["command"], redacted["host"] or None) == (["job"], None)
    assert "secret-" not in Path("redacted.html").read_text()


def test_redacted_import_does_not_have_its_files_name():
    event = {"ph": "X", "name": "launch", "pid": 7, "tid": 7, "ts": 0, "dur": 1000}
    Path("secret-host_7.json").write_text(json.dumps({"traceEvents": [event]}))
    succeed("import", "secret-host_7.json", "-o", "trace.mss")

    assert "secret-host" in succeed("export", "trace.mss", "-f", "html").stdout
    assert "secret-host" not in succeed("export", "trace.mss", "-f", "html", "--redact").stdout
