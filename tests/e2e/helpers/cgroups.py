"""Real cgroups for a test, in version 1 or 2."""

import contextlib
import itertools
import os
from pathlib import Path

import pytest

from harness import wait_until

_numbers = itertools.count()


def own_cgroup(controller):
    """The folder of this process's cgroup, in the hierarchy that has the controller."""
    lines = [line.split(":", 2) for line in Path("/proc/self/cgroup").read_text().splitlines()]
    paths = {name: path for _, names, path in lines for name in names.split(",")}
    if controller in paths:
        return Path(f"/sys/fs/cgroup/{controller}{paths[controller]}")
    return Path(f"/sys/fs/cgroup{paths.get('', '/')}")


def remove_when_empty(folder):
    def is_removed():
        with contextlib.suppress(OSError):
            folder.rmdir()
        return not folder.exists()

    wait_until(is_removed, f"{folder} to empty")


class Cgroup:
    """A new cgroup below `parent`, or below the test's own, in version 1 or 2."""

    def __init__(self, cleanup, parent=None, name=None):
        leaf = name or f"mssample-{os.getpid()}-{next(_numbers)}"
        self.cpu, self.memory = (
            (getattr(parent, controller) if parent else own_cgroup(controller)) / leaf
            for controller in ("cpu", "memory")
        )
        for folder in {self.cpu, self.memory}:
            try:
                folder.mkdir()
            except OSError as error:
                pytest.skip(f"needs the privilege to make a cgroup: {error}")
            cleanup.callback(remove_when_empty, folder)
        if parent and self.cpu == self.memory:  # in version 2, a parent hands controllers down
            with contextlib.suppress(OSError):
                (parent.cpu / "cgroup.subtree_control").write_text("+cpu +memory")
        joins = [f"echo $$ > '{folder}/cgroup.procs'" for folder in {self.cpu, self.memory}]
        self.launcher = ["sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh"]

    def container(self):
        """A launcher into this cgroup, with a namespace and mounts that show nothing above it."""
        top = "/sys/fs/cgroup"
        mounts = [f"umount -R {top}", f"mount -t cgroup2 none {top}"]
        if self.cpu != self.memory:
            lines = Path("/proc/self/cgroup").read_text().splitlines()
            hierarchies = [line.split(":")[1] for line in lines]
            mounts[1:] = [f"mount -t tmpfs none {top}"] + [
                f"mkdir {top}/{names} && mount -t cgroup -o {names} none {top}/{names}"
                for names in hierarchies
                if {"cpu", "memory"} & set(names.split(","))
            ]
        script = " && ".join([*mounts, 'exec "$@"'])
        return [*self.launcher, "unshare", "--cgroup", "--mount", "sh", "-c", script, "sh"]

    @staticmethod
    def _write(folder, values):
        files = [name for name in values if (folder / name).exists()]
        if not files:
            pytest.skip(f"needs a cgroup that has {' or '.join(values)}")
        (folder / files[0]).write_text(str(values[files[0]]))

    def limit_cpus(self, cpus):
        quota_us = round(cpus * 100000)
        self._write(self.cpu, {"cpu.cfs_quota_us": quota_us, "cpu.max": f"{quota_us} 100000"})

    def limit_memory(self, size):
        self._write(self.memory, {"memory.limit_in_bytes": size, "memory.max": size})
        self._write(self.memory, {"memory.swappiness": 0, "memory.swap.max": 0})

    def throttled_s(self):
        stat = dict(line.split() for line in (self.cpu / "cpu.stat").read_text().splitlines())
        return int(stat.get("throttled_time", 0)) / 1e9 + int(stat.get("throttled_usec", 0)) / 1e6


def mount_of(hierarchy):
    """Where version 2 ("unified"), or a controller of version 1, is mounted. Skips if nowhere."""
    for line in Path("/proc/mounts").read_text().splitlines():
        _, folder, kind, options, *_ = line.split()
        if (
            kind == "cgroup2"
            if hierarchy == "unified"
            else (kind == "cgroup" and hierarchy in options.split(","))
        ):
            return Path(folder)
    pytest.skip(f"needs the cgroup hierarchy {hierarchy}")


class Service:
    """A cgroup at one path in each of `hierarchies`, which can be removed and made again."""

    def __init__(self, cleanup, *hierarchies, path=None):
        self.path = path or f"/mssample-{os.getpid()}-{next(_numbers)}"
        self.folders = list(dict.fromkeys(Path(f"{mount_of(h)}{self.path}") for h in hierarchies))
        joins = [f"echo $$ > '{folder}/cgroup.procs'" for folder in self.folders]
        self.launcher = ["sh", "-c", " && ".join([*joins, 'exec "$@"']), "sh"]
        self.make()
        cleanup.callback(self.remove)

    def make(self):
        for folder in self.folders:
            try:
                folder.mkdir()
            except OSError as error:
                pytest.skip(f"needs the privilege to make a cgroup: {error}")

    def remove(self):
        for folder in self.folders:
            remove_when_empty(folder)

    def take(self, pid):
        for folder in self.folders:
            (folder / "cgroup.procs").write_text(str(pid))

    def cpu_s(self):
        """Its own count."""
        for folder in self.folders:
            if (folder / "cpuacct.usage").exists():
                return int((folder / "cpuacct.usage").read_text()) / 1e9
            if (folder / "cgroup.controllers").exists():
                return int((folder / "cpu.stat").read_text().split()[1]) / 1e6
        raise AssertionError("it has no counter")
