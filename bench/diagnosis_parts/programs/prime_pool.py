"""Counts primes, first alone and then in a pool of two: SERIAL_BLOCKS PARALLEL_BLOCKS."""

import math
import multiprocessing
import sys

FIRST, BLOCK = 1_000_000, 10_000


def count_primes(block: int) -> int:
    numbers = range(FIRST + block * BLOCK, FIRST + (block + 1) * BLOCK)
    return sum(all(n % d for d in range(2, math.isqrt(n) + 1)) for n in numbers)


if __name__ == "__main__":
    serial, parallel = map(int, sys.argv[1:])
    print(sum(map(count_primes, range(serial))))
    with multiprocessing.Pool(2) as pool:
        print(sum(pool.imap_unordered(count_primes, range(parallel))))
