"""Markdown on standard output, and progress on standard error."""

import os
import platform
import re
import sys
import textwrap
import time
from collections.abc import Sequence
from pathlib import Path

MIB = 1 << 20


def describe_machine(quick: bool) -> str:
    model = re.search(r"^model name\s*: (.+)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    cpu = model[1] if model else platform.machine()
    cores = len(os.sched_getaffinity(0))
    caveat = " A quick run: not in steady state." if quick else ""
    return f"Linux {platform.release()}, {cpu}, {cores} cores, {time.strftime('%F')}.{caveat}"


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(row) + " |")
    print(flush=True)


def note(text: str) -> None:
    print(textwrap.fill(text, 100, break_on_hyphens=False), end="\n\n", flush=True)


def progress(text: str) -> None:
    print(f"[{text}]", file=sys.stderr, flush=True)


def verdict(is_met: bool) -> str:
    return "yes" if is_met else "**no**"


def milliseconds(seconds: float) -> str:
    value = seconds * 1000
    decimals = 3 if value < 1 else 2 if value < 10 else 1
    return f"{value:.{decimals}f} ms"


def mebibytes(size: float) -> str:
    return f"{size / MIB:,.1f} MiB"
