"""An mssample that follows a running workload, and what it costs."""

import contextlib
import json
import subprocess
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import processes
from harness.settings import BenchError, Settings

STOP_TIMEOUT_S = 30
NO_INSPECTION = ("--inspect", "off")


@dataclass(frozen=True)
class Mark:
    unix_ns: int
    cpu_s: float


@dataclass(frozen=True)
class Window:
    start: Mark
    end: Mark

    @property
    def cpu_s(self) -> float:
        return self.end.cpu_s - self.start.cpu_s

    @property
    def cores(self) -> float:
        return self.cpu_s * 1e9 / (self.end.unix_ns - self.start.unix_ns)


@dataclass(frozen=True)
class Recording:
    settings: Settings
    path: Path
    summary: dict[str, Any]

    def export_command(self, *flags: str) -> list[str]:
        return [self.settings.mssample, "export", str(self.path), "--format", "json", *flags]

    def cpu_per_sample(self, window: Window) -> float:
        """Counts the recorded samples, so that a missed tick never looks like a cheap one."""
        run_start_ns = int(self.summary["start_unix_ns"])
        start, end = ((mark.unix_ns - run_start_ns) / 1e9 for mark in (window.start, window.end))
        command = self.export_command("--from", f"{max(start, 0):.6f}s", "--to", f"{end:.6f}s")
        samples = len(json.loads(processes.output_of(command))["time_s"])
        if samples == 0:
            raise BenchError("mssample took no sample while it was measured")
        return window.cpu_s / samples


@dataclass(frozen=True)
class Attached:
    settings: Settings
    process: subprocess.Popen[bytes]
    folder: Path

    @property
    def recording_path(self) -> Path:
        return self.folder / "run.mss"

    def mark(self) -> Mark:
        return Mark(time.time_ns(), processes.cpu_seconds(self.process.pid))

    def measure(self) -> Window:
        start = self.mark()
        time.sleep(self.settings.seconds)
        return Window(start, self.mark())

    def peak_rss_bytes(self) -> int:
        return int(processes.status_field(self.process.pid, "VmHWM")) * 1024

    def stop(self) -> Recording:
        if self.process.poll() is not None:
            raise BenchError(f"mssample ended early, with status {self.process.returncode}")
        self.process.terminate()
        if self.process.wait(STOP_TIMEOUT_S):
            raise BenchError(f"mssample ended with status {self.process.returncode}")
        summary = json.loads((self.folder / "summary.json").read_text())
        return Recording(self.settings, self.recording_path, summary)


@contextlib.contextmanager
def attach(
    settings: Settings, pid: int, *flags: str, descriptor_limit: int | None = None
) -> Iterator[Attached]:
    """Follows a pid, with default settings but for the flags, and writes a recording."""
    folder = Path(tempfile.mkdtemp(dir=settings.scratch))
    outputs = ["-o", str(folder / "run.mss"), "--summary", str(folder / "summary.json")]
    command = [settings.mssample, "-q", "--pid", str(pid), *outputs, *flags]
    with processes.running(command, descriptor_limit=descriptor_limit) as process:
        yield Attached(settings, process, folder)
