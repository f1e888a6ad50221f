"""A sampler inside the process. Its threads are the library's, and never take the GIL."""

from __future__ import annotations

import atexit
import errno
import json
import os
import threading
import warnings
from collections.abc import Mapping
from ctypes import byref, c_void_p
from typing import Any

from . import _children
from ._errors import BadValueError, Error
from ._library import Options, check, library, take_text
from ._run import Run
from ._values import Duration, FilePath, to_bytes, to_integer, to_ns, to_path, to_text

_SYSTEM_ONLY = -1
_OPERATOR_IDS = range(1_000_000)

_open_samplers: set[Sampler] = set()  # like a thread, one goes on without a reference
_environment_lock = threading.RLock()


def _not_zero(value: int, what: str) -> int:
    if value == 0:  # which C takes for "the default"
        raise BadValueError(errno.EINVAL, f"{what} must not be 0")
    return value


def _open(options: Options) -> c_void_p:
    handle = c_void_p()
    check(library.cpu_sampler_open(options, byref(handle)), about_files=True)
    return handle


def _open_with_keys(options: Options, config: Mapping[str, Any]) -> c_void_p:
    """JSON is YAML, so the library reads the keys as it would a file."""
    with open(os.memfd_create("mssample-config"), "w", encoding="utf-8") as file:
        json.dump(dict(config), file, ensure_ascii=False, default=os.fspath)
        file.flush()
        path = f"/proc/self/fd/{file.fileno()}"
        options.config_path = path.encode()
        try:
            return _open(options)
        except Error as error:
            if str(error).startswith(path):  # with a line and column, which would mean nothing
                error.strerror = f"config: {str(error).partition(': ')[2]}"
                error.args = (error.errno, error.strerror)
            raise


class Sampler(Run):
    """Samples this process and its descendants, or with `pid` another tree.

    `with` starts and closes it. Queries work during the block and after it. `config` is a YAML
    file, or its keys as a dict; the other arguments override it. `inspect` is "off", "waits" or
    "all", which is the default.
    """

    def __init__(
        self,
        interval: Duration | None = None,
        *,
        output: FilePath | None = None,
        config: FilePath | Mapping[str, Any] | None = None,
        pid: int = 0,
        system_only: bool = False,
        capacity: int | None = None,
        memory_limit: int | str | None = None,
        inspect: str | None = None,
    ) -> None:
        if system_only and pid:
            raise BadValueError(errno.EINVAL, "give only one of pid and system_only")
        options = Options(pid=_SYSTEM_ONLY if system_only else to_integer(pid, "pid", bits=32))
        options.inspect_default = b"all"
        if inspect is not None:
            options.inspect = to_text(inspect, "inspect")
        if interval is not None:
            options.interval_ns = _not_zero(to_ns(interval, "interval"), "interval")
        if capacity is not None:
            options.capacity = _not_zero(to_integer(capacity, "capacity"), "capacity")
        if memory_limit is not None:
            options.memory_limit = _not_zero(to_bytes(memory_limit, "memory_limit"), "memory_limit")
        if output is not None:
            options.output = to_path(output, "output")
        if isinstance(config, Mapping):
            super().__init__(_open_with_keys(options, config))
        else:
            options.config_path = None if config is None else to_path(config, "config")
            super().__init__(_open(options))

        with _environment_lock:
            value = c_void_p()
            check(library.cpu_sampler_get_events_env(self._handle, byref(value)))
            folders = _children.folders_in(os.fsdecode(take_text(value)))
            self._folders = [folder for folder in folders if folder not in _children.listed()]
            _children.add(self._folders)
            _open_samplers.add(self)

    def __enter__(self) -> Sampler:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, kind: object, *exception: object) -> None:
        if kind is None:
            self.close()
        else:
            self._close_or_warn()  # the job's own exception is the one that matters

    def start(self) -> None:
        """Takes a sample now, and the rest in the background."""
        check(library.cpu_sampler_start(self._handle))

    def stop(self) -> None:
        """Takes a last sample and completes the files. It may be started again."""
        check(library.cpu_sampler_stop(self._handle))

    def close(self) -> None:
        """Stops for good, and lets go of the files. In a forked child it does nothing."""
        with _environment_lock:
            if self not in _open_samplers:
                return
            _open_samplers.remove(self)
            _children.remove(self._folders)
        check(library.cpu_sampler_finish(self._handle))

    def _close_or_warn(self) -> None:
        try:
            self.close()
        except Error as error:
            warnings.warn(f"mssample: {error}", RuntimeWarning, stacklevel=3)

    def sample_now(self) -> None:
        """Takes a sample, whether or not it is started."""
        check(library.cpu_sampler_sample_now(self._handle))

    def set_interval(self, interval: Duration) -> None:
        """Changes the time between samples."""
        check(library.cpu_sampler_set_interval(self._handle, to_ns(interval, "interval")))

    def clear(self) -> None:
        """Drops the samples so far from memory. The files and the summary keep the whole run."""
        check(library.cpu_sampler_clear(self._handle))

    def add_operator(self, name: str, id: int | None = None) -> int:
        """Makes an operator, and returns its id: by default the lowest that is free."""
        text = to_text(name, "the name")
        for tried in _OPERATOR_IDS if id is None else [to_integer(id, "the id", bits=32)]:
            status = library.cpu_sampler_add_op(self._handle, tried, text)
            if status != -errno.EEXIST:
                break
        check(status)
        return tried

    def add_thread(self, operator: int | str, thread: int | threading.Thread = 0) -> None:
        """Puts a thread, by default the caller, into an operator. An int is a native id."""
        id = self._operator_id(operator)
        check(library.cpu_sampler_op_add_thread(self._handle, id, _tid(thread)))

    def add_process(self, operator: int | str, pid: int = 0) -> None:
        """Puts a process, by default this one, into an operator."""
        id, pid = self._operator_id(operator), to_integer(pid, "the pid", bits=32)
        check(library.cpu_sampler_op_add_process(self._handle, id, pid))

    def remove_thread(self, thread: int | threading.Thread = 0) -> None:
        """Hands a thread back to the rules."""
        check(library.cpu_sampler_op_remove_thread(self._handle, _tid(thread)))

    def remove_process(self, pid: int = 0) -> None:
        """Hands a process back to the rules."""
        pid = to_integer(pid, "the pid", bits=32)
        check(library.cpu_sampler_op_remove_process(self._handle, pid))


def _tid(thread: int | threading.Thread) -> int:
    if not isinstance(thread, threading.Thread):
        return to_integer(thread, "the thread's native id", bits=32)
    if thread.native_id is None:
        raise BadValueError(errno.EINVAL, f"thread '{thread.name}' has not been started")
    return thread.native_id


def _close_all() -> None:
    for sampler in list(_open_samplers):
        sampler._close_or_warn()


def _disown_all() -> None:
    global _environment_lock
    _environment_lock = threading.RLock()
    _open_samplers.clear()


atexit.register(_close_all)
os.register_at_fork(after_in_child=_disown_all)
