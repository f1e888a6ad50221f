"""Set-ups that put a job in a cgroup of version 1 or 2, with its mssample, as a container does."""

import contextlib
import os
from pathlib import Path

from diagnosis_parts.records import SetUp, Stage, Unavailable
from harness.peers import wait_until

PERIOD_US = 100_000


def own_cgroup(controller: str) -> Path:
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {name: path for _, names, path in lines for name in names.split(",")}
    if controller in paths:
        return Path(f"/sys/fs/cgroup/{controller}{paths[controller]}")
    return Path(f"/sys/fs/cgroup{paths.get('', '/')}")


def is_removed(folder: Path) -> bool:
    with contextlib.suppress(OSError):
        folder.rmdir()
    return not folder.exists()


def enter(stage: Stage, controller: str, limits: dict[str, str]) -> None:
    """Takes the limit's file and value in each version."""
    folder = own_cgroup(controller) / f"mssample-bench-{os.getpid()}"
    try:
        folder.mkdir()
    except OSError as error:
        raise Unavailable(f"it needs the privilege to make a cgroup ({error.strerror})") from error
    stage.cleanup.callback(wait_until, lambda: is_removed(folder), f"{folder} to empty")
    present = [name for name in limits if (folder / name).exists()]
    if not present:
        raise Unavailable(f"it needs a cgroup that has {' or '.join(limits)}")
    (folder / present[0]).write_text(limits[present[0]])
    stage.launcher += ["sh", "-c", 'echo $$ > "$0" && exec "$@"', str(folder / "cgroup.procs")]
    stage.values["cgroup"] = folder.name


def cpu_quota(slow: float, fixed: float) -> SetUp:
    def set_up(stage: Stage) -> None:
        quota = round((slow if stage.is_slow else fixed) * PERIOD_US)
        enter(stage, "cpu", {"cpu.cfs_quota_us": f"{quota}", "cpu.max": f"{quota} {PERIOD_US}"})

    return set_up


def memory_limit(slow_mib: int, fixed_mib: int) -> SetUp:
    def set_up(stage: Stage) -> None:
        size = str((slow_mib if stage.is_slow else fixed_mib) << 20)
        enter(stage, "memory", {"memory.limit_in_bytes": size, "memory.max": size})

    return set_up
