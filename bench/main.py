"""Runs the benchmarks and prints their results as Markdown."""

import argparse
import importlib
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import processes, report
from harness.settings import BenchError, Settings

# Each other file in this folder is one, with a function run(settings), and perhaps PARTS.
BENCHMARKS = sorted({file.stem for file in Path(__file__).parent.glob("*.py")} - {"main"})


def find_benchmark(name: str) -> Callable[[Settings], None]:
    """Takes NAME or NAME.PART."""
    whole, _, part = name.partition(".")
    if whole not in BENCHMARKS:
        raise BenchError(f"no benchmark '{whole}'; choose from {', '.join(BENCHMARKS)}")
    module = importlib.import_module(whole)
    parts = getattr(module, "PARTS", {})
    if part and part not in parts:
        raise BenchError(f"no part '{part}'; {whole} has {', '.join(parts) or 'none'}")
    run: Callable[[Settings], None] = parts[part] if part else module.run
    return run


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="bench/run", description=__doc__)
    parser.add_argument(
        "--quick", action="store_true", help="only check that they run; the figures are rough"
    )
    parser.add_argument(
        "--seconds", type=float, metavar="N", help="one measurement's length (2; 1 with --quick)"
    )
    parser.add_argument(
        "--length",
        type=float,
        metavar="N",
        help="the seconds of each long measurement",
    )
    parser.add_argument(
        "names",
        nargs="*",
        metavar="NAME",
        help=f"of {', '.join(BENCHMARKS)}, or a part such as waits.split; default: all",
    )
    parser.add_argument("--traces", type=Path, metavar="DIR", help="the traces that devices reads")
    diagnosis = parser.add_argument_group("options of diagnosis; several others take --only too")
    diagnosis.add_argument(
        "--keep", type=Path, metavar="DIR", help="keep the recordings and their summaries here"
    )
    diagnosis.add_argument(
        "--rescore", action="store_true", help="run no job, and score what --keep's folder holds"
    )
    diagnosis.add_argument(
        "--only",
        action="append",
        default=[],
        metavar="GLOB",
        help="only the jobs whose name, field, set or expected kind matches; may be repeated",
    )
    arguments = parser.parse_args()
    if arguments.rescore and not arguments.keep:
        parser.error("--rescore needs --keep DIR")
    for name in arguments.names:
        try:
            find_benchmark(name)
        except BenchError as error:
            parser.error(str(error))
    if arguments.seconds is None:
        arguments.seconds = 1.0 if arguments.quick else 2.0
    if not 0.5 <= arguments.seconds < math.inf:
        parser.error("--seconds must be at least 0.5, to span several samples")
    if arguments.length is not None and not 1 <= arguments.length < math.inf:
        parser.error("--length must be at least 1")
    return arguments


def run_benchmark(name: str, build: Path, arguments: argparse.Namespace) -> bool:
    started = time.monotonic()
    print(f"## {name}\n\n{report.describe_machine(arguments.quick)}\n", flush=True)
    with tempfile.TemporaryDirectory(prefix="mssample-bench-") as scratch:
        try:
            settings = Settings(
                build,
                Path(scratch),
                arguments.seconds,
                arguments.quick,
                arguments.length,
                keep=arguments.keep and arguments.keep.resolve(),
                rescore=arguments.rescore,
                only=tuple(arguments.only),
                traces=arguments.traces and arguments.traces.resolve(),
            )
            find_benchmark(name)(settings)
        except (BenchError, OSError, subprocess.SubprocessError) as error:
            print(f"bench/run: {name} failed: {error}", file=sys.stderr)
            return False
        finally:
            processes.end_descendants()
    report.progress(f"{name} took {time.monotonic() - started:.0f} s")
    return True


def main() -> int:
    arguments = parse_arguments()
    build = Path(os.environ.get("MSSAMPLE_BUILD") or Path(__file__).parent.parent / "build")
    os.environ["LC_ALL"] = "C"  # the peers' output is parsed
    for ending in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))
    processes.become_subreaper()
    names = arguments.names or BENCHMARKS
    succeeded = [run_benchmark(name, build.resolve(), arguments) for name in names]
    return 0 if all(succeeded) else 1


if __name__ == "__main__":
    sys.exit(main())
