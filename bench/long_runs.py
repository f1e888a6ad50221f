"""What grows with the length of a run: its recording, its queries and the sampler itself."""

import json
import time
from pathlib import Path
from statistics import median

from harness import herds, processes, report
from harness.attached import NO_INSPECTION, attach
from harness.settings import Settings

BYTES_PER_SAMPLE_MAX = 400
WINDOW_RATIO_MAX = 2
LINEAR_SLACK = 1.25
FLAT_SLACK_BYTES = 2 * report.MIB
QUERY_RATIO_MAX = 1.5
RING_SAMPLES = 36_000  # the default capacity


def recording_size(settings: Settings) -> None:
    # A state is written every minute, so a full run must last that long to pay its share.
    seconds = 3 if settings.quick else 65
    with (
        herds.herd(settings, herds.TREE) as root,
        attach(settings, root, *NO_INSPECTION) as sampler,
    ):
        time.sleep(seconds)
        recording = sampler.stop()
    size, samples = recording.path.stat().st_size, recording.summary["samples"]
    row = [f"`{herds.TREE}`", f"{samples:,}", f"{size:,}", f"{size / samples:.0f}"]
    row += [
        f"at most {BYTES_PER_SAMPLE_MAX}",
        report.verdict(size / samples <= BYTES_PER_SAMPLE_MAX),
    ]
    report.table(["Recording", "Samples", "Bytes", "Bytes a sample", "Target", "Met"], [row])
    report.note(
        "The whole file, with its opening and closing states, at an interval of 100 ms and with "
        "--inspect off."
    )


def comparison(name: str, cells: list[str], ratio: float, target: str, is_met: bool) -> list[str]:
    return [name, *cells, f"{ratio:.2f}x", target, report.verdict(is_met)]


def window_row(settings: Settings, files: dict[int, Path]) -> list[str]:
    commands = [
        [settings.mssample, "export", str(path), "--format", "json"]
        + ["--from", f"{minutes * 30 + 30}s", "--to", f"{minutes * 30 + 90}s"]
        for minutes, path in files.items()
    ]
    rounds = [list(map(processes.wall_time, commands)) for _ in range(5 * settings.rounds)]
    short, long = (median(times) for times in zip(*rounds, strict=True))
    cells = [report.milliseconds(short), report.milliseconds(long)]
    target = f"at most {WINDOW_RATIO_MAX}x"
    is_met = long / short <= WINDOW_RATIO_MAX
    return comparison("export of one minute", cells, long / short, target, is_met)


def whole_file_rows(settings: Settings, files: dict[int, Path], *words: str) -> list[list[str]]:
    (short_s, short_peak), (long_s, long_peak) = (
        processes.time_and_peak([settings.mssample, words[0], str(path), *words[1:]])
        for path in files.values()
    )
    longer_by = max(files) / min(files)
    return [
        comparison(
            f"{words[0]} of it all: time",
            [report.milliseconds(short_s), report.milliseconds(long_s)],
            long_s / short_s,
            f"linear: {longer_by:.0f}x",
            long_s / short_s <= longer_by * LINEAR_SLACK,
        ),
        comparison(
            f"{words[0]} of it all: peak RSS",
            [report.mebibytes(short_peak), report.mebibytes(long_peak)],
            long_peak / short_peak,
            "flat",
            long_peak <= short_peak + FLAT_SLACK_BYTES,
        ),
    ]


def long_recordings(settings: Settings) -> None:
    lengths = (30, 120) if settings.quick else (60, 24 * 60)
    files = {minutes: settings.scratch / f"{minutes}.mss" for minutes in lengths}
    for minutes, path in files.items():
        processes.output_of([*settings.workload("long_recording"), str(path), str(minutes)])
    titles = [f"{m / 60:g} h, {report.mebibytes(path.stat().st_size)}" for m, path in files.items()]
    report.table(
        ["Synthetic recording", *titles, "Ratio", "Target", "Met"],
        [
            window_row(settings, files),
            *whole_file_rows(settings, files, "report"),
            *whole_file_rows(settings, files, "export", "--format", "json"),
        ],
    )
    report.note(
        f"Wall time of the whole command. Linear allows {LINEAR_SLACK - 1:.0%} more, and flat "
        f"allows {report.mebibytes(FLAT_SLACK_BYTES)} more."
    )


def many_ticks(settings: Settings) -> None:
    ticks = 50_000 if settings.quick else 1_000_000
    command = [*settings.workload("many_ticks"), str(settings.scratch / "ticks.mss"), str(ticks)]
    before, *during, after = map(json.loads, processes.output_of(command).splitlines())
    named = [("before opening", before), *((f"{at['ticks']:,}", at) for at in during)]
    report.table(
        ["Ticks", "Tasks born", "RSS", "Descriptors"],
        [
            [name, f"{at['births']:,}", report.mebibytes(at["rss_bytes"]), str(at["descriptors"])]
            for name, at in [*named, ("after closing", after)]
        ],
    )
    is_flat = during[-1]["rss_bytes"] <= during[0]["rss_bytes"] + FLAT_SLACK_BYTES
    report.note(
        "A fake clock over real threads and children, each with a new name, with default rings "
        f"and a rotating recording. RSS is flat: {report.verdict(is_flat)}. No descriptor is "
        f"leaked: {report.verdict(after['descriptors'] == before['descriptors'])}."
    )


def query_cost(settings: Settings) -> None:
    command = settings.workload(f"query_cost {RING_SAMPLES} {settings.seconds * 1000:.0f}")
    result = json.loads(processes.output_of(command))
    rows = []
    for name, key in (("in the last 10 s", "recent_ns"), ("anywhere in the ring", "anywhere_ns")):
        small, large = result[key]
        cells, ratio = [f"{small} ns", f"{large} ns"], large / small
        rows.append(
            comparison(name, cells, ratio, f"at most {QUERY_RATIO_MAX}x", ratio <= QUERY_RATIO_MAX)
        )
    sizes = [f"{RING_SAMPLES:,} samples", f"{10 * RING_SAMPLES:,} samples"]
    report.table(["`cpu_sampler_get_op_util`, a window", *sizes, "Ratio", "Target", "Met"], rows)
    report.table(
        ["A caller, at 10 ms", "Queries", "Samples", "Missed ticks"],
        [
            [name, *(f"{result[key][field]:,}" for field in ("queries", "samples", "missed"))]
            for name, key in (("only spins", "spinning"), ("queries in a tight loop", "querying"))
        ],
    )


def run(settings: Settings) -> None:
    recording_size(settings)
    long_recordings(settings)
    many_ticks(settings)
    query_cost(settings)
