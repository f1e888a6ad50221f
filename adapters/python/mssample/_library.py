"""Finds libmssample, and declares what mssample.h does."""

from __future__ import annotations

import ctypes
import errno
import os
import sys
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_int64, c_size_t, c_void_p
from pathlib import Path
from typing import Any

from ._errors import BadValueError, Error, MissingFileError, NoDataError, NotFoundError

SONAME = "libmssample.so.1"


class Sized(ctypes.Structure):
    _fields_: Sequence[tuple[str, Any]] = (("size", c_size_t),)

    def __init__(self, **fields: object) -> None:
        super().__init__(size=ctypes.sizeof(self), **fields)


def _fields(kind: Any, names: str) -> list[tuple[str, Any]]:
    return [(name, kind) for name in names.split()]


class Options(Sized):
    _fields_ = (
        *_fields(c_int64, "interval_ns pid capacity"),
        ("config_path", c_char_p),
        ("memory_limit", c_int64),
        *_fields(c_char_p, "output proc_root inspect inspect_default"),
    )


class RawUtil(Sized):
    _fields_ = (
        *_fields(c_double, "user_percent system_percent total_percent wait_percent"),
        *_fields(c_int64, "covered_ns samples"),
    )


class RawSystemUtil(Sized):
    _fields_ = (
        *_fields(c_double, "user_percent system_percent total_percent"),
        *_fields(c_double, "iowait_percent idle_percent steal_percent"),
        *_fields(c_int64, "covered_ns samples"),
    )


class RawSystemMemory(Sized):
    _fields_ = _fields(c_int64, "total_bytes available_bytes used_bytes peak_used_bytes")


class RawMemory(Sized):
    _fields_ = _fields(c_int64, "vss_bytes rss_bytes pss_bytes private_bytes swap_bytes peak_bytes")


class RawMpiRegion(Sized):
    _fields_ = _fields(c_int64, "count elapsed_ns useful_ns mpi_ns mpi_calls")


class RawSeries(Sized):
    _fields_ = (
        ("count", c_size_t),
        ("times_ns", POINTER(c_int64)),
        ("values", POINTER(c_double)),
        ("unit", c_char_p),
    )


class RawWallTime(ctypes.Structure):
    _fields_ = (
        ("next", c_void_p),
        ("wall_ns", c_int64),
        *_fields(c_char_p, "state op on"),
        ("through", POINTER(c_char_p)),
        ("is_inferred", c_int),
    )


