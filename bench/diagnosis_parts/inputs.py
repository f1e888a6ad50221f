"""Set-ups that generate a job's inputs from a seed. Jobs that name the same file share it."""

import functools
import os
import random
import string
from collections.abc import Sequence
from pathlib import Path

from diagnosis_parts.records import SetUp, Stage, Unavailable
from harness import processes

PROGRAMS = Path(__file__).resolve().parent / "programs"
SEED = 1
MB = 1_000_000
CORPUS_LINES = 200_000

MAKEFILE = """\
objects: $(patsubst %.c,%.o,$(sort $(wildcard *.c)))
%.o: %.c
\t$(CC) -O2 -c -o $@ $<
"""
FUNCTION = """\
unsigned mix_{number}(const unsigned *in, unsigned *out, int count)
{{
    unsigned sum = {number};
    for (int i = 0; i < count; i++)
        for (int j = 0; j < i; j++) {{
            sum = in[j] % {divisor} ? sum * {factor} + in[i] : sum ^ (in[j] >> 3);
            out[j] += sum > in[i] ? sum / {divisor} : out[i] * {factor};
        }}
    return sum;
}}
"""
METHOD = """\
    long mix{number}(java.util.List<Long> in) {{
        return in.stream().map(n -> n * {number}).reduce(0L, Long::sum);
    }}
"""
INSERT = "INSERT INTO totals SELECT sum(value % 7) FROM generate_series({row}, {row} + 10000);\n"


@functools.cache
def corpus() -> bytes:
    """About 12 MB of lines, each a number and some words."""
    chance = random.Random(SEED)
    letters = string.ascii_lowercase
    words = ["".join(chance.choices(letters, k=chance.randint(2, 9))) for _ in range(5000)]
    lines = (
        f"{chance.uniform(0, 1e6):.3f} {' '.join(chance.choices(words, k=8))}\n"
        for _ in range(CORPUS_LINES)
    )
    return "".join(lines).encode()


def write_text(path: Path, size: int, start: int = 0) -> None:
    start %= len(corpus())
    with path.open("wb") as file:
        while size:
            size -= file.write(memoryview(corpus())[start : start + size])
            start = 0


def text(name: str, megabytes: float) -> SetUp:
    def set_up(_: Stage) -> None:
        if not Path(name).exists():
            write_text(Path(name), round(megabytes * MB))
            flush(name)

    return set_up


def texts(folder: str, megabytes: Sequence[float]) -> SetUp:
    """A folder of files with these sizes, from part-0000.txt on."""

    def set_up(_: Stage) -> None:
        if Path(folder).exists():
            return
        Path(folder).mkdir()
        start = 0
        for number, size in enumerate(round(size * MB) for size in megabytes):
            write_text(Path(folder, f"part-{number:04}.txt"), size, start)
            start += size
        flush(folder)

    return set_up


def flush(path: str) -> None:
    """So that writing an input back to the disk does not disturb the job."""
    processes.output_of(["sync", "--file-system", path])


def uncached(name: str) -> SetUp:
    """Pages count against the cgroup that reads them first, which must be the job's."""

    def set_up(_: Stage) -> None:
        with open(name, "rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)

    return set_up


def real_disk(_: Stage) -> None:
    kind = processes.output_of(["stat", "--file-system", "--format=%T", "."]).decode().strip()
    if kind in ("tmpfs", "ramfs"):
        raise Unavailable(f"it needs a disk, and {Path.cwd().parent} is a {kind}")


def c_project(folder: str, functions: list[int]) -> SetUp:
    """A Makefile, and a file from unit_00.c on for each of these counts of functions."""

    def set_up(_: Stage) -> None:
        if Path(folder).exists():
            return
        Path(folder).mkdir()
        Path(folder, "Makefile").write_text(MAKEFILE)
        chance = random.Random(SEED)
        for unit, count in enumerate(functions):
            bodies = (
                FUNCTION.format(
                    number=number, divisor=chance.randint(3, 9999), factor=chance.randint(3, 9999)
                )
                for number in range(count)
            )
            Path(folder, f"unit_{unit:02}.c").write_text("\n".join(bodies))

    return set_up


def java_project(folder: str, classes: int, methods: int) -> SetUp:
    def set_up(_: Stage) -> None:
        Path(folder).mkdir(exist_ok=True)
        body = "".join(METHOD.format(number=number) for number in range(methods))
        for name in (f"Unit{unit}" for unit in range(classes)):
            Path(folder, f"{name}.java").write_text(f"class {name} {{\n{body}}}\n")

    return set_up


def sql_inserts(name: str, rows: int) -> SetUp:
    """A script for SQLite that makes a table anew, and fills it with a statement for each row."""

    def set_up(_: Stage) -> None:
        table = "DROP TABLE IF EXISTS totals;\nCREATE TABLE totals (total);\n"
        Path(name).write_text(table + "".join(INSERT.format(row=row) for row in range(rows)))

    return set_up


def compiled(name: str) -> SetUp:
    """Builds programs/NAME.c into ./NAME."""

    def set_up(_: Stage) -> None:
        if not Path(name).exists():
            flags = ["-O2", "-g", "-pthread", "-fopenmp", "-Wl,--as-needed"]
            processes.output_of(["gcc", *flags, "-o", name, str(PROGRAMS / f"{name}.c"), "-lm"])

    return set_up


def java_class(name: str) -> SetUp:
    def set_up(_: Stage) -> None:
        if not Path(f"{name}.class").exists():
            processes.output_of(["javac", "-d", ".", str(PROGRAMS / f"{name}.java")])

    return set_up


def fifo(name: str) -> SetUp:
    def set_up(stage: Stage) -> None:
        os.mkfifo(name)
        stage.cleanup.callback(os.unlink, name)

    return set_up


def first_core(stage: Stage) -> None:
    """Gives {core}."""
    stage.values["core"] = str(min(os.sched_getaffinity(0)))


def imported(*modules: str) -> SetUp:
    """Reads large libraries once before, or only the first job to use them waits for the disk."""

    def set_up(stage: Stage) -> None:
        for module in modules:
            import_once(stage.values["python"], module)

    return set_up


@functools.cache
def import_once(python: str, module: str) -> None:
    processes.output_of([python, "-c", f"import {module}"])
