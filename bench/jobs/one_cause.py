"""one_cause.py split|sleep|wait|allocate SECONDS

Jobs whose cause is known, as in one_cause.c. Each has a decoy: a lesser cause of the same kind.
`split` prints the share of its time that `larger` really took. It runs on Python 3.9 too.
"""

import random
import sys
import threading
import time

MIB = 1 << 20


def larger(deadline: float) -> None:
    while time.monotonic() < deadline:
        pass


def smaller(deadline: float) -> None:
    while time.monotonic() < deadline:
        pass


def split(seconds: float) -> None:
    larger_s = 0.0
    first = start = time.monotonic()
    while start < first + seconds:
        period_s = random.uniform(0.02, 0.06)
        larger(start + 0.7 * period_s)
        middle = time.monotonic()
        smaller(middle + 0.3 * period_s)
        larger_s += middle - start
        start = time.monotonic()
    print(larger_s / (start - first))


def decoy(seconds: float) -> None:
    time.sleep(seconds)


def nap(seconds: float) -> None:
    time.sleep(seconds / 4)
    time.sleep(seconds * 3 / 4)  # cause: sleep


def await_lock(seconds: float) -> None:
    lock = threading.Lock()
    lock.acquire()
    lock.acquire(timeout=seconds / 4)
    lock.acquire(timeout=seconds * 3 / 4)  # cause: wait


def churn(deadline: float) -> None:
    while time.monotonic() < deadline:
        bytearray(40 * MIB)


def load() -> list[bytearray]:
    return [bytearray(MIB) for _ in range(1000)]  # cause: allocate


def main() -> None:
    cause, seconds = sys.argv[1], float(sys.argv[2])
    if cause == "split":
        split(seconds)
    elif cause == "allocate":
        churn(time.monotonic() + seconds / 2)
        held = load()
        churn(time.monotonic() + seconds / 2)
        held.clear()
    else:
        decoy(seconds / 5)
        {"sleep": nap, "wait": await_lock}[cause](seconds * 4 / 5)


if __name__ == "__main__":
    main()
