"""A strict reader of Prometheus's text format."""

import re

from harness import run_program

LINE = re.compile(r"([a-z_]+)(?:\{(.*)\})? (\S+)")
LABEL = re.compile(r'([a-z]+)="((?:[^"\\]|\\["\\])*)",?')


def read_metrics(text):
    """[(name, labels, value)]; fails if a series appears twice."""
    rows = []
    for line in text.splitlines():
        if not line.startswith("#"):
            name, labels, value = LINE.fullmatch(line).groups("")
            assert LABEL.sub("", labels) == "", line
            pairs = {key: re.sub(r"\\(.)", r"\1", text) for key, text in LABEL.findall(labels)}
            rows.append((name, pairs, float(value)))
    assert len({(name, *labels.items()) for name, labels, _ in rows}) == len(rows)
    return rows


def value_of(rows, name, **labels):
    (value,) = [row[2] for row in rows if row[0] == name and labels.items() <= row[1].items()]
    return value


def assert_promtool_passes(path):
    with open(path, "rb") as file:
        result = run_program("promtool", "check", "metrics", stdin=file)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
