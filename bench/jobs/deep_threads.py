"""deep_threads.py PROCESSES THREADS DEPTH

Processes whose threads are each DEPTH calls deep. One thread in each wakes every 5 ms to do a
little work, and the others wait. Each process says "ready".
"""

import os
import sys
import threading
import time
from collections.abc import Callable

PAUSE_S = 0.005


def descend(depth: int, innermost: Callable[[], object]) -> None:
    if depth > 1:
        descend(depth - 1, innermost)
    else:
        innermost()


def work() -> None:
    while True:
        sum(number * number for number in range(5000))
        time.sleep(PAUSE_S)


def main() -> None:
    processes, threads, depth = map(int, sys.argv[1:])
    for _ in range(processes - 1):
        if os.fork() == 0:
            break
    never = threading.Event()
    for _ in range(threads - 1):
        threading.Thread(target=descend, args=(depth, never.wait), daemon=True).start()
    os.write(sys.stdout.fileno(), b"ready\n")
    descend(depth, work)


if __name__ == "__main__":
    main()
