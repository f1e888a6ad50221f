"""Ranks add up their numbers, so many in each message: NUMBERS AT_ONCE."""

import importlib
import sys

import numpy

MPI = importlib.import_module("mpi4py.MPI")  # so that type checks pass with and without it


def add_up(count: int, at_once: int) -> None:
    numbers = numpy.linspace(0, 1, count)
    for _ in range(400):
        numbers = numpy.sin(numbers)
    for first in range(0, count, at_once):
        MPI.COMM_WORLD.Allreduce(MPI.IN_PLACE, numbers[first : first + at_once])


if __name__ == "__main__":
    add_up(int(sys.argv[1]), int(sys.argv[2]))
