"""forkserver.py TASKS

Runs each task in a new child of multiprocessing's fork server, which nobody waits for.
"""

import multiprocessing
import sys


def work(_: int) -> int:
    return sum(number * number for number in range(2_000_000))


def main() -> None:
    with multiprocessing.get_context("forkserver").Pool(2, maxtasksperchild=1) as pool:
        pool.map(work, range(int(sys.argv[1])), chunksize=1)


if __name__ == "__main__":
    main()
