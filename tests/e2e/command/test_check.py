"""`mssample check`, and the same errors when a run is given the config."""

import os
from pathlib import Path

import pytest

from harness import run

FULL_CONFIG = b"""
interval: 100ms
capacity: 36000
memory_limit: 64MiB
output: run/{rank}.mss
pss: auto
operators:
  - name: decode
    id: 0
    match: {thread: 'decode-*'}
  - name: loader
    match: {process: pt_data_worker}
  - name: 'shard {env:SHARD}'
    match: {cmdline: '*serve.py*', env: 'SHARD=*'}
dumps:
  - {format: json, every: 10s, dir: dumps, keep: 100}
"""
GOOD = {
    "full": FULL_CONFIG,
    "only a comment": b"# nothing yet\n",
    "BOM and CRLF": b"\xef\xbb\xbfinterval: 50ms\r\npss: off\r\n",
    "loose spelling": b"interval:\t100 ms\nmemory_limit: 64mb\ndumps: [{format: JSON}]\n",
}
BAD = {
    "misspelt key": (b"pss: off\nintervl: 1s\n", "2:1:", "interval"),
    "no unit": (b"interval: 100\n", "1:11:", "100ms"),
    "repeated key": (b"pss: off\npss: auto\n", "2:1:", "pss"),
    "unquoted glob": (b"operators:\n- name: a\n  match: {thread: *worker}\n", "3:19:", "quote"),
    "repeated id": (
        b"operators:\n- {name: a, match: {depth: 0}}\n- {name: b, id: 0, match: {depth: 1}}\n",
        "3:",
        "id",
    ),
    "too deep": (b"operators: " + b"[" * 100000, "1:", "32"),
    "too large": (b"# padding\n" * 110000, "", "MiB"),
}


@pytest.mark.parametrize("case", GOOD)
def test_good_config_passes_and_nothing_is_made(case):
    Path("config.yaml").write_bytes(GOOD[case])
    result = run("check", "config.yaml")

    assert (result.returncode, result.warnings) == (0, [])
    assert os.listdir() == ["config.yaml"]


@pytest.mark.parametrize("case", BAD)
def test_bad_config_gets_its_place_and_cause_in_one_line(case):
    text, place, words = BAD[case]
    Path("config.yaml").write_bytes(text)
    checked = run("check", "config.yaml")
    launched = run("-c", "config.yaml", "--", "echo", "started")

    assert checked.returncode == 2
    (line,) = checked.stderr.splitlines()
    assert words in line.partition(f"config.yaml:{place}")[2]
    assert (launched.returncode, launched.stdout, launched.stderr) == (125, "", checked.stderr)


def test_missing_file_is_named():
    result = run("check", "missing.yaml")

    assert result.returncode == 2
    assert "missing.yaml" in result.stderr
