"""What queries return. A figure that is unknown is None."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Util:
    """CPU over a window. 100 percent is one core; wait is time queued for a CPU."""

    user_percent: float | None
    system_percent: float | None
    total_percent: float | None
    wait_percent: float | None
    covered_ns: int
    samples: int


@dataclass(frozen=True)
class SystemUtil:
    """CPU over a window. 100 percent is the whole machine."""

    user_percent: float | None
    system_percent: float | None
    total_percent: float | None
    iowait_percent: float | None
    idle_percent: float | None
    steal_percent: float | None
    covered_ns: int
    samples: int


@dataclass(frozen=True)
class Memory:
    """At the window's last sample, and the peak over all of it, with shared pages counted once."""

    vss_bytes: int | None
    rss_bytes: int | None
    pss_bytes: int | None
    private_bytes: int | None
    swap_bytes: int | None
    peak_bytes: int | None


@dataclass(frozen=True)
class SystemMemory:
    """At the window's last sample, and the peak over all of it."""

    total_bytes: int | None
    available_bytes: int | None
    used_bytes: int | None
    peak_used_bytes: int | None


@dataclass(frozen=True)
class Series:
    """One value for each sample that the entity lived in."""

    times_ns: list[int]
    values: list[float | None]
    unit: str


@dataclass(frozen=True)
class WallTime:
    """Wall time whose chain of waits ended in one place, as a row of a summary's `wall_time`."""

    wall_s: float
    percent: float
    state: str
    operator: str | None
    on: str | None
    through: list[str]
    inferred: bool
