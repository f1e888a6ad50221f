"""Samples, wall time and functions as pandas tables."""

from __future__ import annotations

import dataclasses
import difflib
import itertools
import warnings
from collections.abc import Sequence
from ctypes import byref, c_char_p
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Union

from ._library import library
from ._optional import need
from ._results import WallTime

if TYPE_CHECKING:
    import pandas

Names = Union[str, Sequence[str], None]


def _globs(names: Names) -> Sequence[str]:
    return ["*"] if names is None else [names] if isinstance(names, str) else names


def _is_chosen(name: str, globs: Names) -> bool:
    return any(fnmatchcase(name, glob) for glob in _globs(globs))


def _known_names() -> dict[str, set[str]]:
    known: dict[str, set[str]] = {"scope": set(), "metric": set()}
    scope, metric = c_char_p(), c_char_p()
    for index in itertools.count():
        if library.mss_get_metric(index, byref(scope), byref(metric)):
            break
        known["scope"].add((scope.value or b"").decode())
        known["metric"].add((metric.value or b"").decode())
    return known


def _nearest(glob: str, names: set[str]) -> str | None:
    families = {name.partition(".")[0] + ".*" for name in names if "." in name}
    typed = glob.lower()
    if f"{typed}.*" in families:
        return f"{typed}.*"
    endings = sorted(name for name in names if name.endswith(f".{typed}"))
    choices = names | families if "*" in glob else names
    return next(iter(endings or difflib.get_close_matches(typed, choices, 1)), None)


def warn_of_unknown_names(**chosen: Names) -> None:
    known = _known_names()
    for what, globs in chosen.items():
        for glob in _globs(globs):
            if any(fnmatchcase(name, glob) for name in known[what]):
                continue
            nearest = _nearest(glob, known[what])
            hint = f"did you mean {nearest!r}?" if nearest else "`mssample metrics` lists them"
            warnings.warn(f"mssample: no {what} matches {glob!r}; {hint}", stacklevel=3)


def window_to_pandas(window: dict[str, Any], scope: Names, metric: Names) -> pandas.DataFrame:
    pandas, numpy = need("pandas", "to_pandas"), need("numpy", "to_pandas")

    chosen = [
        {"pid": series["id"] if series["scope"] == "process" else None, **series}
        for series in window["series"]
        if _is_chosen(series["scope"], scope) and _is_chosen(series["metric"], metric)
    ]
    labels = pandas.DataFrame(
        chosen, columns=["scope", "id", "uid", "pid", "name", "metric", "unit"]
    ).astype({"id": "int64", "uid": "int64", "pid": "Int64"})
    times = numpy.array(window["time_s"], dtype=float)
    spans = [times[each["first"] :][: len(each["values"])] for each in chosen]
    values = [numpy.array(each["values"], dtype=float) for each in chosen]

    table = labels.take(labels.index.repeat([len(each) for each in values]))
    table.insert(0, "time_s", numpy.concatenate([times[:0], *spans]))
    table["value"] = numpy.concatenate([times[:0], *values])
    return table.sort_values("time_s", kind="stable", ignore_index=True)


def wall_time_to_pandas(rows: list[WallTime]) -> pandas.DataFrame:
    columns = [field.name for field in dataclasses.fields(WallTime)]
    table = need("pandas", "wall_time_to_pandas").DataFrame(map(vars, rows), columns=columns)
    return table.astype({"wall_s": float, "percent": float, "inferred": bool})


def functions_to_pandas(summary: dict[str, Any]) -> pandas.DataFrame:
    rows = [
        {
            **row,
            **function,
            "wall_s": row["wall_s"] * function["percent"] / 100,
            "self_s": row["wall_s"] * function["self_percent"] / 100,
        }
        for row in summary["wall_time"] or []
        for function in row["functions"] or []
    ]
    figures = dict.fromkeys(["wall_s", "self_s", "percent", "self_percent"], "float64")
    columns = [
        "name",
        "file",
        "line",
        "operator",
        "state",
        "on",
        *figures,
        "own",
        "path",
        "library",
    ]
    table = need("pandas", "functions_to_pandas").DataFrame(rows, columns=columns)
    table = table.astype({**figures, "line": "Int64", "own": "bool"})
    return table.sort_values("self_s", ascending=False, kind="stable", ignore_index=True)
