"""Holds each recording's first finding against what is known of its job."""

import json
import re
from dataclasses import dataclass

from diagnosis_parts.catalog import Entry
from diagnosis_parts.kept import FIXED, HEALTHY, SLOW, Kept, Result
from diagnosis_parts.records import Healthy, Job, Slow
from harness import processes
from harness.settings import Settings

RIGHT, SILENT, WRONG = "right", "silent", "wrong"
SPEED_UP_MIN = 1.2


@dataclass(frozen=True)
class Finding:
    kind: str
    text: str


@dataclass(frozen=True)
class Score:
    entry: Entry
    result: Result
    outcome: str = ""  # of a slow job
    finding: Finding | None = None  # on a slow job
    alarm: Finding | None = None  # on its twin, or on a healthy job

    @property
    def has_run(self) -> bool:
        return not (self.result.skipped or self.result.failed)

    @property
    def speed_up(self) -> float:
        return self.result.seconds[SLOW] / self.result.seconds[FIXED]

    @property
    def counts(self) -> bool:
        """A twin that is no faster proves neither the cause nor its own health."""
        job = self.entry.job
        return self.has_run and (
            isinstance(job, Healthy) or job.hangs or self.speed_up >= SPEED_UP_MIN
        )


def holds_name(text: str, name: str) -> bool:
    return re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text) is not None


def judge(job: Slow, finding: Finding | None, values: dict[str, str]) -> str:
    if finding is None or finding.kind in job.also_helps:
        return SILENT
    if finding.kind != job.kind:
        return WRONG
    is_named = any(holds_name(finding.text, name.format_map(values)) for name in job.names)
    return RIGHT if is_named else SILENT


def first_finding(settings: Settings, job: Job, side: str, kept: Kept) -> Finding | None:
    """Also writes the text summary, so that the kept one is always the one that was scored."""
    recording = kept.recording(job, side)
    command = [settings.mssample, "cluster" if recording.is_dir() else "report", str(recording)]
    kept.summary(job, side).write_bytes(processes.output_of(command))
    findings = json.loads(processes.output_of([*command, "--json"]))["findings"]
    return Finding(findings[0]["kind"], findings[0]["text"]) if findings else None


def score(settings: Settings, entry: Entry, kept: Kept) -> Score:
    job, result = entry.job, kept.load(entry.job)
    if result.skipped or result.failed:
        return Score(entry, result)
    if isinstance(job, Healthy):
        return Score(entry, result, alarm=first_finding(settings, job, HEALTHY, kept))
    finding, alarm = (first_finding(settings, job, side, kept) for side in (SLOW, FIXED))
    return Score(entry, result, judge(job, finding, result.values), finding, alarm)
