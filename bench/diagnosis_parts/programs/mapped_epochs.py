"""Reads a mapped data set in shuffled batches: FILE EPOCHS."""

import sys

import numpy

BATCH_BYTES = 1 << 20


def run_epochs(path: str, epochs: int) -> int:
    samples = numpy.memmap(path, numpy.uint8, "r")
    chance, total = numpy.random.default_rng(1), 0
    for _ in range(epochs):
        for start in chance.permutation(len(samples) // BATCH_BYTES) * BATCH_BYTES:
            total += int(samples[start : start + BATCH_BYTES].sum())
    return total


if __name__ == "__main__":
    print(run_epochs(sys.argv[1], int(sys.argv[2])))
