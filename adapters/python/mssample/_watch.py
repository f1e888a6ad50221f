"""Turns a loop over a loader into steps, and times the wait for each batch."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sized
from typing import Any, Generic, TypeVar, cast

from ._events import steps
from ._library import events
from ._values import to_text

T = TypeVar("T")


class Watched(Generic[T]):
    """What `watch` returns. It has the loader's length and attributes."""

    def __init__(self, loader: Iterable[T], name: bytes, makes_steps: bool) -> None:
        self._loader, self._name, self._makes_steps = loader, name, makes_steps

    def __iter__(self) -> Iterator[T]:
        return self._fetch(iter(self._loader))

    def _fetch(self, batches: Iterator[T]) -> Iterator[T]:
        owner = object()  # an abandoned loop that is collected late must not end another's step
        try:
            while True:
                if self._makes_steps:
                    steps.begin(owner)
                events.mss_region_begin(self._name)
                try:
                    fetched = [next(batches)]
                except StopIteration:
                    events.mss_region_cancel()
                    steps.cancel(owner)
                    return
                except BaseException:
                    events.mss_region_end()
                    raise
                events.mss_region_end()
                yield fetched.pop()  # keeps no reference, so that the caller can free the batch
        finally:
            steps.end(owner)

    def __len__(self) -> int:
        return len(cast(Sized, self._loader))

    def __bool__(self) -> bool:
        return bool(self._loader)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):  # pickle and copy ask before there is a loader
            raise AttributeError(name)
        return getattr(self._loader, name)


def watch(loader: Iterable[T], name: str = "data", *, steps: bool = True) -> Watched[T]:
    """Gives the loader's batches, with a step for each and a region around its fetch.

    Pass `steps=False` for a second loader in the same loop, or if you call `step` yourself.
    """
    return Watched(loader, to_text(name, "the name"), steps)
