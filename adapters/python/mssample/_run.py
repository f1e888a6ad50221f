"""The queries, which a live sampler and a recording answer alike."""

from __future__ import annotations

import errno
import itertools
import json
import os
import tempfile
import weakref
from ctypes import byref, c_int, c_int64, c_void_p
from datetime import timedelta
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar, Union, cast

from . import _library, _plot, _table
from ._library import check, free, library, take_text
from ._results import Memory, Series, SystemMemory, SystemUtil, Util, WallTime
from ._table import Names
from ._values import FilePath, to_integer, to_ns, to_path, to_text

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Time = Union[int, str, timedelta, None]
R = TypeVar("R")

_EARLIEST, _LATEST = -(1 << 63), (1 << 63) - 1


def _known(figure: float) -> float | None:
    return figure if figure >= 0 else None  # NaN or -1


def _result(kind: type[R], raw: _library.Sized) -> R:
    return kind(**{field[0]: _known(getattr(raw, field[0])) for field in raw._fields_})


def _wall_time(raw: _library.RawWallTime, total_ns: int) -> WallTime:
    return WallTime(
        wall_s=raw.wall_ns / 1e9,
        percent=100 * raw.wall_ns / total_ns,
        state=raw.state.decode(),
        operator=raw.op and raw.op.decode(),
        on=raw.on and raw.on.decode(),
        through=[name.decode() for name in itertools.takewhile(bool, raw.through)],
        inferred=bool(raw.is_inferred),
    )


