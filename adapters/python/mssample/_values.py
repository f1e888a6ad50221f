"""Turns arguments into what C takes. ctypes alone would cut texts at a NUL, and wrap numbers."""

from __future__ import annotations

import ctypes
import errno
import operator
import os
from datetime import timedelta
from typing import Any, Union

from ._errors import BadValueError
from ._library import library

Duration = Union[str, timedelta]
FilePath = Union[str, "os.PathLike[str]"]


def to_text(value: str, what: str) -> bytes:
    if not isinstance(value, str):
        raise TypeError(f"{what} must be a str, not {type(value).__name__}")
    return value.replace("\0", "\\0").encode(errors="backslashreplace")


def to_path(value: FilePath, what: str) -> bytes:
    path = os.fsencode(value)
    if b"\0" in path:
        raise BadValueError(errno.EINVAL, f"{what} has a NUL in it")
    return path


def to_integer(value: int, what: str, least: int = 0, bits: int = 64) -> int:
    try:
        number = operator.index(value)
    except TypeError:
        raise TypeError(f"{what} must be an int, not {type(value).__name__}") from None
    if not least <= number < 1 << bits - 1:
        raise BadValueError(errno.EINVAL, f"{what} must be from {least} to 2**{bits - 1} - 1")
    return number


def _parse(parser: Any, text: str, what: str) -> int:
    number = ctypes.c_int64()
    if parser(to_text(text, what), ctypes.byref(number)):
        cause = library.mss_last_error().decode(errors="replace")
        raise BadValueError(errno.EINVAL, f"{what}: {cause}")
    return number.value


def to_ns(value: Duration, what: str) -> int:
    if isinstance(value, timedelta):
        return to_integer(value // timedelta(microseconds=1) * 1000, f"{what}, in ns,")
    if not isinstance(value, str):
        raise TypeError(f"{what} needs a unit, as in '50ms', or a timedelta; it is {value!r}")
    return _parse(library.mss_parse_time, value, what)


def to_bytes(value: int | str, what: str) -> int:
    if isinstance(value, str):
        return _parse(library.mss_parse_size, value, what)
    return to_integer(value, what)
