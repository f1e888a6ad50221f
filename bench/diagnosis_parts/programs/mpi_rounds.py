"""Ranks compute by the clock, and then add up a number: ROUNDS MILLISECONDS_OF_EACH_RANK..."""

import importlib
import math
import sys
import time

MPI = importlib.import_module("mpi4py.MPI")  # so that type checks pass with and without it


def compute(seconds: float) -> float:
    value, end = 1.0, time.monotonic() + seconds
    while time.monotonic() < end:
        value = math.sin(value)
    return value


if __name__ == "__main__":
    rounds, *milliseconds = map(int, sys.argv[1:])
    for _ in range(rounds):
        MPI.COMM_WORLD.allreduce(compute(milliseconds[MPI.COMM_WORLD.rank] / 1000))
