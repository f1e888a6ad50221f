"""How often the first finding names the known cause of a slow job, and spares a healthy one."""

from diagnosis_parts import catalog, runner, scorer, tables
from diagnosis_parts.kept import Kept
from harness.settings import BenchError, Settings


def run(settings: Settings) -> None:
    kept = Kept(settings.keep or settings.scratch)
    chosen = catalog.select(settings.only, settings.quick)
    if not settings.rescore:
        runner.run_all(settings, [entry.job for entry in chosen], kept)
    # Jobs that are run again replace their part of a kept folder, and all of it is scored.
    shown = chosen if settings.rescore else catalog.ALL
    scores = [scorer.score(settings, entry, kept) for entry in shown if kept.has(entry.job)]
    if not scores:
        raise BenchError(f"{kept.folder} holds none of these jobs")
    tables.show(scores)
    if failed := [score.entry.job.name for score in scores if score.result.failed]:
        raise BenchError(f"these jobs did not run to their end: {', '.join(failed)}")
