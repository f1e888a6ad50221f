"""Loads a trace into Perfetto's own trace processor."""

import functools
import json
import shutil
import subprocess
from pathlib import Path
from typing import NamedTuple

import pytest

from harness import ROOT, run_program

COMPLAINTS = """
    select name, value from stats
    where value > 0 and (severity != 'info' or name glob 'misplaced*')"""
SLICES = """
    select s.name, s.ts, s.dur, s.depth, t.name as thread, p.name as process, s.track_id,
        s.category
    from slice s left join thread_track tt on s.track_id = tt.id left join thread t using (utid)
    left join process p using (upid) order by s.ts, s.depth"""
POINTS = """
    select p.name as process, t.name, c.ts, c.value from counter c
    join process_counter_track t on c.track_id = t.id join process p using (upid) order by c.ts"""


class Slice(NamedTuple):
    name: str
    start_ns: int
    length_ns: int
    depth: int
    thread: str | None
    process: str | None
    track: int


@functools.cache
def processor_folder():
    if not shutil.which("node"):
        pytest.skip("needs node, which runs Perfetto's trace processor")
    if not shutil.which("micromamba") and not (ROOT / "build-perfetto").exists():
        pytest.skip("needs micromamba, which installs Perfetto's trace processor")
    install = ROOT / "scripts" / "install-perfetto"
    return subprocess.run(install, check=True, stdout=subprocess.PIPE, text=True).stdout.strip()


class Trace:
    """Fails if Perfetto complains of anything in it."""

    def __init__(self, path):
        script = Path(__file__).with_name("trace_processor.cjs")
        result = run_program("node", script, processor_folder(), path, COMPLAINTS, SLICES, POINTS)
        assert result.returncode == 0, result.stderr[-2000:]
        complaints, slices, points = json.loads(result.stdout.splitlines()[-1])
        assert complaints == []
        self.slices = [Slice(*row) for *row, category in slices if category != "wait"]
        self.waits = [Slice(*row) for *row, category in slices if category == "wait"]
        self.tracks = {}
        for process, name, time_ns, value in points:
            self.tracks.setdefault((process, name), []).append((time_ns, value))

    def named(self, name):
        return [each for each in self.slices if each.name == name]

    def value_at(self, process, track, time_ns):
        """None before the track's first point."""
        earlier = [value for at, value in self.tracks.get((process, track), []) if at <= time_ns]
        return earlier[-1] if earlier else None
