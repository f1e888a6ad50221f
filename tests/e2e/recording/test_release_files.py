"""What each release stored still opens, and its JSON has lost no field. Never write these again.

tests/data/1.0.0   that release's JSON, of the recordings that test_recording_kept.py describes
tests/data/1.1.0   two ranks of a Python job that computes, asks its own TCP server, and sleeps
"""

import contextlib
import sqlite3

import pytest

from harness import ROOT
from outputs import one, strict_json
from recordings import assert_doc_reader_agrees, succeed

DATA = ROOT / "tests/data"
RANKS = ["1.1.0/rank0.mss", "1.1.0/rank1.mss"]
MADE_BY = {
    "1.0.0/summary.json": ["report", "--json", "version1-events.mss"],
    "1.0.0/window.json": ["export", "--format=json", "version1.mss"],
    "1.0.0/cluster.json": ["cluster", "--json", "version1-rank0.mss", "version1-rank1.mss"],
    "1.1.0/summary.json": ["report", "--json", RANKS[0]],
    "1.1.0/window.json": ["export", "--format=json", RANKS[0]],
    "1.1.0/stacks.json": ["stacks", "--json", RANKS[0]],
    "1.1.0/cluster.json": ["cluster", "--json", *RANKS],
}


def kept_and_today(name):
    words = [DATA / word if word.endswith(".mss") else word for word in MADE_BY[name]]
    return strict_json((DATA / name).read_text()), strict_json(succeed(*words).stdout)


def typed_paths(value, path=""):
    if value is not None:
        yield path, float if type(value) is int else type(value)
    for key, item in value.items() if isinstance(value, dict) else []:
        yield from typed_paths(item, f"{path}.{key}")
    for item in value if isinstance(value, list) else []:
        yield from typed_paths(item, f"{path}[]")


@pytest.mark.parametrize("name", MADE_BY)
def test_every_field_is_still_there_with_its_type(name):
    kept, today = kept_and_today(name)

    assert (today["format"], today["version"]) == (kept["format"], kept["version"])
    assert set(typed_paths(kept)) - set(typed_paths(today)) == set()


@pytest.mark.parametrize("release", ["1.0.0", "1.1.0"])
def test_every_series_has_the_values_that_it_had(release):
    kept, today = kept_and_today(f"{release}/window.json")

    assert kept["series"] and today["time_s"] == kept["time_s"]
    for series in kept["series"]:
        found = one(today["series"], uid=series["uid"], metric=series["metric"])
        assert found["values"] == series["values"], series["metric"]


def test_waits_stacks_and_traffic_come_back():
    _, summary = kept_and_today("1.1.0/summary.json")
    row = one(summary["wall_time"], state="queued", operator="main")

    assert row["wall_s"] == 0.593718
    assert (row["functions"][0]["name"], row["functions"][0]["line"]) == ("crunch", 10)
    assert one(summary["network"]["peers"], peer="127.0.0.1:7000")["sent_bytes"] == 5000
    assert_doc_reader_agrees(kept_and_today("1.1.0/window.json")[1], DATA / RANKS[0])


def test_a_database_gives_the_report_that_its_recordings_do():
    with contextlib.closing(sqlite3.connect("job.db")) as database:
        database.executescript((DATA / "1.1.0/cluster.sql").read_text())
    stored = strict_json(succeed("cluster", "--json", "--db", "job.db").stdout)
    _, fresh = kept_and_today("1.1.0/cluster.json")

    assert [row["cpu_s"] for row in stored["ranks"]] == [row["cpu_s"] for row in fresh["ranks"]]
    assert len(stored["ranks"]) == 2 and stored["findings"] == fresh["findings"]
