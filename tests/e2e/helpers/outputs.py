"""Strict readers for summaries and dumps."""

import json
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import msgpack


def _refuse_constant(name):
    raise ValueError(f"{name} is not JSON")


def _unique_keys(pairs):
    result = dict(pairs)
    if len(result) != len(pairs):
        raise ValueError(f"duplicate keys among {[key for key, _ in pairs]}")
    return result


def strict_json(text):
    """Like json.loads, but refuses NaN, infinities, duplicate keys and broken UTF-8."""
    if isinstance(text, bytes):
        text = text.decode()
    return json.loads(text, parse_constant=_refuse_constant, object_pairs_hook=_unique_keys)


def one(rows, **fields):
    """The only row of a summary's list that has these fields."""
    found = [row for row in rows if all(row.get(key) == fields[key] for key in fields)]
    assert len(found) == 1, f"{len(found)} rows have {fields}, among {rows}"
    return found[0]


def read_summary(path):
    summary = strict_json(Path(path).read_bytes())
    assert (summary["format"], summary["version"]) == ("mssample.summary", 1)
    return summary


def read_window(path):
    data = Path(path).read_bytes()
    if Path(path).suffix == ".msgpack":
        window = msgpack.unpackb(data, object_pairs_hook=_unique_keys)
    else:
        window = strict_json(data)
    assert (window["format"], window["version"]) == ("mssample.window", 1)
    return window


def dump_files(folder, suffix="json"):
    return sorted(Path(folder).glob(f"*.{suffix}"))


def read_dumps(folder, suffix="json"):
    """The dumps in a folder, merged."""
    return Timeline([read_window(path) for path in dump_files(folder, suffix)])


class Point(NamedTuple):
    time_s: float
    covered_s: float  # since the sample before; 0 for a run's first
    value: float | None


@dataclass
class Series:
    about: dict  # scope, id, uid, name, metric, unit and so on, from its last window
    points: list[Point] = field(default_factory=list, repr=False)

    @property
    def known(self):
        return [point.value for point in self.points if point.value is not None]

    @property
    def total(self):
        """A rate summed over time: seconds for a percent, bytes for bytes a second."""
        total = sum(point.covered_s * (point.value or 0) for point in self.points)
        return total / 100 if self.about["unit"] == "percent" else total

    def between(self, start_s, end_s):
        return Series(self.about, [p for p in self.points if start_s < p.time_s <= end_s])


class Timeline:
    """Consecutive windows as one. Fails unless they hold each sample once, in order."""

    def __init__(self, windows):
        assert windows, "there are no windows"
        assert len({window["start_unix_ns"] for window in windows}) == 1
        self.start_unix_ns = int(windows[0]["start_unix_ns"])
        self.times = []
        self._series = {}
        for window in windows:
            self._add(window)
        assert all(before < after for before, after in pairwise(self.times))

    def _add(self, window):
        times, previous = window["time_s"], window["previous_time_s"]
        assert not self.times or previous == self.times[-1], "windows overlap or leave a gap"
        self.times += times
        starts = [times[0] if previous is None else previous, *times]
        for series in window["series"]:
            about = {key: series[key] for key in series if key not in ("first", "values")}
            key = (about["scope"], about["uid"], about["metric"])
            merged = self._series.setdefault(key, Series(about))
            merged.about = about
            assert not merged.points or merged.points[-1].time_s < times[0], f"{key} is repeated"
            for index, value in enumerate(series["values"], series["first"]):
                merged.points.append(Point(times[index], times[index] - starts[index], value))

    def select(self, **fields):
        return [
            series
            for series in self._series.values()
            if all(series.about.get(key) == fields[key] for key in fields)
        ]

    def series(self, scope, metric, **fields):
        found = self.select(scope=scope, metric=metric, **fields)
        assert len(found) == 1, f"{len(found)} series of {scope} {metric} have {fields}"
        return found[0]

    def time_of(self, report):
        """When an actor made a report, on this timeline."""
        return (report["unix_ns"] - self.start_unix_ns) / 1e9
