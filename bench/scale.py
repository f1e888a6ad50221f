"""How mssample's CPU, memory and recording respond to large, crowded and changing targets."""

import contextlib
import time
from collections.abc import Iterator
from statistics import median

from harness import herds, processes, report
from harness.attached import NO_INSPECTION, Recording, Window, attach
from harness.report import MIB, mebibytes, milliseconds, verdict
from harness.settings import INTERVAL_MS, Settings

Rows = Iterator[list[str]]

DESCRIPTOR_LIMIT = 1024
THREAD_GROWTH_MAX = 8
CROWD_GROWTH_MAX = 1.25  # flat, within the noise of a short measurement
FAST_MISSED_MAX = 0.01
RSS_MAX = 24 * MIB
SMALL_MEMORY_LIMIT_MIB = 1
BYTES_PER_SAMPLE_MAX = 400
PSS_ALLOWANCE_S = 0.2
PSS_CORES_MAX = 0.005

FORK_LOOP = "churn 1 1 0"
CHURN = "churn 32 4 200"


def baseline(what: str, measured: str) -> list[str]:
    return [what, measured, "", ""]


def steady_cost(
    settings: Settings, command: str, descriptor_limit: int | None = None
) -> tuple[float, Recording]:
    with (
        herds.herd(settings, command) as root,
        attach(settings, root, descriptor_limit=descriptor_limit) as sampler,
    ):
        time.sleep(settings.warm_up_s)
        window = sampler.measure()
        recording = sampler.stop()
    return recording.cpu_per_sample(window), recording


def many_threads(settings: Settings) -> Rows:
    runs: dict[int, list[tuple[float, Recording]]] = {1000: [], 10000: []}
    for _ in range(settings.rounds):
        for threads, results in runs.items():
            results.append(steady_cost(settings, f"herd 1 {threads} 64 20", DESCRIPTOR_LIMIT))

    def cost(threads: int) -> float:
        return median(cpu_s for cpu_s, _ in runs[threads])

    def what(threads: int) -> str:
        return f"{threads:,} threads, 20 active, {DESCRIPTOR_LIMIT:,} descriptors"

    def losses(threads: int) -> str:
        missed, partial = (
            sum(recording.summary["losses"][key] for _, recording in runs[threads])
            for key in ("missed_ticks", "partial_sweeps")
        )
        return f"{missed} missed ticks, {partial} partial sweeps"

    growth = cost(10000) / cost(1000)
    yield baseline(what(1000), f"{milliseconds(cost(1000))}; {losses(1000)}")
    yield [
        what(10000),
        f"{milliseconds(cost(10000))}, {growth:.2f}x; {losses(10000)}",
        f"at most {THREAD_GROWTH_MAX}x",
        verdict(growth <= THREAD_GROWTH_MAX),
    ]


def many_processes(settings: Settings) -> Rows:
    cpu_s, recording = steady_cost(settings, "herd 1000 1 0 0")
    missed = recording.summary["losses"]["missed_ticks"]
    yield [
        "1,000 idle processes",
        f"{milliseconds(cpu_s)}; {missed} missed ticks",
        "no missed tick",
        verdict(missed == 0),
    ]


def unrelated_processes(settings: Settings) -> Rows:
    crowds = {False: (0, 500, 5000), True: (0, 5000)}  # by whether a fork loop runs too
    windows: dict[tuple[bool, int], list[Window]] = {
        (is_forking, count): [] for is_forking, counts in crowds.items() for count in counts
    }
    with herds.herd(settings, herds.TREE) as root, attach(settings, root) as sampler:
        time.sleep(settings.warm_up_s)
        for _ in range(settings.rounds):
            for (is_forking, count), measured in windows.items():
                with contextlib.ExitStack() as unrelated:
                    if count:
                        unrelated.enter_context(herds.herd(settings, f"herd {count} 1 0 0"))
                    if is_forking:
                        unrelated.enter_context(processes.workload(settings.workload(FORK_LOOP)))
                    time.sleep(settings.warm_up_s / 10)
                    measured.append(sampler.measure())
        recording = sampler.stop()

    costs = {key: median(map(recording.cpu_per_sample, each)) for key, each in windows.items()}
    for (is_forking, count), cpu_s in costs.items():
        what = f"tree, beside {count:,} unrelated idle processes"
        if is_forking:
            what += " and a fork loop"
        growth = cpu_s / costs[is_forking, 0]
        if count == 0:
            yield baseline(what, milliseconds(cpu_s))
        else:
            yield [
                what,
                f"{milliseconds(cpu_s)}, {growth:.2f}x",
                f"flat: at most {CROWD_GROWTH_MAX}x",
                verdict(growth <= CROWD_GROWTH_MAX),
            ]


def share_missed_by_bare_loop(seconds: float) -> float:
    """On a virtual machine, even a loop that only sleeps is woken late."""
    start = time.monotonic()
    ticks = 0
    while (elapsed_ms := (time.monotonic() - start) * 1000) < seconds * 1000:
        time.sleep((1 - elapsed_ms % 1) / 1000)
        ticks += 1
    return max(0.0, 1 - ticks / (seconds * 1000))


