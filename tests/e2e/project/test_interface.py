"""What was released keeps its name, type and place."""

import re
import struct
from pathlib import Path

import pytest

import interface
from harness import ROOT, SANITIZED, run

EXAMPLE = ROOT / "examples/sampler.yaml"


@pytest.fixture(scope="module")
def current():
    if SANITIZED or struct.calcsize("P") != 8:
        pytest.skip("the record is of a plain 64-bit build")
    return interface.current()


def test_nothing_that_was_released_has_changed(current):
    assert sorted(interface.recorded() - current) == []


def test_all_that_is_new_is_on_record(current):
    assert sorted(current - interface.recorded()) == [], (
        "run tests/e2e/helpers/interface.py to add it"
    )


def test_example_config_has_every_key_and_holds_with_them_all_on():
    whole = re.sub(r"^#(\w+:)", r"\1", EXAMPLE.read_text(), flags=re.MULTILINE)
    Path("whole.yaml").write_text(whole)

    assert set(re.findall(r"^(\w+):", whole, re.MULTILINE)) == interface.config_keys()
    assert [run("check", path).returncode for path in (EXAMPLE, "whole.yaml")] == [0, 0]
