"""A task may call itself anything. Every output stays valid, and the name stays text."""

import re

from harness import actor
from outputs import one, read_dumps
from sampling import cpu_close_to

ODD_NAMES = [
    'say "hi" \\n',
    "\x1b[2J\x1b]0;x\x07",
    "<script>",
    "=1+1",
    "%s%n",
    "a\tb\rc",
    "\x9b31m",
]


def test_name_that_imitates_a_stat_line_is_kept_whole(sample):
    name = "a) R 1 (\nb"
    job = sample("--", *actor("fork [ name", name.encode(), "burn 150 say odd hold ] wait"))
    odd = job.sample_at("odd")
    row = one(job.finish()["processes"], pid=odd["pid"])

    assert (row["name"], row["ppid"]) == (name, odd["ppid"])
    assert row["cpu_s"] == cpu_close_to(odd["process_cpu_s"])
    series = job.timeline().series("process", "cpu.total", id=odd["pid"], name=name)
    assert series.total == cpu_close_to(odd["process_cpu_s"])


def test_odd_names_survive_in_every_output(sample, tmp_path):
    names = [name.encode() for name in [*ODD_NAMES, "x数数数数数"]] + [b"bad\xff\xc0byte"]
    script = [word for n in names for word in ("thread [ name", n, "burn 10 say named hold ]")]
    dumps = [{"format": kind, "every": "20ms", "dir": "dumps"} for kind in ("json", "msgpack")]
    job = sample("--", *actor(*script, "join"), folder=tmp_path, config={"dumps": dumps})
    job.sample_at("named", count=len(names))
    summary = job.finish()

    in_summary = {row["name"] for row in summary["threads"]}
    assert in_summary >= set(ODD_NAMES)
    assert any(name.startswith("x数数数数") for name in in_summary)
    assert any(re.fullmatch("bad.*byte", name) for name in in_summary)
    for suffix in ("json", "msgpack"):
        threads = read_dumps("dumps", suffix).select(scope="thread")
        assert {series.about["name"] for series in threads} == in_summary
    assert "<script>" in job.stderr
    # Bytes that are not UTF-8 were decoded as surrogates.
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\udc80-\udcff]", job.stderr)


def test_odd_arguments_survive_in_the_summary(sample):
    job = sample("--", "true", *ODD_NAMES, "", b"\xff")
    command = job.finish()["command"]

    assert command[:-1] == ["true", *ODD_NAMES, ""]
    assert not re.search("[\x00-\x09\x0b-\x1f\x7f-\x9f\udc80-\udcff]", job.stderr)