class Run:
    """Samples to query.

    A window holds the samples with start < time <= end, and is by default all of them. An edge is
    a `now_ns()`, or a time such as "1.5s" from the start of `time_range()`.
    """

    def __init__(self, handle: c_void_p) -> None:
        self._handle = handle
        # Not at exit, when a daemon thread may still be in a query.
        weakref.finalize(self, library.cpu_sampler_close, handle).atexit = False

    def __reduce__(self) -> NoReturn:
        raise TypeError(
            f"a {type(self).__name__} can't be copied or sent to another process; "
            "regions, marks and steps work there without it"
        )

    def _edge(self, time: Time, what: str, default: int) -> int:
        if time is None:
            return default
        if isinstance(time, (str, timedelta)):
            return min(_LATEST, to_ns(time, what) + self.time_range()[0])
        return to_integer(time, f"{what}, unless it is a time such as '1.5s',", _EARLIEST)

    def _window(self, start: Time, end: Time) -> tuple[int, int]:
        return self._edge(start, "start", _EARLIEST), self._edge(end, "end", _LATEST)

    def _operator_id(self, operator: int | str) -> int:
        if isinstance(operator, str):
            return self.find_operator(operator)
        return to_integer(operator, "the operator", bits=32)

    def _entity(self, scope: str, id: int | str) -> tuple[bytes, int]:
        if scope == "operator":
            return b"operator", self._operator_id(id)
        return to_text(scope, "the scope"), to_integer(cast(int, id), "the id", bits=32)

    def summary(self) -> dict[str, Any]:
        """The whole run so far, as `mssample report --json` gives it."""
        text = c_void_p()
        check(library.cpu_sampler_get_summary(self._handle, byref(text)))
        return cast("dict[str, Any]", json.loads(take_text(text)))

    def time_range(self) -> tuple[int, int]:
        """The start and end, as `now_ns()`, of the samples that are kept."""
        start, end = c_int64(), c_int64()
        check(library.cpu_sampler_get_range(self._handle, byref(start), byref(end)))
        return start.value, end.value

    def find_operator(self, name: str) -> int:
        """The id of an operator, however it was made."""
        id = c_int()
        check(library.cpu_sampler_find_op(self._handle, to_text(name, "the name"), byref(id)))
        return id.value

    def operator_util(self, operator: int | str, start: Time = None, end: Time = None) -> Util:
        """The CPU of an operator, given by name or id."""
        return self.util("operator", operator, start, end)

    def util(
        self, scope: str = "tree", id: int | str = 0, start: Time = None, end: Time = None
    ) -> Util:
        """The CPU of the "tree", or of an "operator", "process" or "thread"."""
        raw, entity, window = _library.RawUtil(), self._entity(scope, id), self._window(start, end)
        check(library.cpu_sampler_get_util(self._handle, *entity, *window, byref(raw)))
        return _result(Util, raw)

    def memory(self, pid: int = 0, start: Time = None, end: Time = None) -> Memory:
        """The memory of a process, or by default of the whole tree."""
        raw, window = _library.RawMemory(), self._window(start, end)
        pid = to_integer(pid, "the pid", bits=32)
        check(library.cpu_sampler_get_process_memory(self._handle, pid, *window, byref(raw)))
        return _result(Memory, raw)

    def system_util(self, start: Time = None, end: Time = None) -> SystemUtil:
        """The machine's CPU."""
        raw, window = _library.RawSystemUtil(), self._window(start, end)
        check(library.cpu_sampler_get_system_util(self._handle, *window, byref(raw)))
        return _result(SystemUtil, raw)

    def system_memory(self, start: Time = None, end: Time = None) -> SystemMemory:
        """The machine's memory."""
        raw, window = _library.RawSystemMemory(), self._window(start, end)
        check(library.cpu_sampler_get_system_memory(self._handle, *window, byref(raw)))
        return _result(SystemMemory, raw)

    def series(
        self, scope: str, id: int | str, metric: str, start: Time = None, end: Time = None
    ) -> Series:
        """One metric, sample by sample, as `series("operator", "loader", "cpu.total")`."""
        raw, window = _library.RawSeries(), self._window(start, end)
        which = (*self._entity(scope, id), to_text(metric, "the metric"))
        check(library.cpu_sampler_get_series(self._handle, *which, *window, byref(raw)))
        try:
            values = [_known(value) for value in raw.values[: raw.count]]
            return Series(raw.times_ns[: raw.count], values, raw.unit.decode())
        finally:
            library.mss_series_free(raw)

    def wall_time(self, start: Time = None, end: Time = None) -> list[WallTime] | None:
        """Where the time went, longest first. None if nothing was inspected."""
        first, window = c_void_p(), self._window(start, end)
        status = library.cpu_sampler_get_wall_time(self._handle, *window, byref(first))
        if status == -errno.ENOTSUP:
            return None
        check(status)
        try:
            rows, address = [], first.value
            while address:
                rows.append(_library.RawWallTime.from_address(address))
                address = rows[-1].next
            total_ns = sum(row.wall_ns for row in rows)
            return [_wall_time(row, total_ns) for row in rows]
        finally:
            free(first)

    def save(self, path: FilePath, format: str | None = None) -> None:
        """Writes the kept samples in an export format, or as "summary" or "mss".

        By default the format goes by the path's extension.
        """
        name = None if format is None else to_text(format, "the format")
        status = library.cpu_sampler_save(self._handle, to_path(path, "the path"), name)
        check(status, about_files=True)

    def save_mindspore(self, folder: FilePath, rank: int = 0) -> None:
        """Writes the kept samples to minddata_cpu_utilization_RANK.json in the folder."""
        path, rank = to_path(folder, "the folder"), to_integer(rank, "the rank", bits=32)
        check(library.cpu_sampler_save_mindspore(self._handle, path, rank), about_files=True)

    def _saved(self, format: str) -> str:
        with tempfile.TemporaryDirectory(prefix="mssample-") as folder:
            path = os.path.join(folder, "saved")
            self.save(path, format)
            with open(path, encoding="utf-8") as file:
                return file.read()

    def to_dict(self) -> dict[str, Any]:
        """The kept samples, as `mssample export --format json` gives them."""
        return cast("dict[str, Any]", json.loads(self._saved("json")))

    def to_pandas(self, scope: Names = None, metric: Names = None) -> pandas.DataFrame:
        """The kept samples, with a row for each sample, entity and metric, in time order.

        The columns are time_s, scope, id, uid, pid, name, metric, unit and value.
        `scope` and `metric` are globs, or lists of them, that choose the rows. One that
        matches no name that mssample knows gets a warning.
        """
        _table.warn_of_unknown_names(scope=scope, metric=metric)
        return _table.window_to_pandas(self.to_dict(), scope, metric)

    def wall_time_to_pandas(self, start: Time = None, end: Time = None) -> pandas.DataFrame:
        """`wall_time`, with a row for each WallTime. Empty if nothing was inspected."""
        return _table.wall_time_to_pandas(self.wall_time(start, end) or [])

    def functions_to_pandas(self) -> pandas.DataFrame:
        """The functions of each row of the summary's wall time, the most `self_s` first."""
        return _table.functions_to_pandas(self.summary())

    def plot(self, start: Time = None, end: Time = None) -> Figure:
        """Draws CPU by operator, where the time went, memory, I/O and GPU use, with matplotlib."""
        return _plot.plot(self, *self._window(start, end))

    def _shown(self, format: str) -> str | None:
        return self._saved(format) if self.summary()["samples"] else None

    def _repr_html_(self) -> str | None:
        return self._shown("summary-html")

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text((self._shown("summary-text") or repr(self)).rstrip())


def load(path: FilePath) -> Run:
    """Opens a recording, which may be cut short or still being written."""
    handle = c_void_p()
    check(library.mss_recording_open(to_path(path, "the path"), byref(handle)), about_files=True)
    return Run(handle)
