"""The scores as Markdown: a row for each job, and the totals."""

from collections import Counter
from collections.abc import Sequence

from diagnosis_parts.kept import FIXED, HEALTHY, SLOW
from diagnosis_parts.records import Healthy, Slow
from diagnosis_parts.scorer import RIGHT, SILENT, SPEED_UP_MIN, WRONG, Finding, Score
from harness import report

SLOW_JOBS_MIN, HEALTHY_JOBS_MIN = 40, 20
RIGHT_MUST, RIGHT_AIM, WRONG_MUST, ALARMS_MUST = 0.85, 0.95, 0.03, 1


def alarm_cell(alarm: Finding | None) -> str:
    return f"**{alarm.kind}**" if alarm else "none"


def slow_row(job: Slow, score: Score) -> list[str]:
    seconds = score.result.seconds
    outcome = f"**{WRONG}**" if score.outcome == WRONG else score.outcome
    return [
        job.name,
        score.entry.field,
        job.kind,
        score.finding.kind if score.finding else "none",
        outcome if score.counts else "**unproven**",
        "hung" if job.hangs else f"{seconds[SLOW]:.1f} s",
        f"{seconds[FIXED]:.1f} s",
        "ends" if job.hangs else f"{score.speed_up:.2f}x",
        alarm_cell(score.alarm),
    ]


def show_jobs(scores: Sequence[Score]) -> None:
    slow, healthy = [], []
    for score in (score for score in scores if score.has_run):
        job = score.entry.job
        if isinstance(job, Healthy):
            seconds = f"{score.result.seconds[HEALTHY]:.1f} s"
            healthy.append([job.name, job.tempts, seconds, alarm_cell(score.alarm)])
        else:
            slow.append(slow_row(job, score))
    if slow:
        header = ["Slow job", "Field", "Expected", "Got", "Outcome", "Slow", "Twin", "Speed-up"]
        report.table([*header, "Alarm on the twin"], slow)
    if healthy:
        report.table(["Healthy job", "What might look wrong", "Time", "Alarm"], healthy)


def show_totals(scores: Sequence[Score]) -> None:
    counted = [score for score in scores if score.counts]
    slow = [score for score in counted if isinstance(score.entry.job, Slow)]
    outcomes = Counter(score.outcome for score in slow)
    theirs = sum(score.entry.job.third_party for score in slow)
    alarms = sum(score.alarm is not None for score in counted)

    def share(count: int) -> float:
        return count / max(len(slow), 1)

    def of_slow(count: int) -> str:
        return f"{count} of {len(slow)} ({share(count):.1%})"

    def target(text: str, is_met: bool) -> str:
        return f"{text}: {report.verdict(is_met)}"

    right, wrong = outcomes[RIGHT], outcomes[WRONG]
    rows = [
        ["slow jobs", str(len(slow)), target(f"{SLOW_JOBS_MIN}", len(slow) >= SLOW_JOBS_MIN), ""],
        ["that run others' programs", of_slow(theirs), target("half", share(theirs) >= 0.5), ""],
        [
            "healthy jobs, with the twins",
            str(len(counted)),
            target(f"{HEALTHY_JOBS_MIN}", len(counted) >= HEALTHY_JOBS_MIN),
            "",
        ],
        [
            RIGHT,
            of_slow(right),
            target(f"{RIGHT_MUST:.0%}", share(right) >= RIGHT_MUST),
            target(f"{RIGHT_AIM:.0%}", share(right) >= RIGHT_AIM),
        ],
        [SILENT, of_slow(outcomes[SILENT]), "", ""],
        [
            WRONG,
            of_slow(wrong),
            target(f"at most {WRONG_MUST:.0%}", share(wrong) <= WRONG_MUST),
            target("none", wrong == 0),
        ],
        [
            "false alarms",
            f"{alarms} of {len(counted)}",
            target(f"at most {ALARMS_MUST}", alarms <= ALARMS_MUST),
            "",
        ],
    ]
    report.table(["Score", "Measured", "Must", "Aim"], rows)


def show(scores: Sequence[Score]) -> None:
    show_jobs(scores)
    show_totals(scores)
    for score in scores:
        if score.result.skipped:
            report.note(f"{score.entry.job.name} is skipped: {score.result.skipped}.")
        elif score.result.failed:
            report.note(f"{score.entry.job.name} **failed**: {score.result.failed}.")
    report.note(
        "Each job runs once, on 2 cores, under mssample's defaults. A twin or a healthy job that "
        "has one thread by nature gets one core. Right: the first finding has the expected kind, "
        "and its text names the operator, function, file or peer. Silent: no finding, the right "
        "kind without the name, or another kind that the job lists as also helping. Wrong: any "
        "other. A false alarm is any finding on a twin or a healthy job. A pair whose twin is "
        f"under {SPEED_UP_MIN}x as fast is unproven, and is not counted."
    )
