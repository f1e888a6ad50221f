"""The folder of recordings, with all that is needed to score them again."""

import json
import shutil
from dataclasses import asdict, dataclass, field
from pathlib import Path

from diagnosis_parts.records import Job

SLOW, FIXED, HEALTHY = "slow", "fixed", "healthy"


@dataclass
class Result:
    seconds: dict[str, float] = field(default_factory=dict)  # by side
    values: dict[str, str] = field(default_factory=dict)  # of the slow side's placeholders
    skipped: str = ""
    failed: str = ""


@dataclass(frozen=True)
class Kept:
    folder: Path

    def recording(self, job: Job, side: str) -> Path:
        return self.folder / f"{job.name}.{side}.mss"

    def summary(self, job: Job, side: str) -> Path:
        return self.folder / f"{job.name}.{side}.txt"

    def result_file(self, job: Job) -> Path:
        return self.folder / f"{job.name}.json"

    def has(self, job: Job) -> bool:
        return self.result_file(job).exists()

    def forget(self, job: Job) -> None:
        self.result_file(job).unlink(missing_ok=True)
        for side in (SLOW, FIXED, HEALTHY):
            if self.recording(job, side).is_dir():
                shutil.rmtree(self.recording(job, side))
            self.recording(job, side).unlink(missing_ok=True)
            self.summary(job, side).unlink(missing_ok=True)

    def save(self, job: Job, result: Result) -> None:
        self.result_file(job).write_text(json.dumps(asdict(result), indent=2) + "\n")

    def load(self, job: Job) -> Result:
        return Result(**json.loads(self.result_file(job).read_text()))
