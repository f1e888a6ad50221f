"""Sorts arrays in two threads. numpy lets go of the GIL meanwhile: ARRAYS."""

import sys
from concurrent.futures import ThreadPoolExecutor

import numpy


def middle_value(seed: int) -> float:
    values = numpy.random.default_rng(seed).random(1_000_000)
    values.sort()
    return float(values[len(values) // 2])


if __name__ == "__main__":
    with ThreadPoolExecutor(2) as pool:
        print(sum(pool.map(middle_value, range(int(sys.argv[1])))))
