"""Regions, ranges, marks and steps. They do nothing when no sampler listens."""

from __future__ import annotations

import functools
import inspect
import itertools
from collections.abc import Callable
from typing import Any, TypeVar, cast, overload

from ._library import events
from ._values import to_integer, to_text

F = TypeVar("F", bound=Callable[..., Any])

_NO_ID = -1
_range_ids = itertools.count(1 << 52)  # clear of callers' ids, and exact in JSON


def _domain(domain: str | None) -> bytes | None:
    return None if domain is None else to_text(domain, "the domain")


def _optional(number: int | None, what: str) -> int:
    return _NO_ID if number is None else to_integer(number, what)


class Range:
    """A span that has begun. Any thread of the process may end it."""

    __slots__ = ("_domain", "_id")

    def __init__(self, name: bytes, domain: bytes | None, id: int) -> None:
        self._domain = domain
        self._id: int | None = next(_range_ids) if id == _NO_ID else id
        events.mss_range_begin(domain, name, self._id)

    def end(self) -> None:
        """Only the first call counts."""
        id, self._id = self._id, None
        if id is not None:
            events.mss_range_end(self._domain, id)

    def __enter__(self) -> Range:
        return self

    def __exit__(self, *exception: object) -> None:
        self.end()


class Region:
    """A `with` block or a decorator. It holds no state, so it may be reused, nested and shared."""

    __slots__ = ("_bytes", "_domain", "_id", "_name")

    def __init__(self, name: bytes, domain: bytes | None, id: int, size: int | None = None) -> None:
        self._name, self._domain, self._id, self._bytes = name, domain, id, size

    def __enter__(self) -> None:
        if self._bytes is not None:
            events.mss_comm_begin(self._name, self._domain, self._bytes)
        elif self._domain is None and self._id == _NO_ID:
            events.mss_region_begin(self._name)
        else:
            events.mss_region_begin_in(self._domain, self._name, self._id)

    def __exit__(self, *exception: object) -> None:
        events.mss_region_end()

    def __call__(self, function: F) -> F:
        def plain(*args: Any, **kwargs: Any) -> Any:
            with self:
                return function(*args, **kwargs)

        # Other code runs on the thread while these two are suspended, so they can't nest.
        async def coroutine(*args: Any, **kwargs: Any) -> Any:
            with Range(self._name, self._domain, _NO_ID):
                return await function(*args, **kwargs)

        def generator(*args: Any, **kwargs: Any) -> Any:
            with Range(self._name, self._domain, _NO_ID):
                return (yield from function(*args, **kwargs))

        if inspect.isasyncgenfunction(function):
            raise TypeError("region can't decorate an async generator; use begin_range inside it")
        wrapper: Callable[..., Any] = plain
        if inspect.iscoroutinefunction(function):
            wrapper = coroutine
        elif inspect.isgeneratorfunction(function):
            wrapper = generator
        return cast(F, functools.wraps(function)(wrapper))


@overload
def region(name: str, *, domain: str | None = None, id: int | None = None) -> Region: ...
@overload
def region(name: F) -> F: ...
def region(name: Any, *, domain: str | None = None, id: int | None = None) -> Any:
    """Times a block, as `with region("train"):`, or a function, as `@region("train")`.

    A bare `@region` takes the function's name. Regions nest in each thread.
    """
    if callable(name):
        own_name = getattr(name, "__qualname__", type(name).__qualname__)
        return region(own_name, domain=domain, id=id)(name)
    return Region(to_text(name, "the name"), _domain(domain), _optional(id, "the id"))


def comm(name: str, group: str | None = None, bytes: int | None = None) -> Region:
    """A region that is communication in a group, as `with comm("allreduce", "dp0", size):`."""
    return Region(to_text(name, "the name"), _domain(group), _NO_ID, _optional(bytes, "bytes"))


def begin_range(name: str, *, domain: str | None = None, id: int | None = None) -> Range:
    """Begins a span that need not nest, and may end on another thread or in another task."""
    return Range(to_text(name, "the name"), _domain(domain), _optional(id, "the id"))


def mark(name: str, *, domain: str | None = None, id: int | None = None) -> None:
    """Notes an instant."""
    events.mss_mark_in(_domain(domain), to_text(name, "the name"), _optional(id, "the id"))


class Steps:
    """The process has one step at a time. This knows whose it is, and which comes next."""

    def __init__(self) -> None:
        self.next_number = 0
        self.owner: object = None

    def begin(self, owner: object) -> None:
        events.mss_step(self.next_number)
        self.next_number += 1
        self.owner = owner

    def end(self, owner: object) -> None:
        if self.owner is owner:
            self.owner = None
            events.mss_step_end()

    def cancel(self, owner: object) -> None:
        if self.owner is owner:
            self.owner = None
            self.next_number -= 1
            events.mss_step_cancel()


steps = Steps()


def step(number: int | None = None) -> None:
    """Begins a step, and ends the one before. By default the numbers count on, from 0."""
    if number is not None:
        steps.next_number = to_integer(number, "the step's number")
    steps.begin(None)


def end_step() -> None:
    """Ends the step without beginning another."""
    steps.end(steps.owner)


def join_operator(name: str) -> None:
    """Puts the calling thread into the operator of that name, which is made if need be."""
    events.mss_thread_join_op(to_text(name, "the name"))


def is_listening() -> bool:
    """Whether any sampler takes this process's events."""
    return bool(events.mss_is_listening())