def fast_interval(settings: Settings) -> Rows:
    with (
        herds.herd(settings, "herd 1 4 16 2") as root,
        attach(settings, root, "-i", "1ms") as sampler,
    ):
        bare_missed = share_missed_by_bare_loop(2 * settings.seconds)
        summary = sampler.stop().summary
    missed = summary["losses"]["missed_ticks"]
    ticks = missed + summary["samples"]
    yield [
        "missed ticks at 1 ms, 4 threads",
        f"{missed / ticks:.2%} ({missed:,} of {ticks:,}); a loop that only sleeps, "
        f"{bare_missed:.2%}",
        f"under {FAST_MISSED_MAX:.0%}",
        verdict(missed / ticks < FAST_MISSED_MAX),
    ]


def footprint(settings: Settings) -> Rows:
    seconds = 3 if settings.quick else 60
    with (
        herds.herd(settings, herds.TREE) as root,
        attach(settings, root) as sampler,
        attach(settings, root, *NO_INSPECTION) as plain,
    ):
        time.sleep(seconds)
        rss = sampler.peak_rss_bytes()
        sampler.stop()
        recording = plain.stop()
    bytes_per_sample = recording.path.stat().st_size / recording.summary["samples"]
    yield [
        f"sampler's peak RSS after {seconds} s of tree",
        mebibytes(rss),
        f"at most {mebibytes(RSS_MAX)}",
        verdict(rss <= RSS_MAX),
    ]
    yield [
        f"recording of those {seconds} s, `--inspect off`",
        f"{bytes_per_sample:,.0f} bytes a sample",
        f"at most {BYTES_PER_SAMPLE_MAX}",
        verdict(bytes_per_sample <= BYTES_PER_SAMPLE_MAX),
    ]


def footprint_under_churn(settings: Settings) -> Rows:
    seconds = 3 if settings.quick else 15
    flags = ("-i", "20ms", "--memory-limit", f"{SMALL_MEMORY_LIMIT_MIB}MiB")
    with (
        processes.workload(settings.workload(CHURN)) as root,
        attach(settings, root, *flags) as sampler,
    ):
        time.sleep(seconds)
        rss = sampler.peak_rss_bytes()
        summary = sampler.stop().summary
    allowed = SMALL_MEMORY_LIMIT_MIB * MIB + RSS_MAX
    evicted = summary["losses"]["evicted_samples"]
    yield [
        f"sampler's peak RSS after {seconds} s of `{CHURN}`, `{' '.join(flags)}`",
        f"{mebibytes(rss)}; {evicted:,} of {summary['samples']:,} samples evicted",
        f"at most {mebibytes(allowed)}",
        verdict(rss <= allowed),
    ]


def pss_on_growth(settings: Settings) -> Rows:
    """Both samplers watch at once, so that they see the same growth."""
    workers = 4
    seconds = 4 if settings.quick else 40
    command = f"cow_growth {workers} 128 {seconds + 1}"
    with (
        processes.workload(settings.workload(command), workers + 1) as root,
        attach(settings, root, *NO_INSPECTION) as auto,
        attach(settings, root, *NO_INSPECTION, "--pss", "off") as off,
    ):
        time.sleep(seconds)
        with_pss_s, without_s = auto.mark().cpu_s, off.mark().cpu_s
        reads = auto.stop().summary["sampler"]["pss_reads"]
        off.stop()
    added_s = with_pss_s - without_s
    beyond = max(0.0, added_s - PSS_ALLOWANCE_S) / seconds
    yield baseline(
        f"`{command}`, `--inspect off --pss off`", f"{without_s / seconds:.2%} of a core"
    )
    yield [
        f"added by PSS in those {seconds} s",
        f"{milliseconds(added_s)} for {reads} reads: {beyond:.2%} of a core beyond the allowance",
        f"at most {PSS_CORES_MAX:.1%} beyond {milliseconds(PSS_ALLOWANCE_S)}",
        verdict(beyond <= PSS_CORES_MAX),
    ]


def run(settings: Settings) -> None:
    rows: list[list[str]] = []
    for part in (
        many_threads,
        many_processes,
        unrelated_processes,
        fast_interval,
        footprint,
        footprint_under_churn,
        pss_on_growth,
    ):
        report.progress(f"scale: {part.__name__.replace('_', ' ')}")
        rows.extend(part(settings))
    report.table(["Case", "Measured", "Target", "Met"], rows)
    report.note(
        f"Unless a row says otherwise, times are CPU per sample at {INTERVAL_MS} ms in steady "
        f"state, with the default --inspect all, while writing a recording; tree is "
        f"`{herds.TREE}`. A ratio is to the nearest row "
        f"above without one, and compares medians of {settings.rounds} interleaved rounds of "
        f"{settings.seconds:g} s. Missed ticks and partial sweeps count from the attach."
    )
