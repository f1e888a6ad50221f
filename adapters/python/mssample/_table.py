"""A window as a pandas table."""

from __future__ import annotations

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING, Any, Union

if TYPE_CHECKING:
    import pandas

Names = Union[str, Sequence[str], None]


def _is_chosen(name: str, globs: Names) -> bool:
    if globs is None:
        return True
    return any(fnmatchcase(name, glob) for glob in ([globs] if isinstance(globs, str) else globs))


def window_to_pandas(window: dict[str, Any], scope: Names, metric: Names) -> pandas.DataFrame:
    try:
        import numpy
        import pandas
    except ImportError as error:
        raise ImportError(f"to_pandas needs pandas, which is not installed: {error}") from None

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
