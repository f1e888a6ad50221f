"""CPU and peak memory of ordinary jobs, as each tool reports them, against the truth."""

import importlib.util
from dataclasses import dataclass

from harness import c_project, observers, report, shared_pages, truth
from harness.observers import Reading
from harness.settings import INTERVAL_MS, Settings, python_job

CPU_ERROR_MAX = 0.02
CPU_ERROR_FLOOR_S = 0.020
NAMED_MIN = 0.90
MEMORY_ERROR_MAX = 0.05


@dataclass(frozen=True)
class Job:
    name: str
    command: list[str]
    can_hold_peak: bool = False


Results = list[tuple[Job, list[Reading]]]


def build_job(settings: Settings) -> Job:
    files = 40 if settings.quick else 300
    return Job(f"make -j2, {files} files", c_project.generate(settings.scratch / "project", files))


def python_jobs(settings: Settings) -> list[Job]:
    tasks, items = (6, 100_000) if settings.quick else (16, 600_000)
    jobs = [
        Job("daemonised child", [*python_job("daemon.py"), "0.5" if settings.quick else "1.5"]),
        Job("forkserver", [*python_job("forkserver.py"), str(tasks)]),
        Job("memory spike", [*python_job("spike.py"), "64"], can_hold_peak=True),
    ]
    if importlib.util.find_spec("torch"):
        command = [*python_job("torch_loader.py"), str(items)]
        jobs.append(Job("PyTorch loader", command, can_hold_peak=True))
    else:
        report.note("The PyTorch loader is skipped: it needs the package python3-torch.")
    return jobs


def of_mssample(readings: list[Reading]) -> list[Reading]:
    return [reading for reading in readings if reading.tool.startswith("mssample")]


def is_cpu_right(reading: Reading) -> bool:
    allowed_s = max(CPU_ERROR_FLOOR_S, CPU_ERROR_MAX * reading.true_cpu_s)
    return abs(reading.cpu_s - reading.true_cpu_s) <= allowed_s


def print_cpu(results: Results) -> None:
    def cell(reading: Reading) -> str:
        share = reading.cpu_s / reading.true_cpu_s
        return f"{reading.cpu_s:.2f} of {reading.true_cpu_s:.2f} s ({share:.1%})"

    target = f"within {CPU_ERROR_MAX:.0%} or {CPU_ERROR_FLOOR_S * 1000:.0f} ms"
    columns = [
        [*map(cell, readings), report.verdict(all(map(is_cpu_right, of_mssample(readings))))]
        for _, readings in results
    ]
    labels = [*(reading.tool for reading in results[0][1]), f"Target: mssample {target}"]
    report.table(
        ["CPU seen", *(job.name for job, _ in results)], list(zip(labels, *columns, strict=True))
    )


def print_named(job: Job, readings: list[Reading]) -> None:
    rows = []
    for reading in of_mssample(readings):
        share = (reading.named_cpu_s or 0) / reading.true_cpu_s
        target = [f"at least {NAMED_MIN:.0%}", report.verdict(share >= NAMED_MIN)]
        has_target = "--programs" in reading.tool
        rows.append([reading.tool, f"{share:.1%}", *(target if has_target else ["", ""])])
    report.table([job.name, "CPU given a name", "Target", "Met"], rows)


def memory_column(job: Job, readings: list[Reading]) -> list[str]:
    true_bytes = truth.peak_distinct_bytes(job.command)

    def cell(peak: float | None) -> str:
        return "none" if peak is None else f"{report.mebibytes(peak)} ({peak / true_bytes:.0%})"

    is_met = all(
        abs((reading.peak_bytes or 0) / true_bytes - 1) <= MEMORY_ERROR_MAX
        for reading in of_mssample(readings)
    )
    peaks = (cell(reading.peak_bytes) for reading in readings)
    return [report.mebibytes(true_bytes), *peaks, report.verdict(is_met)]


def print_memory(results: Results) -> None:
    if not truth.can_see_page_frames():
        report.note("Peak memory is skipped: counting physical pages needs CAP_SYS_ADMIN.")
        return
    labels = [
        "distinct physical pages",
        *(reading.tool for reading in results[0][1]),
        f"Target: mssample within {MEMORY_ERROR_MAX:.0%}",
    ]
    columns = [memory_column(job, readings) for job, readings in results]
    report.table(
        ["Peak memory", *(job.name for job, _ in results)], list(zip(labels, *columns, strict=True))
    )


def print_shapes(settings: Settings) -> None:
    sizes_mib = [100] if settings.quick else [100, 1024, 4096]
    rows = []
    for shape, description in shared_pages.SHAPES.items():
        report.progress(f"accuracy: {shape}")
        pairs = [shared_pages.measure(settings, shape, mib) for mib in sizes_mib]
        cells = [f"{peak / true:.1%} of {report.mebibytes(true)}" for peak, true in pairs]
        is_met = all(abs(peak / true - 1) <= MEMORY_ERROR_MAX for peak, true in pairs)
        rows.append([description, *cells, report.verdict(is_met)])
    sizes = [f"{mib} MiB region" for mib in sizes_mib]
    report.table(["Peak of shared pages", *sizes, f"Within {MEMORY_ERROR_MAX:.0%}"], rows)
    report.note(
        "The truth is the kernel's PSS, from smaps_rollup, summed over the tree while it is held "
        "at its largest in the same run. mssample doesn't read that file here."
    )


def run(settings: Settings) -> None:
    results: Results = []
    for job in [build_job(settings), *python_jobs(settings)]:
        report.progress(f"accuracy: {job.name}")
        readings = [each for observe in observers.ALL for each in observe(settings, job.command)]
        results.append((job, readings))
    print_cpu(results)
    print_named(*results[0])
    print_memory([(job, readings) for job, readings in results if job.can_hold_peak])
    report.note(
        "Each tool launches the job, and is held against the true CPU of that same run: the "
        "rusage that a subreaper collects, less the tool's own CPU clock. The true peak is from "
        "pagemap, in a run of its own that is held at its largest. pidstat samples each second, "
        "its shortest interval, and follows only the launched process; -T CHILD adds the children "
        f"that it waited for. The psutil loop polls the tree every {INTERVAL_MS} ms and sums each "
        "process's own CPU and RSS; the careful one adds waited-for children's CPU, and sums PSS."
        " mssample runs with its default, --inspect all."
    )
    print_shapes(settings)
