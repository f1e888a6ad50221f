"""A job that mssample launches, and where it says the time went."""

import contextlib
import json
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import processes
from harness.attached import STOP_TIMEOUT_S, Recording
from harness.settings import BenchError, Settings

NO_STACKS = ("--inspect", "waits")


@dataclass(frozen=True)
class Launched:
    settings: Settings
    process: subprocess.Popen[bytes]
    folder: Path

    def finish(self, timeout_s: float) -> Recording:
        if self.process.wait(timeout_s):
            raise BenchError(f"{self.process.args!r} ended with status {self.process.returncode}")
        return self.recording()

    def stop(self) -> Recording:
        self.process.terminate()
        self.process.wait(STOP_TIMEOUT_S)
        return self.recording()

    def output(self) -> str:
        return (self.folder / "output").read_text()

    def recording(self) -> Recording:
        summary = json.loads((self.folder / "summary.json").read_text())
        if not summary["wall_time"]:
            raise BenchError(f"{self.process.args!r} inspected nothing")
        return Recording(self.settings, self.folder / "run.mss", summary)


@contextlib.contextmanager
def launch(settings: Settings, job: Sequence[str], *flags: str) -> Iterator[Launched]:
    folder = Path(tempfile.mkdtemp(dir=settings.scratch))
    outputs = ["-o", str(folder / "run.mss"), "--summary", str(folder / "summary.json")]
    command = [settings.mssample, "-q", *outputs, *flags, "--", *job]
    with (
        (folder / "output").open("wb") as output,
        processes.running(command, stdout=output.fileno()) as process,
    ):
        yield Launched(settings, process, folder)


def share_in(summary: dict[str, Any], *states: str) -> float:
    rows = (row for row in summary["wall_time"] if row["state"] in states)
    return float(sum(row["wall_s"] for row in rows) / summary["wall_s"])