_HANDLE = _OUT = c_void_p
_WINDOW = (c_int64, c_int64)
_CALLS: dict[str, tuple[Any, ...]] = {
    "mss_parse_time": (c_char_p, _OUT),
    "mss_parse_size": (c_char_p, _OUT),
    "mss_recording_open": (c_char_p, _OUT),
    "mss_get_metric": (c_int, _OUT, _OUT),
    "mss_series_free": (POINTER(RawSeries),),
    "cpu_sampler_open": (POINTER(Options), _OUT),
    "cpu_sampler_close": (_HANDLE,),
    "cpu_sampler_start": (_HANDLE,),
    "cpu_sampler_stop": (_HANDLE,),
    "cpu_sampler_finish": (_HANDLE,),
    "cpu_sampler_sample_now": (_HANDLE,),
    "cpu_sampler_set_interval": (_HANDLE, c_int64),
    "cpu_sampler_clear": (_HANDLE,),
    "cpu_sampler_add_op": (_HANDLE, c_int, c_char_p),
    "cpu_sampler_op_add_thread": (_HANDLE, c_int, c_int),
    "cpu_sampler_op_add_process": (_HANDLE, c_int, c_int),
    "cpu_sampler_op_remove_thread": (_HANDLE, c_int),
    "cpu_sampler_op_remove_process": (_HANDLE, c_int),
    "cpu_sampler_find_op": (_HANDLE, c_char_p, _OUT),
    "cpu_sampler_get_util": (_HANDLE, c_char_p, c_int, *_WINDOW, _OUT),
    "cpu_sampler_get_system_util": (_HANDLE, *_WINDOW, _OUT),
    "cpu_sampler_get_system_memory": (_HANDLE, *_WINDOW, _OUT),
    "cpu_sampler_get_process_memory": (_HANDLE, c_int, *_WINDOW, _OUT),
    "cpu_sampler_get_series": (_HANDLE, c_char_p, c_int, c_char_p, *_WINDOW, _OUT),
    "cpu_sampler_get_wall_time": (_HANDLE, *_WINDOW, _OUT),
    "cpu_sampler_get_range": (_HANDLE, _OUT, _OUT),
    "cpu_sampler_get_summary": (_HANDLE, _OUT),
    "cpu_sampler_get_events_env": (_HANDLE, _OUT),
    "cpu_sampler_save": (_HANDLE, c_char_p, c_char_p),
    "cpu_sampler_save_mindspore": (_HANDLE, c_char_p, c_int),
}
_EVENT_CALLS: dict[str, tuple[Any, ...]] = {
    "mss_now_ns": (),
    "mss_is_listening": (),
    "mss_region_begin": (c_char_p,),
    "mss_region_begin_in": (c_char_p, c_char_p, c_int64),
    "mss_region_end": (),
    "mss_region_cancel": (),
    "mss_comm_begin": (c_char_p, c_char_p, c_int64),
    "mss_mark_in": (c_char_p, c_char_p, c_int64),
    "mss_step": (c_int64,),
    "mss_step_end": (),
    "mss_step_cancel": (),
    "mss_range_begin": (c_char_p, c_char_p, c_int64),
    "mss_range_end": (c_char_p, c_int64),
    "mss_thread_join_op": (c_char_p,),
    "mss_thread_observer": (),
    "mss_mpi_get_region": (c_char_p, _OUT),
}
_ERRORS: dict[int, type[Error]] = {
    errno.EINVAL: BadValueError,
    errno.EBADMSG: BadValueError,
    errno.ENOENT: NotFoundError,
    errno.ESRCH: NotFoundError,
    errno.ENODATA: NoDataError,
}


def _find() -> str:
    if chosen := os.environ.get("MSSAMPLE_LIBRARY"):
        return chosen
    try:  # The one that the program's C code uses, so that its regions nest with ours.
        if hasattr(ctypes.CDLL(SONAME, mode=os.RTLD_NOLOAD), "mss_get_metric"):
            return SONAME
    except OSError:
        pass
    # An editable install has two folders. Under a prefix, the file is a link to the library there.
    copies = (Path(folder, SONAME) for folder in sys.modules["mssample"].__path__)
    return next((str(copy.resolve()) for copy in copies if copy.exists()), SONAME)


def _load(kind: type[ctypes.CDLL], path: str, calls: dict[str, tuple[Any, ...]]) -> ctypes.CDLL:
    try:
        loaded = kind(path)
        for name, arguments in calls.items():
            getattr(loaded, name).argtypes = arguments
    except (OSError, AttributeError) as error:
        raise ImportError(
            f"mssample can't load its C library: {error}. Install the package with pip, "
            "or set MSSAMPLE_LIBRARY to the path of libmssample.so"
        ) from None
    return loaded


_path = _find()
library = _load(ctypes.CDLL, _path, _CALLS)
library.mss_version.restype = library.mss_last_error.restype = c_char_p
# These keep the GIL. They are brief, and a thread that let it go could wait 5 ms to get it back.
events = _load(ctypes.PyDLL, _path, _EVENT_CALLS)
events.mss_now_ns.restype = c_int64
free: Any = ctypes.CDLL(None).free
free.argtypes, free.restype = (c_void_p,), None


def now_ns() -> int:
    """The clock that windows are given in. It is the same as `time.monotonic_ns`."""
    return int(events.mss_now_ns())


def check(status: int, about_files: bool = False) -> None:
    """Raises the calling thread's last error if `status` is one."""
    if status < 0:
        kind = _ERRORS.get(-status, Error)
        if about_files and -status == errno.ENOENT:
            kind = MissingFileError
        raise kind(-status, library.mss_last_error().decode(errors="replace"))


def take_text(text: c_void_p) -> bytes:
    """Copies and frees a text that the library has allocated."""
    try:
        return ctypes.string_at(text)
    finally:
        free(text)
