"""The export formats that the command has."""

import re

from recordings import succeed

RELEASED = {"json", "msgpack", "csv", "jsonl", "perfetto", "prometheus", "mindspore", "html"}


def listed_formats():
    names = re.search(r"one of ([a-z\s]+)", succeed("export", "--help").stdout)[1].split()
    assert set(names) >= RELEASED
    return names


def warning_of(name):
    """What an export in that format says of a recording that has no stacks."""
    no_stacks = "mssample: this recording has no stacks; record with --inspect all\n"
    return no_stacks if name == "folded" else ""
