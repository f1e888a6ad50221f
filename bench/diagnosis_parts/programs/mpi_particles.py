"""Ranks move particles, and sum their energy after each round: ROUNDS STEPS_OF_EACH_RANK..."""

import importlib
import sys

import numpy

MPI = importlib.import_module("mpi4py.MPI")  # so that type checks pass with and without it


def move_particles(steps: int) -> float:
    places = numpy.linspace(0, 1, 50_000)
    for _ in range(steps):
        places += 0.01 * numpy.sin(places)
    return float(places.sum())


if __name__ == "__main__":
    rounds, *steps_by_rank = map(int, sys.argv[1:])
    for _ in range(rounds):
        MPI.COMM_WORLD.allreduce(move_particles(steps_by_rank[MPI.COMM_WORLD.rank]))
