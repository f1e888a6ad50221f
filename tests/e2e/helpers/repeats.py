"""Repeats of a recorded run, with figures of a test's choosing."""

import itertools
from pathlib import Path

from recordings import KEPT, STATE, join, split

_starts = itertools.count(1)


def repeat(path, scale=1, *, of=KEPT, only=None, rename=None, **run):
    """Writes another run, in which the first figure of some entities is `scale` times as large.

    That is the CPU of the tree and of decode, or with `only`, the wall time in that state.
    """
    frames, later_ns = split(of), next(_starts)
    for frame in frames:
        if frame.kind == STATE:
            frame.payload["run"]["start_unix_ns"] += later_ns
            frame.payload["run"].update(run)
    for entity in frames[-1].payload["entities"]:
        scope, name = entity[1], entity[4]
        is_of_cpu = scope == "tree" or (scope, name) == ("operator", "decode")
        if (scope == "wall" and entity[-1]["state"] == only) if only else is_of_cpu:
            entity[7][1] = round(entity[7][1] * scale)
        if scope == "operator":
            entity[4] = (rename or {}).get(name, name)
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_bytes(join(frames))
    return path


def side(folder, *scales, **options):
    for number, scale in enumerate(scales):
        repeat(f"{folder}/{number}.mss", scale, **options)
    return folder


def steady(folder, scale=1, **options):
    """Five runs, whose standard deviation is 1.6%."""
    return side(folder, *(scale * each for each in (0.98, 0.99, 1, 1.01, 1.02)), **options)
