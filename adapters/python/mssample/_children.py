"""Tells child processes where this process's samplers listen."""

from __future__ import annotations

import multiprocessing
import os
from typing import Any

VARIABLE = "MSSAMPLE_EVENTS"


def folders_in(value: str) -> list[str]:
    return [folder for folder in value.split(":") if folder]


def listed() -> list[str]:
    return folders_in(os.environ.get(VARIABLE, ""))


def _set_list(folders: list[str]) -> _Carrier:
    if folders:
        os.environ[VARIABLE] = ":".join(folders)
    else:
        os.environ.pop(VARIABLE, None)
    return _Carrier()


class _Carrier:
    """Sets the variable in the process that unpickles it.

    A fork server keeps the environment that it started with, which may be from before the sampler.
    But multiprocessing pickles the parent's `_config` for each child.
    """

    def __reduce__(self) -> tuple[Any, ...]:
        return _set_list, (listed(),)


def _carry(is_wanted: bool) -> None:
    inherited = getattr(multiprocessing.current_process(), "_config", {})
    if is_wanted:
        inherited[VARIABLE] = _Carrier()
    else:
        inherited.pop(VARIABLE, None)


def add(folders: list[str]) -> None:
    _set_list(listed() + folders)
    _carry(True)


def remove(folders: list[str]) -> None:
    """Leaves the others, so that samplers may close in any order."""
    _set_list([folder for folder in listed() if folder not in folders])
    _carry(bool(listed()))
